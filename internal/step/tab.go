package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"

	"proofrig/internal/browser"
	"proofrig/internal/browser/device"
	"proofrig/internal/record"
	"proofrig/internal/spec"
)

// browserName is what the timeline and seen call the browser.
const browserName = "browser"

// A tab is one user's browser in one fork. It is that browser's Network.
type tab struct {
	*browser.Tab
	runner *Runner
	user   string
	// turn is held by the step that is using it.
	turn   sync.Mutex
	device string
	// stored has the bundle's path of each picture and tree, by digest.
	stored map[[32]byte]string

	mu sync.Mutex
	// site and header are those of the latest step.
	site   site
	header http.Header

	sharing sync.Mutex
	kept
}

// kept is what a user's browser leaves for the next one.
type kept struct {
	cookies []browser.Cookie
	// delivered counts the session's deliveries that cookies takes into account.
	delivered int
	storage   browser.Storage
}

// tabOf returns the user's tab, which may not be open yet.
func (r *Runner) tabOf(user string) *tab {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tabs == nil {
		r.tabs = map[string]*tab{}
	}
	if r.tabs[user] == nil {
		r.tabs[user] = &tab{runner: r, user: user, stored: map[[32]byte]string{}, kept: r.Session.browsers[user]}
	}
	return r.tabs[user]
}

// enter makes the tab ready for a step.
func (b *tab) enter(ctx context.Context, t *try) error {
	r := b.runner
	request := &http.Request{Header: http.Header{}}
	user, _ := r.Proof.Manifest.Users.Get(t.as)
	if err := setHeaders(ctx, request, user, t.scope); err != nil {
		return unfilled(err)
	}
	b.mu.Lock()
	b.site, b.header = site{r, t.record.Service}, request.Header
	b.mu.Unlock()
	if b.Tab == nil || t.Device != nil {
		name, screen, err := chooseDevice(ctx, t)
		if err != nil {
			return err
		}
		if b.device = name; b.Tab == nil {
			err = b.open(ctx, screen)
		} else {
			err = b.Emulate(ctx, screen)
		}
		if err != nil {
			return err
		}
		r.Browsers.used(name, screen.String())
	}
	return b.takeCookies(ctx)
}

func chooseDevice(ctx context.Context, t *try) (name string, screen device.Device, err error) {
	asked := cmp.Or(t.Device, new(spec.Device))
	if name, err = optional(ctx, asked.Name, t.scope); err != nil {
		return "", screen, unfilled(err)
	}
	name = cmp.Or(name, device.Default)
	profile, known := device.Named(name)
	if !known {
		return "", screen, fmt.Errorf("there is no device %q; %s", name, spec.Suggest(name, device.Names()))
	}
	screen = device.Device{
		Width: cmp.Or(asked.Width, profile.Width), Height: cmp.Or(asked.Height, profile.Height), Mobile: profile.Mobile, Dark: asked.Dark,
		Locale: cmp.Or(asked.Locale.Value, profile.Locale), Timezone: cmp.Or(asked.Timezone.Value, profile.Timezone),
	}
	if screen != profile {
		name += " (" + screen.String() + ")"
	}
	return name, screen, nil
}

func (b *tab) open(ctx context.Context, screen device.Device) error {
	r := b.runner
	if r.Browsers == nil {
		return errors.New("there is no browser here")
	}
	shared, err := r.Browsers.get(ctx, r.Env.Authority)
	if err != nil {
		return err
	}
	opened, err := shared.NewTab(ctx, browser.TabOptions{Network: b, Device: screen, Sensitive: r.Sensitive, Redact: r.Redact})
	if err != nil {
		return err
	}
	b.sharing.Lock()
	defer b.sharing.Unlock()
	b.Tab = opened
	return cmp.Or(b.SetCookies(ctx, b.cookies), b.RestoreStorage(ctx, b.storage))
}

// service returns the service that a page means by a host and port, and its kind.
func (b *tab) service(host string, port int) (string, spec.ServiceKind) {
	b.mu.Lock()
	defer b.mu.Unlock()
	name := b.site.resolve(host, port)
	if name == "" {
		return "", ""
	}
	service, _ := b.runner.Env.Proof.Manifest.Services.Get(name)
	return name, service.Kind()
}

// Dial gives a page the app's services, and whatever is outside by way of the
// gate. A page has no business with a database.
func (b *tab) Dial(ctx context.Context, host string, port int) (net.Conn, error) {
	env := b.runner.Env
	switch name, kind := b.service(host, port); kind {
	case spec.App:
		env.Stir()
		conn, err := env.Dial(ctx, name, port)
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%s refused the connection on port %d", name, port)
		}
		return conn, err
	case spec.Stub:
		host = name
	}
	return env.Reach(ctx, browserName, host, port)
}

// Amend gives the app, and no one else, the user's headers and the trace.
func (b *tab) Amend(host string, port int, header http.Header) {
	if _, kind := b.service(host, port); kind != spec.App {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	added := http.Header{"Traceparent": {b.runner.Env.Traceparent()}}
	maps.Copy(added, b.header)
	for name, values := range added {
		if header[name] == nil {
			header[name] = values
		} else if name == "Cookie" {
			header.Set(name, header.Get(name)+"; "+values[0])
		}
	}
}

// SetUp runs the manifest's setup to its Finish, and leaves the cookies and
// storage of every tab in the session, for its forks.
func (r *Runner) SetUp(ctx context.Context, steps []spec.Step) ([]record.Step, error) {
	records, err := r.Run(ctx, setupPhase, steps)
	if err == nil {
		err = r.keep(ctx)
	}
	return records, r.Finish(err)
}

func (r *Runner) keep(ctx context.Context) (err error) {
	for user, b := range r.tabs {
		if b.Tab == nil {
			continue
		}
		if err := b.giveCookies(ctx); err != nil {
			return err
		}
		if b.storage, err = b.SaveStorage(ctx); err != nil {
			return err
		}
		r.Session.browsers[user] = b.kept
	}
	return nil
}

// Finish closes the tabs. It returns the error of the steps, or else that of a
// mismatch which was let pass so that later baselines could be proposed too.
func (r *Runner) Finish(err error) error {
	for _, b := range r.tabs {
		if b.Tab != nil {
			b.Close()
		}
	}
	return cmp.Or(err, r.unmatched)
}
