package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/spec"
)

// storeVersion is the format of the files that this package keeps.
const storeVersion = 1

// An approval is a person's word that a branch is to be judged by these files.
type approval struct {
	Version int       `json:"version"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	// Commit is the one that was checked out, if any.
	Commit string `json:"commit"`
	// Base holds the identities of the base's proof files at the time.
	Base  map[string]string     `json:"base"`
	Files map[string]storedFile `json:"files"`
	// Allowed lists the secrets and hosts that the manifest in Files was granted.
	Allowed []string `json:"allowed,omitempty"`
}

type storedFile struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

func (a *approval) files() spec.Files {
	files := spec.Files{}
	for name, file := range a.Files {
		files[name] = spec.File(file)
	}
	return files
}

// A watch remembers the proof files under which a run failed, where trust comes
// from a branch that anyone at this machine can commit to.
type watch struct {
	Version int               `json:"version"`
	Run     string            `json:"run"`
	Files   map[string]string `json:"files"`
}

func shortDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

// load returns nil if there is no such file. One that cannot be read is an
// error, since carrying on would fall back to other trust than was given.
func load[T approval | watch](name string) (*T, error) {
	stored, err := dirtree.ReadVersioned[T](name, storeVersion)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); upgrade proofrig, or run proofrig approve --clear", name, err)
	}
	return stored, nil
}

func save[T approval | watch](name string, stored T) error {
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return dirtree.WriteFile(name, data)
}

func remove(name string) (existed bool, err error) {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	return false, nil
}

func (p *Project) approvalFile() string {
	return filepath.Join(p.state, "approvals", p.ID, shortDigest(p.branchKey)+".json")
}

func (p *Project) watchFile() string { return filepath.Join(p.state, "approvals", p.ID, "watch.json") }
