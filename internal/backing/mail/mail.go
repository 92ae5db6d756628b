// Package mail is an SMTP server that takes every message, and delivers none.
package mail

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"sync/atomic"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"proofrig/internal/seen"
	"proofrig/internal/wire"
)

const (
	maxMessage = 32 << 20
	// maxAddress is four times what SMTP asks a server to take.
	maxAddress = 1024
	// tlsPort is the one on which TLS comes first.
	tlsPort = 465
)

// Serve takes the mail of one connection, and returns when that has ended. Any
// name and password are accepted.
func Serve(ctx context.Context, conn net.Conn, route wire.Route, config *tls.Config, into *seen.Log) {
	// A client that gives up on the rig's certificate would have sent its mail to a real server.
	var shaking atomic.Bool
	var greeted atomic.Pointer[smtp.Conn]
	config = config.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		shaking.Store(true)
		return nil, nil
	}
	defer func() {
		if c := greeted.Load(); c != nil {
			if _, secure := c.TLSConnectionState(); secure {
				shaking.Store(false)
			}
		}
		if shaking.Load() && ctx.Err() == nil {
			into.Gap(seen.Mails, route.From+" began TLS and went no further; it must trust the certificates in $SSL_CERT_FILE")
		}
		_ = conn.Close()
	}()
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		greeted.Store(c)
		into.Stir()
		return &session{route: route, log: into}, nil
	}))
	server.Domain, server.AllowInsecureAuth, server.EnableSMTPUTF8, server.ErrorLog = route.To, true, true, log.New(io.Discard, "", 0)
	// It announces no size, or a message past it would be held back unseen.
	server.MaxLineLength, server.MaxRecipients = maxMessage, 10_000
	into.Stir()
	if route.Port == tlsPort {
		secure := tls.Server(conn, config)
		if secure.HandshakeContext(ctx) != nil {
			return
		}
		shaking.Store(false)
		conn = secure
	} else {
		server.TLSConfig = config
	}
	_ = server.Serve(wire.Single(ctx, conn)) // always the listener's end
	// If ctx has ended, the server's goroutine may be amid STARTTLS, and greeted must not be read before it is done.
	_ = conn.Close()
	_ = server.Shutdown(context.WithoutCancel(ctx)) // it only waits
}

type session struct {
	route      wire.Route
	log        *seen.Log
	sender     string
	recipients []string
}

func (s *session) Reset()      { s.sender, s.recipients = "", nil }
func (*session) Logout() error { return nil }

func (*session) AuthMechanisms() []string { return []string{sasl.Plain, sasl.Login} }

func (*session) Auth(mechanism string) (sasl.Server, error) {
	if mechanism == sasl.Login {
		return &login{"Username:", "Password:"}, nil
	}
	return sasl.NewPlainServer(func(_, _, _ string) error { return nil }), nil
}

// A login holds the questions that are still to be asked. The library has only
// the client's side of this mechanism.
type login []string

func (l *login) Next(response []byte) (challenge []byte, done bool, err error) {
	if response != nil {
		*l = (*l)[1:]
	}
	if len(*l) == 0 {
		return nil, true, nil
	}
	return []byte((*l)[0]), false, nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.sender = from
	s.log.Stir()
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if len(to) > maxAddress {
		return &smtp.SMTPError{Code: 501, EnhancedCode: smtp.EnhancedCode{5, 1, 3}, Message: "The address is too long"}
	}
	s.recipients = append(s.recipients, to)
	s.log.Stir()
	return nil
}

func (s *session) Data(data io.Reader) error {
	mail := &seen.Mail{Head: seen.Head{From: s.route.From, To: s.route.To}}
	s.log.Await(mail)
	defer s.log.Answered(mail)
	raw, err := io.ReadAll(io.LimitReader(data, maxMessage+1))
	if err == nil {
		_, err = io.Copy(io.Discard, data)
	}
	if err != nil {
		return err
	}
	mail.Sender, mail.Recipients = s.sender, s.recipients
	// A real server would take it as it is, so the app is not told.
	if err := read(raw, mail); err != nil {
		s.log.Gap(seen.Mails, "a message from "+s.route.From+" could not be decoded: "+err.Error())
	}
	s.log.Add(mail)
	return nil
}
