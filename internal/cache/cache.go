// Package cache keeps the results of slow work, by the digest of their inputs.
//
// An entry is a folder with a unique name, found through a link named after its
// key. The link is made last, so a killed run leaves nothing that can be found,
// and entries never change, so any number of runs may share them.
package cache

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"proofrig/internal/dirtree"
)

// format is part of every key. Change it when what an entry means changes.
const format = "2"

// Prune keeps at most this many entries of a kind, for at most this long unused.
const (
	maxEntries = 32
	maxIdle    = 14 * 24 * time.Hour
)

// A Cache is one run's view of the cache folder. The entries that it has used
// cannot be pruned until it is closed. It is safe for concurrent use.
type Cache struct {
	dir   string
	scope string

	mu   sync.Mutex
	held []*os.File
	// filling has a *sync.Mutex for each key that Fill has been asked for.
	filling sync.Map
}

// Open returns the cache in dir. Entries are shared only within a scope.
func Open(dir, scope string) *Cache { return &Cache{dir: dir, scope: scope} }

// A Key names an entry.
type Key string

// Key digests everything that a result of some kind depends on.
func (c *Cache) Key(kind string, inputs ...string) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", format, c.dir, c.scope, inputs))
	return Key(filepath.Join(c.dir, kind, fmt.Sprintf("%x", sum[:20])))
}

func (c *Cache) hold(dir string) error {
	file, err := dirtree.Hold(dir)
	if err == nil {
		c.mu.Lock()
		c.held = append(c.held, file)
		c.mu.Unlock()
	}
	return err
}

// Get returns the value under a key.
func Get[T any](c *Cache, key Key) (value T, found bool) {
	dir, err := filepath.EvalSymlinks(string(key))
	if err != nil || c.hold(dir) != nil {
		return value, false
	}
	data, err := os.ReadFile(filepath.Join(dir, "value.json"))
	if err != nil || json.Unmarshal(data, &value) != nil {
		return value, false
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // at worst it is pruned early
	return value, true
}

// Fill returns the value under a key. If there is none, it calls compute, which
// may keep files in the folder that it is given. A second caller waits for the first.
func Fill[T any](c *Cache, key Key, compute func(dir string) (T, error)) (value T, cached bool, err error) {
	turn, _ := c.filling.LoadOrStore(key, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if value, found := Get[T](c, key); found {
		return value, true, nil
	}
	value, err = Put(c, key, compute)
	return value, false, err
}

// Put is Fill that always computes. The value takes the place of any that the key had.
func Put[T any](c *Cache, key Key, compute func(dir string) (T, error)) (value T, err error) {
	dir, err := c.newEntry(key)
	if err != nil {
		return value, err
	}
	var data []byte
	if value, err = compute(dir); err == nil {
		data, err = json.Marshal(value)
	}
	if err == nil {
		err = dirtree.CheckRoom(dir) // many a build exits 0 after a write has failed
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "value.json"), data, 0o600)
	}
	if err != nil {
		_ = dirtree.Remove(dir) // Prune would get it too
		return value, err
	}
	return value, link(filepath.Base(dir), key)
}

func (c *Cache) newEntry(key Key) (string, error) {
	if err := os.MkdirAll(filepath.Dir(string(key)), 0o700); err != nil {
		return "", err
	}
	for {
		dir, err := os.MkdirTemp(filepath.Dir(string(key)), "entry")
		if err != nil {
			return "", err
		}
		if err := c.hold(dir); !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
	}
}

// Alias makes a second key, of the same kind, for an entry.
func Alias(alias, key Key) error {
	target, err := os.Readlink(string(key))
	if err != nil {
		return err
	}
	return link(target, alias)
}

func link(target string, key Key) error {
	_ = os.Remove(string(key))
	if err := os.Symlink(target, string(key)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // another run has just made an equal entry
}

// Close prunes the cache, and then releases this run's entries.
func (c *Cache) Close() error {
	var errs []error
	kinds, _ := os.ReadDir(c.dir)
	for _, kind := range kinds {
		errs = append(errs, prune(filepath.Join(c.dir, kind.Name())))
	}
	errs = append(errs, DropDeadLinks(c.dir))
	for _, file := range c.held {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}

// names lists the entries and the links of every kind in the cache in dir.
func names(dir string) (entries, links []string) {
	kinds, _ := os.ReadDir(dir)
	for _, kind := range kinds {
		listing, _ := os.ReadDir(filepath.Join(dir, kind.Name()))
		for _, item := range listing {
			if name := filepath.Join(dir, kind.Name(), item.Name()); item.IsDir() {
				entries = append(entries, name)
			} else {
				links = append(links, name)
			}
		}
	}
	return entries, links
}

// Entries lists the folder of every entry of the cache in dir. A folder's time is
// that of its last use, and dirtree.RemoveIdle is the way to remove one.
func Entries(dir string) []string {
	entries, _ := names(dir)
	return entries
}

// DropDeadLinks removes the keys whose entries are gone.
func DropDeadLinks(dir string) error {
	_, links := names(dir)
	var errs []error
	for _, link := range links {
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, os.RemoveAll(link))
		}
	}
	return errors.Join(errs...)
}

func prune(dir string) error {
	listing, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, item := range listing {
		if info, err := item.Info(); err == nil && item.IsDir() {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var errs []error
	for i, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if _, unfinished := os.Stat(filepath.Join(name, "value.json")); unfinished != nil || i >= maxEntries || time.Since(entry.ModTime()) > maxIdle {
			errs = append(errs, dirtree.RemoveIdle(name))
		}
	}
	return errors.Join(errs...)
}
