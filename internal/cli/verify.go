package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var o verify.Options
	var keep bool
	var kept keeper
	var onCluster *clusterFlags
	cmd := &cobra.Command{
		Use: "verify", Short: "Judge the change against the trusted criteria, on the base and on the head", Args: cobra.NoArgs,
		Long: "Judge the change against the trusted criteria, on the base and on the head.\n\n" +
			"Exits 0 if verified, 1 if failed, 2 for wrong usage, 3 if blocked, and 4 if it needs review.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := checkFlags(cmd.Flags(), o); err != nil {
				return err
			}
			if _, o.Spread, err = onCluster.open(cmd.Context(), a.dir()); err != nil {
				return err
			}
			switch {
			case !keep && kept.ttl != 0:
				return errors.New("--ttl goes with --keep")
			case !keep:
				return a.verify(cmd, o)
			case a.parent == nil:
				return a.again(cmd.Context())
			}
			o.Keep = kept.take
			if err = a.verify(cmd, o); err == nil {
				a.keep(cmd.Context(), &kept)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Base, "base", "", "compare with `REF` (default: the merge base with the default branch)")
	flags.StringVar(&o.Head, "head", "", "verify `REF` instead of the working tree")
	flags.StringVar(&o.Trust, "trust", "", "read the proof files from `REF|DIR` (default: this branch's approval, else the base)")
	flags.StringSliceVar(&o.Accept, "accept", nil, "clear the review items with these `IDs`")
	flags.StringSliceVar(&o.Allow, "allow", nil, "grant the manifest these secrets and hosts, as `NAME,HOST`")
	flags.BoolVar(&o.NoBase, "no-base", false, "do not run the base")
	flags.BoolVar(&o.NoReuse, "no-reuse", false, "run on the base even what has passed there before")
	flags.StringSliceVar(&o.Only, "only", nil, "run only the criteria with these `IDs`")
	flags.StringSliceVar(&o.Proves, "proves", nil, "demand that the criteria with these `IDs` are fixed or new")
	flags.BoolVar(&o.Changed, "changed", false, "run only the criteria whose paths the change may concern")
	flags.BoolVar(&o.Probe, "probe", false, "undo each hunk in turn, and point out those that no criterion misses")
	flags.DurationVar(&o.ProbeTime, "probe-time", verify.DefaultProbeTime, "stop probing after this `DURATION`")
	flags.StringToStringVar(&o.Sources, "source", nil, "run the head with another ref of a source, as `NAME=REF`")
	flags.BoolVar(&o.Reveal, "reveal", false, "give the details of holdout criteria")
	flags.StringVar(&o.Seed, "seed", "", "draw the random values of an earlier run's `SEED` again")
	flags.IntVar(&o.Retries, "retries", 1, "try a failed case `N` more times, to tell flaky from failed")
	flags.IntVar(&o.Jobs, "jobs", 0, "run `N` forks at once (default: one for each core, and more while cores are idle)")
	flags.StringVar(&o.Task, "task", "", "record this `TEXT` as what the change is for")
	flags.StringVar(&o.Owner, "owner", "", "record this `NAME` as who answers for it (default: git's user.name)")
	onCluster = addClusterFlags(cmd, &o.Runtime)
	flags.BoolVar(&o.Update, "update", false, "write the baselines that do not match into the working tree, as proposals")
	flags.BoolVar(&keep, "keep", false, "leave the state in which a criterion failed as a live environment")
	flags.Var(&kept.ttl, "ttl", "remove what --keep leaves after this `DURATION` (default 4h)")
	flags.StringVar(&o.Out, "out", "", "also write the bundle to `DIR`")
	return cmd
}

// refuseEmpty keeps an unset variable in --base "$BASE" from quietly choosing another base.
func refuseEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		empty := slices.Contains([]string{"", "[]"}, flag.Value.String())
		if empty && slices.Contains([]string{"base", "head", "trust", "only", "proves", "out", "runtime", "oci-runtime", "context", "namespace", "kubeconfig"}, flag.Name) {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

func checkFlags(flags *pflag.FlagSet, o verify.Options) error {
	switch {
	case flags.Changed("probe-time") && (!o.Probe || o.ProbeTime <= 0):
		return errors.New("--probe-time takes a duration such as 10m, and goes with --probe")
	case slices.ContainsFunc(slices.Collect(maps.Values(o.Sources)), func(ref string) bool { return ref == "" || ref[0] == '-' }):
		return errors.New("--source takes NAME=REF, with a branch, tag or commit")
	case o.Retries < 0 || o.Retries > 100:
		return errors.New("--retries takes 0 to 100")
	case flags.Changed("jobs") && (o.Jobs < 1 || o.Jobs > 1024):
		return errors.New("--jobs takes 1 to 1024")
	}
	return refuseEmpty(flags)
}

func (a *app) verify(cmd *cobra.Command, o verify.Options) (err error) {
	if o.Home, err = findHome(); err != nil {
		return err
	}
	o.Dir, o.Version, o.Program, o.SigningKey = a.dir(), version(), a.program(), a.signingKey
	if o.Out != "" {
		o.Out = resolve(o.Dir, o.Out)
	}
	for _, ids := range []*[]string{&o.Accept, &o.Allow, &o.Only, &o.Proves} {
		*ids = strings.Fields(strings.Join(*ids, " "))
	}
	progress := startProgress(os.Stderr)
	o.Progress = progress.show
	result, dir, err := verify.Run(cmd.Context(), o)
	progress.stop()
	if err != nil {
		return ownTrouble(err)
	}
	a.exit = exitCode(result.Verdict)
	if a.print(result, dir); a.json {
		fmt.Fprintf(os.Stderr, "%s: %s\n", result.Verdict, report.Inert(result.Summary))
	}
	return nil
}

// print leaves no exit code 0 beside a report that is cut short, as on a full disk.
func (a *app) print(r *record.Record, dir string) {
	var text []byte
	if a.json {
		text = bundle.JSON(r)
	} else {
		text = []byte(report.Terminal(r, dir, palette(os.Stdout)))
	}
	if _, err := os.Stdout.Write(text); err != nil {
		fmt.Fprintf(os.Stderr, "proofrig: the report could not be printed: %v; it is in %s\n", err, dir)
		a.exit = cmp.Or(a.exit, exitCode(record.VerdictBlocked))
	}
}
