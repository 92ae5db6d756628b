package dirtree

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A disk with less than this left counts as full. Programs delete what they could not
// finish, so a disk that has just refused a write is seldom found with no room at all.
// What is left also holds the evidence of the run that was stopped.
const (
	Reserve      = 64 << 20
	reserveFiles = 512
)

// A fullError is syscall.ENOSPC, seen before a write has met it.
type fullError struct{ dir, left string }

func (e fullError) Error() string {
	return fmt.Sprintf("the disk that holds %s is full, with %s left; make room, as proofrig gc does, or set PROOFRIG_HOME to a folder on another", e.dir, e.left)
}

func (fullError) Unwrap() error { return unix.ENOSPC }

// CheckRoom returns an error that is syscall.ENOSPC if the disk of dir is full. A file
// system that does not count its blocks, or its files, never runs out of them.
func CheckRoom(dir string) error {
	var stat unix.Statfs_t
	known := unix.Statfs(dir, &stat) == nil
	switch left := stat.Bavail * uint64(stat.Bsize); {
	case known && stat.Blocks > 0 && left < Reserve:
		return fullError{dir, fmt.Sprintf("%d MiB", left>>20)}
	case known && stat.Files > 0 && stat.Ffree < reserveFiles:
		return fullError{dir, fmt.Sprintf("room for %d files", stat.Ffree)}
	}
	return nil
}

// A Gauge remembers whether a disk has been full. Whatever ran on it since may have
// lost a write, and so shows nothing about the code, whether it passed or failed.
// It is safe for concurrent use, and a nil one watches nothing.
type Gauge struct {
	dir  string
	trip func(error)
	stop chan struct{}

	mu      sync.Mutex
	stopped bool
	full    error
}

// WatchRoom looks at the disk of dir until Stop, and calls trip once if it fills.
func WatchRoom(dir string, trip func(error)) *Gauge {
	g := &Gauge{dir: dir, trip: trip, stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for g.Look() == nil {
			select {
			case <-ticker.C:
			case <-g.stop:
				return
			}
		}
	}()
	return g
}

// Look says whether the disk is full or has been, and returns only after trip has.
// Call it before believing a result, and before removing the files that were written for it.
func (g *Gauge) Look() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.full == nil && !g.stopped {
		if g.full = CheckRoom(g.dir); g.full != nil {
			g.trip(g.full)
		}
	}
	return g.full
}

// Stop takes a last look, after which trip is not called.
func (g *Gauge) Stop() {
	_ = g.Look() // trip has told of it
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.stopped {
		g.stopped = true
		close(g.stop)
	}
}
