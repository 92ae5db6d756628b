package grant

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"

	"proofrig/internal/redact"
)

// A replacement is one form of a secret, and what the app gets in its place.
type replacement struct{ form, with []byte }

func (g *Grant) replacements() (all []replacement) {
	for _, s := range g.secrets {
		// A shorter one would be found in innocent text, and could be guessed anyway.
		if len(s.hosts) > 0 && len(s.value) >= redact.ShortestAnywhere {
			all = append(all, s.replacedBy(s.placeholder)...)
		}
	}
	return all
}

func (s *secret) replacedBy(text string) (all []replacement) {
	escaped := jsonText(s.value)
	forms := append(redact.Forms(s.value), url.QueryEscape(s.value), url.PathEscape(s.value), escaped, strings.ReplaceAll(escaped, "/", `\/`))
	for _, form := range slices.Compact(slices.Sorted(slices.Values(forms))) {
		all = append(all, replacement{[]byte(form), []byte(text)})
	}
	return all
}

// Conceal passes on what is written, less the secrets whose values the app is given.
// It is for streams that must flow and stay intact. Close passes on what it held back.
func (g *Grant) Conceal(to io.Writer) io.WriteCloser {
	c := &concealer{to: to}
	for _, s := range g.secrets {
		if len(s.hosts) == 0 && !g.withheld && len(s.value) >= redact.ShortestAnywhere {
			c.all = append(c.all, s.replacedBy(redact.Mask)...)
		}
	}
	return c
}

type concealer struct {
	to  io.Writer
	all []replacement
	// mu guards held, as what a command has left in the background may still write.
	mu   sync.Mutex
	held []byte
}

func (c *concealer) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ready []byte
	if ready, c.held = split(replace(slices.Concat(c.held, data), c.all), c.all); len(ready) == 0 {
		return len(data), nil
	}
	_, err := c.to.Write(ready)
	return len(data), err
}

func (c *concealer) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held) > 0 {
		_, err = c.to.Write(c.held)
	}
	c.held = nil
	return err
}

// split parts data from any end of it that could be the start of a secret.
func split(data []byte, all []replacement) (ready, held []byte) {
	keep := 0
	for _, r := range all {
		for size := min(len(r.form)-1, len(data)); size > keep; size-- {
			if bytes.HasSuffix(data, r.form[:size]) {
				keep = size
			}
		}
	}
	return data[:len(data)-keep], data[len(data)-keep:]
}

// scrub puts the placeholders back wherever a response echoes a secret.
func (g *Grant) scrub(response *http.Response) error {
	if encoding := strings.Join(response.Header.Values("Content-Encoding"), ", "); encoding != "" && encoding != "identity" {
		return errors.New("the host compressed its answer when asked not to, so it cannot be checked for the secret")
	}
	all := g.replacements()
	replaceInHeader(response.Header, all)
	if stream, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		// A frame has a length, so what takes the secret's place must be as long.
		for i, r := range all {
			all[i].with = bytes.Repeat([]byte("*"), len(r.form))
		}
		response.Body = struct {
			io.Reader
			io.WriteCloser
		}{&scrubber{from: stream, all: all}, stream}
		return nil
	}
	if response.Body != http.NoBody {
		response.Header.Del("Content-Length")
		// The transport fills in the trailers as the body ends.
		body := &scrubber{from: response.Body, all: all, ended: func() { replaceInHeader(response.Trailer, all) }}
		response.Body, response.ContentLength = readCloser{body, response.Body}, -1
	}
	return nil
}

// scrubInterim covers the responses that come before the final one, such as early hints. A
// reverse proxy passes those on by a hook of its own, which runs after this one.
func (g *Grant) scrubInterim(request *http.Request) *http.Request {
	return request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			replaceInHeader(http.Header(header), g.replacements())
			return nil
		},
	}))
}

func replaceInHeader(header http.Header, all []replacement) {
	for _, values := range header {
		for i, value := range values {
			values[i] = string(replace([]byte(value), all))
		}
	}
}

func replace(data []byte, all []replacement) []byte {
	for _, r := range all {
		if bytes.Contains(data, r.form) {
			data = bytes.ReplaceAll(data, r.form, r.with)
		}
	}
	return data
}

// A scrubber holds back only what could be the start of a secret, so that a
// stream still flows.
type scrubber struct {
	from        io.Reader
	all         []replacement
	ready, held []byte
	err         error
	// ended, if set, is called when there is no more to read.
	ended func()
}

func (s *scrubber) Read(into []byte) (int, error) {
	for len(s.ready) == 0 && s.err == nil && len(into) > 0 {
		var n int
		if n, s.err = s.from.Read(into); s.err != nil && s.ended != nil {
			s.ended()
		}
		data := replace(slices.Concat(s.held, into[:n]), s.all)
		if s.ready, s.held = split(data, s.all); errors.Is(s.err, io.EOF) {
			s.ready, s.held = data, nil
		}
	}
	n := copy(into, s.ready)
	if s.ready = s.ready[n:]; len(s.ready) > 0 {
		return n, nil
	}
	return n, s.err
}
