package browser

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"proofrig/internal/wire"
)

// maxHeaders is as much of a response's headers as Chromium takes.
const maxHeaders = 256 << 10

// A Network is all that a tab's pages can reach.
type Network interface {
	// Dial connects to a host. Its error is quoted when a page cannot be loaded.
	Dial(ctx context.Context, host string, port int) (net.Conn, error)
	// Amend may change the headers of a plain HTTP request.
	Amend(host string, port int, header http.Header)
}

// A proxy is one tab's way out of the sandbox.
type proxy struct {
	address string
	server  *http.Server
	stop    context.CancelFunc

	mu        sync.Mutex
	network   Network
	sensitive func(string)
	// failures holds the latest error of each host and port.
	failures map[string]string
}

func newProxy(listener net.Listener) *proxy {
	ctx, stop := context.WithCancel(context.Background())
	p := &proxy{address: "http://" + listener.Addr().String(), stop: stop, failures: map[string]string{}}
	p.server = &http.Server{Handler: p, ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = p.server.Serve(listener) }() // ends with close
	return p
}

func (p *proxy) close() {
	p.stop()
	_ = p.server.Close()
}

func (p *proxy) connect(network Network, sensitive func(string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network, p.sensitive = network, sensitive
}

func destination(u *url.URL) (host string, port int) {
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443}[u.Scheme]
	}
	return u.Hostname(), port
}

func addressOf(u *url.URL) string {
	host, port := destination(u)
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// explain adds what the proxy knows to Chromium's name for a failure.
func (p *proxy) explain(address, failure string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	ours := failure == "net::ERR_RESPONSE_HEADERS_MULTIPLE_CONTENT_LENGTH" || failure == "net::ERR_TUNNEL_CONNECTION_FAILED"
	if u, err := url.Parse(address); err == nil && ours && p.failures[addressOf(u)] != "" {
		return p.failures[addressOf(u)]
	}
	return failure
}

// fail answers with what no browser accepts. An error page would pass for the
// app's own, and after a bare hang-up Chromium may silently send the request
// again, and so place an order twice.
func (p *proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	const most = 1000
	if errors.Is(err, io.EOF) {
		err = errors.New("the connection was closed with no answer")
	}
	p.mu.Lock()
	if len(p.failures) < most && r.Context().Err() == nil {
		p.failures[addressOf(r.URL)] = err.Error()
	}
	p.mu.Unlock()
	if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(client, "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n")
		_ = client.Close()
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	network, sensitive := p.network, p.sensitive
	p.mu.Unlock()
	host, port := destination(r.URL)
	if network == nil || host == "" {
		panic(http.ErrAbortHandler)
	}
	if r.Method == http.MethodConnect {
		p.tunnel(w, r, network)
		return
	}
	w.Header()["Content-Type"] = nil // or one would be guessed
	relay := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.RawQuery = r.URL.RawQuery
			network.Amend(host, port, request.Out.Header)
			_, credential, _ := strings.Cut(request.Out.Header.Get("Authorization"), " ")
			sensitive(credential)
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return network.Dial(r.Context(), host, port) },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaders,
		},
		ModifyResponse: func(response *http.Response) error {
			for _, cookie := range response.Cookies() {
				sensitive(cookie.Value)
			}
			return nil
		},
		FlushInterval: -1, ErrorLog: p.server.ErrorLog, ErrorHandler: p.fail,
	}
	relay.ServeHTTP(w, r)
}

// tunnel carries HTTPS and WebSockets.
func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request, network Network) {
	host, port := destination(r.URL)
	upstream, err := network.Dial(r.Context(), host, port)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer upstream.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer context.AfterFunc(r.Context(), func() { _, _ = client.Close(), upstream.Close() })()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connected\r\n\r\n") // Join finds out if it has gone
	wire.Join(client, upstream)
}
