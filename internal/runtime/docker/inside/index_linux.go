package inside

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime/docker/link"
)

// A stamp is what of a file survives an engine's commit.
type stamp struct {
	Mode, UID, GID uint32
	Size, Seconds  int64
}

func stampOf(stat *unix.Stat_t) stamp {
	s := stamp{Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid}
	if kind := stat.Mode & unix.S_IFMT; kind != unix.S_IFDIR {
		if s.Size = stat.Size; kind == unix.S_IFREG {
			s.Seconds = stat.Mtim.Sec
		}
	}
	return s
}

// An index has what is known of each name in each folder of an image.
type index map[string]map[string]listed

// A listed file that has its stamp, and has not been touched since the container was
// born, is the image's. But to move a folder touches nothing in it, and so can put one
// of the image's files in the place of another with the same stamp.
type listed struct {
	Stamp stamp
	// Shared is the most parts at the end of its path that it has in common with such a file.
	Shared int
}

// children visits what a folder holds, in order. Anything may vanish meanwhile.
func children(dir string, others fence, visit func(path string, stat *unix.Stat_t) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if slices.Contains(others, path) {
			continue
		}
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return &fs.PathError{Op: "lstat", Path: path, Err: err}
		}
		if err := visit(path, &stat); err != nil {
			return err
		}
	}
	return nil
}

// descend visits all that is below a folder and is not the engine's.
func descend(dir string, visit func(path string, stat *unix.Stat_t) error) error {
	return children(dir, enginePaths(), func(path string, stat *unix.Stat_t) error {
		if err := visit(path, stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return err
		}
		return descend(path, visit)
	})
}

// A glance is what some engines compare to tell whether a file has changed.
type glance struct{ size, seconds int64 }

// survey notes how the files look now, for standOut.
func (t *tree) survey(root string) error {
	t.surveyed = map[string]glance{}
	note := func(path string, stat *unix.Stat_t) error {
		t.surveyed[path] = glance{stat.Size, stat.Mtim.Sec}
		return nil
	}
	if stat := new(unix.Stat_t); unix.Lstat(link.Index, stat) == nil {
		_ = note(link.Index, stat)
	}
	return descend(root, note)
}

// standOut makes a file a second newer if it was written since the survey and looks as
// it did then. The engine would leave it out of the image, and keep the old one.
func (t *tree) standOut(path string, stat *unix.Stat_t) error {
	was, known := t.surveyed[path]
	if !known || was != (glance{stat.Size, stat.Mtim.Sec}) || stat.Ctim.Nano() < t.born || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return nil
	}
	stat.Mtim.Sec++
	return os.NewSyscallError("touch "+path, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

// list readies the files below a folder for the engine's commit, and returns their index.
func (t *tree) list(root string) (index, error) {
	type likeness struct {
		name  string
		stamp stamp
	}
	x, alike := index{root: {}}, map[likeness][]string{}
	err := descend(root, func(path string, stat *unix.Stat_t) error {
		dir, name := filepath.Dir(path), filepath.Base(path)
		if strings.HasPrefix(name, ".wh.") {
			return fmt.Errorf("%s cannot be in an image, where a name that begins with .wh. deletes a file; rename it", path)
		}
		err := t.standOut(path, stat)
		like := likeness{name, stampOf(stat)}
		if x[dir][name] = (listed{Stamp: like.stamp}); stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			x[path] = map[string]listed{}
		} else {
			alike[like] = append(alike[like], dir)
		}
		return err
	})
	for like, dirs := range alike {
		x.share(like.name, dirs, 1)
	}
	return x, err
}

// share notes that the paths of the files with one name in some folders end in the same
// parts, which are at least so many.
func (x index) share(name string, dirs []string, parts int) {
	if len(dirs) < 2 {
		return
	}
	longer := map[string][]string{}
	for _, dir := range dirs {
		x[dir][name] = listed{x[dir][name].Stamp, parts}
		if names := strings.Split(dir, "/"); parts < len(names) {
			next := names[len(names)-parts]
			longer[next] = append(longer[next], dir)
		}
	}
	for _, dirs := range longer {
		x.share(name, dirs, parts+1)
	}
}

func (t *tree) seal() error {
	// A link in an archive can lead anywhere in the container, and so to this program.
	if now, err := os.Lstat(link.Program); err != nil || !os.SameFile(now, t.program) || now.Mode() != t.program.Mode() {
		return errors.New("the files replace " + link.Program + ", which is proofrig's own")
	}
	x, err := t.list("/")
	if err := errors.Join(err, os.RemoveAll(link.Index)); err != nil {
		return err
	}
	file, err := os.OpenFile(link.Index, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := errors.Join(gob.NewEncoder(file).Encode(x), file.Close(), unix.Lstat(link.Index, &stat)); err != nil {
		return err
	}
	return t.standOut(link.Index, &stat)
}
