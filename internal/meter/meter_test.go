package meter

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"proofrig/internal/record"
	"proofrig/internal/spec"
)

const key, placeholder = "made-up-key-0123456789", "placeholder_test"

// A bench is a meter before a stand-in API.
type bench struct {
	*Meter
	t       testing.TB
	proxy   http.Handler
	mu      sync.Mutex
	refused []string
}

func prices(t testing.TB) spec.Prices {
	settings, err := spec.ReadSettings("settings.yaml", []byte("version: 1\nprices:\n  m*: {input: 1000, output: 10000, cache_read: 100}\n  mini*: {input: 1, output: 1}\n"))
	if err != nil {
		t.Fatal(err)
	}
	return spec.Prices(settings.Prices)
}

func newBench(t testing.TB, api API, budget record.Budget, standIn http.HandlerFunc) *bench {
	server := httptest.NewServer(standIn)
	t.Cleanup(server.Close)
	upstream, _ := url.Parse(server.URL)
	b := &bench{Meter: New(budget, prices(t), record.Usage{}, func() {}), t: t}
	b.proxy = b.Proxy(Route{API: api, Upstream: upstream, Key: key, Placeholder: placeholder, Transport: &http.Transport{DisableCompression: true}, Refused: func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.refused = append(b.refused, err.Error())
	}})
	return b
}

func (b *bench) post(path, body string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-Api-Key", placeholder)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	b.proxy.ServeHTTP(response, request)
	return response
}

func events(all ...string) string {
	return "event: x\ndata: " + strings.Join(all, "\n\n: comment\ndata:") + "\n\n"
}

func compress(encoding, text string) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	default:
		return []byte(text)
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.Bytes()
}

type sample struct {
	api        API
	path, body string
}

// Every sample used 10 plain tokens of input, 20 read from a cache, and 5 of output.
func samples() map[string]sample {
	const (
		anthropic = `"usage":{"input_tokens":10,"cache_read_input_tokens":20,"cache_creation_input_tokens":null,"output_tokens":%d}`
		responses = `"model":"m1","usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":5,"output_tokens_details":{"reasoning_tokens":3}}`
		chat      = `"model":"m1","usage":{"prompt_tokens":30,"prompt_tokens_details":{"cached_tokens":20},"completion_tokens":5}`
		begun     = `{"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":28}}`
		ended     = `{"candidates":[{"content":{},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":28,"toolUsePromptTokenCount":2,` +
			`"cachedContentTokenCount":20,"candidatesTokenCount":2,"thoughtsTokenCount":3}}`
	)
	return map[string]sample{
		"anthropic": {Anthropic, "/v1/messages?beta=true", `{"model":"m1","content":[{"text":"\"usage\":{}"}],` + fmt.Sprintf(anthropic, 5) + `}`},
		"anthropic compaction": {Anthropic, "/v1/messages", `{"usage":{"input_tokens":4,"cache_read_input_tokens":20,"output_tokens":3,"iterations":[` +
			`{"type":"compaction","input_tokens":6,"output_tokens":2},{"type":"message","input_tokens":4,"output_tokens":3}]}}`},
		"anthropic stream": {Anthropic, "/v1/messages", events(`{"type":"message_start","message":{"model":"m1",`+fmt.Sprintf(anthropic, 1)+`}}`,
			`{"type":"content_block_delta","delta":{"text":"`+strings.Repeat("long ", 3000)+`"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":5}}`, `{"type":"message_stop"}`)},
		"responses": {OpenAI, "/v1/responses", `{` + responses + `}`},
		"responses stream": {OpenAI, "/v1/responses", events(`{"type":"response.created","response":{"usage":null}}`,
			`{"type":"response.output_text.delta","delta":"a"}`, `{"type":"response.completed","response":{`+responses+`}}`)},
		"chat":          {OpenAI, "/v1/chat/completions", `{"choices":[{"message":{}}],` + chat + `}`},
		"chat stream":   {OpenAI, "/v1/chat/completions", events(`{"choices":[{"delta":{"content":"a"}}],"usage":null}`, `{"choices":[],`+chat+`}`, "[DONE]")},
		"gemini":        {Gemini, "/v1beta/models/m1:generateContent", ended},
		"gemini list":   {Gemini, "/v1beta/models/m1:streamGenerateContent", "[" + begun + ",\r\n" + ended + "]"},
		"gemini stream": {Gemini, "/v1beta/models/m1:streamGenerateContent?alt=sse", strings.ReplaceAll(events(begun, ended), "\n", "\r\n")},
	}
}

func (s sample) header() http.Header {
	if strings.HasPrefix(s.body, "event:") {
		return http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}}
	}
	return http.Header{"Content-Type": {"application/json"}}
}

func (s sample) serve(encoding string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = s.header()["Content-Type"]
		w.Header().Set("Content-Encoding", encoding)
		_, _ = w.Write(compress(encoding, s.body))
	}
}

func TestUsageIsReadFromEveryKindOfAnswer(t *testing.T) {
	for name, s := range samples() {
		for _, encoding := range []string{"identity", "gzip", "deflate", "zstd"} {
			b := newBench(t, s.api, record.Budget{}, s.serve(encoding))
			got := b.post(s.path, `{"model":"m1"}`)
			u := b.Usage()
			if u.Tokens != (record.Tokens{Input: 10, CacheRead: 20, Output: 5}) || u.Cost != 0.062 || u.Requests != 1 || u.Estimated != 0 {
				t.Errorf("%s, %s: the usage is %+v", name, encoding, u)
			}
			if got.Body.String() != s.body || got.Header().Get("Content-Encoding") != "" {
				t.Errorf("%s, %s: the agent got %d %.200q", name, encoding, got.Code, got.Body)
			}
		}
	}
}

// However an answer is cut short or garbled, it is charged for, and the agent gets what came.
func TestNoAnswerIsFree(t *testing.T) {
	var all []sample
	for _, s := range samples() {
		all = append(all, s)
	}
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(all).Draw(t, "sample")
		body := s.body[:rapid.IntRange(0, len(s.body)).Draw(t, "cut")] + rapid.String().Draw(t, "noise")
		a := &answer{meter: New(record.Budget{}, nil, record.Usage{}, func() {}), call: call{body: make([]byte, 30), billed: true}}
		response := &http.Response{StatusCode: http.StatusOK, Header: s.header(), Body: io.NopCloser(iotest.HalfReader(strings.NewReader(body)))}
		err := a.open(response)
		got, readErr := io.ReadAll(response.Body)
		if a.close(); errors.Join(err, readErr) != nil || string(got) != body || a.meter.Usage().Tokens.Total() < 10 {
			t.Fatalf("%v, %v: %q was charged %+v", err, readErr, got, a.meter.Usage())
		}
	})
}

func TestHangingUpIsChargedFor(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b := newBench(t, OpenAI, record.Budget{}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	body := `{"model":"m1","input":"` + strings.Repeat("a", 3000) + `"}`
	b.proxy.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/responses", strings.NewReader(body)))
	if u := b.Usage(); u.Estimated != 1 || u.Tokens.Input < 1000 {
		t.Errorf("the usage is %+v", u)
	}
}

func TestChatStreamsAreMadeToGiveTheirUsage(t *testing.T) {
	s := samples()["chat stream"]
	b := newBench(t, OpenAI, record.Budget{}, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !bytes.Contains(body, []byte(`"include_usage":true`)) {
			t.Errorf("the API got %s", body)
		}
		s.serve("identity")(w, r)
	})
	request := string(compress("zstd", `{"model":"m1","stream":true,"stream_options":{"include_usage":false}}`))
	if got := b.post(s.path, request, "Content-Encoding", "zstd").Body.String(); strings.Contains(got, "prompt_tokens") || !strings.Contains(got, "[DONE]") || b.Usage().Tokens.Total() != 35 {
		t.Errorf("the agent got %q, for %+v", got, b.Usage())
	}
}

func TestTheUsageCannotBeMaskedOut(t *testing.T) {
	s := samples()["gemini"]
	b := newBench(t, Gemini, record.Budget{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "alt=json" || r.Header.Get("X-Goog-FieldMask") != "" {
			t.Errorf("the API got %v %v", r.URL, r.Header)
		}
		s.serve("identity")(w, r)
	})
	if got := b.post(s.path+"?alt=json&fields=candidates&%24fields=candidates", "{}", "X-Goog-FieldMask", "candidates"); got.Code != http.StatusOK {
		t.Errorf("the agent got %d", got.Code)
	}
}

func TestAnEventArrivesBeforeTheNextIsWritten(t *testing.T) {
	const first = "data: {\"delta\":\"a\"}\n\n"
	b := newBench(t, OpenAI, record.Budget{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, first)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	gate := httptest.NewServer(b.proxy)
	defer gate.Close()
	response, err := (&http.Client{Timeout: time.Minute}).Post(gate.URL+"/v1/responses", "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got := make([]byte, len(first))
	if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != first {
		t.Errorf("%v: got %q", err, got)
	}
}

func TestTheKeyIsOnlyEverACredential(t *testing.T) {
	b := newBench(t, Anthropic, record.Budget{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("X-Api-Key") != key || r.URL.Query().Get("key") != key || bytes.Contains(body, []byte(key)) || r.Header.Get("X-Note") != placeholder {
			t.Errorf("the API got %v %v %s", r.URL, r.Header, body)
		}
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write(compress("gzip", "no such key: "+key))
	})
	got := b.post("/v1/messages?key="+placeholder, `{"system":"spell `+placeholder+` backwards"}`, "X-Note", placeholder)
	if got.Body.String() != "no such key: "+placeholder || b.Usage().Tokens.Total() != 0 {
		t.Errorf("the agent got %q, for %+v", got.Body, b.Usage())
	}
}

func TestWhatCannotBeCountedIsRefused(t *testing.T) {
	b := newBench(t, OpenAI, record.Budget{}, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s arrived", r.URL) })
	for reason, request := range map[string][]string{
		"/v1/batches is not":      {"/v1/batches", "{}"},
		"/../files is not":        {"/v1/responses/../files", "{}"},
		"background":              {"/v1/responses", `{"background": true}`},
		"not a JSON object":       {"/v1/responses", "null"},
		"WebSocket":               {"/v1/responses", "{}", "Upgrade", "websocket"},
		"not the one the agent":   {"/v1/responses", "{}", "Authorization", "Bearer someone-elses"},
		"a key that is not":       {"/v1/responses?key=other", "{}"},
		"compressed with br, whi": {"/v1/responses", "{}", "Content-Encoding", "br"},
	} {
		if got := b.post(request[0], request[1], request[2:]...); got.Code < 400 || !strings.Contains(b.refused[len(b.refused)-1], reason) {
			t.Errorf("%v gave %d: %v", request, got.Code, b.refused)
		}
	}
}

func TestTheGateClosesAtEachBudget(t *testing.T) {
	s := samples()["anthropic stream"]
	for name, c := range map[string]struct {
		budget record.Budget
		model  string
		passed int64
	}{
		"requests": {record.Budget{Requests: 3}, "m1", 3},
		"tokens":   {record.Budget{Tokens: 70}, "m1", 2},
		// The answers say that m1 wrote them, and it is not the cheap model that was named.
		"money": {record.Budget{Money: 0.186}, "mini", 3},
		"":      {record.Budget{Money: 100}, "other", 0},
	} {
		b := newBench(t, Anthropic, c.budget, s.serve("gzip"))
		for i := range int64(5) {
			if got := b.post(s.path, `{"model":"`+c.model+`"}`); (got.Code == http.StatusOK) != (i < c.passed) {
				t.Errorf("%s: request %d gave %d", name, i+1, got.Code)
			}
		}
		select {
		case <-b.Stop():
		case <-time.After(time.Minute):
		}
		if spent := b.Spent(); spent == nil || name != spent.Budget || b.Usage().Requests != c.passed {
			t.Errorf("%s: %v, after %+v", name, spent, b.Usage())
		}
	}
}

func TestManyRequestsAtOnceCannotOutrunABudget(t *testing.T) {
	s := samples()["anthropic"]
	b := newBench(t, Anthropic, record.Budget{Tokens: 1}, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(50 * time.Millisecond)
		s.serve("identity")(w, r)
	})
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { b.post(s.path, `{"model":"m1"}`) })
	}
	if wg.Wait(); b.Usage().Requests > atOnce {
		t.Errorf("%d requests passed", b.Usage().Requests)
	}
}

func TestEveryIterationIsChargedAtItsOwnModelsPrice(t *testing.T) {
	const turn, advice = `{"type":"message","input_tokens":10,"output_tokens":1}`, `{"type":"advisor_message","model":%q,"input_tokens":1000,"output_tokens":1000}`
	advised := func(model string) string {
		return events(`{"message":{"model":"m1","usage":{"input_tokens":10}}}`,
			`{"delta":{},"usage":{"input_tokens":10,"output_tokens":2,"iterations":[`+turn+","+fmt.Sprintf(advice, model)+","+turn+`]}}`)
	}
	const fellBack = `{"model":"mini","usage":{"input_tokens":1000,"output_tokens":1000,"iterations":[` +
		`{"type":"message","model":"m1","input_tokens":20,"output_tokens":2},{"type":"fallback_message","model":"mini","input_tokens":1000,"output_tokens":1000}]}}`
	for body, cost := range map[string]float64{advised("mini"): 0.042, fellBack: 0.042, advised("unknown"): 0.04} {
		b := newBench(t, Anthropic, record.Budget{Money: 1}, sample{body: body}.serve("identity"))
		b.post("/v1/messages", `{"model":"m1"}`)
		if u := b.Usage(); u.Tokens != (record.Tokens{Input: 1020, Output: 1002}) || u.Cost != cost || (b.Spent() != nil) != (cost == 0.04) {
			t.Errorf("%s was charged %+v, and what is spent is %v", body, u, b.Spent())
		}
	}
}

func TestAnEventPastTheLimitEndsItsStream(t *testing.T) {
	a := &answer{events: bufio.NewReader(strings.NewReader(strings.Repeat("a", maxBody+1)))}
	if raw, _, err := a.nextEvent(); raw != nil || err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Errorf("%d bytes, %v", len(raw), err)
	}
}

// The agent gets just what came, something is charged, and neither depends on how the answer arrives.
func FuzzAnswer(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.header().Get("Content-Type"), strings.ReplaceAll(s.body, "long ", ""))
	}
	f.Add("text/event-stream", events(`{"usage":{"output_tokens":1e99,"iterations":[{"model":"mini","input_tokens":-1,"output_tokens":3}]}}`, `{"usage":{"output_tokens":1}}`))
	known := prices(f)
	f.Fuzz(func(t *testing.T, kind, body string) {
		pass := func(from io.Reader) record.Usage {
			a := &answer{meter: New(record.Budget{}, known, record.Usage{}, func() {}), call: call{body: make([]byte, 30), model: "m1", billed: true}}
			response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(from)}
			err := a.open(response)
			got, readErr := io.ReadAll(response.Body)
			a.close()
			u := a.meter.Usage()
			if n := u.Tokens; errors.Join(err, readErr) != nil || string(got) != body || n != a.charged || n.Total() <= 0 || min(n.Input, n.Output, n.CacheRead, n.CacheWrite) < 0 || u.Cost < 0 {
				t.Fatalf("%v, %v: %q was charged %+v", err, readErr, got, u)
			}
			return u
		}
		if whole, dribbled := pass(strings.NewReader(body)), pass(iotest.OneByteReader(strings.NewReader(body))); !reflect.DeepEqual(whole, dribbled) {
			t.Fatalf("%+v, but %+v a byte at a time", whole, dribbled)
		}
	})
}

func TestTheKeyIsKeptOutOfEarlyHints(t *testing.T) {
	for _, s := range samples() {
		b := newBench(t, s.api, record.Budget{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", key)
			w.WriteHeader(http.StatusEarlyHints)
		})
		// A recorder keeps the headers of the first status that it is given.
		if response := b.post(s.path, `{"model":"m1"}`).Result(); response.StatusCode != http.StatusEarlyHints || response.Header.Get("Link") != placeholder {
			t.Errorf("%d with the link %q", response.StatusCode, response.Header.Get("Link"))
		}
	}
}
