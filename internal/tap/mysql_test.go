package tap

import (
	"encoding/binary"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/expr"
	"proofrig/internal/mysqlwire"
	"proofrig/internal/seen"
)

// packets frames messages, numbered from first.
func packets(first byte, messages ...string) (framed string) {
	for i, message := range messages {
		framed += string([]byte{byte(len(message)), byte(len(message) >> 8), 0, first + byte(i)}) + message
	}
	return framed
}

func mysqlScripts() map[string]script {
	const (
		ok, end, column = "\x00\x00\x00\x02\x00\x00\x00", "\xfe\x00\x00\x02\x00", "\x03def"
		refusal         = "\xff\x7a\x04#42S02no"
		prepared        = "\x00\x07\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00" // as 7, with one parameter
		execute         = "\x17\x07\x00\x00\x00\x00\x01\x00\x00\x00\x00"
	)
	greeting := packets(0, "\x0a8.4\x00\x01\x00\x00\x0012345678\x00\xff\xff\x2d\x02\x00\xff\xff\x15"+strings.Repeat("\x00", 10)+"123456789012\x00plugin\x00")
	signIn := func(can mysqlwire.Capabilities, user string) string {
		return packets(1, string(binary.LittleEndian.AppendUint32(nil, uint32(can|mysqlwire.Protocol41)))+strings.Repeat("\x00", 28)+user)
	}
	start := func(can mysqlwire.Capabilities, turns ...string) script {
		return append(script{"", greeting, signIn(can, "app\x00\x00"), packets(2, ok)}, turns...)
	}
	return map[string]script{
		"q [] 2":                           start(0, packets(0, "\x03q"), packets(1, "\x01", column, end, "\x011", "\x00", end)),
		"newer [] 1":                       start(mysqlwire.DeprecateEOF|mysqlwire.QueryAttributes, packets(0, "\x03\x00\x01newer"), packets(1, "\x01", column, "\x011", "\xfe\x00\x00\x02\x00\x00\x00")),
		"a; b [] 3 ERROR 1146 (42S02): no": start(0, packets(0, "\x03a; b"), packets(1, "\x00\x03\x00\x0a\x00\x00\x00", refusal)),
		"p [-2] 0 | p [5] 0": start(0, packets(0, "\x16p"), packets(1, prepared, column, end),
			packets(0, execute+"\x01\x01\x00\xfe")+packets(0, execute+"\x00\x05"), packets(1, ok)+packets(1, ok)),
		"load [] 0 | next [] 0": start(0, packets(0, "\x03load"), packets(1, "\xfbfile"), packets(2, "\x03rows", ""), packets(4, ok), packets(0, "\x03next"), packets(1, ok)),
		"cut [] 0 the connection closed before there was an answer": start(0, packets(0, "\x03cut")),
		"unknown: encrypted":        {"", greeting, signIn(mysqlwire.TLS, "")},
		"unknown: compressed":       start(mysqlwire.Compress),
		"unknown: another command":  start(0, packets(0, "\x12")),
		"unknown: out of order":     start(0, packets(3, "\x03q")),
		"unknown: not asked for":    start(0, "", packets(1, ok)),
		"unknown: no result":        start(0, packets(0, "\x03q"), packets(1, "\x01junk")),
		"unknown: a guessed number": start(0, packets(0, "\x16p")+packets(0, execute+"\x01\x01\x00\xfe"), packets(1, prepared, column, end)+packets(1, ok)),
		"unknown: HTTP":             {"GET / HTTP/1.1\r\n\r\n"},
	}
}

func TestMySQLIsReadOrUnknown(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	for name, s := range mysqlScripts() {
		want := name
		if strings.HasPrefix(name, "unknown") {
			want = "unknown"
		}
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			log := play(t, MySQL(nil), s, func() int { return rapid.IntRange(1, 200).Draw(t, "piece") })
			if got := pick(log, seen.Queries, "sql", "args", "rows", "error"); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}))
	}
}

// Whatever becomes of the server's side, a query that was sent is listed, or the list is unknown.
func TestMySQLLosesNoQuery(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		s := mysqlScripts()["p [-2] 0 | p [5] 0"]
		turn := rapid.SampledFrom([]int{1, 3, 5, 7}).Draw(t, "turn")
		said := []byte(s[turn])
		said[rapid.IntRange(0, len(said)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		s[turn] = string(said)
		if got := pick(play(t, MySQL(nil), append(s, packets(0, "\x03last")), whole), seen.Queries, "sql"); got != "unknown" && !strings.HasSuffix(got, "last") {
			t.Fatalf("the queries are %q", got)
		}
	})
}

func FuzzMySQL(f *testing.F) {
	for _, s := range mysqlScripts() {
		f.Add(s.joined())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		expr.JSON(play(t, MySQL(nil), strings.Split(string(data), turn), whole).Value(seen.Queries))
	})
}
