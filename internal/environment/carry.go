package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"proofrig/internal/backing/mail"
	"proofrig/internal/backing/stub"
	"proofrig/internal/gate"
	"proofrig/internal/grant"
	"proofrig/internal/otlp"
	"proofrig/internal/runtime"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
	"proofrig/internal/tap"
	"proofrig/internal/wire"
)

// A standIn is a simulated service. The supervisor answers for it.
type standIn struct {
	// stub is nil for a mail sink.
	stub *stub.Stub

	mu sync.Mutex
	// open holds its connections, and is nil while it is stopped.
	open *wire.Listeners
}

func (s *standIn) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = cmp.Or(s.open, new(wire.Listeners))
}

// stop cuts the connections that a client's pool would go on using.
func (s *standIn) stop() {
	s.mu.Lock()
	open := s.open
	s.open = nil
	if s.mu.Unlock(); open != nil {
		_ = open.Close() // it never fails
	}
}

func (e *Env) newStandIn(service spec.Service) *standIn {
	if service.Kind() == spec.Mail {
		return new(standIn)
	}
	s := &standIn{stub: &stub.Stub{Broken: e.spoil}}
	s.stub.Prepend(service.Routes, stub.Source{Proof: e.Proof, Scope: e.Scope(), Key: e.Seed})
	return s
}

// Route gives a stub routes that come before the manifest's.
func (e *Env) Route(name string, routes []spec.Route, source stub.Source) error {
	if s := e.standIns[name]; s != nil && s.stub != nil {
		s.stub.Prepend(routes, source)
		return nil
	}
	return fmt.Errorf("there is no stub %s", name)
}

// connect lays the wires and the gate of the sandbox called name.
func (e *Env) connect(listeners *wire.Listeners, box runtime.Sandbox, name string) error {
	if e.servers[name] != nil {
		return nil // a backing service calls no one
	}
	if err := e.wires.Connect(e.life, listeners, box, name, e.carry); err != nil {
		return err
	}
	if e.receivesSpans() && !slices.Contains(e.wires.Ports(name), otlp.Port) {
		listener, err := box.Listen(netip.AddrPortFrom(wire.Loopback(), otlp.Port), false)
		if err != nil {
			return err
		}
		listeners.Serve(listener, func(client net.Conn) { gate.ServeConn(e.life, client, otlp.Receiver{From: name, Log: e.log}) })
	}
	known := e.wires.Hosts(name)
	known[name] = wire.Loopback()
	return gate.Open(e.life, listeners, box, gate.Options{Rules: e.rules(name), Known: known, OwnPorts: e.wires.Ports(name), Observe: e.observer(name)})
}

func (s *Services) receivesSpans() bool {
	return !slices.ContainsFunc(s.wires, func(peer wire.Peer) bool { return slices.Contains(peer.Ports, otlp.Port) })
}

func (e *Env) carry(ctx context.Context, route wire.Route, client net.Conn) {
	if e.standIns[route.To] != nil {
		if e.answer(ctx, route, client, route.To) != nil {
			wire.Reset(client)
		}
		return
	}
	server, err := e.Dial(ctx, route.To, route.Port)
	if err != nil {
		e.refusedBy(route)
		wire.Reset(client)
		return
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	protocols := map[spec.ServiceKind]tap.Protocol{spec.App: tap.HTTP, spec.Redis: tap.Redis}
	if watched := e.watched[route.To]; watched != nil {
		protocols[spec.Postgres], protocols[spec.MySQL] = tap.Postgres(watched.session), tap.MySQL(watched.ran)
	}
	service, _ := e.Proof.Manifest.Services.Get(route.To)
	wire.Join(tap.Watch(client, e.log, route, protocols[service.Kind()]), server)
}

// answer takes a connection to a simulated service, which the client knows as host.
func (e *Env) answer(ctx context.Context, route wire.Route, client net.Conn, host string) error {
	s := e.standIns[route.To]
	s.mu.Lock()
	open := s.open
	if s.mu.Unlock(); open == nil {
		e.refusedBy(route)
		return errors.New(route.To + " is stopped")
	}
	done := make(chan struct{})
	if open.Go(client, func() {
		defer close(done)
		if s.stub == nil {
			mail.Serve(ctx, client, route, e.Authority.Server(host), e.log)
		} else {
			_ = e.read(route, s.stub)(ctx, client, gate.Destination{Host: host, Port: route.Port}) // it reports its own trouble
		}
	}) {
		<-done
	}
	return nil
}

// read returns the Handler that ends any TLS, and taps the requests on their way to handler.
func (e *Env) read(route wire.Route, handler http.Handler) gate.Handler {
	return func(ctx context.Context, client net.Conn, to gate.Destination) error {
		route := wire.Route{From: route.From, To: cmp.Or(route.To, to.Host), Port: to.Port}
		plain, secure, err := e.Authority.Unwrap(ctx, client, to)
		if err != nil {
			e.log.Add(&seen.Traffic{
				Head: seen.Head{From: route.From, To: route.To}, Port: to.Port, Last: time.Now(), Hides: seen.Requests, Reason: err.Error(),
			})
			return nil //nolint:nilerr // the client's own doing, and not a host out of reach
		}
		gate.ServeConn(ctx, tap.Watch(plain, e.log, route, tap.HTTP), gate.At(to, secure, handler))
		return nil
	}
}

// rules lists the outside names that the sandbox called from can reach. A stub
// comes before the real host of its name.
func (e *Env) rules(from string) (rules gate.Rules) {
	for _, entry := range e.Proof.Manifest.Services {
		handle := func(ctx context.Context, client net.Conn, to gate.Destination) error {
			return e.answer(ctx, wire.Route{From: from, To: entry.Name, Port: to.Port}, client, to.Host)
		}
		for _, host := range entry.Value.Hosts {
			if pattern := gate.Pattern(host.Value); pattern.HasPort() {
				rules = append(rules, gate.Rule{Pattern: pattern, Handle: handle, Inside: true})
				continue
			}
			for _, port := range entry.Value.AllPorts() {
				rules = append(rules, gate.Rule{Pattern: gate.Pattern(fmt.Sprint(host.Value, ":", port)), Handle: handle, Inside: true})
			}
		}
	}
	return append(rules, e.Grant.Rules(
		func(handler http.Handler) gate.Handler { return e.read(wire.Route{From: from}, handler) },
		func(tunnel gate.Handler) gate.Handler {
			return func(ctx context.Context, client net.Conn, to gate.Destination) error {
				tapped := tap.Outside(client, e.log, wire.Route{From: from, To: to.Host, Port: to.Port})
				defer tapped.Close()
				return tunnel(ctx, tapped, to)
			}
		},
		func(to gate.Destination, err error) {
			e.observer(from)(gate.Attempt{Destination: to, Allowed: true, Err: err})
		})...)
}

func (e *Env) observer(from string) func(gate.Attempt) {
	return func(attempt gate.Attempt) {
		entry := seen.Egress{Head: seen.Head{From: from, To: attempt.Host}, Port: attempt.Port, Allowed: attempt.Allowed}
		switch err := attempt.Err; {
		case attempt.Lost:
			entry.To, entry.Reason = "unknown addresses", "there were too many attempts to record"
			e.log.Gap(seen.Egresses, entry.Reason)
		case err == nil, e.life.Err() != nil:
		case errors.Is(err, gate.ErrPrivate), errors.Is(err, grant.ErrCleartext):
			entry.Allowed, entry.Reason = false, err.Error()
		case errors.Is(err, grant.ErrSpent):
			entry.Allowed, entry.Reason = false, err.Error()
			e.spoil(err) // which criterion meets the cap is a matter of chance
		default:
			entry.Reason = err.Error()
			e.unreached.CompareAndSwap(nil, new(fmt.Errorf("%s is allowed, but could not be reached: %w", attempt.Destination, err)))
		}
		e.log.Attempt(entry)
	}
}

// Reach connects a client of the rig's own to what a service would find at an
// outside host: a stub, the host itself if it is allowed, or a refusal.
func (e *Env) Reach(ctx context.Context, from, host string, port int) (net.Conn, error) {
	to := gate.DestinationOf(&url.URL{Host: net.JoinHostPort(host, strconv.Itoa(port))})
	rule := e.rules(from).For(to)
	if e.standIns[host] != nil {
		rule = &gate.Rule{Inside: true, Handle: func(ctx context.Context, client net.Conn, _ gate.Destination) error {
			return e.answer(ctx, wire.Route{From: from, To: host, Port: port}, client, host)
		}}
	}
	if rule == nil {
		e.observer(from)(gate.Attempt{Destination: to})
		return nil, fmt.Errorf("%s is not one of the manifest's services, and egress.run does not allow it", to)
	}
	near, far := net.Pipe()
	e.listeners.Go(far, func() { rule.Carry(e.life, far, to, e.observer(from)) })
	return near, ctx.Err()
}

func (e *Env) spoil(err error) { e.spoilt.CompareAndSwap(nil, &err) }

// Obstacle returns what keeps the environment's results from saying anything of
// the app. A host that was out of reach does so only if something has failed.
func (e *Env) Obstacle(failed bool) error {
	if err := e.spoilt.Load(); err != nil {
		return *err
	}
	if err := e.unreached.Load(); err != nil && failed {
		return *err
	}
	return nil
}
