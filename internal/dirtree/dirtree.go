// Package dirtree removes, locks and safely writes to folders on the host.
package dirtree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// Unwritten matches the files that a crash leaves of WriteFile's work.
	Unwritten    = ".new-*"
	doomedSuffix = ".old"
)

// Remove is os.RemoveAll for trees that hold folders without write or search
// permission, as module caches and overlay work folders do.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // what stays locked is reported below
		}
		return nil
	})
	return removeAnyOwners(dir)
}

// WriteFile replaces path in one step, so that a reader or a crash never meets
// half a file. It creates the missing folders, for the caller alone.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), Unwritten)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Replace has fill make a new folder, which takes the place of dir if it succeeds.
// A crash leaves the old folder or the new one, and never a mixture.
func Replace(dir string, fill func(fresh string) error) error {
	fresh := dir + ".new"
	if err := errors.Join(Remove(fresh), os.MkdirAll(fresh, 0o700)); err != nil {
		return err
	}
	err := fill(fresh)
	if err == nil {
		if err = exchange(fresh, dir); errors.Is(err, fs.ErrNotExist) {
			err = os.Rename(fresh, dir)
		}
	}
	return errors.Join(err, Remove(fresh))
}

// Hold marks dir as in use until the result is closed or this process dies.
// Any number of processes may hold a folder.
func Hold(dir string) (*os.File, error) {
	file, err := lock(dir, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	// RemoveIdle may have taken the folder away while we waited for the lock.
	held, _ := file.Stat()
	if now, err := os.Stat(dir); err != nil || !os.SameFile(held, now) {
		_ = file.Close()
		return nil, &fs.PathError{Op: "hold", Path: dir, Err: fs.ErrNotExist}
	}
	return file, nil
}

// RemoveIdle removes dir unless someone holds it. The name goes first, so that
// a crash leaves no half-removed folder under it.
func RemoveIdle(dir string) error { return RemoveIdleIf(dir, func() bool { return true }) }

// RemoveIdleIf is RemoveIdle with a last condition, asked while no one can hold dir.
func RemoveIdleIf(dir string, condition func() bool) error {
	file, err := lock(dir, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if !condition() {
		return nil
	}
	if !Doomed(dir) && os.Rename(dir, dir+doomedSuffix) == nil {
		return Remove(dir + doomedSuffix)
	}
	// A full disk may refuse the new name. What marks a folder as whole is a file at its top.
	entries, _ := file.ReadDir(0)
	for _, entry := range entries {
		if !entry.IsDir() {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // Remove reports what stays
		}
	}
	return Remove(dir)
}

// Doomed reports whether a folder is what a crash left of RemoveIdle's work.
func Doomed(dir string) bool { return strings.HasSuffix(dir, doomedSuffix) }

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return file, nil
}
