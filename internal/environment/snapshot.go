package environment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"proofrig/internal/runtime"
	"proofrig/internal/seen"
)

// A Snapshot is the whole stored state of an environment.
type Snapshot struct {
	plan           Plan
	roots, volumes map[string]runtime.Layer
	finished       map[string]bool
	// Applied lists the migration files that each database has had, and Schema is the result.
	Applied map[string][]string
	Schema  Schema

	// plans says what each service runs, if that is not plan.
	plans map[string]Plan
	// debts are what backing services are owed if it was taken while they ran, or imported.
	debts map[string]debt
}

// Plan returns what the snapshot's services run.
func (s *Snapshot) Plan() Plan { return s.plan }

// Withheld returns the snapshot with a grant that has no secrets. Its files must
// be from an environment that was never given the value of one.
func (s *Snapshot) Withheld() *Snapshot {
	without := *s
	without.plan.Services, without.plans = s.plan.Withheld(), nil
	return &without
}

// Open makes the sandboxes of a first environment. Nothing runs until Boot.
func Open(ctx context.Context, plan Plan) (*Env, error) { return (&Snapshot{plan: plan}).Fork(ctx) }

// Fork makes the sandboxes of a new environment with the snapshot's state.
// Nothing runs until Start.
func (s *Snapshot) Fork(ctx context.Context) (*Env, error) { return s.fork(ctx, false) }

// ForkToStart is Fork for a caller that goes straight on to Start. The backing services, which
// the app must wait for, are starting while the app's sandboxes are made.
func (s *Snapshot) ForkToStart(ctx context.Context) (*Env, error) { return s.fork(ctx, true) }

func (s *Snapshot) fork(ctx context.Context, launch bool) (*Env, error) {
	e := &Env{
		Plan: s.plan, wires: s.plan.exposing(), services: map[string]*service{}, volumes: map[string]runtime.Disk{}, standIns: map[string]*standIn{},
		trace: randomHex(16), log: new(seen.Log), watched: map[string]*watched{}, latest: s.plan, applied: map[string][]string{},
	}
	maps.Copy(e.applied, s.Applied)
	e.finished = map[string]bool{}
	maps.Copy(e.finished, s.finished)
	e.life, e.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, entry := range e.Proof.Manifest.Services {
		for _, volume := range entry.Value.Volumes {
			if e.volumes[volume.Name] != nil {
				continue
			}
			disk, err := e.Workspace.Runtime.NewVolume(s.volumes[volume.Name])
			if err != nil {
				return nil, errors.Join(err, e.Close())
			}
			e.volumes[volume.Name] = disk
		}
		if err := e.copyMounts(e.Plan, entry.Name, entry.Value, s.volumes); err != nil {
			return nil, errors.Join(err, e.Close())
		}
		e.add(entry.Name, entry.Value, s.roots != nil)
	}
	open := func(service *service) error {
		root, restored := s.roots[service.name]
		plan, deployed := s.plans[service.name]
		if !deployed {
			plan = e.Plan
		}
		if err := e.open(ctx, plan, service, root, restored); err != nil {
			return err
		}
		if err := e.owe(service, s.debts[service.name]); err != nil || !launch || service.server == nil {
			return err
		}
		return service.launch(ctx)
	}
	err := e.each(true, open)
	if err == nil {
		err = e.each(false, open)
	}
	// No wire is laid until every sandbox that it could lead to exists.
	for name, service := range e.services {
		if err == nil {
			err = e.connect(&e.listeners, service.box, name)
		}
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Snapshot stops every service and saves all of their state under dir, the app
// first, so that no database is cut off in the middle of its work. The
// environment must still be closed.
func (e *Env) Snapshot(ctx context.Context, dir string) (_ *Snapshot, err error) {
	s := e.newSnapshot()
	for _, backing := range []bool{false, true} {
		if backing {
			if s.Schema, err = e.seal(ctx); err != nil {
				return nil, err
			}
		}
		if err := e.each(backing, func(service *service) error { return errors.Join(e.Stop(service.name), service.box.Close()) }); err != nil {
			return nil, err
		}
	}
	for name, service := range e.services {
		if s.roots[name], err = service.disk.Save(filepath.Join(dir, "root-"+name)); err != nil {
			return nil, err
		}
	}
	for name, volume := range e.volumes {
		if s.volumes[name], err = volume.Save(filepath.Join(dir, fmt.Sprint("volume-", len(s.volumes)))); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// A Stored is the snapshot of a first environment as plain data. It names the host's
// folders, and holds nothing of them.
type Stored struct {
	Roots, Volumes map[string]runtime.Layer
	Applied        map[string][]string
	Schema         Schema
	Finished       map[string]bool
}

// Store returns the snapshot as plain data.
func (s *Snapshot) Store() Stored { return Stored{s.roots, s.volumes, s.Applied, s.Schema, s.finished} }

// On returns the snapshot that was stored, for a plan like the one that it was taken on.
func (s Stored) On(plan Plan) *Snapshot {
	return &Snapshot{plan: plan, roots: s.Roots, volumes: s.Volumes, Applied: s.Applied, Schema: s.Schema, finished: s.Finished}
}
