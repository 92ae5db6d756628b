package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"proofrig/internal/attest"
	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/replay"
	"proofrig/internal/report"
	"proofrig/internal/verify"
)

// A replayed is the result of replay.
type replayed struct {
	replay.Comparison
	Signer      string `json:"signer"`
	SignerKnown bool   `json:"signer_known"`
	// Bundle is the folder of the replay's own evidence.
	Bundle string `json:"bundle"`
}

func (a *app) replayCommand() *cobra.Command {
	var o verify.Options
	var keyFiles, allow []string
	cmd := &cobra.Command{
		Use: "replay BUNDLE", Short: "Run a bundle's inputs again here, and compare the outcomes", Args: oneBundle,
		Long: "Run a bundle's inputs again here, and compare the outcomes. It needs the bundle and a clone of the repository,\n" +
			"whatever is checked out.\n\n" +
			"BUNDLE is a folder, or a run's id. Exits 0 if the outcomes agree, 1 if they differ, 2 for wrong usage or a damaged\n" +
			"bundle, and 3 if the run cannot be rebuilt, lacks a grant or is blocked here.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkFlags(cmd.Flags(), o); err != nil {
				return err
			}
			dir, err := a.findRun(cmd.Context(), args)
			if err != nil {
				return err
			}
			if o.Out != "" {
				if o.Out = resolve(a.dir(), o.Out); sameFolder(o.Out, dir) {
					return errors.New("--out would replace the bundle that is being replayed; name another folder")
				}
			}
			var signer string
			if o.Replay, signer, err = a.readRun(dir, keyFiles); err != nil {
				return err
			}
			o.Replay.Dir, o.Replay.Allow = args[0], strings.Fields(strings.Join(allow, " "))
			return a.replay(cmd, o, signer)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&allow, "allow", nil, "grant these secrets and hosts, by `NAME,HOST`; a bundle's own grants count for nothing")
	flags.StringArrayVar(&keyFiles, "key", nil, "demand a signature by one of the public keys in `FILE`")
	flags.IntVar(&o.Jobs, "jobs", 0, "run `N` forks at once (default: as for verify)")
	flags.StringVar(&o.Out, "out", "", "also write the replay's own bundle to `DIR`")
	addRuntimeFlags(cmd, &o.Runtime)
	return cmd
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (a *app) readRun(dir string, keyFiles []string) (run *replay.Run, signer string, err error) {
	s, err := a.signers(keyFiles)
	if err != nil {
		return nil, "", err
	}
	b, err := bundle.Open(dir)
	if err != nil {
		return nil, "", fmt.Errorf("%s is not an intact bundle:\n%w", dir, err)
	}
	unsigned := b.Check(s.keys)
	switch unknown := errors.Is(unsigned, attest.ErrUnknownSigner); {
	case unknown && len(keyFiles) > 0:
		return nil, "", fmt.Errorf("%s is signed by %.60s, which is not %s", dir, b.Signer(), s.name)
	case !unknown && unsigned != nil:
		return nil, "", fmt.Errorf("%s is not an intact bundle: %w", dir, unsigned)
	}
	if run, err = replay.Read(b); err != nil {
		return nil, "", fmt.Errorf("%s cannot be replayed: %w", dir, err)
	}
	// The bundle of a replay is signed here, but its proof files are still a stranger's.
	run.Vouched = unsigned == nil && b.TrustSource != record.TrustBundle
	return run, b.Signer(), nil
}

func (a *app) replay(cmd *cobra.Command, o verify.Options, signer string) (err error) {
	if o.Home, err = findHome(); err != nil {
		return err
	}
	was := o.Replay
	o.Dir, o.Version, o.Program, o.SigningKey = a.dir(), version(), a.program(), a.signingKey
	o.Seed, o.Task, o.Only, o.NoBase, o.Retries = was.Record.Seed, was.Record.Task, was.Only, was.NoBase, was.Retries
	o.Allow = was.Allow
	progress := startProgress(os.Stderr)
	o.Progress = progress.show
	now, dir, err := verify.Run(cmd.Context(), o)
	progress.stop()
	if _, usage := errors.AsType[verify.UsageError](err); usage && !errors.Is(err, replay.ErrCannotRebuild) && !errors.Is(err, replay.ErrNotGranted) {
		return err
	} else if err != nil {
		return blockedError{err}
	}
	result := replayed{replay.Compare(was.Record, now), signer, was.Vouched, dir}
	newlyBlocked := slices.ContainsFunc(result.Outcomes, func(o replay.Outcome) bool { return !o.Agrees && o.Replayed == record.Blocked })
	switch {
	case cmd.Context().Err() != nil, newlyBlocked, len(result.Outcomes) == 0:
		a.exit, result.Agrees = exitBlocked, false
	case !result.Agrees:
		a.exit = exitFailed
	}
	if a.json {
		printJSON(result)
	} else {
		fmt.Print(result.terminal(was.Record, now, a.exit == exitBlocked, palette(os.Stdout)))
	}
	return nil
}

func cell[T ~string](text T) string {
	return report.Cut(strings.Join(strings.Fields(report.Inert(cmp.Or(string(text), "none"))), " "), 100)
}

func (r replayed) terminal(was, now *record.Record, blocked bool, p report.Palette) string {
	var out strings.Builder
	differing := map[string]bool{}
	for _, o := range r.Outcomes {
		differing[o.Name] = differing[o.Name] || !o.Agrees
	}
	for _, finding := range now.Findings {
		if finding.Criterion == "" && !r.Agrees || differing[report.Label(finding.Criterion, finding.Proposed)] {
			out.WriteString(report.Finding(finding, p) + "\n")
		}
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	names := 0
	for i, o := range r.Outcomes {
		if i == 0 || r.Outcomes[i-1].Name != o.Name {
			names++
			mark := map[bool]record.Outcome{false: record.Passed, true: record.Failed}[differing[o.Name]]
			fmt.Fprintf(table, "%s %s", p.Mark(mark), cell(o.Name))
		}
		if fmt.Fprintf(table, "\t%s %s", o.Revision, cell(o.Replayed)); o.Recorded != o.Replayed {
			fmt.Fprintf(table, ", was %s", cell(o.Recorded))
		}
		if i == len(r.Outcomes)-1 || r.Outcomes[i+1].Name != o.Name {
			fmt.Fprintln(table)
		}
	}
	if len(r.Differences) == 0 {
		fmt.Fprintln(table, "\nThis machine matches the recorded one.")
	} else {
		fmt.Fprint(table, "\nThis machine differs from the recorded one:\n  \trecorded\there\n")
	}
	for _, d := range r.Differences {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", cell(d.What), cell(d.Recorded), cell(d.Here))
	}
	_ = table.Flush() // a Builder never fails

	signer := cell(r.Signer)
	if !r.SignerKnown {
		signer += ", which no one here vouches for"
	}
	out.WriteString("\n")
	for _, line := range [][2]string{{"head", now.Environment.Head.String()}, {"signer", signer}, {"evidence", r.Bundle}} {
		out.WriteString(p.Dim(fmt.Sprintf("%-9s %s", line[0], report.Inert(line[1]))) + "\n")
	}
	word, colour, summary := "agrees", "passed", fmt.Sprintf("the outcomes are those of run %s, whose verdict was %s", cell(was.ID), cell(was.Verdict))
	if blocked {
		word, colour, summary = "blocked", "blocked", report.Inert(now.Summary)
	} else if !r.Agrees {
		changed := 0
		for _, differs := range differing {
			if differs {
				changed++
			}
		}
		word, colour, summary = "differs", "failed", fmt.Sprintf("%d of %d did not end as in run %s", changed, names, cell(was.ID))
	}
	fmt.Fprintf(&out, "\n%s: %s %s\n", p.Bold(p.Word(colour, word)), summary, p.Dim("("+report.Duration(now.Timings["total"])+")"))
	return out.String()
}
