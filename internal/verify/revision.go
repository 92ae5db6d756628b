package verify

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"proofrig/internal/build"
	"proofrig/internal/cache"
	"proofrig/internal/dirtree"
	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/runtime"
	"proofrig/internal/seen"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/step"
	"proofrig/internal/trust"
)

// A revision is the head, the base or another, on its way to a snapshot and beyond.
type revision struct {
	record.Revision
	*provision
	tree    *source.Tree
	sources trees
	// files are its own proof files, to try if it cannot start on the trusted ones.
	files   spec.Files
	journal *stage.Journal

	// unrecorded says that it runs only for comparison, and leaves no evidence. patient
	// says that its attempts wait for the app to finish what their steps began.
	unrecorded, patient bool

	// cache and saveIn, if set, hold its build and its snapshot in place of the rig's.
	cache  *cache.Cache
	saveIn string
	// browsers, if set, serve its setup in place of the rig's.
	browsers *step.Browsers

	workspace *build.Workspace
	built     map[string]environment.Code
	// settled is closed once it has its snapshot, or never will.
	settled chan struct{}
	start   start
	schema  environment.Schema
	// started returns the revision to fork, which for a base that was assumed is one that it starts.
	started func() (*revision, error)
	// bare is the start of proposed criteria, which get no secrets.
	bare func() (start, error)
	// denied holds the egress that it was denied, by host, and deniedAtStart what it was before its snapshot.
	denied        map[string]seen.Egress
	deniedAtStart []seen.Egress
	// err is why there is no snapshot. trustedErr is why there was none on the
	// trusted files, even if the base then started on its own.
	err, trustedErr error
	// attempts holds, for each criterion, the attempts at each of its cases.
	attempts map[*criterion][][]record.Attempt
}

// A start is the state from which attempts are forked.
type start struct {
	snapshot *environment.Snapshot
	session  *step.Session
	dir      string
}

func (r *run) newRevision(name string, tree *source.Tree, sources trees) *revision {
	return &revision{
		Revision: record.Revision{Name: name}, provision: r.rig.trusted, tree: tree, sources: sources, settled: make(chan struct{}),
		attempts: map[*criterion][][]record.Attempt{},
		journal:  &stage.Journal{Store: func(log string, data []byte) string { return r.bundle.Log(data, name, log) }, Patience: r.patience()},
		err:      errors.New("it was never started"), denied: map[string]seen.Egress{},
	}
}

// aside returns a copy of a revision, whose work leaves the revision's record alone.
func (v *revision) aside(name string) *revision {
	aside := *v
	aside.Revision, aside.unrecorded, aside.denied = record.Revision{Name: name}, true, map[string]seen.Egress{}
	aside.journal = &stage.Journal{Store: func(string, []byte) string { return "" }, Patience: v.journal.Patience}
	return &aside
}

// discard removes the snapshot, once nothing will be forked from it.
func (s start) discard() error {
	if s.dir == "" {
		return nil
	}
	return dirtree.Remove(s.dir)
}

// stage is work that is reported, if the revision's is.
func (r *run) stage(v *revision, what string, do func() error) error {
	if v.unrecorded {
		return do()
	}
	return r.work(v.Name, what, do)
}

func (r *run) job(v *revision) *build.Job {
	return &build.Job{
		Runtime: r.rig.runtime, Cache: cmp.Or(v.cache, r.rig.cache), Tools: v.tools, Finder: r.rig.finder, Proof: v.services.Proof, Tree: v.tree, Like: r.trust.Base,
		Journal: v.journal, Scratch: r.scratch, Limits: r.limits(),
	}
}

func (r *run) lineage(ctx context.Context) []string {
	const generations = 200
	if r.worker != nil {
		return r.worker.Lineage
	}
	if r.trust.Base == nil {
		return nil
	}
	return append([]string{r.trust.Base.ID}, r.project.Repo.Ancestors(ctx, r.trust.Base.Commit, generations)...)
}

func (r *run) build(ctx context.Context, v *revision, how func(*build.Job) (*build.Workspace, error)) bool {
	err := r.stage(v, "build", func() (err error) {
		if v.workspace, err = how(r.job(v)); err == nil {
			v.built, err = r.buildSources(ctx, v)
		}
		return err
	})
	if err != nil {
		v.workspace, v.err = nil, err
	}
	return err == nil
}

func (r *run) buildAsBase(ctx context.Context, v *revision) bool {
	return r.build(ctx, v, func(job *build.Job) (*build.Workspace, error) {
		job.Tree = r.trust.Base
		return job.Base(ctx, func() []string { return r.lineage(ctx) })
	})
}

// buildOnBase builds a revision from whatever compiler's cache the base, or an ancestor, has left.
func (r *run) buildOnBase(ctx context.Context, v *revision) bool {
	return r.build(ctx, v, func(job *build.Job) (*build.Workspace, error) {
		if !v.tools.Has("go") {
			return job.Head(ctx, runtime.Layer{})
		}
		return job.Head(ctx, job.Inherited(ctx, r.lineage(ctx)))
	})
}

// buildHead waits for the base's build only if that leaves a compiler's cache, or may explain a failure.
func (r *run) buildHead(ctx context.Context, baseBuilt <-chan struct{}) bool {
	if r.sameCode {
		return r.buildAsBase(ctx, r.head)
	}
	if r.head.tools.Has("go") {
		<-baseBuilt
		return r.buildOnBase(ctx, r.head)
	}
	return r.build(ctx, r.head, func(job *build.Job) (*build.Workspace, error) {
		job.LikeBuilt = baseBuilt
		return job.Head(ctx, runtime.Layer{})
	})
}

// fallBack tries a revision other than the head on its own proof files, if it has not
// come up on the trusted ones.
func (r *run) fallBack(ctx context.Context, v *revision, build func() bool) {
	if v.trustedErr = v.err; outcomeOf(v.err) != record.Failed || len(trust.Changes(r.trust.Files, v.files)) == 0 {
		return
	}
	own, err := spec.Load(r.project.Dir, v.files)
	if err != nil {
		return // it has no files of its own to try
	}
	provided, err := r.rig.provide(ctx, own)
	if v.OwnManifest, v.err = true, err; err != nil {
		return
	}
	if v.provision = provided; build() {
		r.bringUp(ctx, v)
	}
}

// bringUp takes a built revision to its snapshot.
func (r *run) bringUp(ctx context.Context, v *revision) {
	v.err = r.stage(v, "start", func() (err error) {
		v.start, err = r.bootOnce(ctx, v)
		return err
	})
	if v.started = func() (*revision, error) { return v, v.err }; v.err == nil {
		v.schema = v.start.snapshot.Schema
	}
	v.bare = sync.OnceValues(func() (start, error) {
		// An app that was given a secret may have stored it.
		if v.services.Grant.Reveals() {
			bare, err := r.boot(ctx, v, v.plan(v.services.Withheld()), new(record.Revision), "start without secrets")
			if err != nil {
				err = errors.New("a proposed criterion gets no secrets, and the app does not start without them: " + err.Error())
			}
			return bare, err
		}
		return start{snapshot: v.start.snapshot.Withheld(), session: v.start.session}, nil
	})
}

func (v *revision) plan(services *environment.Services) environment.Plan {
	return environment.Plan{Services: services, Tree: v.tree, Workspace: v.workspace, Sources: v.built}
}

// editedSeedHint is for whoever has mended a seed, and wonders why it still fails.
func (r *run) editedSeedHint(v *revision, broke *stage.Error) string {
	if broke.Stage == stage.Seed && v.tree != r.trust.Base {
		for _, change := range trust.Changes(r.trust.Files, r.trust.HeadFiles) {
			if broke.Where == change.Path || strings.HasPrefix(broke.Where, change.Path+":") {
				return " (this is the trusted version of " + change.Path + ", and yours differs; to use yours, run proofrig approve)"
			}
		}
	}
	return ""
}

// boot starts a first environment, runs setup, and takes the snapshot.
func (r *run) boot(ctx context.Context, v *revision, plan environment.Plan, account *record.Revision, folder string) (s start, err error) {
	env, err := environment.Open(ctx, plan)
	if err != nil {
		return s, err
	}
	defer func() {
		r.tidy(env.Close())
		if r.noteDenials(v, env.Denied()); account == &v.Revision {
			v.deniedAtStart = env.Denied()
		}
		account.Logs = append(account.Logs, storeLogs(env, r.store(v, folder))...)
		if broke, ok := errors.AsType[*stage.Error](err); ok {
			broke.Timeline = seen.Quote(env.Timeline(), broke.Expression)
			broke.Observed += r.editedSeedHint(v, broke)
		}
	}()
	if account.Migrations, err = env.Boot(ctx, v.journal); err != nil {
		return s, blame(env, err)
	}
	s.session = step.NewSession()
	runner := &step.Runner{
		Env: env, Proof: plan.Proof, Session: s.session, Key: r.Seed, Sensitive: r.redactor.Learn, Store: r.store(v, "setup"),
		Redact: r.redactor.Text, Browsers: cmp.Or(v.browsers, r.rig.browsers), Propose: r.proposer(v, author{}),
	}
	account.Setup, err = runner.SetUp(ctx, plan.Proof.Manifest.Setup)
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		failure.Step, failure.Logs = "setup: "+failure.Step, append(failure.Logs, lastLines(env, nil)...)
		err = &stage.Error{Stage: stage.Setup, Failure: failure.Failure}
	}
	if err = blame(env, err); err != nil {
		return s, err
	}
	if r.elastic {
		r.slots.fit(env.Memory())
	}
	if s.dir, err = os.MkdirTemp(cmp.Or(v.saveIn, r.scratch), "snapshot"); err == nil {
		s.snapshot, err = env.Snapshot(ctx, s.dir)
	}
	return s, cmp.Or(env.OutOfBounds(err), err)
}
