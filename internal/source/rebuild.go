package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// IsObjectID reports whether text is a whole git object id, and so is safe to
// hand to git whoever wrote it.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Binaries returns, by object id, the contents that a Diff names but does not
// hold. It leaves out those that would take the total past limit bytes.
func (r *Repo) Binaries(ctx context.Context, diff []byte, limit int64) (map[string][]byte, error) {
	contents := map[string][]byte{}
	if !bytes.Contains(diff, []byte("\nBinary files ")) {
		return contents, nil
	}
	var entries []Entry
	for _, match := range regexp.MustCompile(`\nindex [0-9a-f]+\.\.([0-9a-f]+)(?: \d+)?\nBinary files `).FindAllSubmatch(diff, -1) {
		if id := string(match[1]); strings.Trim(id, "0") != "" {
			// As a link, so that each gives the object itself and never looks for an LFS file.
			entries = append(entries, Entry{Path: id, Mode: modeLink, Object: id})
		}
	}
	err := (&Tree{repo: r}).each(ctx, entries, func(entry Entry, size int64, content io.Reader) (err error) {
		if _, have := contents[entry.Object]; have || size > limit {
			_, err = io.Copy(io.Discard, content)
			return err
		}
		limit -= size
		contents[entry.Object], err = io.ReadAll(content)
		return err
	})
	return contents, err
}

// Stored returns the tree with an id, if the repository has it.
func (r *Repo) Stored(ctx context.Context, id string) (*Tree, error) {
	if !IsObjectID(id) {
		return nil, fmt.Errorf("%q is no tree", id)
	}
	return r.load(ctx, id)
}

// Apply returns the tree that a Diff makes of base, which may be nil. binaries
// are what Binaries gave. Nothing leaves the private store, whatever the diff says.
func (r *Repo) Apply(ctx context.Context, base *Tree, diff []byte, binaries [][]byte) (*Tree, error) {
	s, err := r.newStage()
	if err != nil {
		return nil, err
	}
	from := "--empty"
	if base != nil {
		from = base.ID
	}
	if _, err := s.git(ctx, nil, "read-tree", from); err != nil {
		return nil, err
	}
	for _, data := range binaries {
		if _, err := r.Store(ctx, data); err != nil {
			return nil, err
		}
	}
	if len(diff) > 0 {
		apply := r.private(ctx, s.env, "apply", "--cached", "--whitespace=nowarn")
		apply.Dir = s.dir
		if _, err := output(apply, diff); err != nil {
			return nil, err
		}
	}
	id, err := s.write(ctx)
	if err != nil {
		return nil, err
	}
	return r.load(ctx, id)
}
