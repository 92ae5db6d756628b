package verify

import (
	"context"
	"errors"
	"time"

	"proofrig/internal/record"
	"proofrig/internal/spec"
	"proofrig/internal/step"
)

// playIn runs a case, and closes its environment.
func (r *run) playIn(ctx context.Context, v *revision, c *criterion, a *record.Attempt, start starter, runner *step.Runner) error {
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
	err := play(ctx, runner, c, a, start, rest)
	session := r.sessionToKeep(ctx, v, c, runner, err)
	err = r.unlessFull(blame(env, runner.Finish(err)))
	rest()
	if a.Phase == record.PhaseSteps {
		keepChanges(ctx, env, a)
	}
	if session != nil && outcomeOf(err) == record.Failed && ctx.Err() == nil {
		r.keep(ctx, c, env, session)
	}
	return err
}

// play starts a fork and runs a case in it. rest comes just before the steps, so that
// what the start or given set off need not be taken for their work.
func play(ctx context.Context, runner *step.Runner, c *criterion, a *record.Attempt, start starter, rest func()) (err error) {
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
	if err := start(ctx, env); err != nil {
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
