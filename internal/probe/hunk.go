// Package probe splits a change into hunks, and makes the trees that lack some of them.
package probe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"proofrig/internal/record"
	"proofrig/internal/review"
	"proofrig/internal/source"
)

const maxFile = 64 << 20

// A Hunk is a run of changed lines, or a whole file.
type Hunk struct {
	record.Hunk
	// oldPath is "" for a new file, and newPath for a deleted one.
	oldPath, newPath string
	removed, added   []string
}

func (h *Hunk) whole() bool { return h.Line == 0 }

func (h *Hunk) String() string {
	switch {
	case h.whole():
		return h.Path
	case h.Added > 1:
		return fmt.Sprintf("%s:%d-%d", h.Path, h.Line, h.Line+h.Added-1)
	default:
		return fmt.Sprintf("%s:%d", h.Path, h.Line)
	}
}

// A Change is the difference between two trees of a repository.
type Change struct {
	Repo       *source.Repo
	Base, Head *source.Tree
}

// Hunks lists the hunks of the change. Those that no criterion could be expected
// to notice already have their status.
func (c Change) Hunks(ctx context.Context) (hunks []*Hunk, err error) {
	diff, err := c.Repo.Diff(ctx, c.Base, c.Head)
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(diff))
	if err != nil || len(files) == 0 && len(diff) > 0 {
		return nil, fmt.Errorf("the diff cannot be split into hunks: %w", cmp.Or(err, errors.New("it names no file")))
	}
	for _, file := range files {
		for _, h := range c.split(file) {
			if h.Reason, err = c.excuse(ctx, h, file); err != nil {
				return nil, err
			}
			if hunks = append(hunks, h); h.Reason != "" {
				h.Status = record.NotProbed
			}
		}
	}
	return hunks, nil
}

func (c Change) split(file *gitdiff.File) (hunks []*Hunk) {
	blank := Hunk{Hunk: record.Hunk{Path: cmp.Or(file.NewName, file.OldName)}, oldPath: file.OldName, newPath: file.NewName}
	if entry, _ := c.Head.Find(file.NewName); file.IsNew || file.IsDelete || len(file.TextFragments) == 0 || !entry.IsFile() {
		for _, fragment := range file.TextFragments {
			blank.Added, blank.Removed = blank.Added+int(fragment.LinesAdded), blank.Removed+int(fragment.LinesDeleted)
		}
		return []*Hunk{&blank}
	}
	for _, fragment := range file.TextFragments {
		// An empty side is given by the line before it.
		line, baseLine := max(1, int(fragment.NewPosition)), max(1, int(fragment.OldPosition))
		var h *Hunk
		for _, l := range fragment.Lines {
			if l.Op == gitdiff.OpContext {
				h, line, baseLine = nil, line+1, baseLine+1
				continue
			}
			if h == nil {
				h = new(blank)
				h.Line, h.BaseLine, hunks = line, baseLine, append(hunks, h)
			}
			if l.Op == gitdiff.OpAdd {
				h.Added, h.added, line = h.Added+1, append(h.added, l.Line), line+1
			} else {
				h.Removed, h.removed, baseLine = h.Removed+1, append(h.removed, l.Line), baseLine+1
			}
		}
	}
	return hunks
}

// IsProse reports a file that is written for people.
func IsProse(name string) bool {
	base := strings.ToUpper(path.Base(name))
	return slices.Contains([]string{".MD", ".RST", ".ADOC"}, path.Ext(base)) ||
		slices.Contains([]string{"LICENSE", "LICENCE", "NOTICE", "AUTHORS", "CHANGELOG", "README", "CODEOWNERS"}, strings.TrimSuffix(base, ".TXT"))
}

// excuse says why a hunk is not to be probed, or returns "".
func (c Change) excuse(ctx context.Context, h *Hunk, file *gitdiff.File) (string, error) {
	switch {
	case review.IsTest(h.Path):
		return "it is in a test", nil
	case IsProse(h.Path):
		return "it is documentation", nil
	case file.IsRename && file.Score == 100:
		return "the file has only moved", nil
	case h.whole():
		return "", nil
	}
	now, err := c.read(ctx, h.newPath)
	if err != nil || !review.OnlyFormatting(h.Path, undo(now, []*Hunk{h}), now) && !onlyCommentLines(h) {
		return "", err
	}
	return "it changes only comments or formatting", nil
}

// onlyCommentLines is for the kinds of file whose syntax the review does not know.
func onlyCommentLines(h *Hunk) bool {
	marker := map[string]string{".sh": "#", ".bash": "#", ".yaml": "#", ".yml": "#", ".toml": "#", ".sql": "--"}[path.Ext(h.Path)]
	return marker != "" && !slices.ContainsFunc(slices.Concat(h.removed, h.added), func(line string) bool {
		line = strings.TrimSpace(line)
		// Tools take orders from some comments, such as #! and -- +goose Down.
		return line != "" && line != marker && (!strings.HasPrefix(line, marker+" ") || strings.HasPrefix(line, "-- +") || strings.HasPrefix(line, "-- migrate:") ||
			strings.HasPrefix(line, "-- //@") || strings.HasSuffix(strings.ToLower(line), " migration"))
	})
}

func (c Change) read(ctx context.Context, name string) ([]byte, error) {
	entry, _ := c.Head.Find(name)
	contents, err := c.Head.Read(ctx, []source.Entry{entry}, maxFile)
	if err != nil {
		return nil, err
	}
	return contents[0], nil
}

// undo takes hunks of one file, in order.
func undo(data []byte, hunks []*Hunk) []byte {
	lines := slices.Collect(strings.Lines(string(data)))
	for _, h := range slices.Backward(hunks) {
		lines = slices.Replace(lines, min(h.Line-1, len(lines)), min(h.Line-1+h.Added, len(lines)), h.removed...)
	}
	return []byte(strings.Join(lines, ""))
}

// Without returns the head with some hunks, given in order, undone.
func (c Change) Without(ctx context.Context, hunks []*Hunk) (*source.Tree, error) {
	var removed []string
	var put []source.Entry
	byFile := map[string][]*Hunk{}
	for _, h := range hunks {
		if !h.whole() {
			byFile[h.newPath] = append(byFile[h.newPath], h)
			continue
		}
		if h.newPath != "" {
			removed = append(removed, h.newPath)
		}
		if entry, existed := c.Base.Find(h.oldPath); existed {
			put = append(put, entry)
		}
	}
	for name, own := range byFile {
		data, err := c.read(ctx, name)
		if err != nil {
			return nil, err
		}
		entry, _ := c.Head.Find(name)
		if entry.Object, err = c.Repo.Store(ctx, undo(data, own)); err != nil {
			return nil, err
		}
		put = append(put, entry)
	}
	return c.Repo.Edit(ctx, c.Head, removed, put)
}
