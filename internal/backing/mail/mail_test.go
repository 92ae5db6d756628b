package mail

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/gate"
	"proofrig/internal/seen"
	"proofrig/internal/wire"
)

// served gives what is seen of one client's connection.
func served(t *testing.T, port int, client func(net.Conn)) expr.Value {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if conn, err := net.Dial("tcp", listener.Addr().String()); err == nil {
			client(conn)
			_ = conn.Close()
		}
	}()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	authority, err := gate.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	log := new(seen.Log)
	Serve(t.Context(), conn, wire.Route{From: "api", To: "post", Port: port}, authority.Server("post"), log)
	<-done
	return log.Value(seen.Mails)
}

func TestMailThatTheRigKeptFromBeingSentIsAGap(t *testing.T) {
	distrust := &tls.Config{ServerName: "post"}
	for _, c := range []struct {
		port   int
		want   string
		client func(net.Conn)
	}{
		{tlsPort, "must trust", func(conn net.Conn) { _ = tls.Client(conn, distrust).Handshake() }},
		{25, "must trust", func(conn net.Conn) {
			if c, err := smtp.NewClient(conn, "post"); err == nil {
				_ = c.StartTLS(distrust)
			}
		}},
		{25, "over 32 MiB", func(conn net.Conn) {
			fmt.Fprintf(conn, "EHLO a\r\nMAIL FROM:<a@a.example> SIZE=%d\r\nRCPT TO:<b@a.example>\r\nBDAT %[1]d LAST\r\n%sQUIT\r\n", maxMessage+1, strings.Repeat("x", maxMessage+1))
			_, _ = io.Copy(io.Discard, conn)
		}},
	} {
		if absent, _ := served(t, c.port, c.client).(expr.Absent); !strings.Contains(absent.Reason, c.want) {
			t.Errorf("port %d: got %q, want %s", c.port, absent.Reason, c.want)
		}
	}
	if got := expr.JSON(served(t, tlsPort, func(net.Conn) {})); got != "[]" {
		t.Errorf("after a look at the port, the mail is %s", got)
	}
	if got := expr.JSON(served(t, 25, func(conn net.Conn) {
		text := textproto.NewConn(conn)
		for _, command := range []string{"EHLO a", "STARTTLS", ""} {
			if _, _, err := text.ReadResponse(2); err == nil && command != "" {
				_ = text.PrintfLine("%s", command)
			}
		}
		secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
		fmt.Fprint(secure, "QUIT\r\n")
		_, _ = io.Copy(io.Discard, secure)
	})); got != "[]" {
		t.Errorf("after STARTTLS and no second greeting, the mail is %s", got)
	}
}

// A lingering connection is slow to leave a read that has failed.
type lingering struct {
	net.Conn
	reading atomic.Bool
	began   func()
}

func (l *lingering) Read(data []byte) (int, error) {
	l.reading.Store(true)
	defer l.reading.Store(false)
	l.began()
	n, err := l.Conn.Read(data)
	time.Sleep(50 * time.Millisecond)
	return n, err
}

func TestNothingUsesAConnectionOnceServeHasReturned(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, server := net.Pipe()
	defer client.Close()
	go func() { _, _ = io.Copy(io.Discard, client) }()
	conn := &lingering{Conn: server, began: cancel}
	if Serve(ctx, conn, wire.Route{From: "api", To: "post", Port: 25}, new(tls.Config), new(seen.Log)); conn.reading.Load() {
		t.Error("it is still being read")
	}
}

func TestTextIsReadOrAnError(t *testing.T) {
	nested := strings.Repeat("Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n", 100)
	for header, isRead := range map[string]bool{
		"Content-Type: Text/Plain; charset=utf-8; charset=x\r\n": true, "Content-Type: text/plain charset=utf-8\r\n": true, "Content-Type: text\r\n": true,
		"Content-Type: multipart/mixed\r\n": false, "Content-Type: multipart/mixed; boundary=a b; ;\r\n": false, "Content-Transfer-Encoding: rot13\r\n": false, nested: false,
	} {
		var mail seen.Mail
		if err := read([]byte(header+"\r\nhello"), &mail); (err == nil) != isRead || isRead && mail.Text != "hello" {
			t.Errorf("%.60q gives %q, %v", header, mail.Text, err)
		}
	}
}

// Whatever its header, a message of one part is text, an attachment or an error.
func FuzzRead(f *testing.F) {
	f.Add("Subject: =?utf-8?q?a?=\r\nContent-Type: text/html; charset=latin1", "h\xe9")
	f.Add("Content-Type: multipart/mixed; boundary=b", "--b\r\nContent-Transfer-Encoding: base64\r\n\r\naGk=\r\n--b--\r\n")
	f.Fuzz(func(t *testing.T, header, body string) {
		var mail seen.Mail
		err := read([]byte(header+"\r\n\r\nhello "+body), &mail)
		if len(mail.Attachments) > maxParts {
			t.Errorf("%d attachments", len(mail.Attachments))
		}
		lower := strings.ToLower(header)
		if err == nil && mail.Text+mail.HTML == "" && mail.Attachments == nil && !strings.Contains(lower, "multipart/") && !strings.Contains(lower, "base64") {
			t.Errorf("the body is lost: %+v", mail)
		}
	})
}
