package tap

import (
	"bytes"
	"flag"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"pgregory.net/rapid"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
	"proofrig/internal/wire"
)

// A script is what passes, in turns, the client's first.
type script []string

// joined gives a script to the fuzzer as one value.
func (s script) joined() []byte { return []byte(strings.Join(s, turn)) }

const turn = "\xfe\xed"

// A wireEnd gives a tap what the client sent, and keeps what is sent back.
type wireEnd struct {
	net.Conn
	in, out bytes.Buffer
}

func (w *wireEnd) Read(data []byte) (int, error)  { return w.in.Read(data) }
func (w *wireEnd) Write(data []byte) (int, error) { return w.out.Write(data) }
func (*wireEnd) Close() error                     { return nil }

type failer interface{ Fatalf(string, ...any) }

// play passes a script through a tap in pieces, and checks that it comes out whole.
func play(t failer, protocol Protocol, s script, piece func() int) *seen.Log {
	log, end := new(seen.Log), new(wireEnd)
	log.Mark()
	conn := Watch(end, log, wire.Route{From: "a", To: "b", Port: 1}, protocol)
	for i, said := range s {
		var passed bytes.Buffer
		for rest := said; rest != ""; {
			n := min(len(rest), piece())
			if i%2 == 0 {
				end.in.WriteString(rest[:n])
				_, _ = io.Copy(&passed, conn)
			} else {
				_, _ = conn.Write([]byte(rest[:n]))
				_, _ = io.Copy(&passed, &end.out)
			}
			rest = rest[n:]
		}
		if passed.String() != said {
			t.Fatalf("%q came out as %q", said, &passed)
		}
	}
	if conn.rest != nil && strings.Contains(conn.rest.Reason, errCrash.Error()) {
		t.Fatalf("%s", conn.rest.Reason)
	}
	_ = conn.Close()
	return log
}

func whole() int { return 1 << 30 }

// pick shows some fields of each entry of a kind.
func pick(log *seen.Log, kind seen.Kind, fields ...string) string {
	list, ok := log.Value(kind).(expr.List)
	if !ok {
		return "unknown"
	}
	var rows []string
	for _, entry := range list {
		var row []string
		for _, field := range fields {
			value, _ := entry.(*expr.Map).Get(field)
			row = append(row, expr.Text(value))
		}
		rows = append(rows, strings.TrimSpace(strings.Join(row, " ")))
	}
	return strings.Join(rows, " | ")
}

func pg(messages ...pgproto3.Message) string {
	var data []byte
	for _, message := range messages {
		data, _ = message.Encode(data)
	}
	return string(data)
}

func postgresScripts() map[string]script {
	type m = pgproto3.Message
	ready, sync, execute := &pgproto3.ReadyForQuery{TxStatus: 'I'}, &pgproto3.Sync{}, &pgproto3.Execute{}
	parsed, bound, row := &pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, &pgproto3.DataRow{Values: [][]byte{[]byte("1")}}
	done := func(tag string) m { return &pgproto3.CommandComplete{CommandTag: []byte(tag)} }
	refusal := &pgproto3.ErrorResponse{Severity: "ERROR", Code: "1", Message: "no"}
	parse := func(name, sql string) m { return &pgproto3.Parse{Name: name, Query: sql} }
	start := func(turns ...string) script {
		return append(script{
			pg(&pgproto3.SSLRequest{}), "N", pg(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "u"}}),
			pg(&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{ProcessID: 1, SecretKey: []byte("1234")}, ready),
		}, turns...)
	}
	return map[string]script{
		"q [] 3": start(pg(&pgproto3.Query{String: "q"}), pg(row, done("SELECT 1"), done("UPDATE 2"), ready),
			pg(&pgproto3.Query{String: ";"}), pg(&pgproto3.EmptyQueryResponse{}, ready)),
		"p [7] 1": start(pg(&pgproto3.Parse{Name: "s", Query: "p"}, &pgproto3.Describe{ObjectType: 'S', Name: "s"}, sync),
			pg(parsed, &pgproto3.ParameterDescription{ParameterOIDs: []uint32{23}}, &pgproto3.NoData{}, ready),
			pg(&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 0, 7}}}, execute, sync),
			pg(bound, row, done("INSERT 0 1"), ready)),
		"parts [] 2": start(pg(&pgproto3.Parse{Query: "parts"}, &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Flush{}),
			pg(parsed, bound, row, &pgproto3.PortalSuspended{}), pg(execute, sync), pg(row, done("SELECT 1"), ready)),
		"copy [] 5 | next [] 1": start(pg(&pgproto3.Parse{Query: "copy"}, &pgproto3.Bind{}, execute, sync), pg(parsed, bound, &pgproto3.CopyInResponse{}),
			pg(&pgproto3.CopyData{Data: []byte("1")}, &pgproto3.CopyDone{}, sync, &pgproto3.Query{String: "next"}), pg(done("COPY 5"), ready, done("DELETE 1"), ready)),
		"bad [] 0 ERROR: no (SQLSTATE 1)":                           start(pg(&pgproto3.Parse{Query: "bad"}, sync), pg(refusal, ready)),
		"deferred [] 1 ERROR: no (SQLSTATE 1)":                      start(pg(&pgproto3.Parse{Query: "deferred"}, &pgproto3.Bind{}, execute, sync), pg(parsed, bound, done("INSERT 0 1"), refusal, ready)),
		"cut [] 0 the connection closed before there was an answer": start(pg(&pgproto3.Query{String: "cut"})),
		"unknown":                {pg(&pgproto3.SSLRequest{}), "S"},
		"unknown: TLS at once":   {"\x16\x03\x01\x02\x00\x01\x00\x01"},
		"unknown: not asked for": start("", pg(done("DELETE 1"))),
		"unknown: another portal": start(pg(parse("", "a"), &pgproto3.Bind{DestinationPortal: "p"}, sync), pg(parsed, bound, &pgproto3.ReadyForQuery{TxStatus: 'T'}),
			pg(&pgproto3.Bind{DestinationPortal: "p"}, sync, &pgproto3.Execute{Portal: "p"}, sync), pg(refusal, &pgproto3.ReadyForQuery{TxStatus: 'E'}, done("DELETE 1"))),
		"v3.2 [] 0": {
			pg(&pgproto3.GSSEncRequest{}), "N", pg(&pgproto3.SSLRequest{}), "N", pg(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 + 2}, &pgproto3.Query{String: "v3.2"}),
			pg(&pgproto3.NegotiateProtocolVersion{}, &pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{SecretKey: make([]byte, 32)}, ready,
				&pgproto3.NoticeResponse{}, &pgproto3.NotificationResponse{}, done("SET"), ready),
		},
		"": {pg(&pgproto3.CancelRequest{SecretKey: make([]byte, 32)})},
		"first [] 1 | second [] 0 ERROR: no (SQLSTATE 1)": start(pg(parse("s", "first"), sync), pg(parsed, ready),
			pg(parse("s", "second"), sync, &pgproto3.Bind{PreparedStatement: "s"}, execute, sync), pg(refusal, ready, bound, done("DELETE 1"), ready)),
		"bad [] 0 ERROR: no (SQLSTATE 1) | kept [] 1": start(pg(parse("s", "kept"), parse("", "bad"), &pgproto3.Close{ObjectType: 'S', Name: "s"}, sync), pg(parsed, refusal, ready),
			pg(&pgproto3.Bind{PreparedStatement: "s"}, execute, sync), pg(bound, done("DELETE 1"), ready)),
		"good [] 0 it was not run, because of an earlier error | bad [] 0 ERROR: no (SQLSTATE 1)": start(
			pg(parse("s", "bad"), parse("", "good"), &pgproto3.Bind{}, execute, sync), pg(refusal, ready)),
		"deallocate S; prepare s [] 0 | execute s [] 1": start(pg(parse("s", "old"), sync, &pgproto3.Query{String: "deallocate S; prepare s"}),
			pg(parsed, ready, done("DEALLOCATE"), done("PREPARE"), ready), pg(&pgproto3.Bind{PreparedStatement: "s"}, execute, sync), pg(bound, done("DELETE 1"), ready)),
		"long [] 1": start(pg(parse(strings.Repeat("s", 63)+"a", "long"), &pgproto3.Bind{PreparedStatement: strings.Repeat("s", 63) + "b"}, execute, sync),
			pg(parsed, bound, done("DELETE 1"), ready)),
		"over [] 1 | fetch from p [] 1": start(pg(parse("", "over"), &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p"}, sync), pg(parsed, bound, row, done("SELECT 1"), ready),
			pg(&pgproto3.Execute{Portal: "p"}, sync), pg(row, done("SELECT 1"), ready)),
	}
}

func redisScripts() map[string]script {
	return map[string]script{
		`["SET","a","b c"] OK | ["PING"] PONG | ["NO"] null ERR no`: {"*3\r\n$3\r\nset\r\n$1\r\na\r\n$3\r\nb c\r\nping\r\n\r\nno\r\n", "+OK\r\n+PONG\r\n-ERR no\r\n"},
		`["SUBSCRIBE","a","b"] ["subscribe","a",1] | ["PING"] ["pong",""]`: {
			"subscribe a b\r\nping\r\n",
			"*3\r\n+subscribe\r\n+a\r\n:1\r\n*3\r\n+subscribe\r\n+b\r\n:2\r\n*3\r\n+message\r\n+a\r\n+hi\r\n*2\r\n+pong\r\n$0\r\n\r\n",
		},
		`["GET","a"] 1`: {"get a\r\n", ">2\r\n+invalidate\r\n*1\r\n+a\r\n>3\r\n+message\r\n+a\r\n+hi\r\n:1\r\n"},
		`["UNSUBSCRIBE","a","b"] ["unsubscribe","a",0] | ["GET","a"] 1`: {"unsubscribe a b\r\nget a\r\n", "*3\r\n+unsubscribe\r\n+a\r\n:0\r\n*3\r\n+unsubscribe\r\n+b\r\n:0\r\n:1\r\n"},
		`["GET","b"] 1`: {"get b\r\n", "|1\r\n+a\r\n+b\r\n>2\r\n+invalidate\r\n_\r\n:1\r\n"},
		`["CLIENT","reply","off"] null null | ["INCR","a"] null null`: {"client reply off\r\nincr a\r\n"},
		"unknown": {"\x16\x03\x01\r\n"},
	}
}

func h2(body string, fields ...string) string {
	var block, frames bytes.Buffer
	encoder, framer := hpack.NewEncoder(&block), http2.NewFramer(&frames, nil)
	for i := 0; i < len(fields); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	_ = framer.WriteSettings()
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Next(2)})
	_ = framer.WriteContinuation(1, true, block.Bytes())
	_ = framer.WriteData(1, true, []byte(body))
	return frames.String()
}

func httpScripts() map[string]script {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
	return map[string]script{
		"HEAD /a 200 | POST /b 200 hi": {"HEAD /a HTTP/1.1\r\n\r\nPOST /b?c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n\r\n", ok + ok + "ok"},
		"PUT /c 204 x":                 {"PUT /c HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n", "HTTP/1.1 100 Continue\r\n\r\n", "x", "HTTP/1.1 204 None\r\n\r\n"},
		"GET /ws 101":                  {"GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n\x81\x01a", "\x81\x01b"},
		"POST /two 201 hi":             {http2.ClientPreface + h2("hi", ":method", "POST", ":path", "/two"), h2("", ":status", "201", "x-a", "b")},
		"GET /up 202": {
			"GET /up HTTP/1.1\r\nUpgrade: h2c\r\n\r\n", "HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n" + h2("", ":status", "202", "x-a", "b"), http2.ClientPreface,
		},
		"GET /blank 200":            {"\r\nGET /blank HTTP/1.1\r\n\r\n", ok + "ok"},
		"unknown: HTTP/0.9":         {"GET /old\r\n", "hello"},
		"unknown: tabs":             {"DELETE\t/a\tHTTP/1.1\r\n\r\n"},
		"unknown: a proxy's header": {"PROXY UNKNOWN\r\nGET / HTTP/1.1\r\n\r\n", ok + "ok"},
		"":                          {"EHLO there\r\n", "250 hello\r\n"},
		"unknown":                   {"GET / HTTP/1.1\r\nContent-Length: x\r\n\r\n"},
	}
}

type protocolCase struct {
	protocol Protocol
	scripts  map[string]script
	kind     seen.Kind
	fields   []string
}

func protocols() map[string]protocolCase {
	return map[string]protocolCase{
		"postgres": {Postgres(nil), postgresScripts(), seen.Queries, []string{"sql", "args", "rows", "error"}},
		"redis":    {Redis, redisScripts(), seen.Commands, []string{"args", "reply", "error"}},
		"http":     {HTTP, httpScripts(), seen.Requests, []string{"method", "path", "status", "body"}},
	}
}

func TestDecodingDoesNotDependOnHowBytesArrive(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	for name, c := range protocols() {
		for want, s := range c.scripts {
			if strings.HasPrefix(want, "unknown") {
				want = "unknown"
			}
			t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
				if got := pick(play(t, c.protocol, s, func() int { return rapid.IntRange(1, 200).Draw(t, "piece") }), c.kind, c.fields...); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}))
		}
	}
}

func TestWhatIsTooLargeIsNotKeptOrPassedOffAsWhole(t *testing.T) {
	large := strings.Repeat("x", 3<<20)
	log := play(t, HTTP, script{"POST / HTTP/1.1\r\nContent-Length: 3145728\r\n\r\n" + large}, whole)
	if got := pick(log, seen.Requests, "size", "body"); got != "3145728 null" {
		t.Errorf("a large body is %.80s", got)
	}
	if got := pick(play(t, HTTP, script{"GET / HTTP/1.1\r\nA: " + large}, whole), seen.Requests); got != "unknown" {
		t.Errorf("after a header without end, the requests are %.80s", got)
	}
	if got := pick(play(t, Redis, script{strings.Repeat("ping\r\n", maxPending+1)}, whole), seen.Commands); got != "unknown" {
		t.Errorf("after a flood, the commands are %.80s", got)
	}
}

func TestWhatHTTPSendsApartIsPutTogether(t *testing.T) {
	for want, s := range map[string]script{
		`"host":"a.example"`:                       {http2.ClientPreface + h2("", ":method", "GET", ":path", "/", "host", "a.example")},
		`"cookie":"a=1; b=2"`:                      {http2.ClientPreface + h2("", ":method", "GET", ":path", "/", "cookie", "a=1", "cookie", "b=2")},
		`"grpc-status":"7"`:                        {"GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nGrpc-Status: 7\r\n\r\n"},
		`"query":{"a":"1;2","b":"5% off","c":"/"}`: {"GET /?a=1;2&b=5%+off&&c=%2f HTTP/1.1\r\n\r\n"},
	} {
		if got := expr.JSON(play(t, HTTP, s, whole).Value(seen.Requests)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s in it", got, want)
		}
	}
}

func TestWritesWithNoCountAreWorkInProgress(t *testing.T) {
	for statement, want := range map[[2]string]bool{
		{"CALL", "call p()"}: true, {"SELECT 1", "WITH o AS (INSERT INTO o DEFAULT VALUES RETURNING id) TABLE o"}: true,
		{"SELECT 1", "with j as (table jobs for update) table j"}: false, {"MOVE 1", "move c"}: false,
	} {
		if mayHaveWritten(statement[0], 1, statement[1]) != want {
			t.Errorf("%q: want %t", statement, want)
		}
	}
}

func fuzz(f *testing.F, name string) {
	c := protocols()[name]
	for _, s := range c.scripts {
		f.Add(s.joined(), uint8(255))
	}
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		log := play(t, c.protocol, strings.Split(string(data), turn), func() int { return int(piece) + 1 })
		log.InferLocks()
		expr.JSON(log.Value(c.kind))
		seen.Quote(log.Timeline(), "")
	})
}

func FuzzPostgres(f *testing.F) { fuzz(f, "postgres") }
func FuzzRedis(f *testing.F)    { fuzz(f, "redis") }
func FuzzHTTP(f *testing.F)     { fuzz(f, "http") }
