package browser

import (
	"bufio"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/target"
)

// maxMessage bounds what is held of one message from the browser.
const maxMessage = 64 << 20

// A message is a command, its reply or an event of the DevTools protocol.
type message struct {
	ID      int64            `json:"id,omitzero"`
	Session target.SessionID `json:"sessionId,omitempty"`
	Method  string           `json:"method,omitempty"`
	Params  jsonv2.Value     `json:"params,omitzero"`
	Result  jsonv2.Value     `json:"result,omitzero"`
	Error   *refusal         `json:"error,omitzero"`

	// tooLong marks a page's message of which only the ID and the session were read.
	tooLong bool
	// unread is where a handler says that it could not read the event.
	unread *error
}

// The browser writes a reply's id first, and any message's session last.
var (
	idInFront     = regexp.MustCompile(`^\{"id":(\d+),`)
	sessionBehind = regexp.MustCompile(`,"sessionId":"(\w+)"\}\x00$`)
)

// readMessage reads up to a NUL. It passes over a page's message of more than limit
// bytes, since one page must not be the end of a browser that others share.
func readMessage(pipe *bufio.Reader, limit int) (m message, err error) {
	const edge = 128
	var data, front []byte
	for err := bufio.ErrBufferFull; err != nil; {
		var piece []byte
		if piece, err = pipe.ReadSlice(0); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return m, err
		}
		if data = append(data, piece...); front == nil && len(data) > limit {
			front = slices.Clone(data[:min(edge, len(data))])
		}
		if front != nil {
			data = slices.Clone(data[max(0, len(data)-edge):])
		}
	}
	if front == nil {
		err = decode(data[:len(data)-1], &m)
		return m, err
	}
	session := sessionBehind.FindSubmatch(data)
	if session == nil {
		return m, errors.New("it sent a message that is too long to read")
	}
	m.Session, m.tooLong = target.SessionID(session[1]), true
	if id := idInFront.FindSubmatch(front); id != nil {
		m.ID, err = strconv.ParseInt(string(id[1]), 10, 64)
	}
	return m, err
}

// decode lets pass the halves of characters that a page's strings can hold.
func decode[T any](data []byte, into *T) error {
	return jsonv2.Unmarshal(data, into, jsonv2.AllowInvalidUTF8(true))
}

func encode[T any](value T) []byte {
	data, _ := jsonv2.Marshal(value, jsonv2.AllowInvalidUTF8(true)) // the types are ours, and all can be written
	return data
}
