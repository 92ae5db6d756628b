package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// WorkingTree records the working tree as git add -A would: with uncommitted
// and untracked files, and without ignored ones.
func (r *Repo) WorkingTree(ctx context.Context) (*Tree, error) {
	var commit, committedID string
	var wg sync.WaitGroup
	wg.Go(func() {
		out, _ := r.ask(ctx, "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%H %T", "--max-count=1", "HEAD", "--") // there may be no commit yet
		commit, committedID, _ = strings.Cut(out, " ")
		r.memory.noteCommit(commit, committedID)
	})
	r.configured.Store(nil)
	entries, err := r.snapshot(ctx, r.checkout, r.settings(ctx))
	if wg.Wait(); err == nil {
		err = errors.Join(sortAndCheck(entries), ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("read the working tree: %w", err)
	}
	trees := treesOf(r.format, entries, "", nil)
	id := trees[len(trees)-1].id
	if id == committedID {
		r.memory.noteListing(id, entries)
	}
	committed := new(Tree)
	if commit != "" {
		// Entries, not ids: old versions of git wrote the same files as other trees.
		if committed, err = r.At(ctx, commit); err != nil || slices.Equal(committed.Entries, entries) {
			return committed, err
		}
	}
	if err := r.keepTrees(trees); err != nil {
		return nil, err
	}
	r.memory.noteListing(id, entries)
	tree, err := r.load(ctx, id)
	if err == nil {
		tree.Commit, tree.Dirty = commit, tree.ID != committed.ID
	}
	return tree, err
}

// snapshot lists a checkout's files, and those of the checkouts in it, in no order. The
// index only spares reading the files that are provably as it has them.
func (r *Repo) snapshot(ctx context.Context, c checkout, configured settings) ([]Entry, error) {
	s, err := r.newStage()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.dir)
	s.dir, s.settings = c.Root, configured.flags()
	s.env = append(s.env, "GIT_WORK_TREE="+c.Root, "HOME="+os.Getenv("HOME"), "XDG_CONFIG_HOME="+os.Getenv("XDG_CONFIG_HOME"))
	tracked, written, err := s.copyIndex(ctx, c)
	if err != nil {
		return nil, err
	}
	var states []state
	var wg sync.WaitGroup
	wg.Go(func() {
		states = survey{
			root: c.Root, written: written, emptyBlob: newObject(r.format, "blob", nil).id,
			sparse: configured.enabled("core.sparsecheckout", "false"), modes: configured.enabled("core.filemode", "true"),
		}.states(tracked)
	})
	untracked, checkouts, err := s.untracked(ctx, c)
	if wg.Wait(); err != nil {
		return nil, err
	}
	entries, doubted := make([]Entry, 0, len(tracked)+len(untracked)), []Entry(nil)
	for i, entry := range tracked {
		switch {
		case i > 0 && entry.Path == tracked[i-1].Path: // another side of a conflict
		case states[i] == unchanged:
			entries = append(entries, entry.Entry)
		case states[i] == doubtful:
			doubted = append(doubted, entry.Entry)
		case states[i] == nested:
			checkouts = append(checkouts, entry.Path)
		}
	}
	read, err := s.readFiles(ctx, doubted, untracked)
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(checkouts))) {
		inner, err := r.snapshotNested(ctx, filepath.Join(c.Root, dir))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		for _, entry := range inner {
			entry.Path = dir + "/" + entry.Path
			read = append(read, entry)
		}
	}
	return append(entries, read...), nil
}

// copyIndex gives the stage a checkout's index, and returns its entries and its time.
func (s *stage) copyIndex(ctx context.Context, c checkout) ([]indexed, moment, error) {
	file, err := os.Open(filepath.Join(c.gitDir, "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	} else if info.Size() > maxListing {
		return nil, 0, errTooManyEntries
	}
	data, written := make([]byte, info.Size()), info.ModTime()
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, 0, err
	}
	if err := os.WriteFile(s.index, data, 0o600); err != nil {
		return nil, 0, err
	}
	entries, err := parseIndex(data, s.repo.format)
	if errors.Is(err, errPartIndex) {
		entries, err = s.wholeIndex(ctx, c)
	}
	return entries, momentOf(written.Unix(), int64(written.Nanosecond())), err
}

// wholeIndex has git join a split index, and fill in a sparse one.
func (s *stage) wholeIndex(ctx context.Context, c checkout) ([]indexed, error) {
	files, _ := os.ReadDir(c.gitDir) // git will say if one is missing
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), "sharedindex.") {
			continue
		}
		// A copy, as git sets its time whenever it reads it.
		if data, err := os.ReadFile(filepath.Join(c.gitDir, file.Name())); err == nil {
			if err := os.WriteFile(filepath.Join(s.repo.store, file.Name()), data, 0o600); err != nil {
				return nil, err
			}
		}
	}
	if _, err := s.git(ctx, nil, "update-index", "--no-split-index", "--force-write-index"); err != nil {
		return nil, err
	}
	return s.entries()
}

func (s *stage) entries() ([]indexed, error) {
	data, err := os.ReadFile(s.index)
	if err != nil {
		return nil, err
	}
	return parseIndex(data, s.repo.format)
}

// untracked lists what git neither tracks nor ignores.
func (s *stage) untracked(ctx context.Context, c checkout) (files, checkouts []string, err error) {
	list := []string{"ls-files", "-z", "--others", "--exclude-standard"}
	if exclude := filepath.Join(c.CommonDir, "info", "exclude"); exists(exclude) {
		list = append(list, "--exclude-from="+exclude)
	}
	out, err := outputWithin(s.command(ctx, list...), bound{maxListing, maxEntries, errTooManyEntries})
	for _, name := range records(out) {
		if dir, isCheckout := strings.CutSuffix(name, "/"); isCheckout {
			checkouts = append(checkouts, dir)
		} else {
			files = append(files, name)
		}
	}
	return files, checkouts, err
}

// readFiles has git store files, as their attributes say. It is given the entries
// of the tracked ones, on whose modes and line ends the result depends.
func (s *stage) readFiles(ctx context.Context, tracked []Entry, untracked []string) (entries []Entry, err error) {
	paths := make([]string, len(tracked), len(tracked)+len(untracked))
	for i, entry := range tracked {
		paths[i] = entry.Path
	}
	if paths = append(paths, untracked...); len(paths) == 0 {
		return nil, nil
	}
	if err := os.WriteFile(s.index, formatIndex(tracked, s.repo.format), 0o600); err != nil {
		return nil, err
	}
	if err := s.update(ctx, paths, "--add", "--remove", "--replace"); err != nil {
		return nil, err
	}
	read, err := s.entries()
	for _, entry := range read {
		entries = append(entries, entry.Entry)
	}
	return entries, err
}

func (r *Repo) snapshotNested(ctx context.Context, root string) ([]Entry, error) {
	inner, err := r.openNested(ctx, root)
	if err != nil {
		return nil, err
	}
	return r.snapshot(ctx, inner, inner.readSettings(ctx))
}

// openNested refuses a repository whose settings put its files elsewhere.
func (r *Repo) openNested(ctx context.Context, root string) (checkout, error) {
	inner, _, err := locate(ctx, root)
	if err == nil && inner.Root != root {
		err = errors.New("its .git does not belong to it; remove that, or ignore the folder")
	}
	if err == nil && inner.format != r.format {
		err = fmt.Errorf("it uses %s, and the repository around it %s; ignore the folder", inner.format, r.format)
	}
	if err != nil {
		return inner, err
	}
	return inner, r.borrow(inner.CommonDir)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
