package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"proofrig/internal/backing"
	"proofrig/internal/logbuf"
	"proofrig/internal/record"
	"proofrig/internal/runtime"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
)

// How long a service has between SIGTERM and SIGKILL. A backing service must not
// be cut short, as it is saving its state.
const (
	appGrace     = 3 * time.Second
	backingGrace = 5 * time.Minute
)

type service struct {
	name   string
	spec   spec.Service
	server *backing.Server // nil for the app's own
	// disk was made from root.
	disk runtime.Disk
	root runtime.Layer
	// box and plan may be read with switching held, or else through Env.current.
	box  runtime.Sandbox
	plan Plan
	log  *logbuf.Buffer
	// output writes to log, and to what the environment has seen.
	output io.Writer

	// switching is held while the service starts or stops.
	switching sync.Mutex
	// process is nil while the service is meant to be down.
	process runtime.Process
	// launched says that no one has yet waited for the process, whose output begins at logStart.
	launched bool
	logStart int64
	// missed, which Env.mu guards, is set if StartFor has left it out.
	missed func()
	// debt is paid at its next start.
	debt debt
}

func (s *service) close() error {
	var errs []error
	if s.box != nil {
		errs = append(errs, s.box.Close())
	}
	if s.process != nil {
		<-s.process.Done() // for the last of its log
	}
	if s.disk != nil {
		errs = append(errs, s.disk.Remove())
	}
	return errors.Join(errs...)
}

// ended says how the service ended by itself, or "" if it has not. One that
// exits 0 and leaves processes behind has only gone into the background.
func (s *service) ended() string {
	select {
	case <-s.process.Done():
		if code := s.process.ExitCode(); code != 0 || !s.box.Busy() {
			return fmt.Sprintf("it exited with code %d", code)
		}
	default:
	}
	return ""
}

func (s *service) failure(step, expected, observed string) *stage.Error {
	in := stage.Start
	if s.server != nil {
		in = stage.Backing
	}
	return &stage.Error{Stage: in, Failure: record.Failure{
		Step: step, Where: s.spec.Pos.String(), Expected: expected, Observed: observed, Logs: logbuf.Last(s.log.Since(0), stage.LogLines),
	}}
}

// Command returns what a service runs.
func (p Plan) Command(ctx context.Context, name string) (runtime.Command, error) {
	service, _ := p.Proof.Manifest.Services.Get(name)
	if server, ok := p.servers[name]; ok {
		return p.serverCommand(ctx, server, service)
	}
	if service.Kind().Simulated() {
		return runtime.Command{}, nil
	}
	if service.Kind() == spec.Job {
		return p.mainCommand(ctx, name, service.Job.Command)
	}
	return p.mainCommand(ctx, name, service.Run)
}

// command fills in one of a service's commands, with its folder and variables.
func (p Plan) command(ctx context.Context, name string, command spec.Command) (runtime.Command, error) {
	service, _ := p.Proof.Manifest.Services.Get(name)
	env, err := p.Environ(ctx, name)
	if err != nil {
		return runtime.Command{}, fmt.Errorf("%s: %w", service.Pos, err)
	}
	return p.CodeOf(service).Workspace.Command(ctx, command, p.Scope(), service.Dir.Value, env...)
}

// StartService starts a service unless it is running, and waits until it is ready.
func (e *Env) StartService(ctx context.Context, name string) error {
	if standIn := e.standIns[name]; standIn != nil {
		standIn.start()
		return nil
	}
	s := e.services[name]
	s.switching.Lock()
	defer s.switching.Unlock()
	if s.process != nil && s.ended() == "" && !s.launched {
		return nil
	}
	defer e.log.Stir() // an app goes on connecting to things after it is ready
	if !s.launched {
		if err := s.launch(ctx); err != nil {
			return err
		}
	}
	s.launched = false
	if err := e.awaitReady(ctx, s); err != nil {
		return s.plan.excuse(s.spec, err)
	}
	return s.resume(ctx, e.Dialer(name))
}

// launch starts the service's process, and does not wait for it.
func (s *service) launch(ctx context.Context) error {
	if s.process != nil {
		if err := s.box.Stop(0); err != nil { // what the last start left behind
			return err
		}
	}
	command, err := s.plan.Command(ctx, s.name)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr, s.logStart = s.output, s.output, s.log.Len()
	s.process, err = s.box.Exec(command)
	if _, ok := errors.AsType[*runtime.ExecError](err); ok {
		return s.failure("start "+s.name, "it starts", err.Error())
	}
	s.launched = err == nil
	return err
}

// Stop ends a service's processes. Its files stay.
func (e *Env) Stop(name string) error {
	if standIn := e.standIns[name]; standIn != nil {
		standIn.stop()
		return nil
	}
	s := e.services[name]
	s.switching.Lock()
	defer s.switching.Unlock()
	grace := appGrace
	if s.server != nil {
		grace = backingGrace
	}
	err := s.box.Stop(grace)
	if s.process != nil && err == nil {
		<-s.process.Done()
		if code := s.process.ExitCode(); s.server != nil && code != 0 && code != s.server.Stopped {
			err = s.failure("stop "+name, "it saves its state and exits", fmt.Sprintf("it exited with code %d", code))
		}
		s.process, s.launched = nil, false
	}
	return err
}

func (e *Env) running(name string) bool {
	s := e.services[name]
	s.switching.Lock()
	defer s.switching.Unlock()
	return s.process != nil && s.ended() == ""
}

// Crashed reports a service that has ended when no one stopped it. A backing
// service comes first, since the app cannot be blamed for following it.
func (e *Env) Crashed() error {
	var first error
	for _, name := range e.names() {
		s := e.services[name]
		s.switching.Lock()
		if s.process != nil {
			if how := s.ended(); how != "" && (first == nil || s.server != nil) {
				first = s.failure("service "+name, "it keeps running", how+s.endHint())
			}
		}
		s.switching.Unlock()
	}
	return first
}
