package source

import (
	"context"
	"errors"
	"fmt"
)

// maxDiff bounds a patch, which is held in memory and goes into the bundle.
const maxDiff = 256 << 20

var errDiffTooLarge = fmt.Errorf("the change is over %d MiB as a patch; have git ignore what is generated, or name a nearer base with --base REF", maxDiff>>20)

// Diff is the patch from base, which may be nil, to head. No attribute or
// setting can hide a file from it.
func (r *Repo) Diff(ctx context.Context, base, head *Tree) ([]byte, error) {
	from := newObject(r.format, "tree", nil).id // git knows the empty tree without having it
	if base != nil {
		from = base.ID
	}
	if from == head.ID {
		return []byte{}, nil
	}
	diff, err := outputWithin(r.private(ctx, nil, "-c", "core.quotePath=false", "diff-tree", "-p", "-M", "--full-index", "--no-ext-diff", "--no-textconv", from, head.ID),
		bound{maxDiff, maxDiff, errDiffTooLarge})
	if err != nil && !errors.Is(err, errDiffTooLarge) {
		err = fmt.Errorf("%w%s", err, r.ifPartial(ctx))
	}
	return diff, err
}

// DiffFiles is the patch between two sets of files that are in no tree.
func (r *Repo) DiffFiles(ctx context.Context, before, after map[string][]byte) ([]byte, error) {
	var trees [2]*Tree
	for i, files := range []map[string][]byte{before, after} {
		s, err := r.newStage()
		if err != nil {
			return nil, err
		}
		var entries []string
		for name, data := range files {
			object, err := r.Store(ctx, data)
			if err != nil {
				return nil, err
			}
			entries = append(entries, modeFile+" "+object+"\t"+name)
		}
		if _, err := s.git(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
			return nil, err
		}
		trees[i] = new(Tree)
		if trees[i].ID, err = s.write(ctx); err != nil {
			return nil, err
		}
	}
	return r.Diff(ctx, trees[0], trees[1])
}
