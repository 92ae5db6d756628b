package source

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A state is what has become of an indexed file.
type state byte

const (
	// doubtful is a file that git must read. It is what any surprise leads to.
	doubtful state = iota
	unchanged
	gone
	// nested is a folder that is now a checkout of its own.
	nested
)

// A survey sets a checkout's files against its index.
type survey struct {
	root string
	// written is when the index was. A file as new may have changed again in the same tick.
	written moment
	// sparse says that files are missing on purpose, and modes that the executable bit is real.
	sparse, modes bool
	emptyBlob     string
}

func (s survey) states(entries []indexed) []state {
	states := make([]state, len(entries))
	share := max(1000, len(entries)/runtime.GOMAXPROCS(0)+1)
	var wg sync.WaitGroup
	for first := 0; first < len(entries); first += share {
		wg.Go(func() {
			way := descent{root: s.root}
			defer way.climb(0)
			for i := first; i < min(first+share, len(entries)); i++ {
				var stat unix.Stat_t
				states[i] = s.state(&entries[i], &stat, way.stat(entries[i].Path, &stat))
			}
		})
	}
	wg.Wait()
	return states
}

func (s survey) state(e *indexed, stat *unix.Stat_t, err error) state {
	switch {
	case err == nil:
	case errors.Is(err, unix.ENOENT) && e.skipped && s.sparse:
		return unchanged
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return gone
	default:
		return doubtful
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		if exists(filepath.Join(s.root, e.Path, ".git")) {
			return nested
		} else if e.Mode == modeSubmodule {
			return unchanged // it is not checked out
		}
		return gone
	}
	mode := modeOf(uint32(stat.Mode)) //nolint:unconvert // it has 16 bits on macOS
	sameMode := mode == e.Mode || !s.modes && e.IsFile() && (mode == modeFile || mode == modeExecutable)
	// No program can set the time of change, so an edit shows even if its size and mtime are as before.
	now := stamp{momentOf(stat.Ctim.Unix()), momentOf(stat.Mtim.Unix()), uint32(stat.Ino), uint32(stat.Size)}
	// A size of 0 is also how git marks an entry that it found to be wrong.
	if e.conflicted || !sameMode || now != e.stamp || max(now.changed, now.modified) >= s.written || e.size == 0 && e.Object != s.emptyBlob {
		return doubtful
	}
	return unchanged
}

// A descent holds open the folders above the latest path. It follows no link: to
// git, what lies beyond one is gone.
type descent struct {
	root    string
	folders []openFolder
}

type openFolder struct {
	// path is "", or ends in a slash.
	path string
	fd   int
	err  error
}

func (d *descent) stat(name string, into *unix.Stat_t) error {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	if len(d.folders) == 0 {
		fd, err := unix.Open(d.root, flags, 0)
		d.folders = append(d.folders, openFolder{"", fd, err})
	}
	if left := slices.IndexFunc(d.folders, func(f openFolder) bool { return !strings.HasPrefix(name, f.path) }); left >= 0 {
		d.climb(left)
	}
	for {
		parent := d.folders[len(d.folders)-1]
		if parent.err != nil {
			return parent.err
		}
		next, _, deeper := strings.Cut(name[len(parent.path):], "/")
		if !deeper {
			return unix.Fstatat(parent.fd, next, into, unix.AT_SYMLINK_NOFOLLOW)
		}
		fd, err := unix.Openat(parent.fd, next, flags|unix.O_NOFOLLOW, 0)
		d.folders = append(d.folders, openFolder{name[:len(parent.path)+len(next)+1], fd, err})
	}
}

// climb closes all but the first depth folders.
func (d *descent) climb(depth int) {
	for _, folder := range d.folders[depth:] {
		if folder.err == nil {
			_ = unix.Close(folder.fd) // it was only read
		}
	}
	d.folders = d.folders[:depth]
}
