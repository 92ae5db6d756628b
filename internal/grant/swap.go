package grant

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/gate"
)

// maxBody bounds a request's body in which placeholders are swapped. A longer one
// goes out as it is.
const maxBody = 8 << 20

// The refusals of a request that carries a secret.
var (
	ErrSpent     = errors.New("it has been sent as often as its requests: allows")
	ErrCleartext = errors.New("it is not sent without TLS, unless its hosts: names the port")
)

// proxy passes requests on to the hosts of secrets.
func (g *Grant) proxy(refused func(gate.Destination, error)) http.Handler {
	return &httputil.ReverseProxy{
		// The app's own headers are its to send.
		Rewrite: func(r *httputil.ProxyRequest) {
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		Transport: swapper{g}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				refused(gate.DestinationOf(r.URL), err)
			}
			status := http.StatusBadGateway
			if errors.Is(err, ErrSpent) {
				status = http.StatusTooManyRequests
			} else if errors.Is(err, ErrCleartext) || errors.Is(err, gate.ErrPrivate) {
				status = http.StatusForbidden
			}
			// The error could quote the request as it was sent.
			http.Error(w, "proofrig did not pass this request on; the timeline says why", status)
		},
	}
}

type swapper struct{ *Grant }

func (g swapper) RoundTrip(request *http.Request) (*http.Response, error) {
	to, request := gate.DestinationOf(request.URL), request.Clone(request.Context())
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(io.LimitReader(request.Body, maxBody+1)); err != nil {
			return nil, err
		}
		if len(body) > maxBody {
			request.Body, body = readCloser{io.MultiReader(bytes.NewReader(body), request.Body), request.Body}, nil
		}
	}
	for _, s := range g.secrets {
		covering := slices.DeleteFunc(slices.Clone(s.hosts), func(p gate.Pattern) bool { return !p.Covers(to) })
		if g.withheld || len(covering) == 0 || !s.swap(request, &body) {
			continue
		}
		if request.URL.Scheme != "https" && !slices.ContainsFunc(covering, gate.Pattern.HasPort) {
			return nil, fmt.Errorf("the secret %s: %w", s.name, ErrCleartext)
		}
		if s.used.Add(1) > s.most {
			return nil, fmt.Errorf("the secret %s: %w (%d in a run)", s.name, ErrSpent, s.most)
		}
	}
	if body != nil {
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	}
	// A host may echo a secret, so its answer must be readable.
	request.Header.Set("Accept-Encoding", "identity")
	request.Header.Del("Sec-Websocket-Extensions")
	response, err := g.transport().RoundTrip(g.scrubInterim(request))
	if err != nil {
		return nil, err
	}
	if err := g.scrub(response); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// swap puts the value in the placeholder's place, written as each place needs,
// and reports whether there was one.
func (s *secret) swap(request *http.Request, body *[]byte) (found bool) {
	replace := func(text, value string) string {
		found = found || strings.Contains(text, s.placeholder)
		return strings.ReplaceAll(text, s.placeholder, value)
	}
	for _, values := range request.Header {
		for i, value := range values {
			values[i] = replace(value, s.value)
			scheme, encoded, _ := strings.Cut(value, " ")
			if pair, err := base64.StdEncoding.DecodeString(encoded); err == nil && strings.EqualFold(scheme, "Basic") && bytes.Contains(pair, []byte(s.placeholder)) {
				values[i] = scheme + " " + base64.StdEncoding.EncodeToString([]byte(replace(string(pair), s.value)))
			}
		}
	}
	u := request.URL
	u.RawPath, u.Path, u.RawQuery = replace(u.EscapedPath(), url.PathEscape(s.value)), replace(u.Path, s.value), replace(u.RawQuery, url.QueryEscape(s.value))
	value := s.value
	if kind := request.Header.Get("Content-Type"); strings.Contains(kind, "json") {
		value = jsonText(value)
	} else if strings.Contains(kind, "urlencoded") {
		value = url.QueryEscape(value)
	}
	if *body != nil {
		*body = []byte(replace(string(*body), value))
	}
	return found
}

func jsonText(text string) string {
	quoted := expr.JSON(expr.String(text))
	return quoted[1 : len(quoted)-1]
}
