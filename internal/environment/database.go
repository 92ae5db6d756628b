package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"proofrig/internal/backing"
	"proofrig/internal/backing/mysql"
	"proofrig/internal/expr"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
)

// A watched is a database, with what is known of its changes and locks.
type watched struct {
	backing.Watcher
	env  *Env
	name string

	// asking is held while the rig talks to the database about its notes.
	asking sync.Mutex
	// armed says that the database notes its changes.
	armed bool
	// cleared is the log's Activity when its notes were last emptied. Until that
	// moves, there are none to read.
	cleared  int
	sampling chan struct{}
	// blinded says that the app has used a privilege to keep changes from being noted.
	blinded atomic.Bool

	mu      sync.Mutex
	clients map[uint32]string
	locks   map[string]*seen.Lock
}

func (w *watched) session(pid uint32, from string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clients[pid] = from
}

func (w *watched) ran(sql string, refused bool) {
	if mysql.Blinds(sql, refused) {
		w.blinded.Store(true)
	}
}

// arm has the database note its changes from now on.
func (w *watched) arm(ctx context.Context) (err error) {
	if !w.armed {
		err = w.Watch(ctx, w.env.Dialer(w.name))
		w.armed = err == nil
	}
	return err
}

// restart forgets the changes so far. A first environment is armed only if it has
// to be, as its app may be holding locks.
func (w *watched) restart(ctx context.Context, changes, locks bool) error {
	w.asking.Lock()
	defer w.asking.Unlock()
	if !w.env.running(w.name) {
		w.cleared = -1 // what it noted before is still there
		return nil
	}
	if changes || locks {
		if err := w.arm(ctx); err != nil {
			return err
		}
	}
	if activity := w.env.log.Activity(w.name); w.armed && (activity != w.cleared || changes || locks) {
		if err := w.Forget(ctx, w.env.Dialer(w.name)); err != nil {
			return err
		}
		w.cleared = activity
	}
	w.mu.Lock()
	clear(w.locks)
	w.mu.Unlock()
	if locks {
		w.sample()
	}
	return nil
}

// sample looks at the locks until the database or the environment ends.
func (w *watched) sample() {
	if w.isSampling() {
		return
	}
	started, ended := make(chan struct{}), make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	w.sampling = ended
	w.env.background.Go(func() {
		defer start()
		defer close(ended)
		_ = w.SampleLocks(w.env.life, w.env.Dialer(w.name), start, w.sighted) // whoever reads the locks finds that it has ended
	})
	<-started
}

func (w *watched) isSampling() bool {
	select {
	case <-w.sampling:
		return false
	default:
		return w.sampling != nil
	}
}

func (w *watched) sighted(sighting backing.Sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if lock := w.locks[sighting.ID]; lock != nil {
		w.env.log.Update(lock, func() {
			if lock.Waited = lock.Waited || sighting.Waited; sighting.End.After(lock.End) {
				lock.End = sighting.End
			}
		})
		return
	}
	lock := &sighting.Lock
	lock.From, lock.To, w.locks[sighting.ID] = cmp.Or(w.clients[sighting.PID], "deploy"), w.name, lock
	w.env.log.Add(lock)
}

// tables reads the changes. Only a *seen.GapError is no fault of the rig.
func (w *watched) tables(ctx context.Context, everyTable bool) ([]*seen.Table, error) {
	w.asking.Lock()
	defer w.asking.Unlock()
	switch {
	case !w.armed || w.cleared < 0 || !w.env.running(w.name):
		return nil, &seen.GapError{Reason: "it is stopped, or was when the steps began"}
	case w.blinded.Load():
		return nil, &seen.GapError{Reason: "the app has changed what its binary log holds"}
	case !everyTable && w.cleared == w.env.log.Activity(w.name):
		return nil, nil
	}
	return w.Changes(ctx, w.env.Dialer(w.name), everyTable)
}

func (e *Env) watchedNames() []string { return slices.Sorted(maps.Keys(e.watched)) }

func (e *Env) changes(ctx context.Context) (expr.Value, error) {
	all := new(expr.Map)
	for _, name := range e.watchedNames() {
		tables, err := e.watched[name].tables(ctx, true)
		if gap, ok := errors.AsType[*seen.GapError](err); ok {
			all.Set(name, expr.Absent{Reason: fmt.Sprintf("the changes in %s are not known, since %s", name, gap.Reason)})
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read the changes in %s: %w", name, err)
		}
		byName := new(expr.Map)
		for _, table := range tables {
			byName.Set(table.Name, table.Value())
		}
		all.Set(name, byName)
	}
	return all, nil
}

// Changed returns the tables of each database that may have changed since the
// last Watch. It leaves out a database whose changes cannot be read.
func (e *Env) Changed(ctx context.Context) map[string][]*seen.Table {
	all := map[string][]*seen.Table{}
	for name, database := range e.watched {
		all[name], _ = database.tables(ctx, false)
	}
	return all
}

func (e *Env) locks(ctx context.Context) (expr.Value, error) {
	for _, w := range e.watched {
		w.asking.Lock()
		sampling := w.isSampling()
		w.asking.Unlock()
		err := w.NotedLocks(ctx, e.Dialer(w.name), w.sighted)
		if gap, ok := errors.AsType[*seen.GapError](err); ok {
			return expr.Absent{Reason: "seen.locks is not known in full, since " + gap.Reason}, nil
		} else if !sampling {
			return expr.Absent{Reason: "seen.locks is not known in full, since " + w.name + " has been stopped"}, nil
		} else if err != nil {
			return nil, fmt.Errorf("read the locks of %s: %w", w.name, err)
		}
	}
	e.log.InferLocks()
	return e.log.Value(seen.Locks), nil
}

// seal readies the databases for a snapshot, in which they must be armed and have no notes.
func (e *Env) seal(ctx context.Context) (Schema, error) {
	for name, database := range e.watched {
		if err := e.StartService(ctx, name); err != nil {
			return nil, err
		}
		if err := database.restart(ctx, true, false); err != nil {
			return nil, fmt.Errorf("watch %s: %w", name, err)
		}
	}
	return e.Schema(ctx)
}

// IsEmpty reports whether a database has a table with no row, named as in a lock.
func (e *Env) IsEmpty(ctx context.Context, service, table string) bool {
	database := e.databases[service]
	if database == nil {
		return false
	}
	written, _ := e.Proof.Manifest.Services.Get(service)
	quote := map[bool]string{true: "`", false: `"`}[written.Kind() == spec.MySQL]
	parts := strings.SplitN(strings.ReplaceAll(table, quote, quote+quote), ".", 2)
	result, err := database.Query(ctx, e.Dialer(service), "select 1 as one from "+quote+strings.Join(parts, quote+"."+quote)+quote+" limit 1", nil, true)
	rows, listed := result.Rows.(expr.List)
	return err == nil && result.Refusal == "" && listed && len(rows) == 0
}
