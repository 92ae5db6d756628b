package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on one revision. A few objects can describe a tree with no end.
const (
	maxEntries = 1_000_000
	maxListing = 256 << 20
	maxPath    = 4096
)

var errTooManyEntries = fmt.Errorf("the tree has over %d files and folders, or %d MiB of names; have git ignore those that are generated", maxEntries, maxListing>>20)

// list gives a tree's own entries, sorted by path. They are shared, and must not be changed.
func (r *Repo) list(ctx context.Context, id string) ([]Entry, error) {
	if entries, have := r.memory.listing(id); have {
		return entries, nil
	}
	out, err := outputWithin(r.private(ctx, nil, "ls-tree", "-r", "-t", "-z", id), bound{maxListing, maxEntries, errTooManyEntries})
	if err != nil && !errors.Is(err, errTooManyEntries) {
		err = fmt.Errorf("%w%s", err, r.ifPartial(ctx))
	}
	if err != nil {
		return nil, err
	}
	entries, trees, err := parseListing(string(out))
	if err == nil {
		r.memory.noteTrees(trees...)
		r.memory.noteListing(id, entries)
	}
	return entries, err
}

// parseListing reads the output of ls-tree -r -t -z.
func parseListing(out string) (entries []Entry, trees []string, err error) {
	entries = make([]Entry, 0, min(strings.Count(out, "\x00"), len(out)/50))
	for out != "" {
		line, rest, ended := strings.Cut(out, "\x00")
		about, name, _ := strings.Cut(line, "\t")
		mode, about, _ := strings.Cut(about, " ")
		_, id, _ := strings.Cut(about, " ")
		switch out = rest; {
		case !ended || !IsObjectID(id) || !slices.Contains([]string{modeFile, modeExecutable, modeLink, modeSubmodule, modeFolder}, mode):
			return nil, nil, fmt.Errorf("git listed %.200q, which is no entry of a tree", line)
		case mode == modeFolder:
			trees = append(trees, strings.Clone(id))
		default:
			entries = append(entries, Entry{Path: name, Mode: mode, Object: id})
		}
	}
	return entries, trees, sortAndCheck(entries)
}

// sortAndCheck refuses what no checkout could hold, though a tree can. What is reviewed
// and what is unpacked could otherwise be two different files.
func sortAndCheck(entries []Entry) error {
	slices.SortFunc(entries, byPath)
	if len(entries) > maxEntries {
		return errTooManyEntries
	}
	tree := Tree{Entries: entries}
	for i, entry := range entries {
		if err := checkPath(entry.Path); err != nil {
			return err
		}
		if i+1 == len(entries) || !strings.HasPrefix(entries[i+1].Path, entry.Path) {
			continue
		}
		if entries[i+1].Path == entry.Path || len(tree.Under(entry.Path)) > 0 {
			return fmt.Errorf("the tree holds %q twice; git fsck will say where", entry.Path)
		}
	}
	return nil
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

func checkPath(name string) error {
	if len(name) > maxPath {
		return fmt.Errorf("the path that begins %.80q is over %d bytes long", name, maxPath)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || part == ".git" {
			return fmt.Errorf("the tree holds the forbidden path %q", name)
		}
	}
	return nil
}
