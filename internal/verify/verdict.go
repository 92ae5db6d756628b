package verify

import (
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/report"
)

// A tally sorts a record's results by what they mean for the verdict.
type tally struct {
	failed, blocked, open []string
	ran, vouched, shown   int
}

func count(r *record.Record) (t tally) {
	note := func(name string, outcome record.Outcome) {
		switch outcome {
		case record.Passed, record.Flaky, record.Skipped:
		case record.Failed:
			t.failed = append(t.failed, name)
		default:
			t.blocked = append(t.blocked, name)
		}
	}
	for _, check := range r.Checks {
		note("check "+check.Name, check.Outcome)
	}
	for _, c := range r.Criteria {
		if !c.Excused() {
			note(report.Label(c.ID, !c.Trusted && r.Trust.Source != record.TrustNone), c.Outcome)
		}
		if len(c.Attempts) > 0 {
			t.ran++
		}
		// A flaky one has a review item, so it counts only once that is accepted.
		if c.Trusted && (c.Outcome == record.Passed || c.Outcome == record.Flaky) {
			t.vouched++
		}
		if c.Shows() {
			t.shown++
		}
	}
	for _, item := range r.Review {
		if name := "the review (" + string(item.Kind) + ")"; item.Open() && item.Level == record.LevelFail {
			if !slices.Contains(t.failed, name) {
				t.failed = append(t.failed, name)
			}
		} else if item.Open() && !slices.Contains(t.open, string(item.Kind)) {
			t.open = append(t.open, string(item.Kind))
		}
	}
	return t
}

// decide gives the first verdict that applies, and says why. obstacle is the
// finding that kept the run from judging everything, if there is one.
func decide(r *record.Record, obstacle *record.Finding) (record.Verdict, string) {
	t := count(r)
	stopped := func() string {
		reason, _, _ := strings.Cut(obstacle.Observed, "\n")
		return strings.TrimPrefix(obstacle.Step+": ", "the run: ") + reason
	}
	passed := plural(t.vouched, "trusted criterion", "trusted criteria") + " passed; " + showing(t.shown)
	switch {
	case obstacle != nil && obstacle.Outcome == record.Failed:
		return record.VerdictFailed, stopped()
	case len(t.failed) > 0:
		return record.VerdictFailed, list(t.failed) + " did not pass"
	case obstacle != nil:
		return record.VerdictBlocked, stopped()
	case len(t.blocked) > 0:
		return record.VerdictBlocked, list(t.blocked) + " could not be judged"
	case t.ran == 0 && len(r.Environment.Services) == 0:
		return record.VerdictBlocked, "no criterion ran; say under services in proofrig.yaml how the app starts, and write one in proof/*.yaml"
	case t.ran == 0:
		return record.VerdictBlocked, "no criterion ran; write one in proof/*.yaml"
	case slices.Equal(t.open, []string{string(record.Untrusted)}) && r.Trust.Source == record.TrustNone:
		return record.NeedsReview, "nothing failed, but the proof files are untrusted; run proofrig approve, or commit them to the default branch"
	case len(t.open) > 0:
		return record.NeedsReview, "nothing failed, but a person must look at " + list(t.open) + "; " + showing(t.shown)
	case t.vouched == 0:
		return record.VerdictBlocked, "no trusted criterion passed"
	default:
		return record.Verified, passed
	}
}

func showing(shown int) string {
	if shown == 0 {
		return "regression only, as none is fixed or new"
	}
	return plural(shown, "is", "are") + " fixed or new"
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func list(names []string) string {
	const most = 4
	if len(names) > most {
		names = append(slices.Clone(names[:most-1]), fmt.Sprint(len(names)-most+1, " more"))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
