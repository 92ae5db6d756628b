package dirtree

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// headers is an archive of empty files. It stops at one that claims a size.
func headers(all ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range all {
		_ = archive.WriteHeader(&header)
	}
	_ = archive.Close()
	return out.Bytes()
}

func folder(name string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755}
}

func sample(t testing.TB) []byte {
	dir := t.TempDir()
	var out bytes.Buffer
	if err := errors.Join(WriteFile(dir+"/a/b", []byte("text")), WriteFile(dir+"/c", nil), os.Symlink("/", dir+"/link"), Archive(dir, &out)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOnlyAWholeArchiveIsExtracted(t *testing.T) {
	whole, dir := sample(t), t.TempDir()+"/out"
	for size := 0; size < len(whole); size += 256 {
		if err := errors.Join(Extract(bytes.NewReader(whole[:size]), dir), Remove(dir)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes of %d gave %v", size, len(whole), err)
		}
	}
	err := Extract(bytes.NewReader(whole), dir)
	if data, _ := os.ReadFile(dir + "/a/b"); err != nil || string(data) != "text" {
		t.Errorf("it holds %q: %v", data, err)
	}
}

func TestExtractRefuses(t *testing.T) {
	top, link := folder("."), tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}
	deep := []tar.Header{top}
	for name := "a"; len(deep) < maxDepth+2; name += "/a" {
		deep = append(deep, folder(name))
	}
	// Package tar writes no sparse file, so these records get their names afterwards.
	holes := headers(top, tar.Header{Name: "holes", PAXRecords: map[string]string{"OUR.sparse.size": "1000", "OUR.sparse.numblocks": "0", "OUR.sparse.map": ""}})
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"nothing":           {headers(), "is empty"},
		"a name that rises": {headers(top, tar.Header{Name: "../x"}), "in no folder"},
		"through a link":    {headers(top, link, tar.Header{Name: "link/x"}), "in no folder"},
		"a link at the top": {headers(tar.Header{Name: ".", Typeflag: tar.TypeSymlink, Linkname: "/"}), "in no folder"},
		"a hard link":       {headers(top, tar.Header{Name: "x", Typeflag: tar.TypeLink, Linkname: "y"}), "of a kind"},
		"a sparse file":     {bytes.ReplaceAll(holes, []byte("OUR."), []byte("GNU.")), "of a kind"},
		"too large":         {headers(top, tar.Header{Name: "x", Size: maxBytes + 1}), "64 GiB"},
		"too deep":          {headers(deep...), "256 levels"},
	} {
		if err := Extract(bytes.NewReader(c.archive), t.TempDir()+"/out"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	for want, x := range map[string]extraction{"files in an archive": {entries: maxEntries}, "folders' names": {names: maxNames}} {
		x.dir = "out"
		if err := x.admit(&top); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(sample(f))
	f.Add(headers(folder("."), tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."}, folder("a"), tar.Header{Name: "a/x"}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		parent := t.TempDir()
		dir := filepath.Join(parent, "out")
		err := Extract(bytes.NewReader(archive), dir)
		if info, missing := os.Lstat(dir); err == nil && missing != nil || missing == nil && !info.IsDir() {
			t.Errorf("it gave %v, and made no folder", err)
		}
		if err := errors.Join(Remove(dir), os.Remove(parent)); err != nil {
			t.Errorf("something lies outside the folder: %v", err)
		}
	})
}
