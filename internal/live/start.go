package live

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/step"
	"proofrig/internal/verify"
)

// A Start says what an environment is to run. All of it is optional.
type Start struct {
	// Head is a ref. For Up and Update it is by default the working tree, and for
	// Fork whatever the parent runs.
	Head string
	// TTL is how long from now it lives. Zero is for as long as the host.
	TTL time.Duration
	// From, for Up, is the folder of an Export to start on, in place of the seed. If
	// that is of another revision, Head's new migrations and its jobs run on it.
	From string
	// Progress is told of each piece of work.
	Progress func(verify.Event)
}

func (s Start) work(what string, do func() error) error {
	if s.Progress == nil {
		return do()
	}
	s.Progress(verify.Event{What: what})
	began, outcome := time.Now(), record.Passed
	err := do()
	if err != nil {
		outcome = record.Failed
	}
	s.Progress(verify.Event{What: what, Outcome: outcome, Elapsed: time.Since(began)})
	return err
}

// Up builds a revision, and starts it on migrated and seeded data. Explain describes its errors.
func (h *Host) Up(ctx context.Context, name string, start Start) (*Env, error) {
	return h.create(name, start.TTL, func(e *Env) error {
		ctx, done := e.within(ctx)
		defer done()
		if _, err := e.take(ctx, start); err != nil {
			return err
		}
		return start.work("start", func() error {
			if start.From != "" {
				return e.startOnExport(ctx, start.From)
			}
			return e.startOnSeed(ctx)
		})
	})
}

// Resume starts an environment in the state in which a criterion failed.
func (h *Host) Resume(ctx context.Context, name string, kept verify.Kept, ttl time.Duration) (*Env, error) {
	if kept.Err != nil {
		return nil, kept.Err
	}
	return h.create(name, ttl, func(e *Env) error {
		for service, log := range kept.Logs {
			for line := range strings.Lines(log) {
				e.journal.addLine(service, strings.TrimRight(line, "\r\n"))
			}
		}
		e.set(func() { e.code, e.origin = kept.Build, kept.State })
		// A service that does not start again is what someone may have come to look at.
		if err := e.launch(ctx, kept.State, false); e.running == nil {
			return err
		}
		return nil
	})
}

// take builds a revision and makes it the environment's code, unless it has that already.
func (e *Env) take(ctx context.Context, start Start) (changed bool, err error) {
	h := e.host
	tree, err := h.shop.Read(ctx, start.Head)
	if err != nil {
		return false, err
	}
	edited := h.shop.Edited(ctx, tree)
	if e.set(func() { e.edited = edited }); e.code != nil && e.code.Digest == h.shop.Digest(tree) {
		return false, nil
	}
	built, err := h.build(ctx, tree, start)
	if err == nil {
		e.set(func() { e.code = built })
	}
	return err == nil, err
}

func (h *Host) build(ctx context.Context, tree *source.Tree, start Start) (built *verify.Build, err error) {
	err = start.work("build", func() (err error) {
		built, err = h.shop.Build(ctx, tree)
		return err
	})
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.builds[built.Workspace] = built
	}
	return built, err
}

func (e *Env) startOnSeed(ctx context.Context) error {
	seed, err := e.host.shop.Boot(ctx, e.code, e.host.states)
	if err != nil {
		return err
	}
	e.set(func() { e.origin, e.seeded = seed, true })
	return e.launch(ctx, seed, false)
}

func (e *Env) startOnExport(ctx context.Context, from string) error {
	dir, err := e.host.newStateDir()
	if err != nil {
		return err
	}
	snapshot, sameTree, err := e.code.Import(ctx, from, dir)
	if err != nil {
		return err
	}
	// Reset returns to the seed: the export may be of long ago, or of a moment ago.
	e.set(func() { e.seeded = true })
	if err := e.journal.load(filepath.Join(from, mailFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return e.launch(ctx, verify.State{Snapshot: snapshot, Session: step.NewSession()}, !sameTree)
}

// launch starts from a state, in place of whatever was running. With deploy, the
// environment's code is deployed on it. A service that fails to start is an error,
// and leaves the others running.
func (e *Env) launch(ctx context.Context, state verify.State, deploy bool) error {
	running, err := state.Snapshot.Fork(ctx)
	if err != nil {
		return err
	}
	output := new(feed)
	output.join(e.journal.listener())
	running.Linger(e.host.states, output.listener())
	e.replacing.Lock()
	defer e.replacing.Unlock()
	if err := e.stop(); err != nil {
		return errors.Join(err, running.Close())
	}
	e.set(func() {
		e.stored, e.running, e.feed, e.stale = state, running, output, deploy
		e.runner = e.host.shop.Runner(running, state.Session.Clone())
	})
	if !deploy {
		return running.Start(ctx)
	}
	if err := running.StartBacking(ctx); err != nil {
		return err
	}
	return e.deploy(ctx)
}

func (e *Env) deploy(ctx context.Context) error {
	e.set(func() { e.stale = true })
	_ = e.dropSpare() // it has the old code, and what it leaves goes with the host
	_, _, err := e.running.Deploy(ctx, e.code.Plan, nil, e.host.shop.Journal(), new(record.Deployment))
	e.set(func() { e.stale = err != nil })
	return err
}

// stop ends what is running, and discards its data.
func (e *Env) stop() error {
	running, runner := e.running, e.runner
	if running == nil {
		return nil
	}
	e.set(func() { e.running, e.runner = nil, nil })
	return errors.Join(e.dropSpare(), runner.Finish(nil), running.Close())
}

// Update brings in a revision and keeps the data: it runs the new migrations and the
// jobs, and restarts the services. If the code is the same, it only starts services
// that have ended. If the build fails, the environment goes on as it was.
func (e *Env) Update(ctx context.Context, start Start) (changed bool, err error) {
	e.Extend(start.TTL)
	err = e.change(ctx, func(ctx context.Context) error {
		if changed, err = e.take(ctx, start); err != nil {
			return err
		}
		deploy := changed || e.stale
		if e.set(func() { e.stale = deploy }); e.running != nil && !deploy && e.running.OutOfBounds(nil) == nil {
			return e.running.Start(ctx)
		}
		return start.work("restart", func() error { return e.restart(ctx, deploy) })
	})
	return changed, err
}

func (e *Env) restart(ctx context.Context, deploy bool) error {
	if e.running == nil {
		return e.launch(ctx, e.stored, deploy)
	}
	// A sandbox that went past a limit is of no more use.
	if e.running.OutOfBounds(nil) != nil {
		state, err := e.copy(ctx)
		if err != nil {
			return err
		}
		return e.launch(ctx, state, deploy)
	}
	if err := e.running.StartBacking(ctx); err != nil {
		return err
	}
	e.replacing.Lock()
	defer e.replacing.Unlock()
	return e.deploy(ctx)
}
