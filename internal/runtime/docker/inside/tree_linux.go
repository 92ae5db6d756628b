package inside

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// A tree is the container's files. Several disks may lie in it, each at a place
// that it has claimed. Its paths can lead nowhere but into the container.
type tree struct {
	// index lists what the image holds. It is nil if the image was never sealed.
	index *os.File
	// born is the file system's time before anything was changed.
	born int64
	// program is this process's own file.
	program fs.FileInfo
	// surveyed is nil unless OpSurvey came.
	surveyed map[string]glance

	mu     sync.Mutex
	places map[string]place
}

// A place is where the target of a mount really is, once links are followed.
type place struct {
	path     string
	borrowed bool
}

// enginePaths are those that the engine or proofrig provides, and no disk holds.
func enginePaths() []string {
	return []string{
		"/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab", "/.dockerenv", "/run/.containerenv",
		link.Program, link.Index,
	}
}

func openTree() (t *tree, err error) {
	t = &tree{places: map[string]place{}}
	t.index, _ = os.Open(link.Index)
	if t.program, err = os.Lstat(link.Program); err != nil {
		return nil, err
	}
	mark, err := os.CreateTemp("/", ".proofrig")
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(mark.Fd()), &stat)
	t.born = stat.Ctim.Nano()
	return t, errors.Join(err, mark.Close(), os.Remove(mark.Name()))
}

func under(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// A fence is the paths below a disk that are not that disk's.
type fence []string

func (f fence) covers(path string) bool {
	return slices.ContainsFunc(f, func(other string) bool { return under(path, other) })
}

// leadsTo reports whether one of them is below path.
func (f fence) leadsTo(path string) bool {
	return slices.ContainsFunc(f, func(other string) bool { return other != path && under(other, path) })
}

// find returns where a disk is, and what is fenced off from it.
func (t *tree) find(target string) (root string, others fence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if root = target; t.places[target].path != "" {
		root = t.places[target].path
	}
	others = enginePaths()
	for other := range maps.Values(t.places) {
		others = append(others, other.path)
	}
	return root, slices.DeleteFunc(others, func(other string) bool { return other == root || !under(other, root) })
}

// unmetered lists what does not count towards the disk limit.
func (t *tree) unmetered() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	paths := enginePaths()
	for other := range maps.Values(t.places) {
		if other.borrowed {
			paths = append(paths, other.path)
		}
	}
	return paths
}

func (t *tree) place(r link.Request, user runtime.Account) error {
	dir, name := r.Path, ""
	if r.File {
		dir, name = filepath.Split(r.Path)
	}
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	path := filepath.Join(dir, name)
	if err == nil && (path == "/" || fence{"/proc", "/sys"}.covers(path)) {
		err = fmt.Errorf("it leads to %s", path)
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", r.Path, err)
	}
	t.mu.Lock()
	t.places[r.Path] = place{path, r.Borrowed}
	t.mu.Unlock()
	_, others := t.find(r.Path)
	if r.Clear {
		if err := errors.Join(empty(path, others), os.Chown(path, 0, 0), os.Chmod(path, 0o755)); err != nil {
			return err
		}
	}
	if !r.Own {
		return nil
	}
	var stat unix.Stat_t
	entries, err := os.ReadDir(path)
	if err != nil || unix.Stat(path, &stat) != nil || stat.Uid != 0 || len(entries) > 0 && !r.Clear {
		return err
	}
	return os.Chown(path, user.UID, user.GID)
}

// empty removes all that is in a folder and not fenced off.
func empty(dir string, others fence) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, remove(filepath.Join(dir, entry.Name()), others))
	}
	return err
}

func remove(path string, others fence) error {
	switch {
	case others.covers(path):
		return nil
	case others.leadsTo(path):
		return empty(path, others)
	}
	return os.RemoveAll(path)
}

// openRegular opens no pipe or device, and nothing of this process's own.
func openRegular(name string) (*os.File, error) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	refused := fmt.Errorf("%s is not a regular file", name)
	if (fence{"/proc", "/sys", link.Program, link.Index}).covers(path) {
		return nil, refused
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(refused, file.Close())
	}
	return file, nil
}

func (t *tree) open(path string) (sequel, error) {
	file, err := openRegular(path)
	return func(conn *link.Conn) error {
		_, err := io.Copy(conn, file)
		return errors.Join(err, file.Close())
	}, err
}
