package oci

import (
	"archive/tar"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func headerOf(word string) *tar.Header {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: word, Mode: 0o644}
	if name, target, ok := strings.Cut(word, "->"); ok {
		header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
	} else if name, target, ok := strings.Cut(word, "=>"); ok {
		header.Typeflag, header.Name, header.Linkname = tar.TypeLink, name, target
	} else if strings.HasSuffix(word, "/") {
		header.Typeflag = tar.TypeDir
	}
	return header
}

// applied reads layers that are written as "dir/ file link->target hard=>target".
func applied(layers ...string) (*tree, error) {
	files := newTree(1 << 20)
	for n, layer := range layers {
		for entry, word := range strings.Fields(layer) {
			if err := files.apply(place{n, entry}, headerOf(word)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func TestLayersApplyAsTheSpecificationSays(t *testing.T) {
	for layers, want := range map[string]string{
		"./ ./a/ ./a/x /b":                    "a/ a/x@0 b@0",
		"a/x a/y | a/.wh.x":                   "a/ a/y@0",
		"a/b/x | .wh.a":                       "",
		"a/b/x | a/.wh..wh..opq a/b/y":        "a/ a/b/ a/b/y@1",
		"a/b/x | a/b/y a/.wh..wh..opq":        "a/ a/b/ a/b/y@1",
		"x | x .wh.x":                         "x@1",
		"a/x | a/y .wh.a":                     "a/ a/y@1",
		"a/x | a":                             "a@1",
		"a | a/ a/x":                          "a/ a/x@1",
		"usr/lib/ lib->usr/lib | lib/x":       "lib->usr/lib usr/ usr/lib/ usr/lib/x@1",
		"run/ var/run->/run | var/run/d/x":    "run/ run/d/ run/d/x@1 var/ var/run->/run",
		"run/ r->/run | r/ r/x":               "r/ r/x@1 run/",
		"x y=>x | x":                          "x@1 y@0",
		"x | y=>./x .wh.x":                    "y@0",
		"etc/x l->/etc/x | l":                 "etc/ etc/x@0 l@1",
		"a/ | a/.wh... a/.wh.. a/.wh.missing": "a/",
	} {
		files, err := applied(strings.Split(layers, "|")...)
		if err != nil {
			t.Errorf("%s: %v", layers, err)
			continue
		}
		var got []string
		_ = files.root.walk(".", func(name string, n *node) error {
			got = append(got, name+map[byte]string{tar.TypeDir: "/", tar.TypeSymlink: "->" + n.target, tar.TypeReg: fmt.Sprint("@", n.from.layer)}[n.kind])
			return nil
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %q", layers, got, want)
		}
	}
}

func TestWhatLeavesTheRootIsRefused(t *testing.T) {
	for layers, want := range map[string]string{
		"../x":                        `the path "../x" leaves the root`,
		"a/../../x":                   "leaves the root",
		"/../x":                       "leaves the root",
		"../.wh.x":                    "leaves the root",
		"a/l->../../x":                `the link "a/l" to "../../x" leaves the root`,
		"l->/../x":                    "leaves the root",
		"a/b/up->/ a/b/up/l->..":      "leaves the root",
		"a/up->.. l->a/up/.. | l/x":   "goes through a link that leaves the root",
		"l->/home/someone | l/x":      "goes through a link that leaves the root",
		"h=>../x":                     `the hard link "h" to "../x" leaves the root`,
		"h=>/etc/passwd":              "no file of the image",
		"l->/etc h=>l/passwd":         "no file of the image",
		"d/ h=>d":                     "no file of the image",
		"a->b b->a a/x":               "not a folder",
		".wh.a/x":                     "goes through a whiteout",
		"f f/x":                       "not a folder",
		".->/tmp":                     "the root is not a folder",
		strings.Repeat("a/", maxPath): "longer than",
	} {
		if _, err := applied(strings.Split(layers, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v, want %q", layers, err, want)
		}
	}
}

func TestSparseFilesCountInFull(t *testing.T) {
	err := newTree(1<<20).apply(place{}, &tar.Header{Typeflag: tar.TypeGNUSparse, Name: "hole", Size: 1 << 62})
	if err == nil || !strings.Contains(err.Error(), "past the limit of 1MiB") {
		t.Error(err)
	}
}

func TestNoNameLeadsThroughALink(t *testing.T) {
	name := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "a", "b", "b", "c", "", ".", "..", ".wh.a", opaque}), 1, 3).Draw(t, "parts"), "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		// Entries that are refused are left out, so that the rest can build on each other.
		var layers []string
		files := newTree(1)
		for range rapid.IntRange(1, 20).Draw(t, "entries") {
			word := name.Draw(t, "name") + rapid.SampledFrom([]string{"", "/", "->" + name.Draw(t, "target"), "=>" + name.Draw(t, "file")}).Draw(t, "kind")
			if more, err := applied(append(layers, word)...); err == nil {
				files, layers = more, append(layers, word)
			}
		}
		kinds := map[string]byte{".": tar.TypeDir}
		_ = files.root.walk(".", func(name string, n *node) error {
			if _, twice := kinds[name]; twice || !filepath.IsLocal(name) || kinds[path.Dir(name)] != tar.TypeDir {
				t.Fatalf("%q gives the entry %q", layers, name)
			}
			kinds[name] = n.kind
			return nil
		})
	})
}
