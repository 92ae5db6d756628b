package link

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// A Session is the divided stream.
type Session struct{ mux *yamux.Session }

// NewSession takes over a stream. One side must be the opener, and only that may call Open.
func NewSession(stream io.ReadWriteCloser, opener bool) (*Session, error) {
	config := yamux.DefaultConfig()
	// No timer may end a session: a laptop sleeps, and a container can be short of CPU.
	config.EnableKeepAlive, config.StreamOpenTimeout, config.StreamCloseTimeout = false, 0, 0
	config.ConnectionWriteTimeout = 24 * time.Hour
	config.MaxStreamWindowSize, config.LogOutput = 1<<20, io.Discard
	start := yamux.Server
	if opener {
		start = yamux.Client
	}
	mux, err := start(stream, config)
	return &Session{mux}, err
}

// Open begins a conversation.
func (s *Session) Open() (*Conn, error) { return newConn(s.mux.OpenStream()) }

// Accept waits for a conversation.
func (s *Session) Accept() (*Conn, error) { return newConn(s.mux.AcceptStream()) }

// Ended reports whether either side has hung up.
func (s *Session) Ended() bool { return s.mux.IsClosed() }

// Close ends every conversation.
func (s *Session) Close() error { return s.mux.Close() }

// A Conn is one conversation. It ends as a TCP connection does, in one direction
// or with a reset, which the streams of yamux cannot. So a reader never takes a
// stream that was cut short for a whole one.
type Conn struct {
	// Local and Remote are the ends of the connection that it stands for.
	Local, Remote netip.AddrPort

	in, out net.Conn
	closed  chan struct{}
	closing atomic.Bool
	// cut is why the peer's data ended early, and reason is why ours does.
	cut    atomic.Pointer[error]
	reason atomic.Pointer[string]
}

func newConn(stream *yamux.Stream, err error) (*Conn, error) {
	if err != nil {
		return nil, err
	}
	c := &Conn{closed: make(chan struct{})}
	var incoming, outgoing net.Conn
	c.in, incoming = net.Pipe()
	c.out, outgoing = net.Pipe()
	go c.receive(stream, incoming, outgoing)
	go c.send(stream, outgoing)
	return c, nil
}

// receive goes on after Close, or the peer could wait for ever to send.
func (c *Conn) receive(stream io.Reader, incoming, outgoing net.Conn) {
	for ended := false; ; {
		kind, body, err := ReadFrame(stream)
		switch {
		case err != nil || kind != Data && kind != end:
			cut := error(syscall.ECONNRESET)
			if err == nil && kind == failure && len(body) > 0 {
				cut = errors.New(string(body))
			}
			if !ended {
				c.cut.Store(&cut)
			}
			_, _ = incoming.Close(), outgoing.Close()
			return
		case kind == end:
			ended, _ = true, incoming.Close()
		case len(body) > 0:
			_, _ = incoming.Write(body) // fails once no one is reading
		}
	}
}

func (c *Conn) send(stream io.WriteCloser, outgoing net.Conn) {
	buffer := make([]byte, 32<<10)
	var err error
	for err == nil {
		var n int
		if n, err = outgoing.Read(buffer); n > 0 {
			err = WriteFrame(stream, Data, buffer[:n])
		}
	}
	_ = outgoing.Close()
	// If these cannot be sent, the peer sees a reset.
	if reason := c.reason.Load(); reason != nil {
		_ = WriteFrame(stream, failure, []byte(*reason))
	} else if errors.Is(err, io.EOF) {
		_ = WriteFrame(stream, end, nil)
	}
	<-c.closed
	_ = stream.Close()
}

func (c *Conn) Read(data []byte) (int, error) {
	n, err := c.in.Read(data)
	if cut := c.cut.Load(); cut != nil && errors.Is(err, io.EOF) {
		err = *cut
	}
	return n, c.explain(err)
}

func (c *Conn) Write(data []byte) (int, error) {
	n, err := c.out.Write(data)
	return n, c.explain(err)
}

func (c *Conn) explain(err error) error {
	switch {
	case !errors.Is(err, io.ErrClosedPipe):
		return err
	case c.closing.Load():
		return net.ErrClosed
	}
	return syscall.EPIPE
}

// CloseWrite ends what this side sends.
func (c *Conn) CloseWrite() error { return c.out.Close() }

// Close does not wait. What was written is still delivered.
func (c *Conn) Close() error {
	if !c.closing.Swap(true) {
		close(c.closed)
	}
	return errors.Join(c.in.Close(), c.out.Close())
}

// Finish is Close that, given an error, has the peer read that in place of the end.
func (c *Conn) Finish(err error) {
	if err != nil {
		c.reason.Store(new(err.Error()))
	}
	_ = c.Close()
}

// SetLinger makes Close a reset, if it is given 0.
func (c *Conn) SetLinger(seconds int) error {
	if seconds == 0 {
		c.reason.Store(new(""))
	}
	return nil
}

// LocalAddr gives Local.
func (c *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.Local) }

// RemoteAddr gives Remote.
func (c *Conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.Remote) }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline is as for a socket, which takes a deadline after its peer has gone.
func (c *Conn) SetReadDeadline(t time.Time) error {
	_ = c.in.SetReadDeadline(t)
	return nil
}

// SetWriteDeadline is like SetReadDeadline.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	_ = c.out.SetWriteDeadline(t)
	return nil
}
