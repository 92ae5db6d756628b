package oci

import (
	"archive/tar"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"proofrig/internal/runtime"
)

const (
	maxEntries = 2_000_000
	// maxNameBytes bounds the memory that names and links take.
	maxNameBytes = 512 << 20
	maxPath      = 4095
	maxLinks     = 40
	// A name that starts with whiteout deletes the rest of it from older layers.
	// opaque deletes all that its folder had there.
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
	nobody   = 65534
)

// A tree is what a series of layers leaves, without the contents of the files.
type tree struct {
	root           *node
	entries, names int
	bytes, limit   int64
}

// A place is an entry of a layer.
type place struct{ layer, entry int }

// A node is one name. Hard links share an inode.
type node struct {
	*inode
	children map[string]*node
	// touched is the last layer that has an entry for it, or for anything under it.
	touched int
	// cleared is the last layer in which all that older ones have under it was deleted.
	cleared int
}

type inode struct {
	kind       byte
	mode, size int64
	uid, gid   int
	modified   time.Time
	target     string
	from       place
}

func newTree(limit int64) *tree { return &tree{root: newFolder(), limit: limit} }

func newFolder() *node {
	return &node{inode: &inode{kind: tar.TypeDir, mode: 0o755, modified: time.Unix(0, 0)}, children: map[string]*node{}}
}

// split returns the parts of a name, which is relative to the root even if it
// starts with a slash. It is not ok if it climbs above that.
func split(name string) (parts []string, ok bool) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if clean == "." {
		return nil, true
	}
	parts = strings.Split(clean, "/")
	return parts, parts[0] != ".."
}

func (t *tree) apply(at place, header *tar.Header) error {
	// A copy, as the name may be a small part of a long header that it would keep in memory.
	parts, inside := split(strings.Clone(header.Name))
	t.entries, t.names = t.entries+1, t.names+len(header.Name)+len(header.Linkname)
	switch {
	case t.entries > maxEntries, t.names > maxNameBytes:
		return refuse("it has more than %d files, or their names are too long", maxEntries)
	case len(header.Name) > maxPath, len(header.Linkname) > maxPath:
		return refuse("a name is longer than %d bytes", maxPath)
	case !inside:
		return refuse("the path %q leaves the root", header.Name)
	case slices.ContainsFunc(parts[:max(len(parts)-1, 0)], func(part string) bool { return strings.HasPrefix(part, whiteout) }):
		return refuse("the path %q goes through a whiteout", header.Name)
	case header.Size > t.limit-t.bytes: // a sparse file takes next to nothing in its layer
		return tooLarge(t.limit)
	case header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case len(parts) == 0 && header.Typeflag != tar.TypeDir:
		return refuse("the root is not a folder")
	case len(parts) == 0:
		return nil
	}
	t.bytes += max(header.Size, 0)
	base := parts[len(parts)-1]
	folders, name, err := t.resolve(header.Name, parts[:len(parts)-1], true)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		folder.touched = at.layer
	}
	t.names += max(len(strings.Join(name, "/"))-len(header.Name), 0) // a link can make a long name short
	parent := folders[len(folders)-1]
	if hidden, ok := strings.CutPrefix(base, whiteout); ok {
		if base == opaque {
			parent.hideAll(at.layer)
		} else {
			parent.hide(hidden, at.layer)
		}
		return nil
	}
	added, err := t.inodeOf(at, header, name)
	switch old := parent.children[base]; {
	case err != nil:
		return err
	case added == nil:
		delete(parent.children, base)
	case added.kind != tar.TypeDir:
		parent.children[base] = &node{inode: added, touched: at.layer}
	case old != nil && old.kind == tar.TypeDir:
		old.inode, old.touched = added, at.layer
	default:
		parent.children[base] = &node{inode: added, touched: at.layer, children: map[string]*node{}}
	}
	return nil
}

// inodeOf returns nil for a device or a pipe, which no sandbox is given.
func (t *tree) inodeOf(at place, header *tar.Header, folder []string) (*inode, error) {
	id := func(id int) int {
		if id < 0 || id > runtime.MaxID {
			return nobody
		}
		return id
	}
	added := &inode{kind: header.Typeflag, mode: header.Mode & 0o777, uid: id(header.Uid), gid: id(header.Gid), modified: header.ModTime, from: at}
	switch header.Typeflag {
	case tar.TypeDir:
		added.mode = header.Mode & 0o3777
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		added.kind, added.size = tar.TypeReg, header.Size
	case tar.TypeSymlink:
		added.target = strings.Clone(header.Linkname)
		from := folder
		if path.IsAbs(added.target) {
			from = nil
		}
		if _, inside := split(strings.Join(from, "/") + "/" + added.target); !inside || added.target == "" {
			return nil, refuse("the link %q to %q leaves the root", header.Name, added.target)
		}
	case tar.TypeLink:
		return t.linked(header)
	default:
		return nil, nil
	}
	return added, nil
}

func (t *tree) linked(header *tar.Header) (*inode, error) {
	parts, inside := split(header.Linkname)
	if !inside || len(parts) == 0 {
		return nil, refuse("the hard link %q to %q leaves the root", header.Name, header.Linkname)
	}
	if folders, _, err := t.resolve(header.Name, parts[:len(parts)-1], false); err == nil {
		if target := folders[len(folders)-1].children[parts[len(parts)-1]]; target != nil && target.kind != tar.TypeDir {
			return target.inode, nil
		}
	}
	return nil, refuse("the hard link %q leads to %q, which is no file of the image", header.Name, header.Linkname)
}

// resolve follows a path to a folder, as a process inside the image would. It
// returns the folders from the root down, and the names of all but the root. With
// create, it makes those that are missing, unless a link leads to them.
func (t *tree) resolve(entry string, parts []string, create bool) (folders []*node, names []string, err error) {
	folders = []*node{t.root}
	for links, own := 0, len(parts); len(parts) > 0; {
		part, linked := parts[0], len(parts) > own
		parts = parts[1:]
		own = min(own, len(parts))
		parent := folders[len(folders)-1]
		next := parent.children[part]
		switch {
		case part == "" || part == ".":
		case part == ".." && len(names) > 0:
			folders, names = folders[:len(folders)-1], names[:len(names)-1]
		case next == nil && (linked || !create):
			return nil, nil, refuse("the path %q goes through a link that leaves the root", entry)
		case next == nil:
			next = newFolder()
			t.entries, parent.children[part] = t.entries+1, next
			fallthrough
		case next.kind == tar.TypeDir:
			folders, names = append(folders, next), append(names, part)
		case next.kind != tar.TypeSymlink || links == maxLinks:
			return nil, nil, refuse("the path %q goes through something that is not a folder", entry)
		default:
			links, parts = links+1, append(strings.Split(next.target, "/"), parts...)
			if path.IsAbs(next.target) {
				folders, names = folders[:1], nil
			}
		}
	}
	if len(strings.Join(names, "/")) > maxPath {
		return nil, nil, refuse("a name is longer than %d bytes", maxPath)
	}
	return folders, names, nil
}

// hide deletes what layers before this one have put at a name.
func (n *node) hide(name string, layer int) {
	if child := n.children[name]; child != nil && child.touched < layer {
		delete(n.children, name)
	} else if child != nil {
		child.hideAll(layer)
	}
}

func (n *node) hideAll(layer int) {
	if n.cleared == layer { // or a layer could have this done a million times, to a million names
		return
	}
	n.cleared = layer
	for name := range n.children {
		n.hide(name, layer)
	}
}

// walk visits all that is under a folder, each folder before its contents.
func (n *node) walk(dir string, visit func(name string, n *node) error) error {
	for _, base := range slices.Sorted(maps.Keys(n.children)) {
		name, child := path.Join(dir, base), n.children[base]
		if err := visit(name, child); err != nil {
			return err
		}
		if err := child.walk(name, visit); err != nil {
			return err
		}
	}
	return nil
}

func (n *inode) header(name string) *tar.Header {
	return &tar.Header{Typeflag: n.kind, Name: name, Linkname: n.target, Size: n.size, Mode: n.mode, Uid: n.uid, Gid: n.gid, ModTime: n.modified}
}
