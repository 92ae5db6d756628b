package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestWhatEachProtocolIsToldOverHTTP(t *testing.T) {
	s := &Server{protocol: sdk.NewServer(&sdk.Implementation{Name: "proofrig"}, nil)}
	post := func(version, method, params string) *httptest.ResponseRecorder {
		body := `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + "}"
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodPost, Path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header = http.Header{
			"Authorization": {"Bearer made-up"}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {version}, "Mcp-Method": {method},
		}
		s.Handler("made-up").ServeHTTP(response, request)
		return response
	}
	for _, version := range []string{"2025-03-26", "2025-06-18", "2025-11-25"} {
		got := post(version, "initialize", `{"protocolVersion": "`+version+`", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}`)
		if !strings.Contains(got.Body.String(), version) || got.Header().Get("Mcp-Session-Id") == "" || got.Header().Get("X-Accel-Buffering") != "no" {
			t.Errorf("%s got %v %s", version, got.Header(), got.Body)
		}
	}
	// The newest has no sessions, which are what keeps clients apart, so its clients must be shown the way back.
	got := post("2026-07-28", "tools/list", `{"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}}`)
	if body := got.Body.String(); got.Code != http.StatusBadRequest || !strings.Contains(body, "-32022") || !strings.Contains(body, "2025-11-25") {
		t.Errorf("the newest got %d %s", got.Code, body)
	}
}
