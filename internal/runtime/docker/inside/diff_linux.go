package inside

import (
	"archive/tar"
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime/docker/link"
)

// An archiver writes files under names that are relative to root.
type archiver struct {
	*tar.Writer
	root   string
	others fence
	before index
	born   int64
	rooted bool
	// linked has the first name of each file that has several. If nil, each is written in full.
	linked map[[2]uint64]string
	buffer []byte
}

func archive(to io.Writer, a archiver, work func(*archiver) error) error {
	a.buffer = make([]byte, 64<<10)
	buffered := bufio.NewWriterSize(to, len(a.buffer))
	a.Writer = tar.NewWriter(buffered)
	if err := work(&a); err != nil {
		return err
	}
	return errors.Join(a.Close(), buffered.Flush())
}

func (t *tree) diff(r link.Request, to io.Writer) error {
	a := archiver{born: t.born, rooted: r.Rooted, linked: map[[2]uint64]string{}}
	a.root, a.others = t.find(r.Path)
	if !r.Whole {
		if err := gob.NewDecoder(io.NewSectionReader(t.index, 0, math.MaxInt64)).Decode(&a.before); err != nil {
			return fmt.Errorf("read %s: %w", link.Index, err)
		}
	}
	return archive(to, a, func(a *archiver) error {
		var stat unix.Stat_t
		if err := unix.Lstat(a.root, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return fmt.Errorf("%s is no longer a folder", a.root)
		}
		if a.root == "/" { // which is the engine's
			return a.changes(a.root, unmoved)
		}
		return a.add(a.root, &stat)
	})
}

func (t *tree) pack(r link.Request, to io.Writer) error {
	return archive(to, archiver{others: enginePaths()}, func(a *archiver) (err error) {
		var stat unix.Stat_t
		if a.root, err = filepath.EvalSymlinks(r.Path); err != nil || unix.Lstat(a.root, &stat) != nil || a.others.covers(a.root) {
			return nil //nolint:nilerr // what is missing is empty
		}
		return a.add(a.root, &stat)
	})
}

// unmoved is deeper than any path.
const unmoved = 1 << 20

// changes writes how a folder differs from the image's. What is in it lies so deep
// below the nearest folder that has been touched, and so may have been moved.
func (a *archiver) changes(dir string, depth int) error {
	gone := maps.Clone(a.before[dir])
	err := children(dir, a.others, func(path string, stat *unix.Stat_t) error {
		was, known := gone[filepath.Base(path)]
		delete(gone, filepath.Base(path))
		switch {
		case !known || was.Stamp != stampOf(stat) || stat.Ctim.Nano() >= a.born || was.Shared >= depth && !a.rooted:
			return a.add(path, stat)
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			return a.changes(path, depth+1)
		}
		return nil
	})
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if path := filepath.Join(dir, name); err == nil && !a.others.covers(path) {
			err = a.WriteHeader(link.Marked(link.Gone, a.name(path), 0, 0, 0))
		}
	}
	return err
}

func (a *archiver) name(path string) string {
	name, _ := filepath.Rel(a.root, path) // both are absolute
	return name
}

func (a *archiver) add(path string, stat *unix.Stat_t) (err error) {
	header := &tar.Header{
		Name: a.name(path), Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid),
		ModTime: time.Unix(max(stat.Mtim.Sec, 1), 0), // to an archive, 0 is now
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		header.Typeflag = tar.TypeDir
		if err := a.WriteHeader(header); err != nil {
			return err
		}
		return a.changes(path, 1)
	case unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
	case unix.S_IFIFO:
		if header.Typeflag = tar.TypeFifo; a.linked == nil {
			return nil
		}
	case unix.S_IFREG:
		return a.addFile(path, stat, header)
	default:
		return nil // a socket ends with its process
	}
	return a.WriteHeader(header)
}

func (a *archiver) addFile(path string, stat *unix.Stat_t, header *tar.Header) error {
	id := [2]uint64{stat.Dev, stat.Ino}
	if first, seen := a.linked[id]; seen {
		header.Typeflag, header.Linkname = tar.TypeLink, first
		return a.WriteHeader(header)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if stat.Nlink > 1 && a.linked != nil {
		a.linked[id] = header.Name
	}
	header.Typeflag, header.Size = tar.TypeReg, stat.Size
	if err := a.WriteHeader(header); err != nil {
		return err
	}
	// A process that is still running may cut the file short.
	_, err = io.CopyBuffer(a.Writer, io.LimitReader(io.MultiReader(file, zeros{}), stat.Size), a.buffer)
	return err
}

type zeros struct{}

func (zeros) Read(data []byte) (int, error) {
	clear(data)
	return len(data), nil
}
