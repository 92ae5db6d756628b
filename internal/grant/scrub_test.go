package grant

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/gate"
)

func TestAnEchoIsScrubbedHoweverItIsCutUp(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	all := []replacement{{[]byte("aab-key"), []byte("P")}}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"aab-key", "a", "aab-ke", "x"})).Draw(t, "text"), "")
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		got, err := io.ReadAll(&scrubber{from: io.MultiReader(pieces...), all: all})
		if want := strings.ReplaceAll(text, "aab-key", "P"); err != nil || string(got) != want {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}

func TestNoPartOfAnAnswerEchoesASecret(t *testing.T) {
	const value = "made-up-value-1234"
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", r.Header.Get("Key"))
		w.WriteHeader(http.StatusEarlyHints)
		w.Header()["Content-Encoding"] = r.URL.Query()["encoding"]
		w.Header().Set("Trailer", "Echo")
		_, _ = io.WriteString(w, "hello")
		w.Header().Set("Echo", r.Header.Get("Key"))
	}))
	defer host.Close()
	address, _ := url.Parse(host.URL)
	g := &Grant{
		secrets:   []*secret{{value: value, placeholder: "stand-in", hosts: []gate.Pattern{gate.Pattern(address.Host)}, most: 2}},
		transport: func() *http.Transport { return host.Client().Transport.(*http.Transport) },
	}
	front := httptest.NewServer(gate.At(gate.DestinationOf(address), false, g.proxy(func(gate.Destination, error) {})))
	defer front.Close()
	for query, want := range map[string]string{"": "stand-in 200 stand-in", "?encoding=identity&encoding=gzip": "stand-in 502 "} {
		var hint string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
			hint = header.Get("Link")
			return nil
		}})
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, front.URL+query, nil)
		request.Header.Set("Key", "stand-in")
		response, err := front.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		if got := fmt.Sprint(hint, " ", response.StatusCode, " ", response.Trailer.Get("Echo")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
