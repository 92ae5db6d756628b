package publish

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/forge/mirror"
	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
)

// target fetches the newest commit of the target branch. The job's own checkout could say anything of it.
func (p *Publisher) target(ctx context.Context) (tip string, err error) {
	if p.copy == nil {
		p.copy, err = mirror.Open(ctx, filepath.Join(p.Scratch, "repository"), p.Forge.Remote())
	}
	if err == nil {
		tip, err = p.copy.Tip(ctx, p.pull.Target, time.Now())
	}
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", p.pull.Target, err)
	}
	return tip, nil
}

func (p *Publisher) manifest() string { return path.Join(p.Folder, spec.ManifestName) }

func (p *Publisher) tree(ctx context.Context, commit string) (*source.Tree, error) {
	scratch, err := os.MkdirTemp(p.Scratch, "trees")
	if err != nil {
		return nil, err
	}
	repo, err := source.Open(ctx, p.copy.Dir, scratch)
	if err != nil {
		return nil, err
	}
	return repo.At(ctx, commit)
}

func (p *Publisher) checkTrust(ctx context.Context, r *record.Record, tip string) error {
	target := "origin/" + p.pull.Target
	switch {
	case r.Trust.Manifest != p.manifest():
		return refuse("the run is of %s, and not of %s; say which project this is with --folder", r.Trust.Manifest, p.manifest())
	case len(r.Environment.BaseSources) > 0:
		return refuse("the run took other repositories at refs that the manifest does not name; verify without --source")
	case r.Environment.Base == nil || !slices.Contains([]record.TrustSource{record.TrustBase, record.TrustRef, record.TrustNone}, r.Trust.Source):
		return refuse("the run's proof files are not known to be those of %s (%s); verify with --trust %s", p.pull.Target, r.Trust.Detail, target)
	}
	base, trusted := r.Environment.Base.Commit, cmp.Or(r.Trust.Commit, r.Environment.Base.Commit)
	for _, c := range [][2]string{{"base", base}, {"trust", trusted}} {
		// One that the target lacks was not fetched, so that git fails.
		if shared, _ := p.copy.MergeBase(ctx, c[1], tip); shared != c[1] || !forge.IsCommit(shared) {
			return refuse("the run's --%s, %.10s, is not a commit of %s; verify with --base \"$(git merge-base %s HEAD)\" --trust %[4]s", c[0], c[1], p.pull.Target, target)
		}
	}
	if err := p.checkBase(ctx, base, tip); err != nil {
		return err
	}
	file, err := p.moved(ctx, r.Trust.Files, trusted, tip)
	if file != "" {
		return refuse("%s has changed on %s since the run's proof files; fetch, and verify again with --trust %s", file, p.pull.Target, target)
	}
	return err
}

// checkBase refuses a base from before the change began. Beside that, an edit to a test could pass for a new test.
func (p *Publisher) checkBase(ctx context.Context, base, tip string) error {
	if err := p.copy.Keep(ctx, p.pull.Head, p.pull.Ref); err != nil {
		return err
	}
	start, err := p.copy.MergeBase(ctx, tip, p.pull.Head)
	if err != nil {
		return err
	}
	if shared, _ := p.copy.MergeBase(ctx, start, base); shared != start {
		return refuse("the run's --base, %.10s, is from before the change left %s; verify with --base %s", base, p.pull.Target, start)
	}
	return nil
}

// moved names a proof file that differs between two commits, or leads to one that does.
// used has those of a run, some of which may lie outside the usual places.
func (p *Publisher) moved(ctx context.Context, used map[string]string, from, to string) (string, error) {
	then, err := p.tree(ctx, from)
	if err != nil {
		return "", err
	}
	now, err := p.tree(ctx, to)
	if err != nil {
		return "", err
	}
	files, folder := []string{p.manifest()}, path.Join(p.Folder, spec.ProofDir)
	for file := range used {
		files = append(files, file)
	}
	for _, tree := range []*source.Tree{then, now} {
		followed, _ := tree.Follow(ctx, folder) // with none, there is nothing under it
		for _, entry := range tree.Under(cmp.Or(followed, folder)) {
			files = append(files, entry.Path)
		}
	}
	object := func(tree *source.Tree, file string) string {
		followed, _ := tree.Follow(ctx, file)
		entry, _ := tree.Find(followed)
		return entry.Object
	}
	for _, file := range slices.Sorted(slices.Values(files)) {
		if object(then, file) != object(now, file) {
			return file, nil
		}
	}
	return "", ctx.Err()
}
