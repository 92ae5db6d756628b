// Package retention holds the history and the caches to an age and a size.
// Approvals and the signing key are no part of either, and are never removed.
package retention

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"proofrig/internal/cache"
	"proofrig/internal/dirtree"
	"proofrig/internal/history"
	"proofrig/internal/home"
)

// A Policy says what to keep.
type Policy struct {
	// MaxAge counts from a run's end, and from a cache entry's last use.
	MaxAge time.Duration
	// MaxSize is for runs and caches together.
	MaxSize int64
	DryRun  bool
}

// An Amount is a number of folders, and the bytes of their files.
type Amount struct {
	Count int   `json:"count"`
	Bytes int64 `json:"bytes"`
}

// A Tally says what became of one kind of thing.
type Tally struct {
	Removed Amount `json:"removed"`
	Kept    Amount `json:"kept"`
	// InUse counts those of Kept that only a run in progress has saved.
	InUse int `json:"in_use"`
}

// A Result is what Collect did or, in a dry run, would do.
type Result struct {
	Runs   Tally `json:"runs"`
	Caches Tally `json:"caches"`
	DryRun bool  `json:"dry_run"`
}

type item struct {
	dir   string
	used  time.Time
	bytes int64
	tally *Tally
	// partial, if set, says whether it is still what a killed run would leave.
	partial func(dir string) bool
}

// Collect removes what is too old. While the rest is too large, it removes the
// caches, which can be made again, and only then the runs: the oldest first.
func Collect(dirs home.Dirs, policy Policy, now time.Time) (*Result, error) {
	result := &Result{DryRun: policy.DryRun}
	past := history.History{State: dirs.State}
	items := slices.Concat(
		survey(dirs.Scratches(), &result.Caches, func(string) bool { return true }),
		survey(cache.Entries(dirs.Layers()), &result.Caches, dirtree.Doomed),
		survey(past.Dirs(), &result.Runs, history.Unfinished),
	)
	var total int64
	for _, it := range items {
		total += it.bytes
	}
	var errs []error
	remove := func(it item) {
		idle := false
		err := dirtree.RemoveIdleIf(it.dir, func() bool {
			idle = it.partial == nil || it.partial(it.dir) // its run may have finished since
			return idle && !policy.DryRun
		})
		if errs = append(errs, err); idle && err == nil {
			total -= it.bytes
			it.tally.Removed.add(it.bytes)
		} else if it.tally.Kept.add(it.bytes); err == nil {
			it.tally.InUse++
		}
	}
	var young []item
	for _, it := range items {
		if it.partial != nil || now.Sub(it.used) > policy.MaxAge {
			remove(it)
		} else {
			young = append(young, it)
		}
	}
	for _, it := range young {
		if total > policy.MaxSize {
			remove(it)
		} else {
			it.tally.Kept.add(it.bytes)
		}
	}
	if !policy.DryRun {
		errs = append(errs, cache.DropDeadLinks(dirs.Layers()), past.ForgetFailures(now.Add(-policy.MaxAge)), dropUnwritten(dirs.State, now))
	}
	return result, errors.Join(errs...)
}

// dropUnwritten removes the files that a process was killed while writing.
func dropUnwritten(state string, now time.Time) (err error) {
	const longestWrite = time.Hour
	for _, folder := range []string{".", "*", "*/v1", "approvals/*"} {
		names, _ := fs.Glob(os.DirFS(state), path.Join(folder, dirtree.Unwritten)) // the patterns are valid
		for _, name := range names {
			name = filepath.Join(state, name)
			if info, gone := os.Lstat(name); gone == nil && now.Sub(info.ModTime()) > longestWrite {
				err = errors.Join(err, os.RemoveAll(name))
			}
		}
	}
	return err
}

func (a *Amount) add(bytes int64) { a.Count, a.Bytes = a.Count+1, a.Bytes+bytes }

// survey measures folders, and lists the oldest first.
func survey(dirs []string, tally *Tally, partial func(dir string) bool) (items []item) {
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() {
			continue
		}
		it := item{dir: dir, used: info.ModTime(), tally: tally}
		if partial(dir) {
			it.partial = partial
		}
		_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error { // what cannot be read counts for nothing
			if entry != nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					it.bytes += info.Size()
				}
			}
			return nil
		})
		items = append(items, it)
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.used.Compare(b.used) })
	return items
}
