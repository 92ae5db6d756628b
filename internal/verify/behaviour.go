package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"proofrig/internal/behaviour"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

// maxCompared bounds the criteria that are run again to tell a difference from noise,
// and reruns how often. After one rerun a toss of a coin still passes for a difference
// once in 8 times, and after three once in 128.
const maxCompared, reruns = 12, 3

// compareBehaviour finds where the revisions differ unjudged. A case that seems to
// is run again on each, and only what all runs of each agree on is kept.
func (r *run) compareBehaviour(ctx context.Context) {
	var wg sync.WaitGroup
	var suspected []behaviour.Difference
	compared := 0
	for _, c := range r.criteria {
		// A holdout's steps are not to be told, and a race's results are chance.
		if c.Holdout && !r.Reveal || c.Races || len(r.head.attempts[c]) == 0 || len(r.base.attempts[c]) == 0 {
			continue
		}
		for i, d := range c.draws {
			head, base := r.head.attempts[c][i], r.base.attempts[c][i]
			if len(head) != 1 || head[0].Outcome != record.Passed || len(base) == 0 || base[0].Phase != record.PhaseSteps || base[0].Outcome == record.Blocked {
				continue
			}
			bases, heads := []*behaviour.Facts{behaviour.Of(base[0])}, []*behaviour.Facts{behaviour.Of(head[0])}
			var found []behaviour.Difference
			if base[0].Reused == "" {
				found = behaviour.Compare(bases, heads, r.redactor.Field)
			} else { // it is redacted, and so can only raise a suspicion
				found, bases = r.suspectReused(c, d, bases[0], head[0]), nil
			}
			if !slices.ContainsFunc(found, func(d behaviour.Difference) bool { return !slices.Contains(suspected, d) }) || compared == maxCompared {
				continue
			}
			suspected, compared = append(suspected, found...), compared+1
			r.inSlot(ctx, &wg, func() {
				for range reruns {
					onBase, onHead := r.rerun(ctx, c, d)
					bases, heads = append(bases, behaviour.Of(onBase)), append(heads, behaviour.Of(onHead))
					if c.differences = behaviour.Compare(bases, heads, r.redactor.Field); len(c.differences) == 0 {
						break
					}
				}
			})
			break
		}
	}
	wg.Wait()
}

func (r *run) suspectReused(c *criterion, d draw, base *behaviour.Facts, head record.Attempt) []behaviour.Difference {
	redacted := behaviour.Of(r.redacted(head))
	found := behaviour.Compare([]*behaviour.Facts{base}, []*behaviour.Facts{redacted}, r.redactor.Field)
	if behaviour.Hidden(behaviour.Of(head), redacted) != r.reuse.earlier.Cases[r.caseName(c, d)].Hidden {
		found = append(found, behaviour.Difference{Place: c.ID.Value, Text: "a hidden value"})
	}
	return found
}

// rerun runs a case on both revisions, and waits for the app to finish what the steps began.
// That is mostly waiting, so the two go side by side, unless the caller has fixed the jobs.
func (r *run) rerun(ctx context.Context, c *criterion, d draw) (onBase, onHead record.Attempt) {
	again := func(v *revision) record.Attempt {
		v = v.aside(v.Name)
		v.patient = true
		return r.attempt(ctx, v, c, d, 1)
	}
	var wg sync.WaitGroup
	if r.spawn(&wg, func() { onBase = again(r.base) }); !r.elastic {
		wg.Wait()
	}
	onHead = again(r.head)
	wg.Wait()
	return onBase, onHead
}

func (r *run) reviewBehaviour() {
	const most = 8
	told := map[string]bool{}
	for _, c := range r.criteria {
		var lines []string
		for _, d := range c.differences {
			if !told[d.Text] {
				told[d.Text], lines = true, append(lines, d.Place+": "+d.Text)
			}
		}
		if len(lines) > most {
			lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
		}
		if len(lines) > 0 {
			r.flag(record.BehaviourChanged, c.Pos.File,
				"In "+report.Label(c.ID.Value, c.proposed)+", the head differs from the base where no expectation looks:\n"+strings.Join(lines, "\n"), c.Fingerprint)
		}
	}
}
