// Package link is how the supervisor talks to the first process of a container,
// over that process's standard input and output.
//
// The one stream is divided into many. The supervisor opens one for each request,
// and sends a Request on it. What follows the Reply depends on the Op.
package link

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxFrame bounds what either side can make the other hold in memory.
const maxFrame = 8 << 20

// A Kind says what a frame holds.
type Kind byte

// The kinds of frame.
const (
	Message Kind = iota + 1
	Data
	Stderr
	end
	failure
)

// WriteFrame writes a frame with one call of Write.
func WriteFrame(w io.Writer, kind Kind, body []byte) error {
	if len(body) > maxFrame {
		return fmt.Errorf("a message of %d bytes is too long for the sandbox", len(body))
	}
	frame := append(make([]byte, 0, 5+len(body)), byte(kind))
	_, err := w.Write(append(binary.BigEndian.AppendUint32(frame, uint32(len(body))), body...))
	return err
}

// ReadFrame reads one frame, and nothing after it.
func ReadFrame(r io.Reader) (Kind, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxFrame {
		return 0, nil, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	if errors.Is(err, io.EOF) { // which callers take for a clean end
		err = io.ErrUnexpectedEOF
	}
	return Kind(header[0]), body, err
}

// Send writes a message.
func Send[T any](w io.Writer, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return WriteFrame(w, Message, body)
}

// Receive reads a message.
func Receive[T any](r io.Reader) (message T, err error) {
	kind, body, err := ReadFrame(r)
	if err != nil {
		return message, err
	}
	if kind != Message {
		return message, fmt.Errorf("a frame of kind %d came in place of a message", kind)
	}
	err = json.Unmarshal(body, &message)
	return message, err
}
