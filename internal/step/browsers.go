package step

import (
	"context"
	"errors"
	"maps"
	"sync"

	"proofrig/internal/browser"
	"proofrig/internal/environment"
	"proofrig/internal/gate"
	"proofrig/internal/record"
	"proofrig/internal/runtime"
)

// Browsers starts a browser when a step first needs one, and shares it among the
// forks of a run. It is safe for concurrent use.
type Browsers struct {
	Runtime runtime.Runtime
	// Pull is as for browser.Options.
	Pull func(context.Context, string) (*runtime.Image, error)

	preparing sync.WaitGroup
	mu        sync.Mutex
	// running has one browser for each authority that must be trusted.
	running  map[string]*browser.Browser
	version  string
	confined bool
	devices  map[string]string
	failures []error
}

// get replaces a browser that has died, so that one crash does not block every criterion.
func (all *Browsers) get(ctx context.Context, authority *gate.Authority) (*browser.Browser, error) {
	options, pin := browser.Options{Runtime: all.Runtime, Pull: all.Pull}, ""
	if authority != nil {
		pin = authority.Pin()
		options.Pins = []string{pin}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if b := all.running[pin]; b != nil && b.Err() == nil {
		return b, nil
	} else if b != nil {
		all.failures = append(all.failures, b.Close())
		delete(all.running, pin)
	}
	b, err := browser.Launch(ctx, options)
	if err != nil {
		return nil, err
	}
	if all.running == nil {
		all.running, all.devices = map[string]*browser.Browser{}, map[string]string{}
	}
	all.running[pin], all.version, all.confined = b, b.Version, b.Confined
	return b, nil
}

// Prepare has a tab made while a fork that will need one is starting.
func (all *Browsers) Prepare(ctx context.Context, env *environment.Env) { all.Warm(ctx, env.Authority) }

// Warm is Prepare for when there is no environment yet, as during a build. It
// returns at once. The authority is that of the services, and may be nil.
func (all *Browsers) Warm(ctx context.Context, authority *gate.Authority) {
	all.preparing.Go(func() {
		if b, err := all.get(ctx, authority); err == nil { // otherwise the step will say why
			b.Prepare()
		}
	})
}

func (all *Browsers) used(device, description string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.devices[device] = description
}

// Identity describes the browser, or is nil if none was started.
func (all *Browsers) Identity() *record.Browser {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.version == "" {
		return nil
	}
	return &record.Browser{Version: all.version, Confined: all.confined, Devices: maps.Clone(all.devices)}
}

// Close ends every browser. No step may be running.
func (all *Browsers) Close() error {
	all.preparing.Wait()
	for _, b := range all.running {
		all.failures = append(all.failures, b.Close())
	}
	return errors.Join(all.failures...)
}
