package live

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"proofrig/internal/environment"
	"proofrig/internal/step"
	"proofrig/internal/verify"
	"proofrig/internal/wire"
)

// An Env is one live environment. It is safe for concurrent use: what changes it
// takes its turn.
type Env struct {
	Name string

	host    *Host
	created time.Time
	journal *journal
	// turn has a value while someone is changing or using it.
	turn chan struct{}
	// life ends as it goes down, which cuts short whoever has the turn.
	life context.Context
	end  context.CancelCauseFunc
	down func() error

	doors wire.Listeners
	// copying is held alone while nothing from outside may reach it, and replacing
	// while a new connection had better wait for the services that are starting.
	copying, replacing sync.RWMutex

	// mu guards the rest, which only whoever has the turn may change, but for expires.
	mu      sync.Mutex
	parent  string
	expires time.Time
	ports   map[door]int
	// code is what it is meant to run, and stale says that not all of it does.
	code   *verify.Build
	stale  bool
	edited []string
	// origin is what Reset returns to. If seeded, that is the code's own seed.
	origin     verify.State
	originMail []Mail
	seeded     bool
	// stored is what it last started from or, if running is nil, will.
	stored  verify.State
	running *environment.Env
	runner  *step.Runner
	feed    *feed
	spare   *spare
}

// ErrDown is why work on an environment ended, or did not begin.
var ErrDown = errors.New("the environment has been taken down")

// ErrAsleep says that an environment must be woken first.
var ErrAsleep = errors.New("the environment is not running")

func newEnv(h *Host, name string) *Env {
	e := &Env{Name: name, host: h, created: time.Now(), journal: newJournal(), turn: make(chan struct{}, 1), ports: map[door]int{}}
	e.life, e.end = context.WithCancelCause(context.Background())
	e.down = sync.OnceValue(e.remove)
	e.turn <- struct{}{}
	return e
}

func (e *Env) set(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

// within returns a context that also ends if the environment goes down.
func (e *Env) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.life, func() { cancel(ErrDown) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (e *Env) inTurn(ctx context.Context, work func(context.Context) error) error {
	ctx, done := e.within(ctx)
	defer done()
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if e.life.Err() != nil {
		return ErrDown
	}
	e.host.busy.RLock()
	defer e.host.busy.RUnlock()
	return work(ctx)
}

// change is inTurn for work that may leave a state or a build unused.
func (e *Env) change(ctx context.Context, work func(context.Context) error) error {
	defer e.host.sweep()
	return e.inTurn(ctx, work)
}

// Use lends the running environment, and the runner whose tabs, cookies and variables
// last from one call to the next. A deploy, a snapshot or Close is not for work to do.
func (e *Env) Use(ctx context.Context, work func(context.Context, *environment.Env, *step.Runner) error) error {
	return e.inTurn(ctx, func(ctx context.Context) error {
		if e.running == nil {
			return ErrAsleep
		}
		return work(ctx, e.running, e.runner)
	})
}

// current returns the running environment, having waited for any that is being replaced.
func (e *Env) current() (*environment.Env, error) {
	e.replacing.RLock()
	defer e.replacing.RUnlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.running == nil {
		return nil, ErrAsleep
	}
	return e.running, nil
}

// Dial connects to a port of a service. What passes is not recorded.
func (e *Env) Dial(ctx context.Context, service string, port int) (net.Conn, error) {
	running, err := e.current()
	if err == nil {
		err = e.host.checkService(service)
	}
	if err != nil {
		return nil, err
	}
	conn, err := running.Dial(ctx, service, port)
	if err != nil {
		return nil, err
	}
	return &heldWrites{held{running.Own(conn), &e.copying}}, nil
}

// Extend has the environment removed ttl from now. Zero leaves its lifetime as it is.
func (e *Env) Extend(ttl time.Duration) {
	if ttl <= 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.expires.IsZero() {
		go e.expire()
	}
	e.expires = time.Now().Add(ttl).Round(0)
}

// expire goes by the wall clock, since a timer stands still while a laptop sleeps.
func (e *Env) expire() {
	for {
		e.mu.Lock()
		left := time.Until(e.expires)
		if e.mu.Unlock(); left <= 0 {
			_ = e.Down() // what it could not remove goes with the host
			return
		}
		select {
		case <-time.After(min(left, time.Second)):
		case <-e.life.Done():
			return
		}
	}
}

// Done is closed when the environment begins to go down.
func (e *Env) Done() <-chan struct{} { return e.life.Done() }

// Down ends the environment and removes its data. Its forks go on.
func (e *Env) Down() error { return e.down() }

func (e *Env) remove() error {
	e.end(ErrDown)
	e.turn <- struct{}{}
	e.host.busy.RLock()
	err := errors.Join(e.stop(), e.doors.Close())
	e.host.busy.RUnlock()
	<-e.turn
	e.host.mu.Lock()
	delete(e.host.envs, e.Name)
	e.host.mu.Unlock()
	if e.host.sweep(); e.host.options.Gone != nil {
		e.host.options.Gone(e)
	}
	return err
}
