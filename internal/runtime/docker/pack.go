package docker

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// A node is a name in the merged archives of a layer. One with no header is a
// folder that they only pass through.
type node struct {
	header   *tar.Header
	archive  string
	offset   int64
	children map[string]*node
}

func parts(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(c rune) bool { return c == '/' })
}

// find returns nil for a name that is missing, unless it is to make it.
func (n *node) find(names []string, create bool) *node {
	for _, name := range names {
		if n.children[name] == nil {
			if !create {
				return nil
			}
			if n.children == nil {
				n.children = map[string]*node{}
			}
			n.children[name] = new(node)
		}
		n = n.children[name]
	}
	return n
}

func (n *node) isFolder() bool { return n.header == nil || n.header.Typeflag == tar.TypeDir }

func (n *node) merge(archive string, header *tar.Header, offset int64) {
	names, mark := parts(header.Name), link.MarkOf(header)
	if len(names) == 0 {
		if header.Typeflag == tar.TypeDir && header.Mode != 0 {
			n.header = header
		}
		return
	}
	parent, name := n.find(names[:len(names)-1], true), names[len(names)-1]
	switch at := parent.find([]string{name}, true); {
	case mark == link.Gone:
		delete(parent.children, name)
	case mark != "" && (header.Mode == 0 || mark == link.Ensure && at.header != nil):
	case header.Typeflag == tar.TypeDir:
		at.header = header
	case header.Typeflag != tar.TypeLink:
		*at = node{header: header, archive: archive, offset: offset}
	default:
		if first := n.find(parts(header.Linkname), false); first != nil && !first.isFolder() {
			*at = node{header: first.header, archive: first.archive, offset: first.offset}
		}
	}
}

// Pack reads the layer's own archives, and so has nothing of an image beneath it.
func (r *Runtime) Pack(from runtime.Layer, folder string, to io.Writer) error {
	folders, err := readLayer(from.Dirs)
	if err != nil {
		return err
	}
	root := new(node)
	for _, s := range folders {
		for _, archive := range s.archives() {
			if err := link.Scan(archive, func(header *tar.Header, offset int64) { root.merge(archive, header, offset) }); err != nil {
				return err
			}
		}
	}
	writer := tar.NewWriter(to)
	if top := root.find(parts(folder), false); top != nil && top.isFolder() {
		if err := top.pack(writer, path.Join(".", path.Join(parts(folder)...))); err != nil {
			return err
		}
	}
	return writer.Close()
}

func (n *node) pack(writer *tar.Writer, name string) error {
	if was := n.header; was != nil && was.Typeflag != tar.TypeFifo {
		header := &tar.Header{Name: name, Typeflag: was.Typeflag, Mode: was.Mode & 0o1777, Size: was.Size, Linkname: was.Linkname, ModTime: was.ModTime}
		if was.Uid != runtime.UID || was.Gid != runtime.UID {
			header.Uid, header.Gid, header.PAXRecords = was.Uid, was.Gid, map[string]string{runtime.KeepOwner: "1"}
		}
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
	}
	if !n.isFolder() {
		file, err := os.Open(n.archive)
		if err != nil {
			return err
		}
		_, err = io.Copy(writer, io.NewSectionReader(file, n.offset, n.header.Size))
		return errors.Join(err, file.Close())
	}
	for _, child := range slices.Sorted(maps.Keys(n.children)) {
		if err := n.children[child].pack(writer, path.Join(name, child)); err != nil {
			return err
		}
	}
	return nil
}
