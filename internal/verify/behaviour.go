package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"proofrig/internal/behaviour"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

// maxCompared bounds the criteria that are run again for a note, to tell a difference from
// noise, and reruns how often. After one rerun a toss of a coin still passes for a
// difference once in 8 times, and after three once in 128.
const maxCompared, reruns = 12, 3

// slowRerun is how long a rerun goes alone. Most noise is gone after one, so the next is
// worth starting early only for an app that is slow to start.
const slowRerun = 1500 * time.Millisecond

// A suspect is a case in which the revisions seem to differ, with the runs that say so.
type suspect struct {
	draw
	base, head   record.Attempt
	bases, heads []*behaviour.Facts
	found        []behaviour.Difference
}

// compareBehaviour finds where the revisions differ unjudged. A case that seems to
// is run again on each, and only what all runs of each agree on is kept.
func (r *run) compareBehaviour(ctx context.Context) {
	suspects, count := r.suspects()
	rounds := reruns
	// Each suspect is one more chance for noise to pass, and each round leaves a quarter of them.
	for ; r.behaviourDecides() && count > 1; count = (count + 3) / 4 {
		rounds++
	}
	var wg sync.WaitGroup
	for c, cases := range suspects {
		r.spawn(&wg, func() {
			for _, s := range cases {
				if found := r.dropNoise(ctx, c, s, rounds); len(found) > 0 {
					if c.differences = found; !found[0].Unconfirmed {
						return
					}
				}
			}
		})
	}
	wg.Wait()
}

// suspects chooses the cases to run again. Where a difference changes the verdict, noise
// must not use up the looks, so that is all of them.
func (r *run) suspects() (chosen map[*criterion][]suspect, count int) {
	chosen, thorough := map[*criterion][]suspect{}, r.behaviourDecides()
	suspected := map[behaviour.Difference]bool{}
	for _, c := range r.criteria {
		// A holdout's steps are not to be told, and a race's results are chance.
		if c.Holdout && !r.Reveal || c.Races || len(r.head.attempts[c]) == 0 || len(r.base.attempts[c]) == 0 {
			continue
		}
		for i := 0; i < len(c.draws) && (thorough || len(chosen[c]) == 0 && count < maxCompared); i++ {
			if s := r.suspect(c, i); slices.ContainsFunc(s.found, func(d behaviour.Difference) bool { return thorough || !suspected[d] }) {
				chosen[c], count = append(chosen[c], s), count+1
				for _, d := range s.found {
					suspected[d] = true
				}
			}
		}
	}
	return chosen, count
}

// behaviourDecides reports whether the policy makes a difference more than a note.
func (r *run) behaviourDecides() bool {
	return r.proof.Manifest.Policy.Levels.Of(record.BehaviourChanged) != record.LevelNote
}

// suspect compares the attempts that have been made at one case.
func (r *run) suspect(c *criterion, index int) suspect {
	head, base := r.head.attempts[c][index], r.base.attempts[c][index]
	if last := len(base) - 1; last > 0 && base[last].Outcome == record.Passed {
		base = base[last:] // a failure that did not recur is not how the base behaves
	}
	if len(head) != 1 || head[0].Outcome != record.Passed || len(base) == 0 || base[0].Phase != record.PhaseSteps || base[0].Outcome == record.Blocked {
		return suspect{}
	}
	s := suspect{draw: c.draws[index], base: base[0], head: head[0]}
	s.bases, s.heads = []*behaviour.Facts{behaviour.Of(s.base)}, []*behaviour.Facts{behaviour.Of(s.head)}
	if s.base.Reused == "" {
		s.found = behaviour.Compare(s.bases, s.heads, r.redactor.Field)
	} else { // it is redacted, and so can only raise a suspicion
		s.found, s.bases = r.suspectReused(c, s.draw, s.bases[0], s.head), nil
	}
	return s
}

func endedAlike(a, b record.Attempt) bool {
	return a.Phase == b.Phase && a.Outcome == b.Outcome && len(a.Steps) == len(b.Steps)
}

// dropNoise reruns a case, and returns the differences that every run shows. A further
// run can only take differences away, so their order does not matter.
func (r *run) dropNoise(ctx context.Context, c *criterion, s suspect, rounds int) []behaviour.Difference {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	var wg sync.WaitGroup
	var mu sync.Mutex
	for left := rounds; left > 0 && ctx.Err() == nil; left-- {
		ended := make(chan struct{})
		r.inSlot(ctx, &wg, func() {
			defer close(ended)
			onBase, onHead := r.rerun(ctx, c, s.draw)
			mu.Lock()
			defer mu.Unlock()
			// One that ends elsewhere than the first did would make noise of everything.
			if ctx.Err() == nil && endedAlike(onBase, s.base) && endedAlike(onHead, s.head) {
				s.bases, s.heads = append(s.bases, behaviour.Of(onBase)), append(s.heads, behaviour.Of(onHead))
				if s.found = behaviour.Compare(s.bases, s.heads, r.redactor.Field); len(s.found) == 0 {
					enough()
				}
			}
		})
		select {
		case <-ended:
		case <-time.After(slowRerun):
		case <-ctx.Done():
		}
	}
	wg.Wait()
	for i := range s.found {
		s.found[i].Unconfirmed = len(s.heads) <= rounds
	}
	return s.found
}

func (r *run) suspectReused(c *criterion, d draw, base *behaviour.Facts, head record.Attempt) []behaviour.Difference {
	redacted := behaviour.Of(r.redacted(head))
	found := behaviour.Compare([]*behaviour.Facts{base}, []*behaviour.Facts{redacted}, r.redactor.Field)
	if behaviour.Hidden(behaviour.Of(head), redacted) != r.reuse.earlier.Cases[r.caseName(c, d)].Hidden {
		found = append(found, behaviour.Difference{Place: c.ID.Value, Text: "a hidden value has changed"})
	}
	return found
}

// rerun runs a case on both revisions, and waits for the app to finish what the steps began.
// That is mostly waiting, so the two go side by side where there is room.
func (r *run) rerun(ctx context.Context, c *criterion, d draw) (onBase, onHead record.Attempt) {
	again := func(v *revision) record.Attempt {
		v = v.aside(v.Name)
		v.patient = true
		return r.attempt(ctx, v, c, d, 1)
	}
	var wg sync.WaitGroup
	if r.spawn(&wg, func() { onBase = again(r.base) }); !r.elastic || !r.slots.hasRoom() {
		wg.Wait()
	}
	onHead = again(r.head)
	wg.Wait()
	return onBase, onHead
}

// reviewBehaviour adds the differences, and returns the indexes of the items that may be noise.
func (r *run) reviewBehaviour() (doubted []int) {
	const most = 8
	told := map[behaviour.Difference]bool{}
	for _, c := range r.criteria {
		var lines []string
		for _, d := range c.differences {
			if anywhere := (behaviour.Difference{Text: d.Text, Unconfirmed: d.Unconfirmed}); !told[anywhere] {
				told[anywhere], lines = true, append(lines, d.Place+": "+d.Text)
			}
		}
		if len(lines) > most {
			lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
		}
		if len(lines) == 0 {
			continue
		}
		if c.differences[0].Unconfirmed {
			lines = append(lines, "This may be noise: a run that would have shown so was stopped, or did not end as the first did.")
			doubted = append(doubted, len(r.record.Review))
		}
		r.flag(record.BehaviourChanged, c.Pos.File,
			"In "+report.Label(c.ID.Value, c.proposed)+", the head differs from the base where no expectation looks:\n"+strings.Join(lines, "\n"), c.Fingerprint)
	}
	return doubted
}
