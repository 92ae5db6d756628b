package gate

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	oneQuestion = "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	addressOf   = "\x07example\x00\x00\x01\x00\x01"
)

func ask(t *testing.T, query string) (reply dnsmessage.Message, names []string) {
	packed := answer([]byte(query), func(host string) (netip.Addr, bool) {
		names = append(names, host)
		return netip.MustParseAddr("127.78.0.2"), true
	})
	if err := reply.Unpack(packed); packed != nil && err != nil {
		t.Fatalf("the reply %q is malformed: %v", packed, err)
	}
	return reply, names
}

func TestEveryNameThatIsAskedForIsAnAttempt(t *testing.T) {
	for _, c := range []struct {
		query   string
		code    dnsmessage.RCode
		answers int
		names   []string
	}{
		{oneQuestion + "\x01A" + addressOf, dnsmessage.RCodeSuccess, 1, []string{"a.example"}},
		{oneQuestion + "\x01a\x07example\x00\x00\x01\x00\x03", dnsmessage.RCodeSuccess, 0, []string{"a.example"}},
		{strings.Replace(oneQuestion, "\x00\x01", "\x00\x02", 1) + "\x01a" + addressOf + "\x01b" + addressOf, dnsmessage.RCodeFormatError, 0, []string{"a.example", "b.example"}},
		{oneQuestion + "\x03a.b" + addressOf, dnsmessage.RCodeFormatError, 0, []string{unreadable}},
		{strings.Replace(oneQuestion, "\x01", "\x28", 1) + "\x01a" + addressOf, dnsmessage.RCodeNotImplemented, 0, []string{"a.example"}},
	} {
		if reply, names := ask(t, c.query); reply.RCode != c.code || len(reply.Answers) != c.answers || !slices.Equal(names, c.names) {
			t.Errorf("%q gives %v and %d answers, for %q", c.query, reply.RCode, len(reply.Answers), names)
		}
	}
}

func FuzzDNS(f *testing.F) {
	f.Add(oneQuestion + "\x01a" + addressOf)
	f.Add(oneQuestion + "\xc0\x0c\x00\x01\x00\x01")
	f.Fuzz(func(t *testing.T, query string) {
		reply, names := ask(t, query)
		if asks := len(query) >= 12 && query[2]&0x80 == 0 && query[4:6] != "\x00\x00"; asks != (len(names) > 0) {
			t.Errorf("the attempts are %q", names)
		}
		if reply.Response && reply.ID != uint16(query[0])<<8|uint16(query[1]) || len(reply.Answers) > 0 && len(names) != 1 {
			t.Errorf("for %q, the reply is %+v", names, reply)
		}
	})
}

// A canned connection gives what it holds, and drops what it is sent.
type canned struct {
	net.Conn
	said io.Reader
}

func (c canned) Read(data []byte) (int, error) { return c.said.Read(data) }
func (canned) Write(data []byte) (int, error)  { return len(data), nil }
func (canned) Close() error                    { return nil }

// What is not TLS passes whole, and a handshake that never ends gives no connection.
func FuzzUnwrap(f *testing.F) {
	authority, err := NewAuthority()
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"", "GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\x00\x04\x01\xff\xff\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said string) {
		plain, secure, err := authority.Unwrap(t.Context(), canned{said: strings.NewReader(said)}, Destination{"a.example", 443})
		if secure != strings.HasPrefix(said, "\x16") || secure != (err != nil) {
			t.Fatalf("secure is %t, with %v", secure, err)
		}
		if !secure {
			if passed, _ := io.ReadAll(plain); string(passed) != said {
				t.Errorf("it came out as %q", passed)
			}
		}
	})
}
