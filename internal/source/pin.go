package source

import (
	"context"
	"io"
)

// A Difference is a path whose entries differ. One that a tree lacks is the zero Entry.
type Difference struct {
	Path          string
	Before, After Entry
}

// Differences lists, in order, where head is not as base has it. base may be nil.
func Differences(base, head *Tree) (all []Difference) {
	if base == nil {
		base = new(Tree)
	}
	for before, after := base.Entries, head.Entries; len(before)+len(after) > 0; {
		var d Difference
		switch {
		case len(after) == 0, len(before) > 0 && before[0].Path < after[0].Path:
			d, before = Difference{Path: before[0].Path, Before: before[0]}, before[1:]
		case len(before) == 0, before[0].Path > after[0].Path:
			d, after = Difference{Path: after[0].Path, After: after[0]}, after[1:]
		default:
			d, before, after = Difference{after[0].Path, before[0], after[0]}, before[1:], after[1:]
		}
		if d.Before != d.After {
			all = append(all, d)
		}
	}
	return all
}

// Reset returns head with some of its differences from a base undone.
func (r *Repo) Reset(ctx context.Context, head *Tree, undo []Difference) (*Tree, error) {
	var removed []string
	var put []Entry
	for _, d := range undo {
		if d.Before == (Entry{}) {
			removed = append(removed, d.Path)
		} else {
			put = append(put, d.Before)
		}
	}
	return r.Edit(ctx, head, removed, put)
}

// A Start is the first part of an entry's content.
type Start struct {
	Data []byte
	// Whole says that there is no more.
	Whole bool
}

// Starts reads up to 32 MiB of each entry and, once it holds 512 MiB, up to 1 MiB.
// The entries may be of any tree.
func (r *Repo) Starts(ctx context.Context, entries []Entry) ([]Start, error) {
	starts, held := make([]Start, 0, len(entries)), int64(0)
	err := (&Tree{repo: r}).each(ctx, entries, func(_ Entry, size int64, content io.Reader) error {
		limit := int64(32 << 20)
		if held > 512<<20 {
			limit = 1 << 20
		}
		start := Start{make([]byte, min(size, limit)), size <= limit}
		starts, held = append(starts, start), held+int64(len(start.Data))
		if _, err := io.ReadFull(content, start.Data); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, content)
		return err
	})
	return starts, err
}
