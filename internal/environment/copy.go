package environment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"proofrig/internal/backing"
	"proofrig/internal/runtime"
)

// A debt is what a backing service needs when its disk is not one that it left itself.
type debt struct {
	owed   bool
	resume backing.Resume
	// secret is the rig's password in that state.
	secret string
}

func (e *Env) owe(s *service, d debt) error {
	if s.debt = d; !d.owed {
		return nil
	}
	if database := e.watched[s.name]; database != nil {
		database.cleared = -1 // it has the notes of another environment
	}
	for _, file := range s.server.Stale {
		if err := s.box.Remove(file); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) answers(ctx context.Context, dial backing.Dial) error {
	if s.debt.secret != "" && s.debt.secret != s.server.Secret {
		if err := s.server.Rekey(ctx, dial, s.debt.secret); err != nil {
			return err
		}
		s.debt.secret = ""
	}
	if s.server.Ping == nil {
		return nil
	}
	return s.server.Ping(ctx, dial)
}

func (s *service) resume(ctx context.Context, dial backing.Dial) error {
	owed := s.debt
	if s.debt = (debt{}); owed.resume == nil {
		return nil
	}
	return owed.resume(ctx, dial)
}

func (e *Env) newSnapshot() *Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &Snapshot{
		plan: e.latest, plans: map[string]Plan{}, debts: map[string]debt{}, finished: maps.Clone(e.finished),
		roots: map[string]runtime.Layer{}, volumes: map[string]runtime.Layer{}, Applied: maps.Clone(e.applied),
	}
	for name, service := range e.services {
		s.plans[name] = service.plan
	}
	return s
}

// Copy is Snapshot for an environment that goes on, with its clients connected.
//
// The app is paused first. What it has been told is stored is then flushed, and what
// it was about to send is not sent, so the result is a state that it really was in.
// The caller must likewise hold back any client of its own. If the error is
// backing.ErrLocked, another try may succeed.
func (e *Env) Copy(ctx context.Context, dir string) (s *Snapshot, err error) {
	e.deploying.Lock()
	defer e.deploying.Unlock()
	s = e.newSnapshot()
	var mu sync.Mutex
	var frozen []runtime.Sandbox
	defer func() {
		for _, box := range slices.Backward(frozen) {
			err = errors.Join(err, box.Thaw())
		}
	}()
	freeze := func(service *service) error {
		box, _ := e.current(service.name)
		if box.Strain().Exceeded != nil {
			return nil // nothing is left in it
		}
		if err := box.Freeze(ctx); err != nil {
			return fmt.Errorf("pause %s: %w", service.name, err)
		}
		mu.Lock()
		defer mu.Unlock()
		frozen = append(frozen, box)
		return nil
	}
	if err := e.each(false, freeze); err != nil {
		return nil, err
	}
	err = e.each(true, func(service *service) (err error) {
		owed := debt{owed: true}
		if service.server.Flush != nil && e.running(service.name) {
			if owed.resume, err = service.server.Flush(ctx, e.Dialer(service.name)); err != nil {
				return fmt.Errorf("have %s store its data: %w", service.name, err)
			}
		}
		mu.Lock()
		s.debts[service.name] = owed
		mu.Unlock()
		return freeze(service)
	})
	if err != nil {
		return nil, err
	}
	return s, e.copyDisks(s, dir)
}

// each does work on the backing services or on the app's, side by side.
func (e *Env) each(backing bool, work func(*service) error) error {
	var group errgroup.Group
	for _, service := range e.services {
		if (service.server != nil) == backing {
			group.Go(func() error { return work(service) })
		}
	}
	return group.Wait()
}

func (e *Env) copyDisks(s *Snapshot, dir string) error {
	var mu sync.Mutex
	var group errgroup.Group
	count := 0
	copyInto := func(layers map[string]runtime.Layer, name string, disk runtime.Disk) {
		count++
		to := filepath.Join(dir, fmt.Sprint("disk-", count))
		group.Go(func() error {
			layer, err := disk.Copy(to)
			if err != nil {
				return fmt.Errorf("copy the files of %s: %w", name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			layers[name] = layer
			return nil
		})
	}
	for name, service := range e.services {
		copyInto(s.roots, name, service.disk)
	}
	for name, volume := range e.volumes {
		copyInto(s.volumes, name, volume)
	}
	return group.Wait()
}

// Needs are the host folders and the builds that must last as long as something does.
type Needs struct {
	Dirs  []string
	Plans []Plan
}

// Needs returns what the snapshot depends on.
func (s *Snapshot) Needs() Needs {
	needs := Needs{Plans: append(slices.Collect(maps.Values(s.plans)), s.plan)}
	for _, layers := range []map[string]runtime.Layer{s.roots, s.volumes} {
		for _, layer := range layers {
			needs.Dirs = append(needs.Dirs, layer.Dirs...)
		}
	}
	return needs
}

// Needs returns what the environment depends on, besides the snapshot that it was forked from.
func (e *Env) Needs() Needs {
	s := e.newSnapshot()
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, service := range e.services {
		s.roots[name] = service.root
	}
	return s.Needs()
}
