package live

import (
	"context"
	"time"

	"proofrig/internal/environment"
	"proofrig/internal/headroom"
)

// headStart lets the first request after a reset have the machine to itself.
const headStart = 20 * time.Millisecond

// A spare is a fork of the state that Reset returns to, started ahead and then paused, so
// that its data stays as it was. An environment that has been reset keeps one for next time.
type spare struct {
	of     *environment.Snapshot
	cancel context.CancelFunc
	// made is closed once the rest is set. running is nil if it could not be started.
	made    chan struct{}
	running *environment.Env
	feed    *feed
}

// warm begins a spare, unless that could be noticed: by a host outside, or as a want of memory.
func (e *Env) warm(retire func() error) {
	ctx, cancel := context.WithCancel(e.life)
	s, current := &spare{of: e.origin.Snapshot, cancel: cancel, made: make(chan struct{}), feed: new(feed)}, e.running
	e.set(func() { e.spare = s })
	go func() {
		defer close(s.made)
		time.Sleep(headStart)
		_ = retire() // what it could not remove goes with the host
		if size := current.Memory(); size == 0 || headroom.Host().Memory() < 8*size || len(e.host.Proof.Manifest.Asks()) > 0 {
			return
		}
		running, err := s.of.Fork(ctx)
		if err != nil {
			return // the next reset will say why
		}
		running.Linger(e.host.states, s.feed.listener())
		if err = running.Start(ctx); err == nil {
			err = running.Pause(ctx)
		}
		if err != nil {
			_ = running.Close()
			return
		}
		s.running = running
	}()
}

// swap puts the spare in the place of what is running, and returns what removes that.
// It returns nil, and changes nothing, if there is no spare of the origin.
func (e *Env) swap(ctx context.Context) (retire func() error) {
	s := e.spare
	if s == nil || s.of != e.origin.Snapshot || e.running == nil {
		return nil
	}
	select {
	case <-s.made:
	case <-ctx.Done():
		return nil
	}
	if s.running == nil || s.running.Proceed() != nil || s.running.Crashed() != nil || s.running.OutOfBounds(nil) != nil {
		return nil
	}
	s.cancel()
	e.replacing.Lock()
	defer e.replacing.Unlock()
	old := e.running
	_ = e.runner.Finish(nil) // its tabs are of no more use, however they end
	old.Disconnect()
	e.feed.cut()
	e.journal.setMail(e.originMail)
	s.feed.join(e.journal.listener())
	e.set(func() {
		e.spare, e.stored, e.running, e.feed, e.stale = nil, e.origin, s.running, s.feed, false
		e.runner = e.host.shop.Runner(s.running, e.origin.Session.Clone())
	})
	return old.Close
}

func (e *Env) dropSpare() error {
	s := e.spare
	if s == nil {
		return nil
	}
	e.set(func() { e.spare = nil })
	s.cancel()
	if <-s.made; s.running == nil {
		return nil
	}
	return s.running.Close()
}

// Reset discards what has happened. The environment keeps its code and its URLs, and
// gets the seed again or, if it is a fork or a kept attempt, the state that it began with.
func (e *Env) Reset(ctx context.Context) error {
	return e.change(ctx, func(ctx context.Context) error {
		other := e.origin.Snapshot == nil || e.origin.Snapshot.Plan().Workspace != e.code.Workspace
		if !other {
			if retire := e.swap(ctx); retire != nil {
				e.warm(retire)
				return nil
			}
		}
		e.journal.setMail(e.originMail)
		var err error
		if other && e.seeded {
			err = e.startOnSeed(ctx)
		} else {
			err = e.launch(ctx, e.origin, other)
		}
		if err == nil && (!other || e.seeded) {
			e.warm(func() error { return nil })
		}
		return err
	})
}
