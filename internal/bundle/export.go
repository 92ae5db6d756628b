package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"proofrig/internal/history"
)

// Inside a repository, a bundle must not become part of the next change. The
// file that sees to that belongs to the folder and not to the bundle, and archives
// often drop it. So it is unsigned, and an audit lets it be absent or exactly this.
const (
	ignoreFile = ".gitignore"
	ignoreAll  = "*\n"
)

// stageDir is where a bundle's files are written, before each takes its place. While it
// is there the folder's parts are proofrig's, even with no record to show it.
const stageDir = ".proofrig-partial"

// parts lists the top of a bundle. Until the record has come, and from when the
// attestation has gone, no audit passes.
func parts() []string {
	return []string{attestationFile, trustedDir, binariesDir, artifactsDir, diffFile, replayFile, reportFile, summaryFile, junitFile, history.RecordFile}
}

// Claim readies a folder for Export. It removes an earlier bundle at once, so
// that a run which never ends cannot leave an old verdict standing as its own.
// It refuses to replace anything else.
func Claim(dir string) error {
	stage := filepath.Join(dir, stageDir)
	_, unstaged := os.Lstat(stage)
	_, unrecorded := history.Read(dir)
	for _, part := range parts() {
		if _, err := os.Lstat(filepath.Join(dir, part)); err != nil {
			continue
		} else if unstaged != nil && unrecorded != nil {
			return fmt.Errorf("%s already holds a %s that is not from a bundle; name an empty folder", dir, part)
		}
		if err := os.RemoveAll(filepath.Join(dir, part)); err != nil {
			return err
		}
	}
	if err := errors.Join(os.RemoveAll(stage), os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 || !inCheckout(dir) {
		return err
	}
	return staged(dir, []string{ignoreFile}, func(stage string) error {
		return writePrivate(filepath.Join(stage, ignoreFile), []byte(ignoreAll), false)
	})
}

// staged has fill write some parts aside, and then moves them into dir. So no one meets
// half a file, and a full disk leaves nothing.
func staged(dir string, names []string, fill func(stage string) error) error {
	stage := filepath.Join(dir, stageDir)
	if err := fill(stage); err != nil {
		return errors.Join(err, os.RemoveAll(stage))
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(stage, name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err // the stage stays, for Claim
		}
	}
	return os.RemoveAll(stage)
}

func inCheckout(dir string) bool {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// Export copies a finished bundle to a claimed folder.
func Export(from, to string) error {
	return staged(to, parts(), func(stage string) error { return copyFiles(from, stage) })
}

func copyFiles(from, to string) error {
	return walk(from, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		}
		info, statErr := entry.Info()
		data, err := os.ReadFile(filepath.Join(from, name))
		if err := errors.Join(statErr, err); err != nil {
			return err
		}
		return writePrivate(filepath.Join(to, name), data, info.Mode()&0o100 != 0)
	})
}

// walk visits all below dir by its path from there, and follows no link but dir
// itself. Unlike io/fs, it takes names that are not UTF-8.
func walk(dir string, visit func(name string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(dir+"/", func(found string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(dir, found)
		if err != nil || name == "." {
			return err
		}
		return visit(name, entry)
	})
}
