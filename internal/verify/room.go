package verify

import (
	"context"
	"errors"
	"syscall"

	"proofrig/internal/dirtree"
)

// diskFull is the cause of a run that a full disk ended. It counts as an interruption: the
// app writes to that disk too, so what failed from then on is not blamed on the change.
type diskFull struct{ error }

func (diskFull) Unwrap() error { return ErrInterrupted }

// watchRoom returns a context that ends when the disk of the scratch folder fills.
func (r *run) watchRoom(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	r.room = dirtree.WatchRoom(r.scratch, func(err error) { cancel(diskFull{err}) })
	return ctx
}

// unlessFull puts a full disk in the place of what came of some work, good or bad.
func (r *run) unlessFull(err error) error {
	if full := r.room.Look(); full != nil {
		return diskFull{full}
	}
	return err
}

// refusal says whose fault it is that a run could not be planned. Git tells of a full disk only in words.
func refusal(err error, disk string) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return err
	}
	if full := dirtree.CheckRoom(disk); full != nil {
		return errors.Join(full, err)
	}
	return UsageError{err}
}
