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
	"proofrig/internal/spec"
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
		attempt := r.attempt(ctx, v, c, d, try)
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

func (r *run) attempt(ctx context.Context, v *revision, c *criterion, d draw, try int) record.Attempt {
	a := record.Attempt{Case: d.index + 1, Try: try, Seed: d.seed, Phase: record.PhaseStart, Steps: []record.Step{}}
	start, event := time.Now(), attemptEvent(v, c, d, try)
	if !v.unrecorded {
		r.emit(event)
	}
	store, stored := noting(r.store(v, attemptFolder(c, d, try)...))
	env, session, err := r.fork(ctx, v, c)
	if err == nil {
		// Neither the revision nor the try is in the key: they all get the same inputs.
		err = r.playIn(ctx, v, c, &a, &step.Runner{
			Env: env, Proof: c.proof, Session: session, Key: fmt.Sprintf("%q %s %d", cmp.Or(d.seed, r.Seed), c.ID.Value, a.Case),
			Sensitive: r.redactor.Learn, Redact: r.redactor.Text, Store: store,
			Browsers: r.rig.browsers, Propose: r.proposer(v, author{c, d}), Deploy: r.deployer(v, env, store),
		})
		r.noteDeniedIn(c, v, env)
		a.Logs = storeLogs(env, store)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	a.Outcome, a.Failure, a.MS = outcomeOf(err), failureOf(err), time.Since(start).Milliseconds()
	if env != nil {
		r.keepTimeline(env, &a, store)
		r.offer(v, c, d, freshCase{a, *stored, env.Denied()})
	}
	if event.Outcome, event.Elapsed = a.Outcome, time.Since(start); !v.unrecorded {
		r.emit(event)
	}
	return a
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

// playIn runs a case, and closes its environment.
func (r *run) playIn(ctx context.Context, v *revision, c *criterion, a *record.Attempt, runner *step.Runner) error {
	env := runner.Env
	defer func() { r.tidy(env.Close()) }()
	if c.Browses {
		r.rig.browsers.Prepare(ctx, env)
	}
	rest := func() {
		if v.patient {
			env.Settle(ctx, 250*time.Millisecond)
		}
	}
	err := play(ctx, runner, c, a, rest)
	session := r.sessionToKeep(ctx, v, c, runner, err)
	err = r.unlessFull(blame(env, runner.Finish(err)))
	rest()
	if a.Phase == record.PhaseSteps {
		keepChanges(ctx, env, a)
	}
	if session != nil && outcomeOf(err) == record.Failed {
		r.keep(ctx, c, env, session)
	}
	return err
}

// play starts a fork and runs a case in it. rest comes just before the steps, so that
// what the start or given set off need not be taken for their work.
func play(ctx context.Context, runner *step.Runner, c *criterion, a *record.Attempt, rest func()) (err error) {
	env := runner.Env
	var row spec.Table[spec.Data]
	if len(c.Cases) > 0 {
		row = c.Cases[a.Case-1]
	}
	if a.Inputs, err = runner.Define(ctx, row, c.Vars); err != nil {
		return err
	}
	if err := runner.Route(c.Routes); err != nil {
		return err
	}
	if err := env.StartFor(ctx, c.proof.Callees(c.Criterion)); err != nil {
		return err
	}
	offsets := map[string]int64{}
	for service, log := range env.Logs() {
		offsets[service] = log.Len()
	}
	for _, phase := range []struct {
		name  record.Phase
		steps []spec.Step
	}{{record.PhaseGiven, c.Given}, {record.PhaseSteps, c.Steps}} {
		if a.Phase = phase.name; a.Phase == record.PhaseSteps {
			rest()
		}
		steps, err := runner.Run(ctx, string(phase.name), phase.steps)
		for _, s := range steps {
			s.Given = phase.name == record.PhaseGiven
			a.Steps = append(a.Steps, s)
		}
		if failure, ok := errors.AsType[*step.Failure](err); ok {
			failure.Logs = append(failure.Logs, lastLines(env, offsets)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
