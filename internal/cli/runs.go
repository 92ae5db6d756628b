package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/source"
	"proofrig/internal/trust"
)

// pastRuns returns the history, and the project at hand or "" outside any. It writes
// nothing, so the history opens on a full disk.
func (a *app) pastRuns(ctx context.Context) (h history.History, project string, err error) {
	dirs, err := findHome()
	if err != nil {
		return h, "", err
	}
	repo, err := source.Locate(ctx, a.dir())
	if err == nil {
		project = trust.NearestProject(repo)
	} else if errors.Is(err, source.ErrNoRepository) {
		err = nil
	}
	return history.History{State: dirs.State}, project, err
}

// A listedRun is a line of runs.
type listedRun struct {
	ID        string         `json:"id"`
	Verdict   record.Verdict `json:"verdict"`
	Summary   string         `json:"summary"`
	Task      string         `json:"task"`
	StartedAt time.Time      `json:"started_at"`
	Head      record.Source  `json:"head"`
	Bundle    string         `json:"bundle"`
	Replay    bool           `json:"replay"`
}

func (a *app) runsCommand() *cobra.Command {
	var all bool
	var limit uint
	cmd := &cobra.Command{
		Use: "runs", Short: "List this project's runs, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, project, err := a.pastRuns(cmd.Context())
			if err != nil {
				return err
			}
			if all {
				project = ""
			}
			runs := []listedRun{}
			for r, err := range h.Runs(project) {
				if err != nil {
					fmt.Fprintln(os.Stderr, "proofrig: skipped", err)
					continue
				}
				runs = append(runs, listedRun{
					r.ID, r.Verdict, r.Summary, r.Task, r.Environment.StartedAt, r.Environment.Head, h.Dir(r.ID), r.Trust.Source == record.TrustBundle,
				})
				if uint(len(runs)) == limit {
					break
				}
			}
			a.printRuns(runs)
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every project")
	cmd.Flags().UintVarP(&limit, "limit", "n", 50, "list at most `N` runs; 0 lists all")
	return cmd
}

func (a *app) printRuns(runs []listedRun) {
	if a.json {
		printJSON(runs)
		return
	}
	if len(runs) == 0 {
		fmt.Println("There is no run yet. Start one with proofrig verify.")
	}
	p := palette(os.Stdout)
	for _, r := range runs {
		head := fmt.Sprintf("%.7s", r.Head.Commit)
		if r.Head.Dirty {
			head += "+"
		}
		if r.Replay {
			r.Summary = "(replay) " + r.Summary
		}
		fmt.Printf("%s  %s  %-8s  %s\n", r.ID, p.Word(string(r.Verdict), fmt.Sprintf("%-12s", r.Verdict)), head, report.Inert(r.Summary))
	}
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show [RUN]", Short: "Show a run: the latest, or one named by its id or its bundle's folder", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := a.findRun(cmd.Context(), args)
			if err != nil {
				return err
			}
			r, err := history.Read(dir)
			if err == nil {
				a.print(r, dir)
			}
			return err
		},
	}
}

func (a *app) findRun(ctx context.Context, args []string) (string, error) {
	h, project, err := a.pastRuns(ctx)
	if err != nil {
		return "", err
	}
	if len(args) > 0 {
		if info, err := os.Stat(resolve(a.dir(), args[0])); err == nil && info.IsDir() {
			return resolve(a.dir(), args[0]), nil
		}
		if dir, err := h.Find(args[0]); err == nil || strings.Trim(args[0], "0123456789abcdef-") == "" {
			return dir, err
		}
		return "", fmt.Errorf("there is no folder %s, and 0 runs match it; name a bundle's folder, or an id that proofrig runs lists", args[0])
	}
	for r, err := range h.Runs(project) {
		if err != nil {
			return "", err // an older run must not pass for the latest
		}
		return h.Dir(r.ID), nil
	}
	return "", errors.New("there is no run yet; start one with proofrig verify")
}
