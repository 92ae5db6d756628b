package peers

import (
	"io"
	"log"
	"net"
	"testing"

	"github.com/emersion/go-smtp"
)

// receiveMail stands in for proofrig's simulated mail, as the worker ends if it cannot send
// a receipt. It listens on the engine's bridge, which containers and bare processes both reach.
func receiveMail(b *testing.B) (address string) {
	bridge, err := net.InterfaceByName("docker0")
	must(b, err)
	addresses, err := bridge.Addrs()
	must(b, err)
	ip, _, err := net.ParseCIDR(addresses[0].String())
	must(b, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	must(b, err)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return discard{}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0) // a teardown cuts a receipt short
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

type discard struct{}

func (discard) Reset()                               {}
func (discard) Logout() error                        { return nil }
func (discard) Mail(string, *smtp.MailOptions) error { return nil }
func (discard) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (discard) Data(message io.Reader) error {
	_, err := io.Copy(io.Discard, message)
	return err
}
