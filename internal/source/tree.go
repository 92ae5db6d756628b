package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Git's modes.
const (
	modeFile       = "100644"
	modeFolder     = "040000"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// A Tree is the files of one revision, those of its submodules included.
type Tree struct {
	// ID is the git tree that holds exactly these files.
	ID string
	// Commit is what the tree was read from or, if Dirty, is an edit of.
	Commit string
	Dirty  bool
	// Entries are sorted by path. Other trees share them, so they must not be changed.
	Entries []Entry
	repo    *Repo
}

// An Entry is a file, a link, or a submodule that was never fetched.
type Entry struct{ Path, Mode, Object string }

// Executable reports whether the entry is a program.
func (e Entry) Executable() bool { return e.Mode == modeExecutable }

// IsFile reports whether the entry is a regular file.
func (e Entry) IsFile() bool { return e.Mode != modeLink && e.Mode != modeSubmodule }

// At returns the tree of a commit.
func (r *Repo) At(ctx context.Context, commit string) (*Tree, error) {
	id, err := r.treeOf(ctx, commit)
	if err != nil {
		return nil, err
	}
	tree, err := r.load(ctx, id)
	if err != nil {
		return nil, err
	}
	tree.Commit = commit
	return tree, nil
}

func (r *Repo) treeOf(ctx context.Context, commit string) (string, error) {
	if id := r.memory.treeOf(commit); id != "" {
		return id, nil
	}
	out, err := output(r.private(ctx, nil, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}"), nil)
	if err != nil {
		return "", fmt.Errorf("read commit %s: %w%s", commit, err, r.ifPartial(ctx))
	}
	id := strings.TrimSpace(string(out))
	r.memory.noteCommit(commit, id)
	return id, nil
}

// load lists a tree, with each submodule's files in the place of its commit.
func (r *Repo) load(ctx context.Context, id string) (*Tree, error) {
	entries, err := r.list(ctx, id)
	if err != nil {
		return nil, err
	}
	tree, submodules := &Tree{ID: id, Entries: entries, repo: r}, submodulesAmong(entries)
	if len(submodules) == 0 {
		return tree, nil
	}
	expanded, err := r.expand(ctx, id, submodules)
	if err != nil || expanded == id {
		return tree, err
	}
	return r.load(ctx, expanded) // submodules have submodules
}

func submodulesAmong(entries []Entry) (submodules []Entry) {
	for _, entry := range entries {
		if entry.Mode == modeSubmodule {
			submodules = append(submodules, entry)
		}
	}
	return submodules
}

func (r *Repo) expand(ctx context.Context, id string, submodules []Entry) (string, error) {
	s, err := r.newStage()
	if err != nil {
		return "", err
	}
	if _, err := s.git(ctx, nil, "read-tree", id); err != nil {
		return "", err
	}
	borrowAll := sync.OnceValue(r.borrowModules)
	for _, submodule := range submodules {
		checkedOut := exists(filepath.Join(r.Root, submodule.Path, ".git"))
		if checkedOut {
			_, err = r.openNested(ctx, filepath.Join(r.Root, submodule.Path))
		} else {
			err = borrowAll()
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", submodule.Path, err)
		}
		if _, err := s.git(ctx, nil, "cat-file", "-e", submodule.Object); err != nil {
			if checkedOut {
				return "", fmt.Errorf("the submodule %s lacks commit %s; fetch it with: git -C %[1]q fetch origin %[2]s", submodule.Path, submodule.Object)
			}
			continue // never fetched: an empty folder, as in the checkout
		}
		if err := errors.Join(s.update(ctx, []string{submodule.Path}, "--force-remove"), s.graft(ctx, submodule.Path, submodule.Object)); err != nil {
			return "", err
		}
	}
	return s.write(ctx)
}

// borrowModules borrows from every submodule that has been fetched. Git keeps each under its
// name, which need not be its path.
func (r *Repo) borrowModules() (err error) {
	_ = filepath.WalkDir(filepath.Join(r.CommonDir, "modules"), func(name string, _ fs.DirEntry, _ error) error {
		if filepath.Base(name) != "objects" || !exists(filepath.Join(name, "..", "HEAD")) {
			return nil
		}
		err = errors.Join(err, r.borrow(filepath.Dir(name)))
		return fs.SkipDir
	})
	return err
}

// Find returns the entry at a path.
func (t *Tree) Find(name string) (Entry, bool) {
	i, found := t.search(name)
	if !found {
		return Entry{}, false
	}
	return t.Entries[i], true
}

func (t *Tree) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.Entries, name, func(e Entry, name string) int { return strings.Compare(e.Path, name) })
}

// Under lists the entries below a folder.
func (t *Tree) Under(dir string) []Entry {
	if dir == "." {
		return t.Entries
	}
	first, _ := t.search(dir + "/")
	end, _ := t.search(dir + "0") // the character after /
	return t.Entries[first:end]
}

// Follow resolves the links in a path. One that leads out of the tree is an error.
func (t *Tree) Follow(ctx context.Context, name string) (string, error) {
	const maxLinks = 40
	done, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		done, rest = path.Join(done, rest[0]), rest[1:]
		entry, _ := t.Find(done)
		if done == ".." {
			return "", fmt.Errorf("%s is a link that leads out of the repository; put the file itself there", name)
		}
		if entry.Mode != modeLink {
			continue
		}
		target, err := t.Read(ctx, []Entry{entry}, 4096)
		if err != nil {
			return "", err
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("%s is a link that leads to itself", name)
		}
		if done, rest = path.Dir(done), append(strings.Split(string(target[0]), "/"), rest...); rest[0] == "" {
			done, rest = ".", []string{".."} // an absolute link
		}
	}
	return done, nil
}
