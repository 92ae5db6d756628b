// Package docker is the runtime that needs only an engine: Docker, Podman or
// anything else with the Engine API. It shares no files and no network with that.
//
// A sandbox is a container with no network, whose first process is package
// inside. Commands, connections and files all pass over that process's standard
// input and output. Layers are archives in the host's folders; the engine's images
// are only a cache of them.
package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"proofrig/internal/oci"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// Options configure the runtime. All but OCIRuntime and Hide are required.
type Options struct {
	Engine Endpoint
	// OCIRuntime is gvisor, kata, or the engine's name for an OCI runtime. By
	// default it is the engine's own choice.
	OCIRuntime string
	// Dir is a scratch folder. Home is a lasting one, which identifies this user's
	// containers, volumes and images among others'.
	Dir, Home string
	// Hide lists host paths that are left out of any folder that a sandbox is shown.
	Hide   []string
	Images *oci.Store
}

// A Runtime must be closed.
type Runtime struct {
	options Options
	engine  *client.Client
	info    system.Info
	version client.ServerVersionResult
	// oci is what runs the code under test.
	oci     string
	program *program
	ledger  *ledger
	facts   link.Facts

	// ready holds the images that the engine is known to have, and settings the
	// v1.Config of each that has been pulled.
	ready, settings sync.Map
	removals        sync.WaitGroup

	mu      sync.Mutex
	trouble []error
}

// Open returns the runtime, having started a sandbox to show that it works.
// An engine that is missing or unfit gives a *runtime.UnavailableError.
func Open(ctx context.Context, options Options) (*Runtime, error) {
	r := &Runtime{options: options}
	r.options.Hide = nil
	for _, path := range options.Hide {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			r.options.Hide = append(r.options.Hide, resolved)
		}
	}
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	var err error
	if r.ledger, err = openLedger(options.Home, options.Engine.Host); err != nil {
		return nil, errors.Join(err, r.engine.Close())
	}
	r.sweep(ctx)
	if err := r.tryLimits(ctx); err != nil {
		_ = r.Close() // what it could not remove, the next run will
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, unavailable(err, "See that "+r.product()+" can run containers, with: docker run --rm --network none IMAGE true")
	}
	return r, nil
}

func unavailable(cause error, fix string) error {
	return &runtime.UnavailableError{Cause: cause, Fix: fix}
}

func (r *Runtime) connect(ctx context.Context) (err error) {
	const patience = time.Minute
	if r.engine, err = r.options.Engine.client(); err != nil {
		return unavailable(err, "Mend "+r.options.Engine.From+".")
	}
	defer func() {
		if err != nil {
			_ = r.engine.Close()
		}
	}()
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var described client.SystemInfoResult
	if r.version, err = r.engine.ServerVersion(asking, client.ServerVersionOptions{}); err == nil {
		described, err = r.engine.Info(asking, client.InfoOptions{})
	}
	switch r.info = described.Info; {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return unavailable(fmt.Errorf("the engine at %s does not answer: %w", r.options.Engine.Host, err),
			"Start it, and see that \"docker version\" works for you. Its address is from "+r.options.Engine.From+".")
	case r.version.Os != "linux":
		return unavailable(fmt.Errorf("the engine runs %s containers", r.version.Os), "Switch it to Linux containers.")
	}
	if r.oci, err = chooseOCI(r.options.OCIRuntime, r.info); err != nil {
		return err
	}
	r.program, err = findProgram(r.version.Arch)
	return err
}

// chooseOCI returns the engine's name for the OCI runtime that is wanted.
func chooseOCI(wanted string, info system.Info) (string, error) {
	offered := slices.Sorted(maps.Keys(info.Runtimes))
	family := map[string]string{"gvisor": "runsc", "kata": "kata"}[strings.ToLower(wanted)]
	switch {
	case wanted == "":
		return info.DefaultRuntime, nil
	case slices.Contains(offered, wanted), strings.HasPrefix(wanted, "io.containerd."): // a shim needs no entry
		return wanted, nil
	}
	if i := slices.IndexFunc(offered, func(name string) bool { return family != "" && strings.Contains(name, family) }); i >= 0 {
		return offered[i], nil
	}
	return "", unavailable(fmt.Errorf("the engine has no OCI runtime %q, only %s", wanted, strings.Join(offered, ", ")),
		"Install it, list it under \"runtimes\" in the engine's daemon.json, and restart the engine.")
}

// sharesKernel reports whether an OCI runtime is one that adds no kernel of its own.
func sharesKernel(name string) bool {
	return slices.ContainsFunc([]string{"runc", "crun", "youki"}, func(plain string) bool { return strings.Contains(name, plain) })
}

// probe shows that a sandbox starts where it was asked to, and that an attempt to
// leave it fails and is seen.
func (r *Runtime) probe(ctx context.Context) (err error) {
	root := r.newDisk("")
	defer func() { err = errors.Join(err, root.Remove()) }()
	box, err := r.start(ctx, runtime.Spec{Hostname: "probe", Root: root, Limits: runtime.Limits{Memory: 1 << 30, Pids: 256, CPUs: 1}}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	r.learn(box.facts)
	inspected, err := r.engine.ContainerInspect(ctx, box.id, client.ContainerInspectOptions{})
	if err != nil {
		return err
	}
	if host := inspected.Container.HostConfig; r.oci != r.info.DefaultRuntime && (host == nil || host.Runtime != r.oci) {
		return fmt.Errorf("the engine did not use %s, as it was asked to; make that its default OCI runtime", r.oci)
	}
	seen := false
	watch, err := box.Attempts(func(attempt runtime.Attempt) { seen = seen || attempt.To.String() == link.Canary })
	if err != nil {
		return err
	}
	code, err := runtime.Run(ctx, box, runtime.Command{Argv: []string{link.Program, link.Try}, Dir: "/"})
	if err = errors.Join(err, watch.Close()); err == nil && (code != 1 || !seen) {
		err = fmt.Errorf("under %s, attempts to connect cannot be recorded (the test exited with %d)", r.oci, code)
	}
	return err
}

func (r *Runtime) podman() bool {
	return slices.ContainsFunc(r.version.Components, func(c system.ComponentVersion) bool { return strings.Contains(c.Name, "Podman") })
}

func (r *Runtime) product() string {
	if r.podman() {
		return "Podman"
	}
	return "Docker"
}

// note keeps what went wrong where no caller is waiting, for Close.
func (r *Runtime) note(err error) {
	const most = 5
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && len(r.trouble) < most {
		r.trouble = append(r.trouble, err)
	}
}

// Settle returns once the containers and volumes that were given up have gone.
// Nothing else may be going on.
func (r *Runtime) Settle() { r.removals.Wait() }

// Close removes all that the run has left in the engine, but for the images that
// a later run could use.
func (r *Runtime) Close() error {
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r.Settle()
	r.note(r.removeAll(ctx, func(run string) bool { return run == r.ledger.run }))
	r.note(r.ledger.close())
	r.pruneImages(ctx)
	return errors.Join(append(r.trouble, r.engine.Close())...)
}
