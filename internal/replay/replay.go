// Package replay recreates a run's inputs from its bundle and the repository, and
// compares the run with its repeat.
//
// A bundle is untrusted input. It supplies code and criteria, which run in
// sandboxes, and never a grant, an acceptance or a path on the host.
package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

// ErrCannotRebuild says that the inputs of the run cannot be had here.
var ErrCannotRebuild = errors.New("cannot rebuild")

// A Run is an earlier run, as its bundle has it.
type Run struct {
	Record *record.Record
	bundle.Inputs
	// Dir is the bundle's folder, as the caller named it.
	Dir string
	// Vouched says that the signer is one whom the caller trusts.
	Vouched bool
	// Allow is what the caller of the replay grants.
	Allow []string
}

// Read takes the run from a bundle, and refuses what no run could have recorded.
func Read(b *bundle.Bundle) (*Run, error) {
	in, err := b.Inputs()
	if err != nil {
		return nil, err
	}
	r, head := b.Record, b.Record.Environment.Head
	ids := []string{head.Tree}
	if head.Commit != "" {
		ids = append(ids, head.Commit)
	}
	if base := r.Environment.Base; base != nil {
		ids = append(ids, base.Tree, base.Commit)
	}
	if i := slices.IndexFunc(ids, func(id string) bool { return !source.IsObjectID(id) }); i >= 0 {
		return nil, fmt.Errorf("the record names %.200q, which is no git object", ids[i])
	}
	switch {
	case !fs.ValidPath(r.Trust.Manifest) || path.Base(r.Trust.Manifest) != spec.ManifestName:
		return nil, fmt.Errorf("the record names %.200q, which is no manifest within a repository", r.Trust.Manifest)
	case in.Retries < 0 || in.Retries > 100:
		return nil, fmt.Errorf("the bundle asks for %d retries, and the most is 100", in.Retries)
	case packsData(in.Diff):
		return nil, errors.New("change.diff holds compressed data or copies of files, as no run's does")
	case r.Seed == "":
		return nil, errors.New("the record has no seed")
	}
	return &Run{Record: r, Inputs: in}, nil
}

// packsData reports the parts of a patch by which a few bytes can stand for gigabytes.
// A line of a file never begins so, as it follows a sign or a space.
func packsData(diff []byte) bool {
	for line := range bytes.Lines(diff) {
		if bytes.HasPrefix(line, []byte("GIT binary patch")) || bytes.HasPrefix(line, []byte("copy from ")) {
			return true
		}
	}
	return false
}

// Rebuild recreates both trees and the proof files, and checks each against its
// recorded digest. state is the folder in which approvals are kept.
func (r *Run) Rebuild(ctx context.Context, repo *source.Repo, state string) (*trust.Project, *trust.Resolution, error) {
	base, err := r.base(ctx, repo)
	if err != nil {
		return nil, nil, fmt.Errorf("%w the base: %w", ErrCannotRebuild, err)
	}
	head, err := r.head(ctx, repo, base)
	if err != nil {
		return nil, nil, fmt.Errorf("%w the head: %w", ErrCannotRebuild, err)
	}
	head.Commit, head.Dirty = r.Record.Environment.Head.Commit, r.Record.Environment.Head.Dirty
	if committed, err := repo.At(ctx, head.Commit); err == nil && committed.ID != head.ID {
		head.Dirty = true // whatever the bundle says
	}
	files, err := r.proofFiles(ctx, base, head)
	if err != nil {
		return nil, nil, fmt.Errorf("%w the proof files: %w", ErrCannotRebuild, err)
	}
	project, resolution := trust.Recorded(ctx, repo, r.Record, base, head, files)
	return project, resolution, r.checkAccess(ctx, repo, state, project.Dir, resolution)
}

// find looks for a revision's tree in the repository: by itself, or as its
// commit's with the submodules filled in.
func find(ctx context.Context, repo *source.Repo, was record.Source) *source.Tree {
	if tree, err := repo.Stored(ctx, was.Tree); err == nil && tree.ID == was.Tree {
		return tree
	}
	if tree, err := repo.At(ctx, was.Commit); err == nil && tree.ID == was.Tree {
		return tree
	}
	return nil
}

func (r *Run) base(ctx context.Context, repo *source.Repo) (*source.Tree, error) {
	was := r.Record.Environment.Base
	if was == nil {
		return nil, nil
	}
	if tree := find(ctx, repo, *was); tree != nil {
		tree.Commit = was.Commit
		return tree, nil
	}
	tree, err := repo.At(ctx, was.Commit)
	if err != nil {
		return nil, fmt.Errorf("this repository has no commit %s; replay in a clone of the one that was verified, after: %s", was.Commit, repo.FetchCommand(ctx, ""))
	}
	return nil, fmt.Errorf("commit %.10s gives the tree %.10s here, and gave %.10s in the run; the same submodules must be checked out: see git submodule status",
		was.Commit, tree.ID, was.Tree)
}

func (r *Run) head(ctx context.Context, repo *source.Repo, base *source.Tree) (*source.Tree, error) {
	was := r.Record.Environment.Head
	if tree := find(ctx, repo, was); tree != nil {
		return tree, nil
	}
	patched, problem := repo.Apply(ctx, base, r.Diff, slices.Collect(maps.Values(r.Binaries)))
	if problem == nil && patched.ID == was.Tree {
		return patched, nil
	}
	if working, err := repo.WorkingTree(ctx); err == nil && working.ID == was.Tree {
		return working, nil
	}
	if problem == nil {
		problem = fmt.Errorf("it gives the tree %.10s", patched.ID)
	}
	way := "Replay where the working tree, or a commit, still holds those files"
	if !was.Dirty {
		way = "Fetch commit " + was.Commit
	}
	return nil, fmt.Errorf("change.diff does not lead to the recorded tree %.10s (%s). "+
		"A bundle leaves out secrets, and binary files past %d MiB. %s", was.Tree, firstLine(problem.Error()), bundle.MaxBinaries>>20, way)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// proofFiles takes a file that redaction has altered from either tree instead.
func (r *Run) proofFiles(ctx context.Context, trees ...*source.Tree) (spec.Files, error) {
	files := maps.Clone(r.Trusted)
	for _, name := range files.Paths() {
		file := files[name]
		want, listed := r.Record.Trust.Files[name]
		right := func(data []byte) bool { return spec.File{Data: data}.Digest() == want }
		for _, tree := range trees {
			if tree != nil && !right(file.Data) {
				if data := contents(ctx, tree, name); right(data) {
					file.Data = data
				}
			}
		}
		if listed && !right(file.Data) {
			return nil, fmt.Errorf("the bundle's %s is not the recorded one, as happens when a secret is redacted from it, and neither is the base's or the head's", name)
		}
		files[name] = file
	}
	if files.Digest() != r.Record.Trust.Digest {
		return nil, errors.New("those in the bundle are not the recorded set")
	}
	return files, nil
}

func contents(ctx context.Context, tree *source.Tree, name string) []byte {
	const limit = 512 << 20
	name, _ = tree.Follow(ctx, name)
	if entry, found := tree.Find(name); found {
		if read, err := tree.Read(ctx, []source.Entry{entry}, limit); err == nil {
			return read[0]
		}
	}
	return nil
}
