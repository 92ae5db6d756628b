// Package proxy stands between an MCP client and a server on standard input and output.
//
// It does not speak for either side. A message that it allows goes on as the very
// bytes that came, so it works with every version and extension of the protocol.
// It passes on nothing that it has not been able to read.
package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

// Options configure a proxy. All are required.
type Options struct {
	Engine *guard.Engine
	Pins   Pins
	// Server is the name by which rules and the log know the server.
	Server string
	// Dir is the folder that the server runs in.
	Dir string
	// Notices gets a line for each thing that a person should know of.
	Notices io.Writer
}

// A Peer is the two streams of the client or the server.
type Peer struct {
	From io.Reader
	To   io.WriteCloser
}

type proxy struct {
	Options
	client, server *writer

	// forwarding keeps a cancellation from passing the request that it is about.
	forwarding sync.Mutex

	mu sync.Mutex
	// pending holds the client's requests that have not been answered, by id.
	pending map[string]*request
	// waiting holds the proxy's own requests, to either side.
	waiting map[string]chan *message
	rounds  map[[sha256.Size]byte]round
	tools   map[string]*tool
	// listed says that tools is the server's present list.
	listed bool
	// elicits says that the client declared, in its handshake, that it can put a question to its user.
	elicits bool
}

// A request is one of the client's, or a notification.
type request struct {
	*message
	call guard.Call
	// cancelled is closed if the client gives it up before it is sent.
	cancelled chan struct{}
	// sent says that the server has it, and approved that a person let it through.
	sent, approved bool
}

// Run relays until the server's output ends. When the client's input ends, it closes the server's.
func Run(ctx context.Context, client, server Peer, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &proxy{
		Options: options, client: &writer{to: client.To, gone: make(chan struct{})}, server: &writer{to: server.To},
		pending: map[string]*request{}, waiting: map[string]chan *message{}, rounds: map[[sha256.Size]byte]round{}, tools: map[string]*tool{},
	}
	go p.serveClient(ctx, client.From)
	err := eachLine(server.From, func(line []byte, err error) { p.fromServer(ctx, line, err) })
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, r := range p.pending {
		delete(p.pending, key)
		p.client.send(failure(r.id, codeInternal, "the server ended before it answered"))
	}
	return err
}

// serveClient takes requests in their order. Answers, cancellations and pings pass them by,
// since the request in hand may be waiting for a person.
func (p *proxy) serveClient(ctx context.Context, from io.Reader) {
	queue := make(chan *request, 256)
	go func() {
		defer close(queue)
		defer close(p.client.gone)
		_ = eachLine(from, func(line []byte, err error) { // a broken input is an input that has ended
			switch m := read(line, err); {
			case m.answers:
				p.clientAnswer(m)
			case m.err == nil && m.id == nil && m.method == cancelled:
				p.cancel(m)
			default:
				if r := p.admit(m); r != nil && r.method == "ping" {
					p.forward(r)
				} else if r != nil {
					queue <- r
				}
			}
		})
	}()
	for r := range queue {
		p.fromClient(ctx, r)
	}
	_ = p.server.to.Close() // the server may have gone first
}

func (p *proxy) call(name string) guard.Call {
	return guard.Call{Via: record.ViaProxy, Server: p.Server, Tool: name, Dir: p.Dir, NoPrompt: true}
}

func (p *proxy) notice(d record.Decision) {
	fmt.Fprintf(p.Notices, "%s: %s\n", expr.Show(expr.String(d.Tool)), d.Message())
}

type writer struct {
	mu sync.Mutex
	to io.WriteCloser
	// gone is closed once the peer can answer nothing more.
	gone chan struct{}
}

// send ignores an error: a peer that cannot be written to has gone, and its reader will say so.
func (w *writer) send(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.to.Write(line)
}

// eachLine visits each line that is not blank, with its end. Of one that is too long, it keeps only the ends.
func eachLine(from io.Reader, visit func(line []byte, err error)) error {
	const kept = 256
	reader := bufio.NewReaderSize(from, 64<<10)
	var line []byte
	var tooLong error
	for {
		piece, err := reader.ReadSlice('\n')
		if line = append(line, piece...); len(line) > guard.MaxMessage {
			tooLong = fmt.Errorf("it is larger than %d MiB", guard.MaxMessage>>20)
			line = append(line[:kept], line[len(line)-kept:]...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if err != nil {
				line = append(line, '\n') // or else the proxy's next message would run into it
			}
			visit(line, tooLong)
		}
		if line, tooLong = nil, nil; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
