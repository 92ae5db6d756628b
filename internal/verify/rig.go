package verify

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"proofrig/internal/cache"
	"proofrig/internal/dirtree"
	"proofrig/internal/environment"
	"proofrig/internal/grant"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/spec"
	"proofrig/internal/step"
	"proofrig/internal/toolchain"
)

// A rig is what this machine provides to a run.
type rig struct {
	environment.Run
	runtime  *counting
	cache    *cache.Cache
	chosen   *choose.Chosen
	finder   *toolchain.Finder
	browsers *step.Browsers
	// trusted is the trusted manifest's share. It is nil if that could not be had.
	trusted *provision
}

// A provision is the tools and services of one manifest.
type provision struct {
	tools    *toolchain.Set
	services *environment.Services
}

func (r *run) openRig(ctx context.Context) error {
	granted, err := r.grant()
	if err != nil {
		return err
	}
	repo := r.project.Repo
	userHome, _ := os.UserHomeDir()
	rt, err := choose.Open(ctx, choose.Options{
		Wish: r.Runtime, Manifest: r.proof.Manifest, Home: r.Home, Scratch: r.scratch,
		Hide: []string{userHome, repo.Root, repo.CommonDir, r.Home.State, r.Home.Cache},
	})
	if err != nil {
		return err
	}
	r.rig = &rig{
		Run:     environment.Run{Grant: granted, Seed: r.Seed, Scratch: r.scratch},
		chosen:  rt,
		runtime: &counting{Runtime: rt, room: r.room},
		cache:   cache.Open(r.Home.Layers(), rt.Isolation().LayerFormat()),
	}
	r.rig.finder = &toolchain.Finder{Runtime: r.rig.runtime, Cache: r.rig.cache, Repository: repo.Root}
	r.rig.browsers = &step.Browsers{Runtime: r.rig.runtime, Pull: r.rig.finder.Image}
	r.rig.finder.Report = func(what string, do func() error) error { return r.work("", what, do) }
	if r.Replay != nil {
		r.rig.finder.Pin = r.Replay.Image
	}
	if r.rig.trusted, err = r.rig.provide(ctx, r.proof); err != nil {
		return err
	}
	var sources trees
	if sources, r.baseSources, err = r.openSources(ctx); err != nil {
		return err
	}
	r.head = r.newRevision("head", r.diff.built, sources)
	if r.trust.Base != nil && !r.NoBase && !r.sameCode {
		r.base = r.newRevision("base", r.trust.Base, r.baseSources)
		r.base.files = r.trust.BaseFiles
	}
	r.openOthers(ctx)
	return nil
}

func (r *run) grant() (granted *grant.Grant, err error) {
	manifest, allowed := r.proof.Manifest, slices.Concat(r.Allow, r.trust.Allowed)
	asked := manifest.Asks()
	if r.NoSecrets {
		granted, err = grant.Secretless(manifest, allowed)
		asked = slices.DeleteFunc(asked, func(word string) bool { return slices.Contains(manifest.Secrets.Names(), word) })
	} else {
		granted, err = grant.New(manifest, allowed, r.getenv)
	}
	if err != nil {
		return nil, err
	}
	if r.record.Environment.Granted = asked; r.worker != nil {
		granted.Divide(r.worker.Run, r.worker.Shards)
	}
	return granted, nil
}

func (g *rig) provide(ctx context.Context, proof *spec.Proof) (*provision, error) {
	tools, err := g.finder.ForManifest(ctx, proof)
	if err != nil {
		return nil, err
	}
	services, err := g.Provide(ctx, g.finder, proof)
	if err != nil {
		return nil, err
	}
	return &provision{tools, services}, nil
}

// counting is a runtime that counts its sandboxes, so that the record can say
// from observation whether all of them were stopped.
type counting struct {
	runtime.Runtime
	started, stopped atomic.Int64
	// room is looked at when a sandbox ends, as its disk is about to be removed.
	room *dirtree.Gauge
}

func (c *counting) Start(ctx context.Context, spec runtime.Spec) (runtime.Sandbox, error) {
	box, err := c.Runtime.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	c.started.Add(1)
	return runtime.OnClose(box, func() error {
		c.stopped.Add(1)
		_ = c.room.Look() // which stops the run
		return nil
	}), nil
}

// tidy notes the result of removing something.
func (r *run) tidy(err error) {
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.record.Cleanup.Errors = append(r.record.Cleanup.Errors, err.Error())
	}
}

// release gives up all that environments are made from.
func (r *run) release(removeScratch func() error) error {
	if r.rig == nil {
		return removeScratch()
	}
	r.rig.Grant.Close()
	return errors.Join(removeScratch(), r.rig.cache.Close(), r.rig.chosen.Close())
}

func (r *run) cleanUp(removeScratch func() error) {
	start, cleanup := time.Now(), &r.record.Cleanup
	if r.rig != nil {
		r.tidy(r.rig.browsers.Close())
		r.record.Environment.Browser = r.rig.browsers.Identity()
	}
	if len(r.kept) == 0 {
		r.tidy(r.release(removeScratch))
	}
	if r.rig != nil {
		cleanup.Started, cleanup.Stopped = int(r.rig.runtime.started.Load()), int(r.rig.runtime.stopped.Load())
	}
	if cleanup.Started != cleanup.Stopped {
		r.tidy(errors.New("some sandboxes were left to end with proofrig itself"))
	}
	cleanup.OK = len(cleanup.Errors) == 0
	r.took("cleanup", start)
}
