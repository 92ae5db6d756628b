package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"proofrig/internal/build"
	"proofrig/internal/cache"
	"proofrig/internal/environment"
	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/step"
	"proofrig/internal/trust"
)

// A Workshop builds and starts a project just as a run does, on the trusted files,
// for environments that outlast a run. It judges nothing, and leaves no evidence.
// It is safe for concurrent use.
type Workshop struct {
	Pin      *trust.Pin
	Proof    *spec.Proof
	Redactor *redact.Redactor
	// Scratch lasts until Close.
	Scratch string

	run     *run
	release func() error
	// reading is held while a revision is read.
	reading sync.Mutex
}

// A Build is one revision, built.
type Build struct {
	environment.Plan
	// Digest is the same for two revisions that the app cannot tell apart.
	Digest string
	// Release lets the cache forget it.
	Release func() error
}

// A State is all that an environment starts from. Dir holds its own files.
type State struct {
	Snapshot *environment.Snapshot
	Session  *step.Session
	Dir      string
}

// OpenWorkshop resolves base and trust, as seen from Options.Head, and provides the
// backing services. Of the options it also reads Dir, Home, Request, Allow, NoSecrets,
// Seed and Progress.
func OpenWorkshop(ctx context.Context, o Options) (*Workshop, error) {
	if choose.Inside() {
		return nil, UsageError{errors.New("an environment cannot be started from inside a sandbox")}
	}
	r, removeScratch, err := newIdleRun(ctx, o)
	if err != nil {
		return nil, err
	}
	r.redactor = r.newRedactor()
	return r.openWorkshop(ctx, removeScratch)
}

// newIdleRun resolves a run that is to judge nothing.
func newIdleRun(ctx context.Context, o Options) (r *run, removeScratch func() error, err error) {
	scratch, err := o.Home.NewScratch()
	if err != nil {
		return nil, nil, err
	}
	o.Seed, o.NoBase = cmp.Or(o.Seed, newSeed()), true
	r = &run{
		Options: o, plan: new(plan), scratch: scratch.Dir, history: history.History{State: o.Home.State}, record: &record.Record{Timings: map[string]int64{}},
	}
	if err := r.resolve(ctx, o, scratch.Dir); err != nil {
		return nil, nil, errors.Join(UsageError{err}, scratch.Close())
	}
	r.diff.built = r.project.Head
	return r, scratch.Close, nil
}

func (r *run) openWorkshop(ctx context.Context, removeScratch func() error) (*Workshop, error) {
	if err := r.work("", "services", func() error { return r.openRig(ctx) }); err != nil {
		return nil, errors.Join(err, r.release(removeScratch))
	}
	return r.workshop(removeScratch), nil
}

func (r *run) workshop(removeScratch func() error) *Workshop {
	return &Workshop{
		Pin: r.project.Pin(r.trust), Proof: r.proof, Redactor: r.redactor, Scratch: r.scratch,
		run: r, release: func() error { return r.release(removeScratch) },
	}
}

// Read returns a revision: the working tree as it is now, or else a ref.
func (w *Workshop) Read(ctx context.Context, ref string) (*source.Tree, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	repo := w.run.project.Repo
	if w.run.worker != nil {
		return w.run.project.Head, nil // it has been sent no other
	}
	if ref == "" {
		return repo.WorkingTree(ctx)
	}
	commit, err := repo.Resolve(ctx, ref)
	if err != nil {
		return nil, UsageError{err}
	}
	return repo.At(ctx, commit)
}

// Digest is what Build would give for a tree.
func (w *Workshop) Digest(tree *source.Tree) string { return build.CodeDigest(tree, w.Pin.Dir) }

// Edited lists the proof files that environments are made from, and that a tree has
// in another version than the trusted one.
func (w *Workshop) Edited(ctx context.Context, tree *source.Tree) []string {
	files, err := w.run.project.FilesOf(ctx, tree)
	if err != nil {
		return []string{w.run.project.Manifest()}
	}
	return w.differing(files)
}

func (w *Workshop) differing(files spec.Files) (names []string) {
	for _, change := range trust.Changes(files, spec.WithManifest(w.Pin.Dir, files, w.Pin.Files)) {
		names = append(names, change.Path)
	}
	return names
}

// Outdated lists those of them that a workshop opened now would have in another version.
func (w *Workshop) Outdated(ctx context.Context) ([]string, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	r := w.run
	project, err := trust.Open(ctx, r.project.Repo, r.Home.State, r.Head)
	if err != nil {
		return nil, err
	}
	now, err := project.Resolve(ctx, r.Request)
	if err != nil {
		return nil, err
	}
	return w.differing(now.Files), nil
}

// Build builds a tree. An error of the tree's own is a *stage.Error.
func (w *Workshop) Build(ctx context.Context, tree *source.Tree) (*Build, error) {
	r := w.run
	v := r.head.aside("")
	v.tree, v.cache = tree, cache.Open(r.Home.Layers(), r.rig.runtime.Isolation().LayerFormat())
	digest := w.Digest(tree)
	if base := r.trust.Base; base != nil && w.Digest(base) == digest {
		r.buildAsBase(ctx, v)
	} else {
		// Only a base leaves a compiler's cache, without which every edit is a cold build.
		if base != nil && v.tools.Has("go") {
			earlier := r.head.aside("")
			earlier.tree = base
			r.buildAsBase(ctx, earlier)
		}
		r.buildOnBase(ctx, v)
	}
	if v.workspace == nil {
		return nil, errors.Join(v.err, v.cache.Close())
	}
	return &Build{Plan: v.plan(v.services), Digest: digest, Release: v.cache.Close}, nil
}

// Boot migrates, seeds and sets up a build, and saves the result in a new folder under dir.
func (w *Workshop) Boot(ctx context.Context, built *Build, dir string) (State, error) {
	v := w.run.head.aside("")
	// A browser that setup needs ends with it, as it takes more memory than most apps.
	shared := w.run.rig.browsers
	v.saveIn, v.browsers = dir, &step.Browsers{Runtime: shared.Runtime, Pull: shared.Pull}
	s, err := w.run.boot(ctx, v, built.Plan, new(record.Revision), "")
	if err = errors.Join(err, v.browsers.Close()); err != nil {
		return State{}, errors.Join(err, s.discard())
	}
	return State{s.snapshot, s.session, s.dir}, nil
}

// Journal returns a journal that keeps no logs.
func (w *Workshop) Journal() *stage.Journal { return w.run.head.aside("").journal }

// Runner returns what runs steps in an environment. Its Finish must be called.
func (w *Workshop) Runner(env *environment.Env, session *step.Session) *step.Runner {
	return &step.Runner{
		Env: env, Proof: w.Proof, Session: session, Key: rand.Text(), Sensitive: w.Redactor.Learn, Redact: w.Redactor.Text,
		Store: func([]byte, string, string) string { return "" }, Browsers: w.run.rig.browsers,
	}
}

// Close removes all that it has made. Every environment must have been closed.
func (w *Workshop) Close() error { return errors.Join(w.run.rig.browsers.Close(), w.release()) }
