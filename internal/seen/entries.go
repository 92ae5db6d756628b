package seen

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/sqltext"
)

func blankOr(text string) expr.Value {
	if text == "" {
		return expr.Blank{}
	}
	return expr.String(text)
}

// A Query is one statement or script that a service sent to a database.
type Query struct {
	Head
	SQL string
	// Args decodes the parameters. Most queries' are never looked at. Weight is
	// how many bytes they hold.
	Args   func() expr.Value
	Weight int
	// Rows counts those that it returned or wrote, and Tag is the server's word for it.
	Rows  int64
	Tag   string
	Error string
	// Empty says that it held no statement, as a pool's ping does not.
	Empty   bool
	Dialect sqltext.Dialect
}

func (*Query) kind() Kind  { return Queries }
func (q *Query) size() int { return len(q.SQL) + q.Weight + len(q.Error) }

func (q *Query) idle() string {
	if q.Rows > 0 || q.Error != "" {
		return ""
	}
	return q.SQL + ";"
}

func (q *Query) args() expr.Value {
	if q.Args == nil {
		return expr.List{}
	}
	return q.Args()
}

func (q *Query) value() expr.Value {
	if q.Empty {
		return nil
	}
	var rows, problem expr.Value = expr.Int(q.Rows), blankOr(q.Error)
	if q.End.IsZero() {
		rows, problem = q.ms(), q.ms()
	}
	return q.fields().Set("sql", expr.String(q.SQL)).Set("args", q.args()).Set("rows", rows).Set("error", problem).Set("ms", q.ms())
}

func (q *Query) event() record.Event {
	if q.Empty {
		return record.Event{}
	}
	event := record.Event{Kind: record.EventQuery, Text: strings.Join(strings.Fields(q.SQL), " "), Result: cmp.Or(q.Error, q.Tag), Trouble: q.Error != ""}
	event.Dialect = record.Dialect(q.Dialect)
	if args := expr.Show(q.args()); args != "[]" {
		event.Text += record.Parameters + args
	}
	return event
}

// A Command is one that a service sent to Redis.
type Command struct {
	Head
	// Args begins with its name, in capitals.
	Args []string
	// Reply is nil until there is one.
	Reply  expr.Value
	Weight int
	Error  string
	// Unknown is why there is no telling how it went.
	Unknown string
}

func (*Command) kind() Kind { return Commands }

func (c *Command) size() int {
	size := c.Weight + len(c.Error)
	for _, arg := range c.Args {
		size += len(arg) + 16
	}
	return size
}

func (c *Command) idle() string {
	list, isList := c.Reply.(expr.List)
	_, unanswered := c.Reply.(expr.Absent)
	if c.Args[0] == "PING" || unanswered && c.Weight == 0 || c.Reply == (expr.Null{}) || isList && len(list) == 0 {
		return strings.Join(c.Args[:min(2, len(c.Args))], " ")
	}
	return ""
}

func (c *Command) value() expr.Value {
	reply, problem := c.Reply, blankOr(c.Error)
	if reply == nil {
		reply = expr.Absent{Reason: cmp.Or(c.Unknown, c.Error, "there is no reply yet")}
	}
	if c.Unknown != "" {
		problem = expr.Absent{Reason: c.Unknown}
	}
	return c.fields().Set("args", expr.Strings(c.Args)).Set("reply", reply).Set("error", problem).Set("ms", c.ms())
}

func (c *Command) event() record.Event {
	event := record.Event{Kind: record.EventCommand, Text: strings.Join(c.Args, " "), Result: c.Error, Trouble: c.Error != ""}
	if c.Reply != nil && c.Error == "" {
		event.Result = expr.Show(c.Reply)
	}
	return event
}

// A Mail is a message that the sink took.
type Mail struct {
	Head
	// Sender is the address in From, and Recipients all that the envelope names.
	Sender              string
	Recipients          []string
	Subject, Text, HTML string
	Header              map[string][]string
	Attachments         []Attachment
}

// An Attachment is a part of a mail that is not its text.
type Attachment struct {
	Name, Type string
	Size       int64
}

func (*Mail) kind() Kind { return Mails }

func (m *Mail) size() int {
	size := len(m.Text) + len(m.HTML) + (&Message{Header: m.Header}).size()
	for _, recipient := range m.Recipients {
		size += len(recipient)
	}
	for _, attachment := range m.Attachments {
		size += len(attachment.Name) + len(attachment.Type)
	}
	return size
}

func (m *Mail) value() expr.Value {
	attachments := expr.List{}
	for _, a := range m.Attachments {
		attachments = append(attachments, new(expr.Map).Set("name", expr.String(a.Name)).Set("type", expr.String(a.Type)).Set("size", expr.Int(a.Size)))
	}
	return new(expr.Map).Set("from", expr.String(m.Sender)).Set("to", expr.Strings(m.Recipients)).Set("subject", expr.String(m.Subject)).
		Set("text", expr.String(m.Text)).Set("html", expr.String(m.HTML)).Set("headers", expr.Headers(m.Header)).
		Set("attachments", attachments).Set("service", expr.String(m.From))
}

func (m *Mail) event() record.Event {
	return record.Event{Kind: record.EventMail, Text: fmt.Sprintf("to %s: %s", strings.Join(m.Recipients, ", "), m.Subject)}
}

// An Egress is an attempt to reach To, which is outside the environment.
type Egress struct {
	Head
	// Port is 0 for a look-up that no connection followed.
	Port    int
	Allowed bool
	// Reason says why it was denied, if not for want of a rule, or why it got no further.
	Reason string
}

func (*Egress) kind() Kind  { return Egresses }
func (e *Egress) size() int { return len(e.To) + len(e.Reason) }

// Address is the host, with the port if there is one.
func (e *Egress) Address() string {
	if e.Port == 0 {
		return e.To
	}
	return net.JoinHostPort(e.To, strconv.Itoa(e.Port))
}

func (e *Egress) value() expr.Value {
	return new(expr.Map).Set("from", expr.String(e.From)).Set("host", expr.String(e.To)).Set("port", expr.Int(int64(e.Port))).
		Set("allowed", expr.Bool(e.Allowed)).Set("error", blankOr(e.Reason))
}

func (e *Egress) event() record.Event {
	event := record.Event{Kind: record.EventEgress, Text: "connect to " + e.Address(), Result: "denied", Trouble: !e.Allowed || e.Reason != ""}
	if e.Port == 0 {
		event.Text = "look up " + e.To
	}
	if e.Allowed {
		event.Result = "allowed"
	}
	if e.Reason != "" {
		event.Result += ": " + e.Reason
	}
	return event
}

// Attempt enters an attempt at egress. A look-up and the connection that follows
// it are one entry, and so are a connection and its failure.
func (l *Log) Attempt(attempt Egress) {
	const reach, mostDenied = 256, 1000
	defer l.lock()()
	same := func(e Egress) bool { return e.From == attempt.From && e.To == attempt.To }
	if i := slices.IndexFunc(l.denied, same); !attempt.Allowed && i >= 0 {
		l.denied[i].Port, l.denied[i].Reason = cmp.Or(l.denied[i].Port, attempt.Port), cmp.Or(l.denied[i].Reason, attempt.Reason)
	} else if !attempt.Allowed && len(l.denied) < mostDenied {
		l.denied = append(l.denied, attempt)
	}
	for _, e := range slices.Backward(l.entries[max(0, len(l.entries)-reach):]) {
		earlier, ok := e.(*Egress)
		if !ok || !same(*earlier) || earlier.At.Before(l.mark) {
			continue
		}
		if earlier.Port == 0 || attempt.Reason != "" && earlier.Reason == "" && earlier.Port == attempt.Port {
			earlier.Port, earlier.Allowed, earlier.Reason = attempt.Port, attempt.Allowed, attempt.Reason
			l.stir(earlier)
			return
		}
	}
	l.add(&attempt)
	l.end(&attempt)
}

// Denied lists, once for each service and host, all that was ever denied.
func (l *Log) Denied() []Egress {
	defer l.lock()()
	return slices.Clone(l.denied)
}

// A Span is one that a service exported.
type Span struct {
	Head
	Name, Kind, Trace, ID, Parent string
	// Error is its status message, or "error" if it failed with none.
	Error      string
	Attributes *expr.Map
	Weight     int
}

func (*Span) kind() Kind  { return Spans }
func (s *Span) size() int { return s.Weight }

func (s *Span) value() expr.Value {
	return new(expr.Map).Set("from", expr.String(s.From)).Set("name", expr.String(s.Name)).Set("kind", expr.String(s.Kind)).
		Set("trace_id", expr.String(s.Trace)).Set("span_id", expr.String(s.ID)).Set("parent_id", expr.String(s.Parent)).
		Set("attributes", s.Attributes).Set("error", blankOr(s.Error)).Set("ms", s.ms())
}

func (s *Span) event() record.Event {
	return record.Event{Kind: record.EventSpan, Text: s.Name, Result: s.Error, Trouble: s.Error != ""}
}

// A Lock is one that keeps other sessions out, or one that a session waited for.
type Lock struct {
	Head
	// Type is Postgres's locktype. Table is empty if the lock is on none.
	Type, Table, Mode, SQL string
	Waited                 bool
}

func (*Lock) kind() Kind  { return Locks }
func (l *Lock) size() int { return len(l.SQL) }

func (l *Lock) value() expr.Value {
	return l.fields().Set("table", expr.String(l.Table)).Set("mode", expr.String(l.Mode)).Set("type", expr.String(l.Type)).
		Set("waited", expr.Bool(l.Waited)).Set("sql", expr.String(l.SQL)).Set("ms", l.ms())
}

func (l *Lock) event() record.Event {
	event := record.Event{Kind: record.EventLock, Text: l.Mode + " on " + cmp.Or(l.Table, l.Type), Result: "held"}
	if l.Waited {
		event.Result = "waited for"
	}
	return event
}

// Traffic is a connection, or the rest of one, that no tap reads.
type Traffic struct {
	Head
	Port           int
	Sent, Received int64
	// Last is when something last passed.
	Last, asked time.Time
	// Hides is the kind that it may hold, if it is not simply another protocol.
	Hides  Kind
	Reason string
	// Outside says that To is an allowed host.
	Outside bool
}

func (*Traffic) kind() Kind  { return Unread }
func (t *Traffic) size() int { return len(t.Reason) }

// Pass counts bytes.
func (l *Log) Pass(t *Traffic, sent, received int) {
	defer l.lock()()
	// Less is TLS or HTTP/2 keeping house, and asks for no answer.
	const shortestRequest = 48
	switch {
	case !t.Outside:
	case received > 0:
		delete(l.awaited, t)
	case sent >= shortestRequest:
		// A pool's connection is as good as a new one.
		if l.awaited[t] = true; t.At.Before(l.mark) && t.asked.Before(l.mark) {
			again := &Egress{Head: Head{From: t.From, To: t.To}, Port: t.Port, Allowed: true}
			l.add(again)
			l.end(again)
		}
		t.asked = time.Now()
	}
	t.Sent, t.Received, t.Last = t.Sent+int64(sent), t.Received+int64(received), time.Now()
	l.activity[t.To]++
	if t.Hides != "" && l.gaps[Unread] != "" { // it may not have been kept
		l.gaps[t.Hides] = t.Reason
	}
	l.stir(t)
}

func (t *Traffic) value() expr.Value {
	return t.fields().Set("port", expr.Int(int64(t.Port))).Set("sent", expr.Int(t.Sent)).Set("received", expr.Int(t.Received))
}

func (t *Traffic) event() record.Event {
	return record.Event{
		Kind: record.EventTraffic, Text: fmt.Sprintf("%d bytes to port %d, and %d back", t.Sent, t.Port, t.Received), Result: t.Reason, Trouble: t.Hides != "",
	}
}
