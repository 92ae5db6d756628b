package environment

import (
	"context"
	"slices"
	"sync"

	"proofrig/internal/spec"
)

// A dormancy is the wait of a lazy service for its first caller.
type dormancy struct {
	// ctx ends with the environment, or with the work that it was started for.
	ctx  context.Context
	once sync.Once
	// awake is closed once it has started, failed to, or been stopped. err is then set.
	awake chan struct{}
	err   error
}

// StartFor is Start that leaves a lazy service until something calls it, unless it is one
// of those named, or another service needs it. It may be called once, in place of Start.
func (e *Env) StartFor(ctx context.Context, named []string) error {
	services := e.Proof.Manifest.Services
	needed := slices.Clone(named)
	for _, entry := range services {
		if !entry.Value.Lazy && entry.Value.Kind() != spec.Job {
			needed = append(needed, entry.Name)
		}
	}
	for i := 0; i < len(needed); i++ {
		service, _ := services.Get(needed[i])
		for _, need := range service.Needs {
			if !slices.Contains(needed, need.Value) {
				needed = append(needed, need.Value)
			}
		}
	}
	waking, cancel := context.WithCancel(ctx)
	context.AfterFunc(e.life, cancel)
	for name, s := range e.services {
		if !slices.Contains(needed, name) && !e.hasFinished(name) {
			s.dormant = &dormancy{ctx: waking, awake: make(chan struct{})}
		}
	}
	return e.Start(ctx)
}

// wake starts a dormant service, and waits for it. A caller that is itself starting is not
// kept waiting, as the other may be about to call it back: it is refused, as it could be
// by any service that it does not need.
func (e *Env) wake(ctx context.Context, caller, name string) error {
	s := e.services[name]
	if s == nil || s.dormant == nil {
		return nil
	}
	s.dormant.once.Do(func() {
		go func() {
			defer close(s.dormant.awake)
			s.dormant.err = e.startLate(s.dormant.ctx, s)
		}()
	})
	if from := e.services[caller]; from != nil && from.starting.Load() {
		return nil
	}
	select {
	case <-s.dormant.awake:
		return s.dormant.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (e *Env) startLate(ctx context.Context, s *service) error {
	for _, need := range s.spec.Needs {
		if err := e.wake(ctx, "", need.Value); err != nil {
			return err
		}
		if other := e.services[need.Value]; other != nil && other.dormant == nil && !e.hasFinished(other.name) {
			select {
			case <-other.up:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return e.StartService(ctx, s.name)
}

// settle keeps a dormant service from being woken, and returns why it failed to start, if it did.
func (s *service) settle() error {
	if s.dormant == nil {
		return nil
	}
	s.dormant.once.Do(func() { close(s.dormant.awake) })
	<-s.dormant.awake
	return s.dormant.err
}

// Unwoken returns why a lazy service that was called did not start, having waited for
// any that is starting. None is woken afterwards.
func (e *Env) Unwoken() error {
	var first error
	for _, name := range e.names() {
		if err := e.services[name].settle(); first == nil {
			first = err
		}
	}
	return first
}
