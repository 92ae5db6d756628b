package verify

import (
	"errors"

	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/stage"
	"proofrig/internal/step"
)

// blame looks for a limit that was hit, and then for a service that has died. A
// backing one takes the blame for whatever followed; one of the app's is a failure
// even if nothing else noticed.
func blame(env *environment.Env, err error) error {
	if cause := env.OutOfBounds(err); cause != nil && !errors.Is(err, ErrInterrupted) {
		return cause
	}
	if outcomeOf(err) == record.Failed {
		failureOf(err).Observed += env.Slowed()
	}
	if obstacle := env.Obstacle(err != nil); obstacle != nil && !errors.Is(err, ErrInterrupted) {
		return obstacle
	}
	crash, crashed := errors.AsType[*stage.Error](env.Crashed())
	switch failure := failureOf(err); {
	case !crashed, errors.Is(err, ErrInterrupted), failure != nil && failure.Where == crash.Where:
	case err == nil, crash.Stage == stage.Backing:
		return crash
	case outcomeOf(err) == record.Failed:
		failure.Observed += "; " + crash.Error()
	}
	return err
}

// outcomeOf applies the rule of packages stage and step to an error.
func outcomeOf(err error) record.Outcome {
	broke, inStage := errors.AsType[*stage.Error](err)
	_, inStep := errors.AsType[*step.Failure](err)
	switch {
	case err == nil:
		return record.Passed
	case inStage && broke.Stage != stage.Backing, inStep:
		return record.Failed
	default:
		return record.Blocked
	}
}

// failureOf describes an error, or returns nil for none.
func failureOf(err error) *record.Failure {
	if broke, ok := errors.AsType[*stage.Error](err); ok {
		return &broke.Failure
	}
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		return &failure.Failure
	}
	if late, ok := errors.AsType[outOfTime](err); ok {
		return &late.Failure
	}
	if err == nil {
		return nil
	}
	return &record.Failure{Expected: "proofrig can run and judge it", Observed: err.Error()}
}
