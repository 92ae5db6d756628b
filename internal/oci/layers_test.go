package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// archiveOf is for a layer that is written as for applied. What makes no header is left out.
func archiveOf(words string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for word := range strings.FieldsSeq(words) {
		_ = writer.WriteHeader(headerOf(word))
	}
	_ = writer.Close()
	return archive.Bytes()
}

// layerOf stores a layer, with the digest of what it expands to.
func layerOf(t *testing.T, stored []byte) Layer {
	layer := Layer{File: filepath.Join(t.TempDir(), "layer")}
	must(t, os.WriteFile(layer.File, stored, 0o600))
	_ = layer.read(func(content io.Reader) error { // what cannot be read is refused for that
		data, err := io.ReadAll(io.LimitReader(content, 64<<20))
		layer.Content = digestOf(data)
		return err
	})
	return layer
}

// Layers are refused, or flatten to an archive that keeps the promises of Flatten and the limit.
func FuzzLayers(f *testing.F) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(archiveOf("a/ a/x l->a h=>a/x"))
	_ = zipper.Close()
	for _, words := range []string{"l/y a/.wh.x", "a/.wh..wh..opq a/y | a->/ a/z", ".wh.a/x", "l->../x | l/ h=>l"} {
		f.Add(zipped.Bytes(), words)
		f.Add(archiveOf(words), words)
	}
	f.Fuzz(func(t *testing.T, first []byte, more string) {
		image := &Image{limit: 1 << 20, Layers: []Layer{layerOf(t, first)}}
		for _, words := range strings.SplitN(more, "|", 3) {
			image.Layers = append(image.Layers, layerOf(t, archiveOf(words)))
		}
		var flat bytes.Buffer
		if err := image.Flatten(t.Context(), &flat); err != nil {
			if _, refused := errors.AsType[*RefusedError](err); !refused {
				t.Fatal(err)
			}
			return
		}
		kinds, size := map[string]byte{".": tar.TypeDir}, int64(0)
		must(t, eachEntry(&flat, func(_ int, h *tar.Header, _ io.Reader) error {
			if size += h.Size; size > image.limit || kinds[h.Name] != 0 || !filepath.IsLocal(h.Name) || kinds[path.Dir(h.Name)] != tar.TypeDir ||
				strings.HasPrefix(path.Base(h.Name), whiteout) || h.Mode&0o4000 != 0 || h.Typeflag == tar.TypeLink && kinds[h.Linkname] != tar.TypeReg {
				return fmt.Errorf("it has %+v", h)
			}
			kinds[h.Name] = h.Typeflag
			return nil
		}))
	})
}

func TestAZstdLayerMayBeginWithAFrameToSkip(t *testing.T) {
	packer, err := zstd.NewWriter(nil)
	must(t, err)
	archive := archiveOf("file")
	layer := layerOf(t, packer.EncodeAll(archive, []byte("\x50\x2a\x4d\x18\x01\x00\x00\x00x")))
	if layer.Content != digestOf(archive) {
		t.Error("it was not expanded")
	}
}

// The library cuts a long name out of the entry's other records, which can come to a megabyte.
func TestOnlyTheNamesOfALayerStayInMemory(t *testing.T) {
	const entries, padding = 40, 900_000
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for i := range entries {
		name := fmt.Sprint("é", i)
		must(t, writer.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: name, PAXRecords: map[string]string{"comment": strings.Repeat("x", padding)}}))
	}
	image := &Image{limit: defaultLimit, Layers: []Layer{layerOf(t, archive.Bytes())}}
	inUse := func() int64 {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := inUse()
	files, err := image.scan(t.Context())
	must(t, err)
	if grown := inUse() - before; grown > entries*padding/4 || len(files.root.children) != entries || archive.Len() == 0 {
		t.Errorf("%d names take %d bytes", len(files.root.children), grown)
	}
}

func TestANameCountsInFullWhenALinkShortensIt(t *testing.T) {
	deep := strings.Repeat("d/", 1000)
	files, err := applied(deep + " l->" + deep + " l/a l/b l/c")
	if must(t, err); files.names < 4*len(deep) {
		t.Errorf("the names count for %d bytes", files.names)
	}
}
