// Package live keeps environments running, for people and agents to work in: to call,
// to fork at an instant, to update with edits, and to put to sleep.
//
// They run on the trusted proof files, in the same sandboxes as a verification.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"proofrig/internal/build"
	"proofrig/internal/dirtree"
	"proofrig/internal/environment"
	"proofrig/internal/redact"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
	"proofrig/internal/verify"
)

// Options say what a host runs. Only Dir and Home are required.
type Options struct {
	// Options are read as by verify.OpenWorkshop. If Head is set, the working tree
	// is read only for a Start that names no revision.
	verify.Options
	// Owner is who its environments are said to belong to.
	Owner string
	// Publish gives each port of each service a URL on this machine's loopback.
	Publish bool
	// Most bounds the environments that it has at once. It is 64 if zero.
	Most int
	// Gone, if set, is told of each environment that has been removed.
	Gone func(*Env)
}

// A Host has the environments of one project, whose trust it resolved once. It is
// safe for concurrent use.
type Host struct {
	// Pin is the base and the trusted files, and Proof is what those say.
	Pin   *trust.Pin
	Proof *spec.Proof
	// Redactor must see all that an environment gives out, but for what Logs and Mail return.
	Redactor *redact.Redactor

	options Options
	shop    *verify.Workshop
	// states holds a folder for each saved state.
	states string

	// busy is shared by all work that makes or uses states and builds. No one waits to
	// have it alone until every environment is down, so work may share it twice over.
	busy sync.RWMutex

	mu     sync.Mutex
	envs   map[string]*Env
	builds map[*build.Workspace]*verify.Build
	closed bool
}

// A RequestError is the caller's mistake. Nothing was changed.
type RequestError struct{ error }

func refuse(text string) error { return RequestError{errors.New(text)} }

// Open resolves base and trust, and provides the backing services. An error in the
// options or the trusted files is a verify.UsageError.
func Open(ctx context.Context, options Options) (*Host, error) {
	shop, err := verify.OpenWorkshop(ctx, options.Options)
	if err != nil {
		return nil, err
	}
	return Adopt(shop, options)
}

// Adopt is Open on a workshop that is there already. The host closes it.
func Adopt(shop *verify.Workshop, options Options) (*Host, error) {
	options.Most = cmp.Or(options.Most, 64)
	h := &Host{
		Pin: shop.Pin, Proof: shop.Proof, Redactor: shop.Redactor, options: options, shop: shop, states: filepath.Join(shop.Scratch, "states"),
		envs: map[string]*Env{}, builds: map[*build.Workspace]*verify.Build{},
	}
	if err := os.Mkdir(h.states, 0o700); err != nil {
		return nil, errors.Join(err, shop.Close())
	}
	return h, nil
}

// CheckName refuses what cannot be an environment's name.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,62}$`).MatchString(name) {
		return refuse(fmt.Sprintf("%q cannot name an environment; use up to 63 letters, digits, dots, dashes and underscores, and begin with a letter or digit", name))
	}
	return nil
}

// create registers an environment and has start bring it up. Until that returns,
// whoever else would use it waits. If that fails, nothing of it remains.
func (h *Host) create(name string, ttl time.Duration, start func(*Env) error) (*Env, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	e := newEnv(h, name)
	h.mu.Lock()
	var err error
	switch {
	case h.closed:
		err = errors.New("proofrig is shutting down")
	case h.envs[name] != nil:
		err = refuse("there is already an environment called " + name + "; choose another name, or take that one down")
	case len(h.envs) >= h.options.Most:
		err = refuse(fmt.Sprintf("there are already %d environments; take one down first", len(h.envs)))
	default:
		h.envs[name] = e
	}
	if h.mu.Unlock(); err != nil {
		return nil, err
	}
	h.busy.RLock()
	if err = start(e); err == nil && h.options.Publish {
		err = e.publish()
	}
	h.busy.RUnlock()
	if <-e.turn; err != nil {
		return nil, errors.Join(err, e.Down())
	}
	e.Extend(ttl)
	return e, nil
}

// Get returns an environment.
func (h *Host) Get(name string) (*Env, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.envs[name]; e != nil {
		return e, nil
	}
	if len(h.envs) == 0 {
		return nil, refuse(fmt.Sprintf("there is no environment %q, nor any other; start one", name))
	}
	return nil, refuse(fmt.Sprintf("there is no environment %q; %s", name, spec.Suggest(name, slices.Sorted(maps.Keys(h.envs)))))
}

// List returns the environments, the oldest first.
func (h *Host) List() []*Env {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.envs), func(a, b *Env) int { return a.created.Compare(b.created) })
}

// Outdated lists the files that environments are made from, and of which another
// version has become the trusted one since the host was opened.
func (h *Host) Outdated(ctx context.Context) ([]string, error) { return h.shop.Outdated(ctx) }

// Close takes every environment down, and removes all that the host has made.
func (h *Host) Close() error {
	h.mu.Lock()
	again := h.closed
	h.closed = true
	if h.mu.Unlock(); again {
		return nil
	}
	all := h.List()
	errs := make([]error, len(all))
	var wg sync.WaitGroup
	for i, e := range all {
		wg.Go(func() { errs[i] = e.Down() })
	}
	wg.Wait()
	h.busy.Lock()
	defer h.busy.Unlock()
	for _, built := range h.builds {
		errs = append(errs, built.Release())
	}
	clear(h.builds)
	return errors.Join(append(errs, h.shop.Close())...)
}

func (h *Host) newStateDir() (string, error) { return os.MkdirTemp(h.states, "state") }

// sweep removes the states and releases the builds that nothing depends on. If any
// work is under way, it leaves that to the sweep which follows it.
func (h *Host) sweep() {
	if !h.busy.TryLock() {
		return
	}
	defer h.busy.Unlock()
	dirs, plans := map[string]bool{}, map[*build.Workspace]bool{}
	for _, e := range h.List() {
		for _, needs := range e.needs() {
			for _, dir := range needs.Dirs {
				if rest, ours := strings.CutPrefix(dir, h.states+"/"); ours {
					dirs[strings.Split(rest, "/")[0]] = true
				}
			}
			for _, plan := range needs.Plans {
				plans[plan.Workspace] = true
			}
		}
	}
	entries, _ := os.ReadDir(h.states)
	for _, entry := range entries {
		if !dirs[entry.Name()] {
			_ = dirtree.Remove(filepath.Join(h.states, entry.Name())) // Close tries again
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for workspace, built := range h.builds {
		if !plans[workspace] {
			_ = built.Release() // the cache is pruned again by the next run
			delete(h.builds, workspace)
		}
	}
}

func (e *Env) needs() (all []environment.Needs) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, state := range []verify.State{e.origin, e.stored} {
		if state.Snapshot != nil {
			all = append(all, state.Snapshot.Needs())
		}
	}
	if e.running != nil {
		all = append(all, e.running.Needs())
	}
	if e.spare != nil {
		all = append(all, e.spare.of.Needs())
	}
	if e.code != nil {
		all = append(all, environment.Needs{Plans: []environment.Plan{e.code.Plan}})
	}
	return all
}
