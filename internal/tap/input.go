package tap

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
)

// An input lets a decoder that reads be driven by bytes that are pushed. The
// decoder runs as a coroutine, inside feed, until it wants more than there is.
type input struct {
	*bufio.Reader
	resume func() (struct{}, bool)
	stop   func()
	source source
	err    error
}

type source struct {
	data []byte
	wait func(struct{}) bool
	// taken counts the bytes read, and a read past a limit that is set fails.
	taken, limit int64
}

var errTooLong = errors.New("a header is too long")

func (s *source) Read(into []byte) (int, error) {
	for len(s.data) == 0 {
		if !s.wait(struct{}{}) {
			return 0, io.EOF
		}
	}
	if s.limit > 0 && s.taken > s.limit {
		return 0, errTooLong
	}
	n := copy(into, s.data)
	s.data, s.taken = s.data[n:], s.taken+int64(n)
	return n, nil
}

func newInput(decode func(*input) error) *input {
	in := new(input)
	in.Reader = bufio.NewReader(&in.source)
	in.resume, in.stop = iter.Pull(func(wait func(struct{}) bool) {
		// The app chooses these bytes, and must not be able to end the run with them.
		defer func() {
			if crash := recover(); crash != nil {
				in.err = fmt.Errorf("%w: %v", errCrash, crash)
			}
		}()
		in.source.wait = wait
		in.err = decode(in)
	})
	return in
}

var errCrash = errors.New("proofrig's decoder crashed; please report this")

func (in *input) feed(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	in.source.data = data
	if _, running := in.resume(); !running && in.err == nil {
		return errOther
	}
	return in.err
}

// offset counts the bytes that the decoder has consumed.
func (in *input) offset() int64 { return in.source.taken - int64(in.Buffered()) }

func (in *input) unread() int { return in.Buffered() + len(in.source.data) }

// more waits for the next message to begin.
func (in *input) more() error {
	_, err := in.Peek(1)
	return err
}
