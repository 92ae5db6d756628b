package cli

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"proofrig/internal/live/control"
	"proofrig/internal/retention"
)

func (a *app) gcCommand() *cobra.Command {
	var policy retention.Policy
	var age, size string
	cmd := &cobra.Command{
		Use: "gc", Short: "Remove old runs and caches, and what dead environments have left", Args: cobra.NoArgs,
		Long: "Remove the runs and caches, of every project, that are older than --max-age. While the rest is larger than\n" +
			"--max-size, remove caches and then runs, the oldest first.\n\n" +
			"Approvals, the signing key, copies made by --out and whatever a run or a live environment is using are never removed.",
		RunE: func(*cobra.Command, []string) (err error) {
			if policy.MaxAge, err = retention.ParseAge(age); err != nil {
				return fmt.Errorf("--max-age: %w", err)
			}
			if policy.MaxSize, err = retention.ParseSize(size); err != nil {
				return fmt.Errorf("--max-size: %w", err)
			}
			dirs, err := findHome()
			if err != nil {
				return err
			}
			// The sweep comes second, so that the data of dead environments is counted among the caches.
			result, err := retention.Collect(dirs, policy, time.Now())
			if err != nil {
				return blockedError{err}
			}
			a.printCollected(result, control.Directory{Home: dirs}.Sweep(policy.DryRun))
			return nil
		},
	}
	cmd.Flags().StringVar(&age, "max-age", "30d", "keep nothing older, or for longer unused, than `AGE`")
	cmd.Flags().StringVar(&size, "max-size", "10GiB", "keep at most `SIZE` of runs and caches together")
	cmd.Flags().BoolVarP(&policy.DryRun, "dry-run", "n", false, "say what would be removed, and remove nothing")
	return cmd
}

func (a *app) printCollected(result *retention.Result, dead int) {
	if a.json {
		printJSON(struct {
			*retention.Result
			Environments int `json:"environments"`
		}{result, dead})
		return
	}
	removed, kept := "removed", "kept"
	if result.DryRun {
		removed, kept = "would remove", "would keep"
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, tally := range []retention.Tally{result.Runs, result.Caches} {
		fmt.Fprintf(table, "%s\t%s %d (%s)\t%s %d (%s)", []string{"runs", "caches"}[i],
			removed, tally.Removed.Count, retention.Size(tally.Removed.Bytes), kept, tally.Kept.Count, retention.Size(tally.Kept.Bytes))
		if tally.InUse > 0 {
			fmt.Fprintf(table, ", %d only because a run is going", tally.InUse)
		}
		fmt.Fprintln(table)
	}
	if dead > 0 {
		fmt.Fprintf(table, "environments\t%s %d that had died\n", removed, dead)
	}
	_ = table.Flush() // as with fmt.Print, there is no one to tell
}
