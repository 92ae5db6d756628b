package junit

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"proofrig/internal/textfile"
)

// maxAttributes bounds those of one element, which the decoder holds all at once.
const maxAttributes = 100_000

// tokens reads XML as test runners write it.
type tokens struct {
	data    []byte
	decoder *xml.Decoder
}

func newTokens(data []byte) (*tokens, error) {
	data = textfile.Clean(data)
	if declared := regexp.MustCompile(`^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']+)`).FindSubmatch(data); declared != nil && !utf8.Valid(data) {
		encoding, name := charset.Lookup(string(declared[1]))
		if encoding == nil {
			return nil, fmt.Errorf("its encoding %.40q is unknown; write it as UTF-8", declared[1])
		}
		if !strings.HasPrefix(name, "utf") {
			data, _ = encoding.NewDecoder().Bytes(data) // it replaces what it cannot read
		}
	}
	if bytes.Contains(data[:min(len(data), 2)], []byte{0}) {
		return nil, errors.New("it is not XML in UTF-8; UTF-16 needs a byte order mark")
	}
	// Runners copy a test's output, colour codes and all, though XML forbids those.
	data = bytes.Map(func(c rune) rune {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == 0xfffe || c == 0xffff || c == utf8.RuneError {
			return '?'
		}
		return c
	}, data)
	data = bytes.ReplaceAll(data, []byte("&#27;"), []byte("?"))
	t := &tokens{data, xml.NewDecoder(bytes.NewReader(data))}
	t.decoder.CharsetReader = func(_ string, utf8 io.Reader) (io.Reader, error) { return utf8, nil }
	return t, nil
}

func (t *tokens) next() (xml.Token, error) {
	if rest, isTag := bytes.CutPrefix(t.data[t.decoder.InputOffset():], []byte("<")); isTag && !bytes.HasPrefix(rest, []byte("!")) {
		if tag, _, _ := bytes.Cut(rest, []byte("<")); len(tag) > maxAttributes && countAttributes(tag) > maxAttributes {
			return nil, fmt.Errorf("an element has more than %d attributes", maxAttributes)
		}
	}
	token, err := t.decoder.Token()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && strings.HasPrefix(syntax.Msg, "unexpected EOF") {
		return nil, fmt.Errorf("it is cut short at line %d, as if the tests had not finished", syntax.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not XML: %w", err)
	}
	return token, err
}

func countAttributes(tag []byte) (count int) {
	var quote byte
	for _, c := range tag {
		switch {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'':
			quote, count = c, count+1
		case c == '>':
			return count
		}
	}
	return count
}
