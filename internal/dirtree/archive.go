package dirtree

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// opaque marks a folder of an overlay that replaces the one beneath it.
const (
	opaque       = "user.overlay.opaque"
	opaqueRecord = "SCHILY.xattr." + opaque
)

// Archive writes a folder that nothing is changing as a tar archive, with the marks by
// which an overlay records deletions.
func Archive(dir string, to io.Writer) error {
	archive := tar.NewWriter(to)
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSocket {
			return err
		}
		relative, _ := filepath.Rel(dir, name) // it is under dir
		return add(archive, name, relative)
	})
	if err != nil {
		return err // with no mark at its end, it cannot pass for a whole archive
	}
	return archive.Close()
}

func add(archive *tar.Writer, name, relative string) error {
	info, err := os.Lstat(name)
	if err != nil {
		return err
	}
	target, _ := os.Readlink(name) // empty for all but a link
	header, err := tar.FileInfoHeader(unnamed{info}, target)
	if err != nil {
		return err
	}
	header.Name, header.Format = relative, tar.FormatPAX
	// A sandbox may have locked its own user out.
	if needed := map[fs.FileMode]fs.FileMode{0: 0o400, fs.ModeDir: 0o500}[info.Mode().Type()]; info.Mode()&needed != needed {
		if err := os.Chmod(name, info.Mode().Perm()|needed); err != nil {
			return err
		}
	}
	if mark := make([]byte, 1); info.IsDir() {
		if n, err := unix.Lgetxattr(name, opaque, mark); err == nil {
			header.PAXRecords = map[string]string{opaqueRecord: string(mark[:n])}
		}
	}
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return errors.Join(err, file.Close())
}

// unnamed spares looking up the names of a file's owners.
type unnamed struct{ fs.FileInfo }

func (unnamed) Uname() (string, error) { return "", nil }
func (unnamed) Gname() (string, error) { return "", nil }
