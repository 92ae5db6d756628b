package inside

import (
	"archive/tar"
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime/docker/link"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sh runs a script in a folder. "put FILE TEXT" gives each file the same time.
func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; touch -d @1000 "$1"; }; `+script)
	cmd.Dir = dir
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
	return string(said)
}

// born returns a tree that is newer than every file so far.
func born(t *testing.T) *tree {
	mark := filepath.Join(t.TempDir(), "mark")
	now := func() int64 {
		var stat unix.Stat_t
		must(t, errors.Join(os.WriteFile(mark, []byte("x"), 0o600), unix.Stat(mark, &stat)))
		return stat.Ctim.Nano()
	}
	for before := now(); ; {
		if later := now(); later > before {
			return &tree{born: later}
		}
	}
}

// A plain folder is renamed in place, as an image's are on vfs, Btrfs and ZFS.
func TestASnapshotHasAFolderThatTookThePlaceOfItsLike(t *testing.T) {
	const image = `for v in 1 2; do put v$v/deep/er/file $v; ln -s to$v v$v/link; done; put v1/deep/own a; put other/file 3; put other/er/file 4`
	for script, want := range map[string]string{
		"true":                "",
		"rm -r v1; mv v2 v1":  "v1/deep/er/file v1/link",
		"put other/er/new 5":  "other/er/file other/er/new",
		"rm v1/link; >v1/new": "v1/deep/er/file v1/new",
		"rm -r v2/deep/er; mv other/er v2/deep; >other/x": "other/file other/x v2/deep/er/file",
	} {
		root := t.TempDir()
		sh(t, root, image)
		x, err := new(tree).list(root)
		must(t, err)
		container := born(t)
		container.index, err = os.Create(filepath.Join(t.TempDir(), "index"))
		must(t, errors.Join(err, gob.NewEncoder(container.index).Encode(x)))
		sh(t, root, script)
		var snapshot bytes.Buffer
		must(t, errors.Join(container.diff(link.Request{Path: root}, &snapshot), container.index.Close()))
		var files []string
		for entries := tar.NewReader(&snapshot); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if must(t, err); header.Typeflag != tar.TypeDir {
				files = append(files, header.Name)
			}
		}
		if got := strings.Join(files, " "); got != want {
			t.Errorf("after %q the snapshot has %q, want %q", script, got, want)
		}
	}
}

func TestAFileThatLooksUnchangedIsMadeToStandOut(t *testing.T) {
	root := t.TempDir()
	sh(t, root, "put kept 1; put like 1; put longer 1; ln -s a link; touch -hd @1000 link")
	container := born(t)
	must(t, container.survey(root))
	sh(t, root, "put like 2; put longer 22; put new 2; ln -sf b link; touch -hd @1000 link")
	x, err := container.list(root)
	must(t, err)
	if got := sh(t, root, "stat -c %n=%Y *"); got != "kept=1000\nlike=1001\nlink=1001\nlonger=1000\nnew=1000\n" || x[root]["like"].Stamp.Seconds != 1001 {
		t.Errorf("the times are\n%sand the index has %+v", got, x[root]["like"])
	}
}

func TestANameThatWouldDeleteIsKeptOutOfAnImage(t *testing.T) {
	root := t.TempDir()
	sh(t, root, "put tests/hard 1; put tests/.wh.hard ''")
	if _, err := new(tree).list(root); err == nil || !strings.Contains(err.Error(), "tests/.wh.hard cannot be in an image") {
		t.Error(err)
	}
}
