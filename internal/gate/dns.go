package gate

import (
	"net"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"
)

// unreadable stands for a name that is malformed, or has a dot within a label.
const unreadable = "unreadable.invalid"

// serveDNS answers every query itself. None is passed on, so a name cannot carry
// data out.
func serveDNS(conn net.PacketConn, resolve func(host string) (netip.Addr, bool)) {
	for packet := make([]byte, 1500); ; {
		size, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		if reply := answer(packet[:size], resolve); reply != nil {
			_, _ = conn.WriteTo(reply, client) // the client asks again
		}
	}
}

func answer(query []byte, resolve func(host string) (netip.Addr, bool)) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{ID: header.ID, Response: true, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
	}
	// Whatever is wrong with a query, each name in it is an attempt.
	questions, err := parser.AllQuestions()
	var addr netip.Addr
	var known bool
	for _, question := range questions {
		addr, known = resolve(canonical(question.Name.String()))
	}
	if err != nil {
		resolve(unreadable)
	} else if len(questions) == 1 {
		reply.Questions = questions
	}
	switch {
	case header.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	case reply.Questions == nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case !known:
		reply.RCode = dnsmessage.RCodeNameError
	case questions[0].Type == dnsmessage.TypeA && questions[0].Class == dnsmessage.ClassINET && addr.Is4():
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: questions[0].Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	packed, _ := reply.Pack() // nil for a name that cannot be written back
	return packed
}
