package dirtree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The limits of one archive. An entry's header is held to them before any of it is written.
const (
	maxEntries = 2_000_000
	maxBytes   = 64 << 30
	maxDepth   = 256
	// maxNames is for the names of folders together, which are held in memory.
	maxNames = 128 << 20
)

// An extraction is what an archive has made so far.
type extraction struct {
	dir            string
	made           map[string]bool
	folders        []entry
	entries, names int
	bytes          int64
}

// An entry is what is set on a file once it has been made.
type entry struct {
	name     string
	uid, gid int
	mode     fs.FileMode
	modified time.Time
}

// Extract makes the new folder dir of what Archive wrote. Each file must lie in a folder
// that the archive has made, so no link is followed. Only root keeps the owners.
// After an error, dir may hold a part of the archive.
func Extract(from io.Reader, dir string) error {
	x := &extraction{dir: filepath.Clean(dir), made: map[string]bool{}}
	for archive := tar.NewReader(unending{from}); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if err := x.admit(header); err != nil {
			return fmt.Errorf("%.200q %w", header.Name, err)
		}
		if err := x.add(header, archive); err != nil {
			return err
		}
	}
	if x.entries == 0 {
		return errors.New("the archive is empty")
	}
	for _, folder := range slices.Backward(x.folders) {
		if err := folder.finish(); err != nil {
			return err
		}
	}
	return nil
}

// unending makes an error of a stream's end. Package tar would take one that falls
// between two entries for the end of the archive.
type unending struct{ io.Reader }

func (u unending) Read(data []byte) (int, error) {
	n, err := u.Reader.Read(data)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// admit counts an entry. Its errors follow the entry's name.
func (x *extraction) admit(header *tar.Header) error {
	name, isDir := filepath.Join(x.dir, header.Name), header.Typeflag == tar.TypeDir
	if x.entries++; isDir {
		x.names += len(name)
	}
	switch top := name == x.dir && isDir; {
	case !filepath.IsLocal(header.Name) || !top && !x.made[filepath.Dir(name)]:
		return errors.New("is in no folder of the archive")
	case !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeChar, tar.TypeFifo}, header.Typeflag) || sparse(header):
		return errors.New("is of a kind that no archive of proofrig's holds")
	case x.entries > maxEntries:
		return fmt.Errorf("goes past the limit of %d files in an archive", maxEntries)
	case header.Size < 0 || header.Size > maxBytes-x.bytes:
		return fmt.Errorf("goes past the limit of %d GiB in an archive", maxBytes>>30)
	case strings.Count(header.Name, "/") >= maxDepth:
		return fmt.Errorf("goes past the limit of %d levels in an archive", maxDepth)
	case x.names > maxNames:
		return fmt.Errorf("goes past the limit of %d MiB of folders' names in an archive", maxNames>>20)
	}
	x.bytes += header.Size
	return nil
}

// sparse reports a file whose few bytes would stand for any number of zeros.
func sparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return false
}

func (x *extraction) add(header *tar.Header, content io.Reader) (err error) {
	name := filepath.Join(x.dir, header.Name)
	made := entry{name, header.Uid, header.Gid, fs.FileMode(header.Mode).Perm(), header.ModTime}
	switch header.Typeflag {
	case tar.TypeDir:
		x.made[name], x.folders = true, append(x.folders, made)
		if err = os.Mkdir(name, 0o700); err == nil && header.PAXRecords[opaqueRecord] != "" {
			err = unix.Lsetxattr(name, opaque, []byte(header.PAXRecords[opaqueRecord]), 0)
		}
		return err
	case tar.TypeSymlink:
		if err = os.Symlink(header.Linkname, name); err == nil {
			err = made.own()
		}
		return err
	case tar.TypeChar:
		err = unix.Mknod(name, unix.S_IFCHR, 0) // a deletion, and never a device
	case tar.TypeFifo:
		err = unix.Mkfifo(name, 0o600)
	default:
		var file *os.File
		if file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = io.Copy(file, content)
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return err
	}
	return made.finish()
}

func (e entry) own() error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(e.name, e.uid, e.gid)
}

func (e entry) finish() error {
	return errors.Join(e.own(), os.Chmod(e.name, e.mode), os.Chtimes(e.name, e.modified, e.modified))
}
