package meter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"

	"proofrig/internal/grant"
)

// maxBody bounds a request, an answer that is not streamed, and one event of a stream.
const maxBody = 64 << 20

// A Route is the way to one API.
type Route struct {
	API API
	// Upstream is where requests go. Their paths are added to its own, less Trim.
	Upstream *url.URL
	Trim     string
	// Placeholder is what the agent holds, and Key what the API gets.
	Key, Placeholder string
	Transport        http.RoundTripper
	// Refused is told why a request went no further.
	Refused func(error)
}

// A Proxy is the http.Handler that an agent takes for an API.
type Proxy struct {
	Route
	meter        *Meter
	billed, free *regexp.Regexp
}

// Proxy returns the handler for a route.
func (m *Meter) Proxy(route Route) *Proxy {
	p := &Proxy{Route: route, meter: m}
	p.billed, p.free = route.API.endpoints()
	return p
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		// This status makes clients fall back to plain requests.
		p.refuse(w, http.StatusUpgradeRequired, errors.New("the usage of a WebSocket cannot be counted"))
		return
	}
	select {
	case p.meter.slots <- struct{}{}:
		defer func() { <-p.meter.slots }()
	case <-r.Context().Done():
		return
	}
	c, err := p.read(r)
	if err != nil {
		p.refuse(w, http.StatusForbidden, err)
		return
	}
	if spent := p.meter.admit(c); spent != nil {
		p.refuse(w, http.StatusPaymentRequired, spent)
		p.meter.halt()
		return
	}
	a := &answer{meter: p.meter, call: c}
	defer a.close()
	(&httputil.ReverseProxy{
		Transport: scrubbing(p.Route), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { p.direct(r, c.body) },
		ModifyResponse: func(response *http.Response) error {
			if err := a.open(response); err != nil {
				return err
			}
			return grant.Scrub(response, p.Key, p.Placeholder)
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() != nil {
				a.begun = true // to hang up early must not be a way to ask for nothing
				return
			}
			if failed, ok := errors.AsType[*url.Error](err); ok {
				err = failed.Err // the URL may hold the key
			}
			p.refuse(w, http.StatusBadGateway, errors.New(strings.ReplaceAll(err.Error(), p.Key, p.Placeholder)))
		},
	}).ServeHTTP(w, r)
}

// scrubbing is a route's transport, which keeps the key out of responses such as early hints.
type scrubbing Route

func (s scrubbing) RoundTrip(request *http.Request) (*http.Response, error) {
	return s.Transport.RoundTrip(grant.ScrubInterim(request, s.Key, s.Placeholder))
}

func (p *Proxy) read(r *http.Request) (call, error) {
	plain, err := decode(r.Body, r.Header)
	if err != nil {
		return call{}, err
	}
	defer plain.Close()
	body, err := readAll(plain)
	if err != nil {
		return call{}, err
	}
	c, err := p.understand(r, body)
	if err != nil {
		return c, err
	}
	return c, p.swap(r)
}

func readAll(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxBody+1))
	if len(data) > maxBody {
		err = fmt.Errorf("a body is larger than %d MiB", maxBody>>20)
	}
	return data, err
}

func (p *Proxy) direct(r *httputil.ProxyRequest, body []byte) {
	r.Out.URL.Path, r.Out.URL.RawPath = strings.TrimPrefix(r.Out.URL.Path, p.Trim), ""
	r.SetURL(p.Upstream)
	r.Out.Header.Set("Accept-Encoding", "gzip")
	r.Out.Body, r.Out.ContentLength, r.Out.TransferEncoding, r.Out.Trailer = nil, int64(len(body)), nil, nil
	if len(body) > 0 {
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
	}
}

// refuse answers in the shape that the clients of all three APIs show to their users.
func (p *Proxy) refuse(w http.ResponseWriter, status int, reason error) {
	if !errors.Is(reason, context.Canceled) {
		p.Refused(reason)
	}
	type problem struct {
		Type    string `json:"type"`
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	if status != http.StatusBadGateway {
		w.Header().Set("X-Should-Retry", "false")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // the agent may have gone
		Type  string  `json:"type"`
		Error problem `json:"error"`
	}{"error", problem{"proofrig_gate", status, "proofrig did not pass this request on: " + reason.Error()}})
}
