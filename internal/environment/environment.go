package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"proofrig/internal/backing"
	"proofrig/internal/logbuf"
	"proofrig/internal/record"
	"proofrig/internal/runtime"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
	"proofrig/internal/wire"
)

// An Env is one running copy of an app. It is safe for concurrent use.
type Env struct {
	Plan
	// wires are the plan's, with the ports that its images expose.
	wires     wire.Plan
	services  map[string]*service
	volumes   map[string]runtime.Disk
	standIns  map[string]*standIn
	listeners wire.Listeners

	trace string
	log   *seen.Log
	// timeline is taken as the environment closes, before that cuts every connection.
	timeline []record.Event
	watched  map[string]*watched
	// spoilt and unreached are what Obstacle returns.
	spoilt, unreached atomic.Pointer[error]
	background        sync.WaitGroup
	bounds            bounds

	// deploying is held during a deploy, and guards applied: the migration files
	// that each database has had.
	deploying sync.Mutex
	applied   map[string][]string
	// mu guards latest, the plan that was deployed last, and each service's box and plan.
	mu     sync.Mutex
	latest Plan
	// finished, which mu also guards, has the services that turned out to be jobs.
	finished map[string]bool

	// lingering is the folder that Linger was given.
	lingering string

	// life ends when the environment is closed.
	life context.Context
	end  context.CancelFunc
}

func (e *Env) add(name string, written spec.Service, restored bool) {
	if kind := written.Kind(); kind.Simulated() {
		e.standIns[name] = e.newStandIn(written)
	} else if kind != spec.Job {
		s := &service{name: name, spec: written, server: e.servers[name], log: logbuf.NewLog()}
		s.output, e.services[name] = io.MultiWriter(e.log.Lines(name), s.log), s
	}
	if database := e.databases[name]; database != nil {
		e.watched[name] = &watched{Watcher: database.Watcher(e.life), env: e, name: name, armed: restored, clients: map[uint32]string{}, locks: map[string]*seen.Lock{}}
		if written.Kind() == spec.MySQL {
			e.watched[name].cleared = -1 // its place in the log is not in the snapshot
		}
	}
}

func (e *Env) open(ctx context.Context, plan Plan, s *service, root runtime.Layer, restored bool) (err error) {
	workspace := plan.CodeOf(s.spec).Workspace
	start, sandbox, first := workspace.Start, runtime.Spec{Hostname: s.name, Mounts: e.trust.Mounts}, workspace.Root
	if s.server != nil {
		start, sandbox, first = workspace.Runtime.Start, s.server.Sandbox, s.server.Data
	}
	if sandbox, err = e.furnish(ctx, sandbox, plan, s.name, s.spec, !restored); err != nil {
		return err
	}
	if !restored {
		root = first
	}
	if s.disk, err = workspace.Runtime.NewDisk(root); err != nil {
		return err
	}
	sandbox.Root, sandbox.Hosts = s.disk, e.wires.Hosts(s.name)
	e.bound(&sandbox)
	box, err := start(ctx, sandbox)
	if err != nil {
		return fmt.Errorf("make a sandbox for %s: %w", s.name, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s.box, s.plan, s.root = box, plan, root
	return nil
}

// current returns a service's sandbox and what it runs, both of which a deploy
// replaces. With no name, it returns only the plan that was deployed last.
func (e *Env) current(name string) (runtime.Sandbox, Plan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if name == "" {
		return nil, e.latest
	}
	return e.services[name].box, e.services[name].plan
}

func (e *Env) setLatest(plan Plan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.latest = plan
}

// furnish writes a service's files only at first: a snapshot has them as the
// service left them.
func (e *Env) furnish(ctx context.Context, sandbox runtime.Spec, plan Plan, name string, service spec.Service, withFiles bool) (runtime.Spec, error) {
	sandbox.Mounts, sandbox.Files = slices.Clone(sandbox.Mounts), slices.Clone(sandbox.Files)
	if e.addDisks(&sandbox, plan, name, service, withFiles); !withFiles {
		return sandbox, nil
	}
	for _, file := range service.Files {
		text, err := file.Value.Text.Text(ctx, e.Scope())
		if err != nil {
			return sandbox, fmt.Errorf("%s: %w", file.Pos, err)
		}
		written := runtime.File{Path: plan.CodeOf(service).Workspace.Path(file.Name), Data: []byte(text), Mode: 0o644}
		if file.Value.Executable || plan.Proof.Files[plan.Proof.Path(file.Value.From.Value)].Executable {
			written.Mode = 0o755
		}
		sandbox.Files = append(sandbox.Files, written)
	}
	return sandbox, nil
}

// Dial connects to a port of a service.
func (e *Env) Dial(ctx context.Context, name string, port int) (net.Conn, error) {
	if missed := e.leftOut(name); missed != nil {
		missed()
	}
	if e.standIns[name] != nil {
		return e.Reach(ctx, "step", name, port)
	}
	box, _ := e.current(name)
	return box.Dial(ctx, port)
}

// Dialer connects to the main port of a service.
func (e *Env) Dialer(name string) backing.Dial {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := e.Dial(ctx, name, e.wires.Ports(name)[0])
		if server := e.servers[name]; err == nil && server != nil && server.SignIn != nil {
			if err := server.SignIn(ctx, conn); err != nil {
				return nil, errors.Join(err, conn.Close())
			}
		}
		return conn, err
	}
}

// Logs returns the output of each service.
func (e *Env) Logs() map[string]*logbuf.Buffer {
	logs := map[string]*logbuf.Buffer{}
	for name, service := range e.services {
		logs[name] = service.log
	}
	return logs
}

// Memory returns the bytes that the services' processes hold, or 0 if that is not known.
func (e *Env) Memory() (total int64) {
	for name := range e.services {
		box, _ := e.current(name)
		total += box.Memory()
	}
	return total
}

func (e *Env) names() []string { return slices.Sorted(maps.Keys(e.services)) }

// Close kills every process and removes every file that was not saved.
func (e *Env) Close() error {
	e.timeline = e.log.Timeline()
	e.end()
	errs := make([]error, len(e.services))
	var wg sync.WaitGroup
	for i, name := range e.names() {
		wg.Go(func() { errs[i] = e.services[name].close() })
	}
	wg.Wait()
	e.background.Wait()
	for _, volume := range e.volumes {
		errs = append(errs, volume.Remove())
	}
	return errors.Join(append(errs, e.listeners.Close())...)
}
