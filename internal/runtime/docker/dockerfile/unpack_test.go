package dockerfile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const adding = "FROM scratch\nADD large.tar /to/\n"

func zipped(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // a buffer takes all
	_ = writer.Close()
	return packed.Bytes()
}

func small() []byte {
	var archive bytes.Buffer
	_ = tarOf(&archive, map[string]string{"../file": strings.Repeat("text ", 400)}) // as above
	return archive.Bytes()
}

func TestAddUnpacksASparseFile(t *testing.T) {
	dir := t.TempDir()
	if os.WriteFile(filepath.Join(dir, "holes"), nil, 0o644) != nil || os.Truncate(filepath.Join(dir, "holes"), 8192) != nil {
		t.Fatal("cannot make the file")
	}
	archive, err := exec.Command("tar", "--format=gnu", "--sparse", "-cC", dir, "holes").Output()
	if err != nil {
		t.Fatal(err)
	}
	if notes, _, err := tryWith(t, adding, string(archive)); err != nil || !slices.Equal(notes.files, []string{"/to/holes"}) {
		t.Errorf("it added %q, and %v", notes.files, err)
	}
}

func TestArchivesThatAddRefuses(t *testing.T) {
	var one bytes.Buffer
	if err := tar.NewWriter(&one).WriteHeader(&tar.Header{Name: "a", PAXRecords: map[string]string{"comment": strings.Repeat("x", 500_000)}}); err != nil {
		t.Fatal(err)
	}
	onlyHeaders := bytes.Repeat(zipped(one.Bytes()[:one.Len()-512]), 50)
	for want, archive := range map[string][]byte{
		"cannot be unpacked: unexpected EOF":       small()[:1000],
		"cannot be unpacked: it expands past":      onlyHeaders,
		"cannot be unpacked: window size exceeded": {0x28, 0xb5, 0x2f, 0xfd, 0, 19 << 3, 1, 0, 0},
	} {
		if _, _, err := tryWith(t, adding, string(archive)); err == nil || !strings.Contains(err.Error(), "Dockerfile:2: the archive "+want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func FuzzAdd(f *testing.F) {
	for _, archive := range [][]byte{small(), small()[:1000], zipped(small()), zipped(small())[:60], []byte("BZh9")} {
		f.Add(archive)
	}
	f.Fuzz(func(t *testing.T, archive []byte) { soundly(t, adding, string(archive), "/to") })
}
