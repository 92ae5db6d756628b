// Package resp reads and writes Redis's protocol, in versions 2 and 3.
package resp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"proofrig/internal/expr"
)

// Limits on one message.
const (
	maxBytes = 32 << 20
	maxDepth = 32
)

// ErrProtocol wraps every error that is not the reader's own.
var ErrProtocol = errors.New("not the Redis protocol, or past its limits")

// A Refusal is an error reply.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Encode writes a command.
func Encode(command []string) []byte {
	out := fmt.Appendf(nil, "*%d\r\n", len(command))
	for _, arg := range command {
		out = fmt.Appendf(out, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return out
}

// Read reads one message. An error reply is a Refusal, or text if it is nested.
func Read(input *bufio.Reader) (expr.Value, error) {
	message, err := ReadMessage(input)
	return message.Value, err
}

// A Message is one of a server's, with what its value does not show.
type Message struct {
	Value  expr.Value
	Pushed bool
	// Refusals are the items of a list that are errors, by their place.
	Refusals map[int]Refusal
}

// ReadMessage is Read, with more about the message.
func ReadMessage(input *bufio.Reader) (Message, error) {
	r := &reader{input: input, left: maxBytes}
	value, kind, err := r.value(0)
	switch {
	case err != nil:
		return Message{}, err
	case isError(kind):
		return Message{}, Refusal(expr.Text(value))
	}
	return Message{value, kind == '>', r.refusals}, nil
}

func isError(kind byte) bool { return kind == '-' || kind == '!' }

// ReadCommand reads what a client sends: an array, or a line of words.
func ReadCommand(input *bufio.Reader) ([]string, error) {
	r := &reader{input: input, left: maxBytes}
	if first, err := input.Peek(1); err != nil {
		return nil, err
	} else if first[0] != '*' {
		line, err := r.line()
		if err != nil {
			return nil, err
		}
		return words(line)
	}
	value, _, err := r.value(0)
	items, _ := value.(expr.List)
	command := make([]string, len(items))
	for i, item := range items {
		text, ok := item.(expr.String)
		if !ok {
			return nil, fmt.Errorf("%w: a command holds %s", ErrProtocol, item.Kind())
		}
		command[i] = string(text)
	}
	return command, err
}

type reader struct {
	input    *bufio.Reader
	left     int
	refusals map[int]Refusal
}

func (r *reader) spend(size int) error {
	if size > r.left {
		return fmt.Errorf("%w: a message is over %d MiB", ErrProtocol, maxBytes>>20)
	}
	r.left -= size
	return nil
}

func (r *reader) line() (string, error) {
	var line []byte
	for {
		piece, err := r.input.ReadSlice('\n')
		line = append(line, piece...)
		if err := r.spend(len(piece)); err != nil {
			return "", err
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimRight(string(line), "\r\n"), err
		}
	}
}

// streamed is the size of a string or an aggregate that does not say how long it is.
const streamed = -2

// value also returns the byte that gave its type.
func (r *reader) value(depth int) (expr.Value, byte, error) {
	for {
		line, err := r.line()
		if err != nil {
			return nil, 0, err
		}
		if line == "" || depth > maxDepth {
			return nil, 0, ErrProtocol
		}
		if line[0] != '|' {
			value, err := r.typed(line[0], line[1:], depth)
			return value, line[0], err
		}
		// Attributes only annotate what follows.
		if _, err := r.typed('%', line[1:], depth+1); err != nil {
			return nil, 0, err
		}
	}
}

// typed reads a value, of whose first line text is the rest.
func (r *reader) typed(kind byte, text string, depth int) (expr.Value, error) {
	size, err := strconv.Atoi(text)
	switch {
	case kind == '_', size == -1 && (kind == '$' || kind == '*'):
		return expr.Null{}, nil
	case kind == '#' && (text == "t" || text == "f"):
		return expr.Bool(text == "t"), nil
	case kind == ':', kind == ',', kind == '(':
		return expr.NumberOrText(strings.TrimPrefix(text, "+")), nil
	case kind == '+', kind == '-':
		return expr.String(text), nil
	case kind == '$' && text == "?":
		return r.chunks()
	case text == "?":
		return r.aggregate(kind, streamed, depth)
	case err != nil || size < 0 || size > maxBytes:
		return nil, fmt.Errorf("%w: %s", ErrProtocol, expr.Show(expr.String(string(kind)+text)))
	case kind == '$', kind == '=', kind == '!':
		if text, err = r.bulk(size); kind == '=' {
			_, text, _ = strings.Cut(text, ":") // after the format, such as txt
		}
		return expr.String(text), err
	}
	return r.aggregate(kind, size, depth)
}

// chunks reads a streamed string.
func (r *reader) chunks() (expr.Value, error) {
	var whole strings.Builder
	for {
		line, err := r.line()
		if err != nil || line == ";0" {
			return expr.String(whole.String()), err
		}
		size, err := strconv.Atoi(strings.TrimPrefix(line, ";"))
		if err != nil || line[0] != ';' || size < 0 {
			return nil, fmt.Errorf("%w: a streamed string does not end", ErrProtocol)
		}
		chunk, err := r.bulk(size)
		if err != nil {
			return nil, err
		}
		whole.WriteString(chunk)
	}
}

func (r *reader) bulk(size int) (string, error) {
	if err := r.spend(size); err != nil {
		return "", err
	}
	var text bytes.Buffer // grows as the bytes come, whatever size was claimed
	if _, err := io.CopyN(&text, r.input, int64(size)+2); err != nil {
		return "", err
	}
	if !bytes.HasSuffix(text.Bytes(), []byte("\r\n")) {
		return "", fmt.Errorf("%w: a string is longer than it says", ErrProtocol)
	}
	return string(text.Bytes()[:size]), nil
}

func (r *reader) aggregate(kind byte, size, depth int) (expr.Value, error) {
	if kind != '%' && kind != '*' && kind != '~' && kind != '>' {
		return nil, fmt.Errorf("%w: no type %q", ErrProtocol, kind)
	} else if kind == '%' && size != streamed {
		size *= 2
	}
	items := expr.List{}
	for len(items) != size {
		if next, _ := r.input.Peek(1); size == streamed && string(next) == "." {
			if _, err := r.line(); err != nil {
				return nil, err
			}
			break
		}
		item, itemKind, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if depth == 0 && isError(itemKind) {
			if r.refusals == nil {
				r.refusals = map[int]Refusal{}
			}
			r.refusals[len(items)] = Refusal(expr.Text(item))
		}
		items = append(items, item)
	}
	if kind != '%' {
		return items, nil
	} else if len(items)%2 == 1 {
		return nil, fmt.Errorf("%w: a map has a key with no value", ErrProtocol)
	}
	m := new(expr.Map)
	for i := 0; i < len(items); i += 2 {
		m.Set(expr.Text(items[i]), items[i+1])
	}
	return m, nil
}
