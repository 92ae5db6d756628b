package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// Path is where the HTTP endpoint is.
	Path = "/mcp"
	// maxRequest bounds one message from a client.
	maxRequest = 4 << 20
	// idleTime ends an HTTP session whose client has gone without saying so.
	idleTime = 2 * time.Hour
	// maxSessions bounds the HTTP sessions at any one time.
	maxSessions = 256
)

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

// ServeStream serves one client over lines of JSON, until it hangs up or ctx ends.
func (s *Server) ServeStream(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	session, err := s.protocol.Connect(ctx, &sdk.IOTransport{Reader: in, Writer: out, MaxLineLength: maxRequest}, nil)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil // Close ends its calls
	}
}

// Serve answers streamable HTTP on a listener until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener, token string) error {
	server := &http.Server{Handler: s.Handler(token), ReadHeaderTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Handler is streamable HTTP at Path, for those who bear the token. An empty token lets no one in.
func (s *Server) Handler(token string) http.Handler {
	// The token stops a rebound name too, and a proxy or a sandbox has its own name for this host.
	sessions := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.protocol },
		&sdk.StreamableHTTPOptions{SessionTimeout: idleTime, MaxRequestBodyBytes: maxRequest, DisableLocalhostProtection: true})
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		switch {
		case r.URL.Path != Path:
			http.Error(w, "the endpoint is "+Path, http.StatusNotFound)
		case !isLocalOrigin(r.Header.Get("Origin")):
			http.Error(w, "pages of other sites may not call this server", http.StatusForbidden)
		case token == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the server's token, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		case r.Header.Get("Mcp-Session-Id") == "" && s.sessions() >= maxSessions:
			http.Error(w, "there are too many sessions; end one with DELETE", http.StatusTooManyRequests)
		default:
			w.Header().Set("X-Accel-Buffering", "no") // a proxy must not hold progress back
			sessions.ServeHTTP(w, r)
		}
	})
}

func (s *Server) sessions() (count int) {
	for range s.protocol.Sessions() {
		count++
	}
	return count
}

func isLocalOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return origin == "" || err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
