package engine

import (
	"context"
	"io"
)

// Restoring is an Engine that first sees to it that a job's commits are in the repository.
// A job may have been stored by an earlier process, whose copy of the repository is gone.
type Restoring struct {
	Engine  Engine
	Restore func(ctx context.Context, commits ...string) error
}

// Verify is for Engine.
func (r Restoring) Verify(ctx context.Context, job Job, out string, log io.Writer) error {
	if err := r.Restore(ctx, job.Head, job.Base, job.Trust); err != nil {
		return err
	}
	return r.Engine.Verify(ctx, job, out, log)
}

// Start is for Engine.
func (r Restoring) Start(ctx context.Context, job Job, from string, log io.Writer) (Preview, error) {
	if err := r.Restore(ctx, job.Head, job.Base, job.Trust); err != nil {
		return nil, err
	}
	return r.Engine.Start(ctx, job, from, log)
}
