package browser

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
)

// A refusal is the browser's answer to a command that it could not carry out,
// most often because the document that it was about has gone.
type refusal struct {
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

// A connection is the browser's debugging pipe.
type connection struct {
	commands net.Conn
	writing  sync.Mutex
	// alive ends, with a cause, when the pipe does.
	alive context.Context

	mu       sync.Mutex
	last     int64
	replies  map[int64]chan message
	handlers map[target.SessionID]func(message)
}

// connect starts to read. explain turns the pipe's end into the error of every call.
func connect(commands net.Conn, replies io.ReadCloser, explain func(error) error) *connection {
	alive, end := context.WithCancelCause(context.Background())
	c := &connection{commands: commands, alive: alive, replies: map[int64]chan message{}, handlers: map[target.SessionID]func(message){}}
	go func() {
		err := c.read(replies)
		_, _ = commands.Close(), replies.Close()
		end(explain(err))
	}()
	return c
}

func (c *connection) read(replies io.Reader) error {
	for reader := bufio.NewReaderSize(replies, 64<<10); ; {
		m, err := readMessage(reader, maxMessage)
		if err != nil {
			return err
		}
		m.unread = new(error)
		c.mu.Lock()
		reply, handle := c.replies[m.ID], c.handlers[m.Session]
		delete(c.replies, m.ID)
		c.mu.Unlock()
		if reply != nil {
			reply <- m
		} else if handle != nil && m.ID == 0 {
			handle(m)
		}
		if *m.unread != nil {
			return *m.unread
		}
	}
}

// listen gives a session's events to handle, or with nil to no one. handle must
// not wait for a reply. It has seen every earlier event by the time a call returns.
func (c *connection) listen(id target.SessionID, handle func(message)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handlers[id] = handle; handle == nil {
		delete(c.handlers, id)
	}
}

// on calls handle if a message is that event. If it cannot be read, that ends the
// connection: it may have been the error that a page must not have.
func on[E any](m message, event cdp.Event[E], handle func(E)) {
	if m.Method != event.Method {
		return
	}
	var params E
	if err := decode(m.Params, &params); err != nil {
		*m.unread = fmt.Errorf("its event %s cannot be read: %w", m.Method, err)
		return
	}
	handle(params)
}

// A session addresses one page, or with no id the browser.
type session struct {
	*connection
	id target.SessionID
	// open ends, with a cause, when there will be no more replies.
	open context.Context
	// spent, if set, counts the bytes of the results in one reading of a page, which come to maxMessage at most.
	spent *atomic.Int64
}

// send writes a command at once, and returns a way to wait for its result.
func send[P, R any](s session, command cdp.Command[P, R], params P) func(context.Context) (R, error) {
	reply := make(chan message, 1)
	s.mu.Lock()
	s.last++
	id := s.last
	s.replies[id] = reply
	s.mu.Unlock()
	s.writing.Lock()
	_ = s.commands.SetWriteDeadline(time.Now().Add(patience))
	if _, err := s.commands.Write(append(encode(message{ID: id, Session: s.id, Method: command.Method, Params: encode(params)}), 0)); err != nil {
		_ = s.commands.Close() // then no reply comes, and the caller finds out why
	}
	s.writing.Unlock()
	return func(ctx context.Context) (result R, err error) {
		select {
		case m := <-reply:
			if m.Error != nil {
				return result, fmt.Errorf("%s: %w", command.Method, m.Error)
			}
			if m.tooLong || s.spent != nil && s.spent.Add(int64(len(m.Result))) > maxMessage {
				return result, pageErrorf("there is more than %d MiB to read from the page", maxMessage>>20)
			}
			err = decode(m.Result, &result)
			return result, err
		case <-s.open.Done():
			err = context.Cause(s.open)
		case <-ctx.Done():
			err = ctx.Err()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.replies, id)
		return result, err
	}
}

func call[P, R any](ctx context.Context, s session, command cdp.Command[P, R], params P) (R, error) {
	return send(s, command, params)(ctx)
}

// A pending is a command whose result matters only if it is an error.
type pending func(context.Context) error

func post[P, R any](s session, command cdp.Command[P, R], params P) pending {
	wait := send(s, command, params)
	return func(ctx context.Context) error {
		_, err := wait(ctx)
		return err
	}
}

// await returns the first error of some commands.
func await(ctx context.Context, commands ...pending) (first error) {
	for _, wait := range commands {
		if err := wait(ctx); first == nil {
			first = err
		}
	}
	return first
}
