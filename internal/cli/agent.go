package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"proofrig/internal/agent"
	"proofrig/internal/agent/courier"
	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/spec"
	"proofrig/internal/verify"
)

// sessionFlags are those that agent and loop share.
type sessionFlags struct {
	agent.Given
	time time.Duration
	out  string
}

func (f *sessionFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	addRuntimeFlags(cmd, &f.Runtime)
	flags.StringSliceVar(&f.Presets, "preset", nil, "let the agent call the API of `claude|codex|gemini|none` (default: by the command's name)")
	flags.StringSliceVar(&f.Hosts, "host", nil, "also let the agent reach these `HOSTS`, or registries such as npm")
	flags.StringArrayVar(&f.Mounts, "mount", nil, "also show the agent a host `PATH[:TARGET]`, read-only")
	flags.StringArrayVar(&f.Env, "env", nil, "give the agent a variable, as `NAME=VALUE`")
	flags.DurationVar(&f.time, "time", 0, "stop the agent after this `DURATION`")
	flags.Int64Var(&f.Budget.Requests, "requests", 0, "stop the agent after `N` requests to a model")
	flags.Int64Var(&f.Budget.Tokens, "tokens", 0, "stop the agent at `N` tokens")
	flags.Float64Var(&f.Budget.Money, "money", 0, "stop the agent at this `AMOUNT`, by the prices in your settings")
	flags.StringVar(&f.Branch, "branch", "", "put the work on the new branch `NAME` (default: proofrig/ and the session's id)")
	flags.StringVar(&f.Base, "base", "", "compare with `REF` (default: the merge base with the default branch)")
	flags.StringVar(&f.Trust, "trust", "", "read the proof files from `REF|DIR` (default: this branch's approval, else the base)")
	flags.StringSliceVar(&f.Allow, "allow", nil, "grant the manifest these secrets, hosts and mounts, as `NAME,HOST`")
	flags.StringSliceVar(&f.Proves, "proves", nil, "demand that the criteria with these `IDs` are fixed or new")
	flags.StringVar(&f.Task, "task", "", "the `TEXT` of what the change is for (default: the contracts' task)")
	flags.StringVar(&f.Owner, "owner", "", "record this `NAME` as who answers for it (default: git's user.name)")
	flags.StringVar(&f.out, "out", "", "also write the last run's bundle to `DIR`")
}

func (f *sessionFlags) check(flags *pflag.FlagSet, dir string) (err error) {
	f.Dir, f.Budget.MS = dir, f.time.Milliseconds()
	b := f.Budget
	amounts := map[string]float64{"time": float64(b.MS), "rounds": float64(b.Rounds), "requests": float64(b.Requests), "tokens": float64(b.Tokens), "money": b.Money}
	flags.Visit(func(flag *pflag.Flag) {
		// An unset variable must not quietly lift a budget, or choose another base.
		if amount, isBudget := amounts[flag.Name]; isBudget && (amount <= 0 || math.IsNaN(amount) || math.IsInf(amount, 0)) {
			err = fmt.Errorf("--%s takes an amount above 0; leave it out for the manifest's budget", flag.Name)
		} else if text := flag.Value.String(); (text == "" || text == "[]") && flag.Name != "task" && flag.Name != "owner" {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	for _, host := range f.Hosts {
		err = errors.Join(err, spec.CheckAgentHost(host))
	}
	for _, variable := range f.Env {
		if name, _, found := strings.Cut(variable, "="); !found || name == "" {
			return errors.New("--env takes NAME=VALUE; none of your own variables is passed on by name")
		}
	}
	for i, mount := range f.Mounts {
		if !strings.HasPrefix(mount, "~/") {
			f.Mounts[i] = resolve(dir, mount)
		}
	}
	if f.out != "" && err == nil {
		if f.out = resolve(dir, f.out); bundle.Claim(f.out) != nil {
			return fmt.Errorf("--out: %w", bundle.Claim(f.out))
		}
	}
	return err
}

func (a *app) sessionOptions() (o agent.Options, err error) {
	// A reader that goes away must not end this process, and the agent's work with it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	o.Run = verify.Options{Version: version(), Program: a.program(), SigningKey: a.signingKey}
	o.Notify = func(text string) { fmt.Fprintln(os.Stderr, palette(os.Stderr).Bold("proofrig: "+report.Inert(text))) }
	if o.Home, err = findHome(); err == nil {
		o.Prices, err = agent.ReadPrices()
	}
	return o, err
}

// sessionError tells the caller's mistakes from proofrig's own trouble.
func sessionError(err error) error {
	if _, refused := errors.AsType[agent.UsageError](err); refused {
		return err
	}
	return ownTrouble(err)
}

func (a *app) agentCommand() *cobra.Command {
	var f sessionFlags
	var noVerify bool
	cmd := &cobra.Command{
		Use: "agent [flags] -- CMD [ARG...]", Short: "Run a coding agent in a sandbox, on a copy of the project, and bring its work out as a branch",
		Long: "Run a coding agent in a sandbox, on a copy of the project, bring its work out as a branch, and verify that.\n\n" +
			"Exits as the agent does, or 3 if it was stopped. The verdict is in the report; proofrig loop exits by it.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.Command = args; len(args) == 0 || args[0] == "" {
				return errors.New("name the agent's command, as in: proofrig agent -- claude")
			}
			if err := f.check(cmd.Flags(), a.dir()); err != nil {
				return err
			}
			options, err := a.sessionOptions()
			if err != nil {
				return err
			}
			return sessionError(a.agent(cmd.Context(), options, f, noVerify))
		},
	}
	cmd.Flags().SetInterspersed(false)
	f.add(cmd)
	cmd.Flags().BoolVar(&noVerify, "no-verify", false, "record the session, and judge nothing")
	return cmd
}

func (a *app) agent(ctx context.Context, options agent.Options, f sessionFlags, noVerify bool) (err error) {
	var shown *progress
	options.Kind, options.Attended = record.AgentSession, !a.json && isTerminal(os.Stdin) && isTerminal(os.Stdout)
	if !noVerify {
		options.Run.Progress = func(event verify.Event) { shown.show(event) }
	}
	session, err := agent.Start(ctx, options, f.Given)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	if err := session.Prepare(ctx); err != nil {
		return err
	}
	turn, restore, err := a.connect(options.Attended)
	if err != nil {
		return err
	}
	outcome, err := session.Work(ctx, turn)
	if restore(); options.Attended && outcome.Exit == nil {
		fmt.Print(plainTerminal)
	}
	end := &record.End{Reason: record.EndExited, Detail: "the agent did not end by itself"}
	switch a.exit = exitBlocked; {
	case err != nil:
		end = &record.End{Reason: record.EndBlocked, Detail: err.Error()}
	case outcome.End != nil:
		end = outcome.End
	case outcome.Exit != nil:
		a.exit, end.Detail = *outcome.Exit, fmt.Sprint("the agent exited ", *outcome.Exit)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	describe := report.Terminal
	if noVerify {
		cancel(notJudged{})
		describe = report.Unjudged
	}
	shown = startProgress(os.Stderr)
	r, dir, err := session.Judge(ctx, record.Full, nil, func(*record.Record) *record.End { return end })
	if shown.stop(); err != nil {
		return fmt.Errorf("the agent's work is commit %s, but it could not be judged: %w", session.State().Tip, err)
	}
	return a.printSession(r, dir, f.out, os.Stderr, describe)
}

// notJudged is why a run ends before it has begun.
type notJudged struct{}

func (notJudged) Error() string { return record.NotJudged }
func (notJudged) Unwrap() error { return verify.ErrInterrupted }

func (a *app) printSession(r *record.Record, dir, out string, to *os.File, describe func(*record.Record, string, report.Palette) string) error {
	if out != "" {
		if err := bundle.Export(dir, out); err != nil {
			return fmt.Errorf("copy the bundle from %s: %w", dir, err)
		}
		dir = out
	}
	if a.json {
		printJSON(r)
		fmt.Fprintf(os.Stderr, "%s: %s\n", r.Verdict, report.Inert(r.Summary))
	} else {
		_, _ = io.WriteString(to, describe(r, dir, palette(to)))
	}
	if end := r.Session.End; end.Handover != "" {
		fmt.Fprintf(os.Stderr, "\nStopped: %s.\n%s\nThe hand-over is %s\n", report.Inert(end.Detail), report.Inert(report.NextStep(r.Session)), filepath.Join(dir, end.Handover))
	}
	return nil
}

// courierCommand is run by proofrig itself, inside an agent's sandbox.
func (a *app) courierCommand() *cobra.Command {
	return &cobra.Command{
		Use: courier.Command + " TOP [changes]", Hidden: true, Args: cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			return courier.Run(args[0], len(args) > 1, os.Stdin, os.Stdout)
		},
	}
}
