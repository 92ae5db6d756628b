package source

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// An object is one of git's, with its header.
type object struct {
	id   string
	data []byte
}

func newObject(format, kind string, content []byte) object {
	data, sum := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...), newHash(format)
	sum.Write(data)
	return object{hex.EncodeToString(sum.Sum(nil)), data}
}

// treesOf gives the tree of each folder of some checked entries, the top one last. Their
// paths all begin with prefix. Sorted by path, they are in git's order too.
func treesOf(format string, entries []Entry, prefix string, trees []object) []object {
	var content []byte
	for len(entries) > 0 {
		mode, id, count := entries[0].Mode, entries[0].Object, 1
		name, _, isFolder := strings.Cut(entries[0].Path[len(prefix):], "/")
		if isFolder {
			folder := entries[0].Path[:len(prefix)+len(name)+1]
			for count < len(entries) && strings.HasPrefix(entries[count].Path, folder) {
				count++
			}
			trees = treesOf(format, entries[:count], folder, trees)
			mode, id = "40000", trees[len(trees)-1].id
		}
		content = append(append(append(append(content, mode...), ' '), name...), 0)
		content, _ = hex.AppendDecode(content, []byte(id)) // it came from git
		entries = entries[count:]
	}
	return append(trees, newObject(format, "tree", content))
}

// keepTrees writes to the private store those that it is not known to have.
func (r *Repo) keepTrees(trees []object) error {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.NoCompression) // the level is valid
	for _, tree := range trees {
		if r.memory.hasTree(tree.id) {
			continue
		}
		packed.Reset()
		packer.Reset(&packed)
		_, _ = packer.Write(tree.data) // to memory
		// A reader must never find half of one.
		name, draft := filepath.Join(r.store, "objects", tree.id[:2], tree.id[2:]), filepath.Join(r.store, "draft")
		if err := errors.Join(packer.Close(), os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(draft, packed.Bytes(), 0o600)); err != nil {
			return err
		}
		if err := os.Rename(draft, name); err != nil {
			return err
		}
		r.memory.noteTrees(tree.id)
	}
	return nil
}
