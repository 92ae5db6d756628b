package environment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"proofrig/internal/runtime"
	"proofrig/internal/shell"
)

const readyTime = 30 * time.Second

const notListening = "nothing listens there"

// A condition is one thing that must hold of a started service.
type condition struct {
	expected string
	check    func(context.Context) error
}

func (e *Env) conditions(s *service) []condition {
	var all []condition
	ready, dial := s.spec.Ready, e.Dialer(s.name)
	banner := ready.Log.Value
	if s.server != nil {
		banner = s.server.Banner
	}
	if banner != "" {
		all = append(all, condition{fmt.Sprintf("it prints %q", banner), func(context.Context) error {
			if !bytes.Contains(s.log.Since(s.logStart), []byte(banner)) {
				return errors.New("it did not print that")
			}
			return nil
		}})
	}
	if s.server != nil {
		return append(all, condition{"it answers over TCP", func(ctx context.Context) error { return s.answers(ctx, dial) }})
	}
	// A log line may come a moment before the port opens, so the port always counts.
	if ports := s.spec.AllPorts(); len(ports) > 0 {
		all = append(all, condition{fmt.Sprintf("it listens on port %d", ports[0]), func(ctx context.Context) error {
			conn, err := dial(ctx)
			if err != nil {
				return errors.New(notListening)
			}
			return conn.Close()
		}})
	}
	if path := ready.HTTP.Value; path != "" {
		all = append(all, condition{"GET " + path + " answers with a status below 400", func(ctx context.Context) error {
			return get(ctx, dial, fmt.Sprintf("http://localhost:%d%s", s.spec.AllPorts()[0], path))
		}})
	}
	if ready.Run.Set() {
		all = append(all, condition{ready.Run.String() + " exits 0", func(ctx context.Context) error { return e.probe(ctx, s, nil) }})
	}
	if test := s.plan.healthcheck(s.spec); test != nil {
		all = append(all, condition{"its image's health check, " + shell.Join(test...) + ", exits 0", func(ctx context.Context) error { return e.probe(ctx, s, test) }})
	}
	return all
}

func get(ctx context.Context, dial func(context.Context) (net.Conn, error), url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New("it answered " + response.Status)
	}
	return nil
}

// probe runs argv, or else ready.run.
func (e *Env) probe(ctx context.Context, s *service, argv []string) error {
	command, err := s.plan.command(ctx, s.name, s.spec.Ready.Run)
	if err != nil {
		return err
	}
	if argv != nil {
		command.Argv = argv
	}
	code, err := runtime.Run(ctx, s.box, command)
	if err == nil && code != 0 {
		err = fmt.Errorf("it exited with code %d", code)
	}
	return err
}

// awaitReady waits for each condition in turn. It asks often at first and then
// less, so that a quick service is not kept waiting and a slow one not pestered.
func (e *Env) awaitReady(ctx context.Context, s *service) error {
	patience, start := s.patience(), time.Now()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, c := range e.conditions(s) {
		reason := "it did not answer"
		for err := c.check(limited); err != nil; err = c.check(limited) {
			if limited.Err() == nil {
				reason = err.Error()
			}
			switch how := s.ended(); {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case how != "":
				return s.failure("start "+s.name, c.expected, how+" before it was ready")
			case limited.Err() != nil && reason == notListening:
				return s.failure("start "+s.name, c.expected, fmt.Sprintf("%s within %s%s", reason, patience, e.otherPorts(s)))
			case limited.Err() != nil:
				return s.failure("start "+s.name, c.expected, fmt.Sprintf("%s within %s", reason, patience))
			}
			time.Sleep(min(max(time.Since(start)/20, time.Millisecond), 100*time.Millisecond))
		}
	}
	return nil
}
