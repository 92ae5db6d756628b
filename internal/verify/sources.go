package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"proofrig/internal/build"
	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
)

// trees are the other repositories of one revision, by name.
type trees map[string]*source.Tree

func (p *plan) checkSources(overrides map[string]string) error {
	names := p.proof.Manifest.Sources.Names()
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--source: the trusted manifest has no source %q; %s", name, spec.Suggest(name, names))
		}
	}
	return nil
}

// openSources pins every source to a commit. --source moves the head's alone, so
// that the run judges that change too.
func (r *run) openSources(ctx context.Context) (head, base trees, err error) {
	if w := r.worker; w != nil {
		return w.treesOf(w.Sources), w.treesOf(w.BaseSources), nil
	}
	head, base = trees{}, trees{}
	identity := &r.record.Environment
	identity.Sources, identity.BaseSources = map[string]record.Source{}, map[string]record.Source{}
	for _, entry := range r.proof.Manifest.Sources {
		name, location := entry.Name, entry.Value.Git.Value
		baseRef, headRef := entry.Value.Ref.Value, cmp.Or(r.Sources[name], entry.Value.Ref.Value)
		if r.Replay != nil {
			if headRef, baseRef, err = r.Replay.Source(name, location); err != nil {
				return nil, nil, err
			}
		}
		other, err := source.OpenOther(ctx, location, filepath.Join(r.project.Repo.Root, r.project.Dir), r.scratch)
		if err == nil {
			base[name], err = other.At(ctx, baseRef)
		}
		if head[name] = base[name]; err == nil && headRef != baseRef {
			head[name], err = other.At(ctx, headRef)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the source %s (%s): %w", name, entry.Value.Git.Pos, err)
		}
		if identity.Sources[name] = describe(head[name], cmp.Or(headRef, "HEAD")+" of "+location); head[name].ID != base[name].ID {
			identity.BaseSources[name], r.sameCode = describe(base[name], cmp.Or(baseRef, "HEAD")+" of "+location), false
			r.trust.Review = slices.DeleteFunc(r.trust.Review, func(item record.ReviewItem) bool { return item.Kind == record.NoChange })
		}
	}
	return head, base, nil
}

// sourceCommits identifies the head's sources, for whatever is about this very change.
func (r *run) sourceCommits() (commits []string) {
	for _, name := range slices.Sorted(maps.Keys(r.record.Environment.Sources)) {
		commits = append(commits, r.record.Environment.Sources[name].Tree)
	}
	return commits
}

func (r *run) buildSources(ctx context.Context, v *revision) (map[string]environment.Code, error) {
	built := map[string]environment.Code{}
	for _, entry := range r.proof.Manifest.Sources {
		job, pinned := r.job(v), r.baseSources[entry.Name]
		job.Proof, job.Tree = r.proof.Building(entry.Value), v.sources[entry.Name]
		job.Journal = &stage.Journal{Patience: r.patience(), Store: func(log string, data []byte) string { return v.journal.Store(entry.Name+" "+log, data) }}
		var workspace *build.Workspace
		var err error
		if job.Tree.ID == pinned.ID {
			workspace, err = job.Base(ctx, func() []string { return []string{pinned.ID} })
		} else {
			workspace, err = job.Head(ctx, job.Inherited(ctx, []string{pinned.ID}))
		}
		for _, command := range job.Journal.Commands() {
			command.Name = entry.Name + " " + command.Name
			v.journal.Add(stage.Result{Command: command})
		}
		if broke, ok := errors.AsType[*stage.Error](err); ok {
			// One that the change has not moved is, like a database, for the rig to provide.
			if broke.Step = "source " + entry.Name + ": " + broke.Step; job.Tree.ID == pinned.ID {
				broke.Stage = stage.Backing
			}
		}
		if err != nil {
			return nil, err
		}
		built[entry.Name] = environment.Code{Tree: job.Tree, Workspace: workspace}
	}
	return built, nil
}
