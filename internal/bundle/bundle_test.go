package bundle

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"proofrig/internal/attest"
	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/spec"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func sealed(t testing.TB) string {
	dir := t.TempDir()
	key, err := attest.Keyring{State: t.TempDir()}.Open()
	must(t, err)
	w := NewWriter(dir, redact.New(nil, nil, nil))
	w.Log([]byte("listening\n"), "head", "api")
	in := Inputs{Trusted: spec.Files{"proofrig.yaml": {Data: []byte("version: 1\n")}}, Binaries: map[string][]byte{"id": {0}}}
	must(t, w.Seal(&record.Record{Version: record.Version, ID: "run", Verdict: record.Verified}, in, key))
	return dir
}

func TestACopyThatWasCutShortIsNoBundleAndIsReplaced(t *testing.T) {
	from := sealed(t)
	for moved := range parts() {
		out := t.TempDir()
		must(t, os.Mkdir(out+"/.git", 0o700))
		out += "/evidence"
		must(t, Claim(out), copyFiles(from, filepath.Join(out, stageDir)))
		for _, part := range parts()[:moved] {
			must(t, os.Rename(filepath.Join(out, stageDir, part), filepath.Join(out, part)))
		}
		if _, err := Open(out); err == nil {
			t.Errorf("%d parts pass for a bundle", moved)
		}
		must(t, Claim(out), Export(from, out))
		_, err := Open(out)
		_, unignored := os.Stat(filepath.Join(out, ignoreFile))
		must(t, err, unignored)
	}
}

func TestOpenRefusesWhatIsPastALimit(t *testing.T) {
	// A hole takes no room, but to hash or to load it would take minutes.
	hole := func(name string, size int64) func(string) error {
		return func(dir string) error { return os.Truncate(filepath.Join(dir, name), size) }
	}
	for want, damage := range map[string]func(dir string) error{
		`"change.diff" goes past the limit of 16 GiB`:      hole(diffFile, 1<<40),
		`"attestation.json" goes past the limit of 64 MiB`: hole(attestationFile, maxIndex+1),
		"128 levels": func(dir string) error { return os.MkdirAll(dir+strings.Repeat("/a", maxDepth+1), 0o700) },
		"its lists go past the limit": func(dir string) error {
			payload := base64.StdEncoding.EncodeToString([]byte(`{"subject":[` + strings.Repeat("{},", attest.MaxFiles+1) + "{}]}"))
			return os.WriteFile(filepath.Join(dir, attestationFile),
				fmt.Appendf(nil, `{"payloadType":"application/vnd.in-toto+json","payload":%q,"signatures":[{"keyid":"k","sig":""}]}`+"\n", payload), 0o600)
		},
	} {
		dir := sealed(t)
		must(t, damage(dir))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestARecordIsReadWithinLimits(t *testing.T) {
	for want, create := range map[string]func(name string) error{
		"is not a file":    func(name string) error { return syscall.Mkfifo(name, 0o600) },
		"of up to 512 MiB": func(name string) error { return errors.Join(os.WriteFile(name, nil, 0o600), os.Truncate(name, 1<<40)) },
		"its lists go past": func(name string) error {
			return os.WriteFile(name, []byte(`{"version":1,"criteria":[`+strings.Repeat("{},", 4_000_000)+"{}]}"), 0o600)
		},
	} {
		dir := t.TempDir()
		must(t, create(filepath.Join(dir, history.RecordFile)))
		if _, err := history.Read(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzOpen replaces one file of a bundle, which must then not pass under its key.
func FuzzOpen(f *testing.F) {
	dir := f.TempDir()
	key, err := attest.Keyring{State: f.TempDir()}.Open()
	must(f, err, NewWriter(dir, redact.New(nil, nil, nil)).Seal(&record.Record{Version: record.Version}, Inputs{}, key))
	names := slices.DeleteFunc(parts(), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return errors.Is(err, fs.ErrNotExist) || info.IsDir()
	})
	for i := range names {
		f.Add(uint8(i), uint16(0), []byte(nil))
		f.Add(uint8(i), uint16(90), []byte("A"))
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		name := filepath.Join(dir, names[int(which)%len(names)])
		was, err := os.ReadFile(name)
		start := int(at) % (len(was) + 1)
		now := slices.Concat(was[:start], patch, was[min(len(was), start+len(patch)):])
		must(t, err, os.WriteFile(name, now, 0o600))
		defer func() { must(t, os.WriteFile(name, was, 0o600)) }()
		b, err := Open(dir)
		if err == nil {
			err = b.Check([]attest.PublicKey{key.Public()})
		}
		if (err == nil) != slices.Equal(was, now) {
			t.Errorf("%s with %q at %d gave %v", name, patch, start, err)
		}
	})
}
