package history

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"proofrig/internal/dirtree"
)

func (h History) failures() string { return filepath.Join(h.State, "failures", "v1") }

func (h History) failureFile(subject []string) string {
	return filepath.Join(h.failures(), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", subject))))
}

// RememberFailure notes that something failed in a run. subject must identify
// the thing and all that it ran on.
func (h History) RememberFailure(run string, subject ...string) error {
	return dirtree.WriteFile(h.failureFile(subject), []byte(run))
}

// FailedIn returns a run in which the subject failed, or "".
func (h History) FailedIn(subject ...string) string {
	run, _ := os.ReadFile(h.failureFile(subject))
	return string(run)
}

// ForgetFailures drops the failures that were last seen before a time.
func (h History) ForgetFailures(before time.Time) error {
	entries, _ := os.ReadDir(h.failures())
	var errs []error
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			errs = append(errs, os.RemoveAll(filepath.Join(h.failures(), entry.Name())))
		}
	}
	return errors.Join(errs...)
}
