package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/step"
)

// openOthers names the revisions that criteria start on or deploy, besides the head.
func (r *run) openOthers(ctx context.Context) {
	r.others, r.record.Environment.Refs = map[string]*revision{spec.BaseRevision: r.base}, map[string]record.Source{}
	if r.sameCode {
		r.others[spec.BaseRevision] = r.head
	}
	for _, c := range r.criteria {
		if c.Has("skip") {
			continue
		}
		if c.NeedsBase && r.others[spec.BaseRevision] == nil && r.trust.Base != nil {
			r.others[spec.BaseRevision] = r.newRevision("base", r.trust.Base, r.baseSources)
			r.others[spec.BaseRevision].files = r.trust.BaseFiles
		}
		ref := c.From.Value
		if _, known := r.others[ref]; known || !c.needsRef() {
			continue
		}
		v := r.newRevision("from "+ref, nil, r.baseSources)
		r.others[ref] = v
		tree, err := r.readRef(ctx, ref)
		if v.tree = tree; err != nil {
			v.err = err
			continue
		}
		if slices.ContainsFunc(r.criteria, func(other *criterion) bool { return other.From.Value == ref && !other.proposed }) && r.trust.Trusted {
			v.files, _ = r.project.FilesOf(ctx, v.tree) // it then has none of its own to try
		} else if c.proposed { // the change has chosen the commit, so it gets neither its own manifest nor a secret
			v.provision = &provision{v.tools, v.services.Withheld()}
		}
		r.record.Environment.Refs[ref] = describe(v.tree, ref)
	}
}

// needsRef reports whether a criterion starts on a revision other than the head and the base.
func (c *criterion) needsRef() bool {
	return !c.Has("skip") && c.From.Value != "" && c.From.Value != spec.BaseRevision
}

func (r *run) readRef(ctx context.Context, ref string) (*source.Tree, error) {
	if w := r.worker; w != nil && w.Refs[ref] == nil {
		return nil, errors.New(w.Unresolved[ref])
	} else if w != nil {
		return w.trees[w.Refs[ref]], nil
	}
	if r.Replay != nil {
		ref = r.Replay.Record.Environment.Refs[ref].Commit
	}
	commit, err := r.project.Repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return r.project.Repo.At(ctx, commit)
}

// prepareOther brings up a revision that is not judged itself.
func (r *run) prepareOther(ctx context.Context, v *revision) {
	if v.tree == nil {
		return
	}
	build := func() bool { return r.buildOnBase(ctx, v) }
	if build() {
		r.bringUp(ctx, v)
	}
	r.fallBack(ctx, v, build)
}

// await returns another revision once it has its snapshot. Its trouble is never the
// fault of the revision under test.
func (r *run) await(ctx context.Context, name string) (*revision, error) {
	v := r.others[name]
	if v == nil {
		return nil, errors.New("it needs the base, and the repository has no commit yet")
	}
	select {
	case <-v.settled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if v.err != nil {
		return nil, fmt.Errorf("it needs %s, which could not be started: %s", name, v.err.Error())
	}
	return v, nil
}

// deployer returns what deploys into an attempt on v, which is the head there.
func (r *run) deployer(v *revision, env *environment.Env, store storer) step.Deployer {
	return func(ctx context.Context, name string, services []string) (account *record.Deployment, err error) {
		to := v
		if name == spec.BaseRevision {
			if to, err = r.await(ctx, name); err != nil {
				return nil, err
			}
		}
		if to, err = to.started(); err != nil {
			return nil, err
		}
		account = &record.Deployment{Revision: to.Name, Migrations: []record.Migration{}, Restarted: []string{}, Schema: []record.Provision{}}
		journal := &stage.Journal{Patience: r.patience(), Store: func(log string, data []byte) string { return store(data, ".log", "deploy "+log) }}
		before, after, err := env.Deploy(ctx, to.start.snapshot.Plan(), services, journal, account)
		if len(before)+len(after) > 0 {
			account.Before, account.After = store([]byte(before.String()), ".txt", "schema before"), store([]byte(after.String()), ".txt", "schema after")
		}
		return account, err
	}
}
