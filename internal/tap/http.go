package tap

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"proofrig/internal/seen"
)

const maxHeader = 1 << 20

// HTTP reads HTTP/1 and HTTP/2 in the clear, and counts any other protocol.
func HTTP(l *link) decoder { return &httpDecoder{link: l, streams: map[uint32]*seen.Request{}} }

type httpDecoder struct {
	*link
	// pending are HTTP/1's requests that have no final response yet.
	pending []*seen.Request
	streams map[uint32]*seen.Request
	// spoken says that the client has begun with HTTP, and second that it is HTTP/2.
	spoken, second bool
}

func (*httpDecoder) holds() seen.Kind { return seen.Requests }

func (d *httpDecoder) abandon(reason string) {
	for _, request := range d.streams {
		d.pending = append(d.pending, request)
	}
	for _, request := range d.pending {
		d.log.Finish(request, func() {
			if request.Status == 0 {
				request.Failure = reason
			}
		})
	}
	d.pending, d.streams = nil, nil
}

// sniff reads as little as tells a request line from another protocol.
func sniff(in *input) error {
	const longestMethod, mostBlank = 24, 16
	for n, blank := 1, 0; n <= blank+longestMethod; n++ {
		start, err := in.Peek(n)
		if err != nil {
			return err
		}
		switch c := start[n-1]; {
		case start[0] == handshakeRecord:
			return errors.New("it is encrypted with TLS")
		case n == blank+1 && blank < mostBlank && (c == '\r' || c == '\n'): // servers pass over these
			blank++
		case n > blank+1 && (c == ' ' || c == '\t'):
			return sniffVersion(in, n)
		case !httpguts.IsTokenRune(rune(c)):
			return errNotHTTP
		}
	}
	return errNotHTTP
}

func sniffVersion(in *input, from int) error {
	for n := from + 1; n <= in.Size(); n++ {
		line, err := in.Peek(n)
		if err != nil {
			return err
		} else if line[n-1] != '\n' {
			continue
		}
		// HTTP/0.9 has no version, and its answer no header.
		if text := string(line); !strings.Contains(text, "HTTP/") && !strings.HasPrefix(strings.TrimSpace(text), "GET /") {
			return errNotHTTP
		}
		break
	}
	return nil
}

func (d *httpDecoder) client(in *input) error {
	if err := sniff(in); err != nil {
		return err
	}
	d.spoken = true
	for {
		if err := skipBlankLines(in); err != nil {
			return err
		}
		if start, _ := in.Peek(4); string(start) == "PRI " {
			return d.client2(in)
		}
		in.source.limit = in.offset() + maxHeader
		read, err := http.ReadRequest(in.Reader)
		if in.source.limit = 0; err != nil {
			return err
		}
		if len(d.pending) >= maxPending {
			return errTooManyPending
		}
		request := &seen.Request{Head: d.head(), Method: read.Method, Host: read.Host, Target: read.URL.RequestURI(), Sent: seen.Message{Header: read.Header}}
		d.pending = append(d.pending, request)
		d.log.Begin(request, true)
		if err := d.body(request, &request.Sent, read.Body); err != nil {
			return err
		}
	}
}

// skipBlankLines passes what some clients send after a body.
func skipBlankLines(in *input) error {
	for {
		next, err := in.Peek(1)
		if err != nil || next[0] != '\r' && next[0] != '\n' {
			return err
		}
		_, _ = in.Discard(1) // it is buffered
	}
}

// A bodyWriter adds to one side of an exchange.
type bodyWriter struct {
	log     *seen.Log
	request *seen.Request
	message *seen.Message
}

func (w bodyWriter) Write(data []byte) (int, error) {
	w.log.Update(w.request, func() { _, _ = w.message.Write(data) })
	return len(data), nil
}

func (d *httpDecoder) body(request *seen.Request, message *seen.Message, body io.Reader) error {
	_, err := io.Copy(bodyWriter{d.log, request, message}, body)
	d.log.Update(request, func() { message.Whole = err == nil })
	return err
}

func (d *httpDecoder) server(in *input) error {
	for {
		first, err := in.Peek(1)
		switch {
		case err != nil:
			return err
		case d.second, !d.spoken && first[0] == 0: // the length of a first frame
			return d.server2(in)
		case !d.spoken:
			return errOther // a greeting
		case len(d.pending) == 0:
			_, _ = in.Discard(in.Buffered()) // a last word before closing; what the client sends still counts
		default:
			if err := d.response(in, d.pending[0]); err != nil {
				return err
			}
		}
	}
}

func (d *httpDecoder) response(in *input, request *seen.Request) error {
	in.source.limit = in.offset() + maxHeader
	read, err := http.ReadResponse(in.Reader, &http.Request{Method: request.Method})
	if in.source.limit = 0; err != nil {
		return err
	}
	switched := read.StatusCode == http.StatusSwitchingProtocols
	if switched && strings.EqualFold(read.Header.Get("Upgrade"), "h2c") {
		d.second, d.streams[1], d.pending = true, request, d.pending[1:]
		return nil
	}
	if read.StatusCode < http.StatusOK && !switched {
		return nil // the final response follows
	}
	d.log.Update(request, func() { request.Status, request.Response.Header = read.StatusCode, read.Header })
	d.log.Answered(request)
	if switched || request.Method == http.MethodConnect && read.StatusCode < http.StatusMultipleChoices {
		return errOther
	}
	err = d.body(request, &request.Response, read.Body)
	d.pending = d.pending[1:]
	d.log.Finish(request, func() { addTrailers(request, read.Trailer) })
	return err
}

// addTrailers puts them among the response's headers, as gRPC gives its result in them.
func addTrailers(request *seen.Request, trailers http.Header) {
	for name, values := range trailers {
		if len(values) > 0 { // or it was only announced
			request.Response.Header[name] = values
		}
	}
}
