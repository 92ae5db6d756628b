package probe

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"proofrig/internal/source"
)

// Undoing every hunk of git's diff gives the base back.
func FuzzHunks(f *testing.F) {
	same := strings.Repeat("same\n", 9)
	for _, seed := range [][2]string{
		{"a\nb\n", "a\nc\n"}, {"", "a"}, {"a\n", ""}, {"a", "a\nb"}, {"a\r\n-- b\r\n", "++ a\r\n"},
		{"a\n" + same + "b\n" + same, same + "c\nd\n" + same + "e\n"},
	} {
		f.Add(seed[0], seed[1])
	}
	dir := f.TempDir()
	if out, err := exec.CommandContext(f.Context(), "git", "init", "-q", dir).CombinedOutput(); err != nil {
		f.Fatal(err, string(out))
	}
	repo, err := source.Open(f.Context(), dir, f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	change := Change{Head: &source.Tree{Entries: []source.Entry{source.NewEntry("file", "", false, false)}}}
	f.Fuzz(func(t *testing.T, base, head string) {
		if base == head || strings.Contains(base+head, "\x00") {
			return // a binary file is one hunk, which is put back whole
		}
		diff, err := repo.DiffFiles(t.Context(), map[string][]byte{"file": []byte(base)}, map[string][]byte{"file": []byte(head)})
		if err != nil {
			t.Fatal(err)
		}
		files, _, err := gitdiff.Parse(bytes.NewReader(diff))
		if err != nil || len(files) != 1 {
			t.Fatalf("%d files in %q: %v", len(files), diff, err)
		}
		if got := undo([]byte(head), change.split(files[0])); string(got) != base {
			t.Errorf("got %q, want %q, from %q", got, base, diff)
		}
	})
}
