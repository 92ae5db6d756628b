package mirror

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"proofrig/internal/forge"
)

func TestAMirrorFollowsItsRemote(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			ctx, remote, dir := t.Context(), t.TempDir(), t.TempDir()
			must := func(err error) {
				if t.Helper(); err != nil {
					t.Fatal(err)
				}
			}
			sh := func(script string) string {
				cmd := exec.Command("sh", "-ec", `as() { who=$1; shift; git -c user.name=$who -c user.email=$who@example.test "$@"; }; `+script+"; git rev-parse HEAD")
				cmd.Dir = remote
				out, err := cmd.Output()
				must(err)
				return strings.TrimSpace(string(out))
			}
			target := "release/" + strings.Repeat("long", 50)
			base := sh("git init -qb " + target + " --object-format=" + format + "; as first commit -q --allow-empty -m base")
			head := sh(`git switch -qc side; as second commit -q --allow-empty -m side; git switch -qc change ` + base + `
				as third commit -q --allow-empty -m change; as merger merge -q --no-edit side`)
			stranger := sh("git switch -q --orphan stranger; as first commit -q --allow-empty -m stranger")
			m, err := Open(ctx, dir, forge.Remote{URL: remote})
			must(err)
			tip, err := m.Tip(ctx, target, time.Now())
			must(errors.Join(err, m.Keep(ctx, head, ""), m.Keep(ctx, stranger, "")))
			if _, err := m.MergeBase(ctx, tip, stranger); tip != base || !errors.Is(err, ErrUnrelated) {
				t.Errorf("the tip is %s, and a stranger gave %v", tip, err)
			}
			if m.Keep(ctx, "change", "") == nil || m.Keep(ctx, strings.Repeat("1", len(head)), "refs/heads/change") == nil {
				t.Error("a name, or a commit that the remote lacks, was kept")
			}

			// The branch goes, and a git that was killed leaves its locks.
			sh("git branch -qD change")
			moved := sh("git switch -q " + target + "; as first commit -q --allow-empty -m moved")
			refs, _ := filepath.Glob(dir + "/.git/refs/proofrig/targets/*")
			must(os.WriteFile(refs[0]+".lock", nil, 0o600))
			m, err = Open(ctx, dir, forge.Remote{URL: remote})
			must(err)
			tip, err = m.Tip(ctx, target, time.Now())
			must(err)
			if authors, err := m.Authors(ctx, tip, head); tip != moved || !slices.Equal(authors, []string{"second@example.test", "third@example.test"}) {
				t.Errorf("the tip is %s, and the authors %q, %v", tip, authors, err)
			}

			lost, err := Open(ctx, t.TempDir(), forge.Remote{URL: remote})
			must(errors.Join(err, lost.Restore(ctx, moved, base)))
			if shared, err := lost.MergeBase(ctx, moved, base); shared != base {
				t.Errorf("restored commits share %q, %v", shared, err)
			}
			must(os.RemoveAll(remote))
			lost.fetching.Lock() // as by a fetch that hangs
			must(lost.Restore(ctx, moved, base))
			lost.fetching.Unlock()
			if err := lost.Restore(ctx, moved, head); err == nil || !strings.Contains(err.Error(), "lacks commit "+head[:10]) {
				t.Errorf("a commit that is nowhere gave %v", err)
			}
			if lost.Restore(ctx, "--all") == nil {
				t.Error("a flag was taken for a commit")
			}
		})
	}
}
