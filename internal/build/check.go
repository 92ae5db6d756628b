package build

import (
	"context"
	"errors"
	"strings"

	"proofrig/internal/runtime"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
)

// Check runs one of the manifest's checks, in a copy of the built tree that has
// no network and is then thrown away.
func (w *Workspace) Check(ctx context.Context, journal *stage.Journal, check spec.Entry[spec.Command]) error {
	box, err := w.Start(ctx, runtime.Spec{Hostname: "check"})
	if err != nil {
		return err
	}
	_, err = w.run(ctx, box, journal, stage.Task{Stage: stage.Check, Name: "check " + check.Name}, check.Value)
	return errors.Join(err, box.Close())
}

// warmingChecks lists the checks that fill the compiler's cache.
func (j *Job) warmingChecks() []spec.Command {
	var commands []spec.Command
	for _, check := range j.Proof.Manifest.Checks {
		if strings.HasPrefix(check.Value.String(), "go ") {
			commands = append(commands, check.Value)
		}
	}
	return commands
}

// warm readies the compiler's cache of a base for the changes that will inherit it.
//
// The checks are run only for what they leave there: otherwise go vet would analyse every
// dependency again for every change. The results of tests must not stay, whatever ran them.
// Go does not know what a test's subprocess reads, and would let the base's pass stand for the head.
func (j *Job) warm(ctx context.Context, built Layers, compiled runtime.Disk, checks []spec.Command) error {
	w, unkept := j.workspace(built), &stage.Journal{Store: func(string, []byte) string { return "" }}
	// Each has a sandbox of its own, which it ends if it goes past a limit.
	for _, check := range checks {
		if box, err := w.start(ctx, runtime.Spec{Hostname: "check"}, compiled); err == nil {
			_, _ = w.run(ctx, box, unkept, stage.Task{Stage: stage.Check}, check)
			_ = box.Close()
		}
	}
	box, err := w.start(ctx, runtime.Spec{Hostname: "check"}, compiled)
	if err != nil {
		return err
	}
	forget := runtime.Command{Argv: []string{"go", "clean", "-testcache"}, Dir: "/", Env: w.Tools.Env("GOCACHE=" + compilerCache)}
	if _, err = unkept.Run(ctx, box, stage.Task{Stage: stage.Build, Name: "go clean", Command: forget}); err != nil {
		err = errors.New("the base's test results could not be cleared from Go's cache: " + err.Error()) // it is no fault of the code's
	}
	return errors.Join(err, box.Close())
}
