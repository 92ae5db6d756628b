package environment

import (
	"context"
	"slices"

	"proofrig/internal/spec"
)

// StartFor is Start that leaves out each lazy service, unless it is one of those named or
// another that starts needs it.
//
// Whatever calls one that was left out is refused, and missed is called, from any goroutine.
// Nothing that the environment shows can then be trusted. To start the service at that point
// would be no better: its start would pass for the steps' work, and hold up what they wait for.
func (e *Env) StartFor(ctx context.Context, named []string, missed func()) error {
	services, needed := e.Proof.Manifest.Services, slices.Clone(named)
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
	e.mu.Lock()
	for name, s := range e.services {
		if !slices.Contains(needed, name) {
			s.missed = missed
		}
	}
	e.mu.Unlock()
	return e.Start(ctx)
}

// leftOut returns what to call if a service is missed, or nil if it was not left out.
func (e *Env) leftOut(name string) func() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.services[name]; s != nil {
		return s.missed
	}
	return nil
}
