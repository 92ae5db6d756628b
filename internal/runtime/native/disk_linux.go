package native

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"proofrig/internal/dirtree"
	"proofrig/internal/runtime"
)

// A layer within these bounds is copied, not overlaid. An overlay cannot rename
// a folder that it inherits, and apps do rename the folders that they make.
const (
	smallEntries = 512
	smallBytes   = 2 << 20
)

// maxDepth keeps the list of an overlay's folders within the 256 bytes that the
// kernel takes, however often a disk is saved and used again.
const maxDepth = 10

// A disk is a host folder. With lower folders it is the top of an overlay.
type disk struct {
	dir     string
	lower   []string
	account account
	// image and owners are as for a layer.
	image  string
	owners atomic.Bool
	// volume says that several sandboxes may use it.
	volume  bool
	seeding sync.Mutex
}

func (r *nativeRuntime) newDir() (string, error) {
	dir, err := os.MkdirTemp(r.dir, "disk")
	if err != nil {
		return "", err
	}
	return dir, r.account.own(dir)
}

func (r *nativeRuntime) NewDisk(from runtime.Layer) (runtime.Disk, error) {
	return r.newDisk(from, from.Small || !r.overlay, false)
}

func (r *nativeRuntime) NewVolume(from runtime.Layer) (runtime.Disk, error) {
	if len(from.Dirs) > 1 {
		return nil, errors.New("a volume cannot be made from an overlay")
	}
	return r.newDisk(from, true, true)
}

func (r *nativeRuntime) newDisk(from runtime.Layer, copyTop, volume bool) (runtime.Disk, error) {
	dir, err := r.newDir()
	if err != nil {
		return nil, err
	}
	d := &disk{dir: dir, lower: from.Dirs, account: r.account, image: from.Image, volume: volume}
	d.owners.Store(from.Owners)
	if copyTop && len(from.Dirs) > 0 {
		d.lower = from.Dirs[1:]
		err = d.do(chore{Kind: copying, From: from.Dirs[0], To: d.files()}, nil)
	} else {
		err = r.account.mkdir(d.files())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a disk: %w", err), d.Remove())
	}
	return d, nil
}

func (d *disk) files() string { return filepath.Join(d.dir, "files") }

func (d *disk) do(c chore, input io.Reader) error {
	return d.account.do(d.owners.Load(), c, input, nil)
}

func (d *disk) Remove() error { return dirtree.Remove(d.dir) }

func (d *disk) Save(dir string) (runtime.Layer, error) {
	if err := d.do(chore{Kind: moving, From: d.files(), To: dir}, nil); err != nil {
		return runtime.Layer{}, err
	}
	return d.layer(dir), d.Remove()
}

func (d *disk) Copy(dir string) (runtime.Layer, error) {
	if err := d.do(chore{Kind: copying, From: d.files(), To: dir}, nil); err != nil {
		return runtime.Layer{}, errors.Join(err, dirtree.Remove(dir))
	}
	return d.layer(dir), nil
}

func (d *disk) layer(top string) runtime.Layer {
	return runtime.Layer{Dirs: append([]string{top}, d.lower...), Small: len(d.lower) >= maxDepth || isSmall(top), Image: d.image, Owners: d.owners.Load()}
}

func isSmall(dir string) bool {
	var entries, bytes int64
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entries++; info.Mode().IsRegular() {
			bytes += info.Size()
		}
		if entries > smallEntries || bytes > smallBytes {
			return errors.ErrUnsupported
		}
		return nil
	}) == nil
}

func (d *disk) Unpack(archive io.Reader) error {
	if d.volume {
		d.owners.Store(true) // it is what Pack wrote
	}
	return d.do(chore{Kind: unpacking, To: d.files()}, archive)
}

func (a account) unpack(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, account: a, made: map[string]bool{".": true}}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err = u.add(header, entries); err == nil && header.PAXRecords[runtime.KeepOwner] != "" {
			err = a.give(root, path.Clean(header.Name), header.Uid, header.Gid)
		}
		if err != nil {
			return fmt.Errorf("unpack %s: %w", header.Name, err)
		}
	}
}

// An unpacker writes through an os.Root, so that no name or link leads out.
type unpacker struct {
	root    *os.Root
	account account
	made    map[string]bool
}

func (u unpacker) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return errors.New("the name leaves the disk")
	}
	if header.Typeflag == tar.TypeLink {
		return errors.New("it is a hard link, which would come out as an empty file")
	}
	if header.Typeflag == tar.TypeDir {
		if err := u.mkdirAll(name); err != nil || header.Mode&0o777 == 0 {
			return err
		}
		return u.root.Chmod(name, keptMode(header.FileInfo().Mode())|0o700) // PostgreSQL refuses a folder that others can read
	}
	if err := u.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	create := func() error {
		if header.Typeflag == tar.TypeSymlink {
			return u.root.Symlink(header.Linkname, name)
		}
		file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(header.FileInfo().Mode().Perm()), file.Close())
	}
	err := create()
	if errors.Is(err, fs.ErrExist) && u.root.Remove(name) == nil {
		err = create()
	}
	if err != nil {
		return err
	}
	return u.own(name)
}

func (u unpacker) mkdirAll(name string) error {
	if u.made[name] {
		return nil
	}
	if err := u.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	if err := u.root.Mkdir(name, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	u.made[name] = true
	return u.own(name)
}

func (u unpacker) own(name string) error {
	if !u.account.foreign {
		return nil
	}
	return u.root.Lchown(name, u.account.uid, u.account.gid)
}
