// Package source reads revisions of a git repository, the working tree included.
//
// But for an agent's branch, it never writes to the repository. It never runs its
// hooks, filters or file monitor. The repository is only asked about refs and settings. Everything else
// happens in a private store that borrows its objects and has no configuration.
package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// ErrNoRepository says that a folder is not in a git repository.
var ErrNoRepository = errors.New("this folder is not in a git repository")

// A Repo is a checkout. Its methods that take a snapshot or read a commit must
// not be called concurrently; those of a Tree may.
type Repo struct {
	checkout
	// Prefix is the folder that it was opened from, relative to Root.
	Prefix     string
	store      string
	memory     *memory
	configured atomic.Pointer[settings]
}

// A checkout is a working tree and the git folders behind it.
type checkout struct {
	// Root is the top of the working tree.
	Root string
	// CommonDir is the git folder that all of its worktrees share.
	CommonDir string
	gitDir    string
	format    string
}

// Open finds the repository around dir, and makes its private store in scratch.
func Open(ctx context.Context, dir, scratch string) (*Repo, error) {
	found, prefix, err := locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	r := &Repo{checkout: found, Prefix: prefix, store: filepath.Join(scratch, "git"), memory: newMemory()}
	config := "[core]\nrepositoryformatversion = 0\n"
	if r.format != "sha1" {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = " + r.format + "\n"
	}
	err = errors.Join(
		os.MkdirAll(filepath.Join(r.store, "objects", "info"), 0o700),
		os.Mkdir(filepath.Join(r.store, "refs"), 0o700),
		os.WriteFile(filepath.Join(r.store, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(filepath.Join(r.store, "config"), []byte(config), 0o600),
		r.borrow(r.CommonDir),
	)
	return r, err
}

func locate(ctx context.Context, dir string) (checkout, string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return checkout{}, "", fmt.Errorf("there is no folder %s", dir)
	}
	out, err := checkout{Root: dir}.ask(ctx, "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format", "--show-prefix")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return checkout{}, "", errors.New("git is not installed; proofrig needs version 2.33 or later")
	case err != nil && strings.Contains(err.Error(), "not a git repository"):
		return checkout{}, "", fmt.Errorf("%w; run git init, or name one with -C DIR", ErrNoRepository)
	case err != nil && strings.Contains(err.Error(), "must be run in a work tree"):
		return checkout{}, "", fmt.Errorf("%s is in a git folder or a bare repository; name a checkout with -C DIR", dir)
	case err != nil:
		return checkout{}, "", err
	}
	lines := append(strings.Split(out, "\n"), "")
	if len(lines) < 5 || len(lines) > 6 || !filepath.IsAbs(lines[0]) {
		return checkout{}, "", errors.New("cannot locate the repository; proofrig needs git 2.33 or later, and a path with no line break")
	}
	return checkout{Root: lines[0], gitDir: lines[1], CommonDir: lines[2], format: lines[3]}, path.Clean(lines[4]), nil
}

func (r *Repo) alternates() string { return filepath.Join(r.store, "objects", "info", "alternates") }

// borrow lets the store read the objects of a git folder.
func (r *Repo) borrow(gitDir string) error {
	alternates, line := r.alternates(), filepath.Join(gitDir, "objects")+"\n"
	if have, _ := os.ReadFile(alternates); strings.Contains("\n"+string(have), "\n"+line) {
		return nil
	}
	file, err := os.OpenFile(alternates, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
