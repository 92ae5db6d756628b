package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/seen"
	"proofrig/internal/step"
)

// runCriteria gives every case of every criterion its own fork.
func (r *run) runCriteria(ctx context.Context, v *revision) {
	if v.err != nil {
		return
	}
	start := time.Now()
	var wg sync.WaitGroup
	for _, c := range r.criteria {
		if c.Has("skip") {
			continue
		}
		cases := make([][]record.Attempt, len(c.draws))
		v.attempts[c] = cases
		for i, d := range c.draws {
			if earlier, found := r.reused(v, c, d); found {
				cases[i] = []record.Attempt{earlier}
			} else {
				r.inSlot(ctx, &wg, func() { cases[i] = r.runCase(ctx, v, c, d) })
			}
		}
	}
	wg.Wait()
	r.took(v.Name+" criteria", start)
}

// runCase repeats a case that must pass every time, and retries one that may not.
func (r *run) runCase(ctx context.Context, v *revision, c *criterion, d draw) (attempts []record.Attempt) {
	for try := 1; ; try++ {
		var attempt record.Attempt
		if try > 1 && !c.Races {
			r.slots.calmly(ctx, func() { attempt = r.attempt(ctx, v, c, d, try) })
		} else {
			attempt = r.attempt(ctx, v, c, d, try)
		}
		attempts = append(attempts, attempt)
		again := attempt.Outcome == record.Failed && !c.Races && !attempt.HitLimit() && try <= r.Retries || attempt.Outcome == record.Passed && try < c.Repeat
		if !again {
			return attempts
		}
	}
}

// attemptFolder is where in a revision's evidence an attempt's goes.
func attemptFolder(c *criterion, d draw, try int) []string {
	folder := fmt.Sprintf("case-%d-try-%d", d.index+1, try)
	if d.seed != "" {
		folder += "-earlier-inputs"
	}
	return []string{report.Label(c.ID.Value, c.proposed), folder}
}

func attemptEvent(v *revision, c *criterion, d draw, try int) Event {
	event := Event{Revision: v.Name, What: report.Label(c.ID.Value, c.proposed), Attempt: true}
	if len(c.Cases) > 1 {
		event.What += fmt.Sprintf(", case %d", d.index+1)
	}
	if d.seed != "" {
		event.What += ", inputs that failed before"
	}
	if try > 1 {
		event.What += fmt.Sprintf(", try %d", try)
	}
	return event
}

// errMissed ends an attempt that called a lazy service which had been left out.
var errMissed = errors.New("a lazy service was called")

// attempt runs a case once. If that turns out to need a lazy service, it counts for
// nothing, and is run again with every service.
func (r *run) attempt(ctx context.Context, v *revision, c *criterion, d draw, try int) record.Attempt {
	start, event := time.Now(), attemptEvent(v, c, d, try)
	if !v.unrecorded {
		r.emit(event)
	}
	missable, miss := context.WithCancelCause(ctx)
	defer miss(nil)
	startAll := func(ctx context.Context, env *environment.Env) error { return env.Start(ctx) }
	startFew := func(ctx context.Context, env *environment.Env) error {
		return env.StartFor(ctx, c.proof.Callees(c.Criterion), func() { miss(errMissed) })
	}
	if r.Update { // a baseline that has been proposed cannot be taken back
		startFew = startAll
	}
	made := r.inFork(missable, v, c, d, try, startFew)
	if errors.Is(context.Cause(missable), errMissed) {
		made = r.inFork(ctx, v, c, d, try, startAll)
	}
	r.offer(v, c, d, made)
	if event.Outcome, event.Elapsed = made.attempt.Outcome, time.Since(start); !v.unrecorded {
		r.emit(event)
	}
	return made.attempt
}

// A starter starts the services of a fork.
type starter func(context.Context, *environment.Env) error

// An attempted is an attempt, with what it stored and what it was denied.
type attempted struct {
	attempt record.Attempt
	files   []storedFile
	denied  []seen.Egress
}

func (r *run) inFork(ctx context.Context, v *revision, c *criterion, d draw, try int, start starter) attempted {
	a, began := record.Attempt{Case: d.index + 1, Try: try, Seed: d.seed, Phase: record.PhaseStart, Steps: []record.Step{}}, time.Now()
	store, stored := noting(r.store(v, attemptFolder(c, d, try)...))
	env, session, err := r.fork(ctx, v, c)
	if err == nil {
		// Neither the revision nor the try is in the key: they all get the same inputs.
		err = r.playIn(ctx, v, c, &a, start, &step.Runner{
			Env: env, Proof: c.proof, Session: session, Key: fmt.Sprintf("%q %s %d", cmp.Or(d.seed, r.Seed), c.ID.Value, a.Case),
			Sensitive: r.redactor.Learn, Redact: r.redactor.Text, Store: store,
			Browsers: r.rig.browsers, Propose: r.proposer(v, author{c, d}), Deploy: r.deployer(v, env, store),
		})
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	a.Outcome, a.Failure, a.MS = outcomeOf(err), failureOf(err), time.Since(began).Milliseconds()
	if env == nil || errors.Is(err, errMissed) {
		return attempted{attempt: a}
	}
	r.noteDeniedIn(c, v, env)
	a.Logs = storeLogs(env, store)
	r.keepTimeline(env, &a, store)
	return attempted{a, *stored, env.Denied()}
}

// fork makes the environment in which a criterion starts: v's, unless it names another's.
func (r *run) fork(ctx context.Context, v *revision, c *criterion) (env *environment.Env, session *step.Session, err error) {
	if c.From.Value != "" {
		if v, err = r.await(ctx, c.From.Value); err != nil {
			return nil, nil, err
		}
	}
	if v, err = v.started(); err != nil {
		return nil, nil, err
	}
	from := v.start
	if c.proposed {
		if from, err = v.bare(); err != nil {
			return nil, nil, err
		}
	}
	env, err = from.snapshot.ForkToStart(ctx)
	return env, from.session.Clone(), err
}
