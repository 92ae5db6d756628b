package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/runtime/docker/link"
)

// tarOf reads words such as "dir/ file link->target hard=>target -gone". A file holds its own name.
func tarOf(words string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for word := range strings.FieldsSeq(words) {
		header := &tar.Header{Name: word, Mode: 0o644, Size: int64(len(word))}
		if name, target, ok := strings.Cut(word, "->"); ok {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, ok := strings.Cut(word, "=>"); ok {
			header = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if name, ok := strings.CutPrefix(word, "-"); ok {
			header = link.Marked(link.Gone, name, 0, 0, 0)
		} else if strings.HasSuffix(word, "/") {
			header = &tar.Header{Typeflag: tar.TypeDir, Name: word, Mode: 0o755}
		}
		if writer.WriteHeader(header) == nil { // a word that makes no header is left out
			_, _ = io.WriteString(writer, word[:header.Size])
		}
	}
	_ = writer.Close()
	return archive.Bytes()
}

func headersOf(t *testing.T, archive io.Reader) (all []*tar.Header) {
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, header)
	}
}

func TestWhatADiskWillNotUnpack(t *testing.T) {
	for words, want := range map[string]string{
		"../x": "leaves the disk", "l->/etc l/x": "leaves the disk", "d/e/x d->/etc d/e/y": "leaves the disk",
		"x y=>x": "is not a file", strings.Repeat("a/", link.MaxName) + "x": "longer than 4095 bytes",
	} {
		if err := translate(bytes.NewReader(tarOf(words)), io.Discard, map[string]bool{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %.200v, want %q", words, err, want)
		}
	}
}

// What is unpacked has a name within the disk, is not set-id, and is not below a link that points out.
func FuzzTranslate(f *testing.F) {
	for _, words := range []string{"a/ a/b/c l->a l/x", "d/e/x d->/etc d/e/y", "l->../x l l/y", "./a//b ../c"} {
		f.Add(words, []byte{})
		f.Add("", tarOf(words))
	}
	f.Fuzz(func(t *testing.T, words string, archive []byte) {
		if words != "" {
			archive = tarOf(words)
		}
		var out bytes.Buffer
		if translate(bytes.NewReader(archive), &bounded{&out, 1 << 20, 1 << 20}, map[string]bool{}) != nil {
			return
		}
		outward := map[string]bool{}
		for _, header := range headersOf(t, &out) {
			if !filepath.IsLocal(header.Name) || header.Mode&0o6000 != 0 {
				t.Fatalf("it has %q, with the mode %o", header.Name, header.Mode)
			}
			for dir := path.Dir(header.Name); dir != "."; dir = path.Dir(dir) {
				if outward[dir] {
					t.Fatalf("%q is below a link that leaves the disk", header.Name)
				}
			}
			if header.Typeflag != tar.TypeDir { // a marked folder leaves a link in place
				outward[header.Name] = header.Typeflag == tar.TypeSymlink && path.IsAbs(header.Linkname)
			}
		}
	})
}

// What is packed has each name once, within the disk, and nothing below a file or a link.
func FuzzPack(f *testing.F) {
	for _, words := range []string{"a/ a/x b=>a/x -a", "l->/etc l/x l/", "f f/x f/x=>f f/ f/x/", "../../x ./"} {
		f.Add(words, []byte{})
		f.Add("", tarOf(words))
	}
	f.Fuzz(func(t *testing.T, words string, archive []byte) {
		if words != "" {
			archive = tarOf(words)
		}
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "archive"), archive, 0o600); err != nil {
			t.Fatal(err)
		}
		layer, err := writeLayer(filepath.Join(dir, "layer"), []string{filepath.Join(dir, "archive")}, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if new(Runtime).Pack(layer, ".", &out) != nil {
			return
		}
		kinds := map[string]byte{}
		for _, header := range headersOf(t, &out) {
			if kinds[header.Name] != 0 || !filepath.IsLocal(header.Name) {
				t.Fatalf("it has %q twice, or outside", header.Name)
			}
			for dir := path.Dir(header.Name); dir != "."; dir = path.Dir(dir) {
				if kinds[dir] != 0 && kinds[dir] != tar.TypeDir {
					t.Fatalf("%q is below what is no folder", header.Name)
				}
			}
			kinds[header.Name] = header.Typeflag
		}
	})
}
