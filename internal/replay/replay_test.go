package replay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/attest"
	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/source"
)

// strangers reads a bundle that someone has signed with these files in it.
func strangers(t testing.TB, key *attest.Key, recorded, settings, diff string) (*Run, error) {
	r, err := record.Parse([]byte(recorded))
	if err != nil {
		return nil, err
	}
	dir, digests := t.TempDir(), map[string]string{}
	for name, text := range map[string]string{"record.json": recorded, "replay.json": settings, "change.diff": diff} {
		digests[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	signed, signErr := attest.Sign(attest.About(r, digests), key)
	if err := errors.Join(err, signErr, os.WriteFile(filepath.Join(dir, "attestation.json"), signed, 0o600)); err != nil {
		t.Fatal(err)
	}
	b, err := bundle.Open(dir)
	if err != nil {
		return nil, err
	}
	return Read(b)
}

const leastRecord = `{"version": 1, "seed": "s", "trust": {"manifest": "proofrig.yaml"}, "checks": [{"name": "vet"}],
	"criteria": [{"id": "a", "attempts": [{"case": 1}]}], "environment": {"head": {"tree": "4b825dc642cb6eb9a060e54bf8d69288fbee4904"}}}`

func newKey(t testing.TB) *attest.Key {
	key, err := attest.Keyring{State: t.TempDir()}.Open()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestADiffCannotExpand(t *testing.T) {
	key := newKey(t)
	for diff, refused := range map[string]bool{
		"diff --git a/a b/a\nGIT binary patch\nliteral 4000000000\n": true, "diff --git a/a b/b\ncopy from a\ncopy to b\n": true,
		"diff --git a/a b/a\n@@ -1 +1,2 @@\n copy from a\n+GIT binary patch\n": false,
	} {
		if _, err := strangers(t, key, leastRecord, `{"version": 1}`, diff); (err != nil) != refused {
			t.Errorf("%q gave %v", diff, err)
		}
	}
}

// FuzzRead checks that whatever is let through can be given to git, and compared.
func FuzzRead(f *testing.F) {
	key := newKey(f)
	f.Add(leastRecord, `{"version": 1, "retries": 2, "only": ["a"], "executable": ["b"]}`)
	f.Add(strings.Replace(leastRecord, `"proofrig.yaml"`, `"../proofrig.yaml"`, 1), `{"version": 1}`)
	f.Fuzz(func(t *testing.T, recorded, settings string) {
		run, err := strangers(t, key, recorded, settings, "")
		if err != nil {
			return
		}
		r := run.Record
		if !source.IsObjectID(r.Environment.Head.Tree) || !filepath.IsLocal(r.Trust.Manifest) || run.Retries < 0 || run.Retries > 100 {
			t.Errorf("it let %s and %s through", recorded, settings)
		}
		if c := Compare(r, r); len(c.Differences) > 0 {
			t.Errorf("it differs from itself: %+v", c)
		}
	})
}
