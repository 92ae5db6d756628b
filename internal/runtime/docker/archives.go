package docker

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// An unpacker turns the archives of Disk.Unpack into those of package link.
type unpacker struct {
	*tar.Writer
	made map[string]bool
	// leaving has the disk's links that point out of it.
	leaving map[string]bool
}

func translate(from io.Reader, to io.Writer, leaving map[string]bool) error {
	u := unpacker{tar.NewWriter(to), map[string]bool{}, leaving}
	if err := u.WriteHeader(link.Marked(link.Adopt, ".", 0, runtime.UID, runtime.UID)); err != nil {
		return err
	}
	for entries := tar.NewReader(from); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return u.Close()
		}
		if err != nil {
			return err
		}
		if err := u.add(header, entries); err != nil {
			return fmt.Errorf("unpack %.200s: %w", header.Name, err)
		}
	}
}

func (u unpacker) add(from *tar.Header, content io.Reader) error {
	name := path.Clean(from.Name)
	switch {
	case len(name) > link.MaxName:
		return fmt.Errorf("the name is longer than %d bytes", link.MaxName)
	case !filepath.IsLocal(name):
		return errors.New("the name leaves the disk")
	case !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, from.Typeflag):
		return errors.New("it is not a file, a folder or a symbolic link")
	}
	header, parents := &tar.Header{Name: name, Mode: from.Mode & 0o1777, Uid: runtime.UID, Gid: runtime.UID}, link.Adopt
	if from.PAXRecords[runtime.KeepOwner] != "" {
		header.Uid, header.Gid, parents = from.Uid, from.Gid, link.Ensure
	}
	if err := u.folder(path.Dir(name), parents); err != nil {
		return err
	}
	switch from.Typeflag {
	case tar.TypeDir:
		if u.leaving[name] { // it would adopt what the link leads to
			return fmt.Errorf("the link %s leaves the disk", name)
		}
		if u.made[name] = true; header.Mode != 0 {
			header.Mode |= 0o700
		}
		return u.WriteHeader(link.Marked(link.Adopt, name, header.Mode, header.Uid, header.Gid))
	case tar.TypeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, from.Linkname
		u.leaving[name] = path.IsAbs(from.Linkname) || !filepath.IsLocal(path.Join(path.Dir(name), from.Linkname))
	default:
		header.Typeflag, header.Size = tar.TypeReg, from.Size
		delete(u.leaving, name)
	}
	delete(u.made, name)
	if err := u.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(u.Writer, content)
	return err
}

func (u unpacker) folder(name string, mark link.Mark) error {
	if u.leaving[name] {
		return fmt.Errorf("the link %s leaves the disk", name)
	}
	if name == "." {
		return nil
	}
	if err := u.folder(path.Dir(name), mark); err != nil || u.made[name] {
		return err
	}
	u.made[name] = true
	return u.WriteHeader(link.Marked(mark, name, 0, runtime.UID, runtime.UID))
}

// filesArchive writes files that belong to a user, as do the folders that they need.
func filesArchive(files []runtime.File, owner runtime.Account) func(io.Writer) error {
	return func(to io.Writer) error {
		writer := tar.NewWriter(to)
		for _, file := range files {
			var errs []error
			names := parts(file.Path)
			for depth := 1; depth < len(names); depth++ {
				errs = append(errs, writer.WriteHeader(link.Marked(link.Ensure, path.Join(names[:depth]...), 0, owner.UID, owner.GID)))
			}
			header := &tar.Header{Name: path.Join(names...), Mode: int64(file.Mode.Perm()), Uid: owner.UID, Gid: owner.GID, Size: int64(len(file.Data))}
			if file.Link != "" {
				header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, file.Link, 0
			}
			errs = append(errs, writer.WriteHeader(header))
			_, err := writer.Write(file.Data[:header.Size])
			if err := errors.Join(append(errs, err)...); err != nil {
				return err
			}
		}
		return writer.Close()
	}
}

// hostArchive copies a host file or folder. It belongs to root, and only what the
// native runtime's user could read can be read.
func hostArchive(source string, hide []string) func(io.Writer) error {
	return func(to io.Writer) error {
		writer := tar.NewWriter(to)
		err := filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
			hidden := file != source && slices.Contains(hide, file)
			switch {
			case info != nil && info.IsDir() && (hidden || errors.Is(err, fs.ErrPermission)):
				return filepath.SkipDir
			case err != nil || hidden:
				return err
			}
			return addHostFile(writer, "."+strings.TrimPrefix(file, source), file, info)
		})
		return errors.Join(err, writer.Close())
	}
}

func addHostFile(writer *tar.Writer, name, file string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm() & 0o555), ModTime: info.ModTime()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) == os.Geteuid() {
		header.Mode |= header.Mode >> 6
	}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(file)
	case file == os.DevNull:
	case !info.Mode().IsRegular():
		return nil
	case header.Mode&0o004 != 0: // an image's root could read any other
		header.Size = info.Size()
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		return copyOf(file)(writer)
	}
	return errors.Join(err, writer.WriteHeader(header))
}
