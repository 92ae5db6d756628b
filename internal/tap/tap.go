// Package tap reads the protocols that pass over a wire.
//
// A tap only watches: every byte goes on as it came, whatever the decoder makes
// of it. A decoder sees each piece before its receiver does, so an entry is in the
// log before anything that it causes. Once a decoder is lost, the log is told, and
// the rest of the connection is counted.
package tap

import (
	"errors"
	"fmt"
	"net"
	"sync"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
	"proofrig/internal/wire"
)

// A Protocol starts the decoder of one connection.
type Protocol func(*link) decoder

// A decoder's two halves take turns, and never run at the same moment.
type decoder interface {
	// client and server read one direction until it ends.
	client(*input) error
	server(*input) error
	// abandon finishes whatever still awaits an answer.
	abandon(reason string)
	// holds is the kind that its connection is for.
	holds() seen.Kind
}

// errOther ends a decoder whose connection is, from here on, of no kind in seen.
var errOther = errors.New("another protocol")

// errNotHTTP is errOther for a client that does not begin as HTTP does. The server has the
// last word on that: some take a request with no version, or one after a proxy's header.
var errNotHTTP = fmt.Errorf("%w than HTTP", errOther)

var (
	errEncrypted = errors.New("it is encrypted")
	errUnasked   = errors.New("the server said something that was not asked for")
)

// handshakeRecord is the first byte of TLS.
const handshakeRecord = 22

// maxPending bounds what one connection may have sent and not had answered.
const maxPending = 100_000

var errTooManyPending = fmt.Errorf("over %d messages await an answer", maxPending)

// A link is where a decoder reports.
type link struct {
	log   *seen.Log
	route wire.Route
}

func (l *link) head() seen.Head { return seen.Head{From: l.route.From, To: l.route.To} }

// A Conn is a client's connection, watched.
type Conn struct {
	net.Conn
	link

	mu       sync.Mutex
	decoder  decoder
	up, down *input
	// rest is set once the decoder has given up.
	rest   *seen.Traffic
	closed bool
	// unheard is the rest of how the server would begin, if it took for HTTP what the decoder did not.
	unheard string
}

// Watch returns client with a tap on it. With no protocol, it only counts.
func Watch(client net.Conn, log *seen.Log, route wire.Route, protocol Protocol) *Conn {
	c := &Conn{Conn: client, link: link{log, route}}
	if protocol != nil {
		c.decoder = protocol(&c.link)
		c.up, c.down = newInput(c.decoder.client), newInput(c.decoder.server)
	}
	return c
}

// Outside returns client with a tap that counts what passes to an allowed host.
func Outside(client net.Conn, log *seen.Log, route wire.Route) *Conn {
	c := Watch(client, log, route, nil)
	c.rest = &seen.Traffic{Head: c.head(), Port: route.Port, Outside: true}
	log.Begin(c.rest, false)
	return c
}

func (c *Conn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.watch(data[:n], nil)
	return n, err
}

func (c *Conn) Write(data []byte) (int, error) {
	c.watch(nil, data)
	return c.Conn.Write(data)
}

// CloseWrite implements wire.HalfCloser.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	if c.decoder != nil {
		c.down.stop() // the end of some responses is the end of the connection
	}
	c.mu.Unlock()
	return wire.CloseWrite(c.Conn)
}

// NetConn returns the connection under the tap.
func (c *Conn) NetConn() net.Conn { return c.Conn }

// Close ends the tap too.
func (c *Conn) Close() error {
	c.mu.Lock()
	if !c.closed && c.rest != nil {
		c.log.Finish(c.rest, func() {})
	}
	c.stop("the connection closed before there was an answer")
	c.closed = true
	c.mu.Unlock()
	return c.Conn.Close()
}

func (c *Conn) stop(reason string) {
	if c.decoder != nil {
		c.up.stop()
		c.down.stop()
		c.decoder.abandon(reason)
		c.decoder = nil
	}
}

// watch takes what was sent, or else what was received.
func (c *Conn) watch(sent, received []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(sent)+len(received) == 0 || c.closed {
		return
	}
	var err error
	out, back := len(sent), len(received)
	if c.decoder != nil {
		if err = errors.Join(c.up.feed(sent), c.down.feed(received)); err == nil {
			return
		}
		out, back = c.up.unread(), c.down.unread()
	}
	if c.rest == nil {
		c.rest = &seen.Traffic{Head: c.head(), Port: c.route.Port}
		if err != nil && !errors.Is(err, errOther) {
			c.rest.Hides, c.rest.Reason = c.decoder.holds(), expr.Cut(err.Error(), 200)
		}
		if errors.Is(err, errNotHTTP) {
			c.unheard = "HTTP/1."
		}
		c.stop("its answer could not be decoded")
		c.log.Begin(c.rest, false)
	}
	c.hear(received)
	c.log.Pass(c.rest, out, back)
}

func (c *Conn) hear(received []byte) {
	n := min(len(received), len(c.unheard))
	if n == 0 {
		return
	} else if string(received[:n]) != c.unheard[:n] {
		c.unheard = ""
	} else if c.unheard = c.unheard[n:]; c.unheard == "" {
		c.log.Update(c.rest, func() {
			c.rest.Hides, c.rest.Reason = seen.Requests, "it did not begin like HTTP, yet was answered in it"
		})
	}
}
