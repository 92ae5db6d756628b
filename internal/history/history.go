// Package history keeps the bundles of past runs, and remembers their failures.
package history

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/record"
)

// A History is the runs kept in a state folder.
type History struct{ State string }

// Dir returns the folder of a run's bundle.
func (h History) Dir(id string) string { return filepath.Join(h.State, "runs", id) }

// Begin names a new run and makes its folder, which is safe until hold is closed.
// It also removes the folders of runs that were killed before they had a record.
func (h History) Begin(now time.Time) (id string, hold *os.File, err error) {
	const recent = 50 // a killed run is followed by another soon enough
	dirs := h.Dirs()
	for _, dir := range dirs[max(0, len(dirs)-recent):] {
		// Looking again under the lock spares a run that has finished in between.
		if Unfinished(dir) {
			_ = dirtree.RemoveIdleIf(dir, func() bool { return Unfinished(dir) }) // the next run tries again
		}
	}
	if err := os.MkdirAll(h.Dir(""), 0o700); err != nil {
		return "", nil, err
	}
	for {
		var suffix [2]byte
		_, _ = rand.Read(suffix[:]) // never fails
		id = fmt.Sprintf("%s-%03d%x", now.UTC().Format("20060102-150405"), now.Nanosecond()/1e6, suffix)
		if err := os.Mkdir(h.Dir(id), 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		if hold, err = dirtree.Hold(h.Dir(id)); !errors.Is(err, fs.ErrNotExist) {
			return id, hold, err
		}
	}
}

// Unfinished reports whether a folder of Dirs is no whole bundle: its run is going or
// was killed, or its removal was.
func Unfinished(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, RecordFile))
	return errors.Is(err, fs.ErrNotExist) || dirtree.Doomed(dir)
}

// Dirs lists the folder of every run, finished or not, oldest first.
func (h History) Dirs() (dirs []string) {
	entries, _ := os.ReadDir(h.Dir(""))
	for _, entry := range entries {
		if !entry.Type().IsRegular() { // such as a file manager leaves
			dirs = append(dirs, h.Dir(entry.Name()))
		}
	}
	return dirs
}

// ids lists the runs, newest first.
func (h History) ids() (ids []string) {
	for _, dir := range slices.Backward(h.Dirs()) {
		if !dirtree.Doomed(dir) {
			ids = append(ids, filepath.Base(dir))
		}
	}
	return ids
}

// Runs yields the finished runs of a project, or of all if it is "", newest first.
func (h History) Runs(project string) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for _, id := range h.ids() {
			r, err := Read(h.Dir(id))
			if errors.Is(err, fs.ErrNotExist) || err == nil && project != "" && r.Project != project {
				continue
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// Find returns the folder of the one run whose id starts or ends with part.
func (h History) Find(part string) (string, error) {
	ids := slices.DeleteFunc(h.ids(), func(id string) bool { return !strings.HasPrefix(id, part) && !strings.HasSuffix(id, part) })
	if len(ids) != 1 {
		return "", fmt.Errorf("%d runs match %q; proofrig runs lists them", len(ids), part)
	}
	return h.Dir(ids[0]), nil
}
