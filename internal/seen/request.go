package seen

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/record"
)

// MaxBody is how much of an HTTP message's body is kept.
const MaxBody = 1 << 20

// A Message is one side of an HTTP exchange.
type Message struct {
	Header http.Header
	// Body is kept only while Size is within MaxBody.
	Body  []byte
	Size  int64
	Whole bool
}

// Write adds to the body.
func (m *Message) Write(data []byte) (int, error) {
	if m.Size += int64(len(data)); m.Size <= MaxBody {
		m.Body = append(m.Body, data...)
	} else {
		m.Body = nil
	}
	return len(data), nil
}

func (m *Message) size() int {
	size := len(m.Body)
	for name, values := range m.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}

// content returns the body as its receiver reads it, or else why it cannot.
func (m *Message) content() (body []byte, missing string) {
	body = m.Body
	switch encoding := strings.ToLower(strings.Join(m.Header.Values("Content-Encoding"), ", ")); {
	case !m.Whole:
		return nil, "the body has not ended"
	case m.Size == 0, m.Size > MaxBody, encoding == "", encoding == "identity":
	case encoding == "gzip", encoding == "x-gzip":
		reader, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(reader, MaxBody+1))
		}
		if err != nil {
			return nil, "the body is not the gzip that it claims to be"
		}
	default:
		return nil, "the body is encoded with " + encoding
	}
	if m.Size > MaxBody || len(body) > MaxBody {
		return nil, fmt.Sprintf("the body is over the %d MiB that is kept", MaxBody>>20)
	}
	return body, ""
}

// Describe adds headers, body, json and form to a map, and returns it.
func (m *Message) Describe(fields *expr.Map) *expr.Map {
	fields.Set("headers", expr.Headers(m.Header)).Set("size", expr.Int(m.Size))
	body, missing := m.content()
	if missing != "" {
		absent := expr.Absent{Reason: missing}
		return fields.Set("body", absent).Set("json", absent).Set("form", absent)
	}
	var form expr.Value = expr.Absent{Reason: "the body is not a form"}
	if strings.HasPrefix(strings.ToLower(m.Header.Get("Content-Type")), "application/x-www-form-urlencoded") {
		form = Parameters(string(body))
	}
	return fields.Set("body", expr.String(body)).Set("json", expr.JSONOf("the body", body)).Set("form", form)
}

// Parameters reads a query or a form. A repeated name has a list.
func Parameters(encoded string) *expr.Map {
	// Not url.ParseQuery, which leaves out what most servers accept: a pair with a semicolon or a stray percent sign.
	values := map[string][]string{}
	for pair := range strings.SplitSeq(encoded, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			name = unescape(name)
			values[name] = append(values[name], unescape(value))
		}
	}
	m := new(expr.Map)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if m.Set(name, expr.String(values[name][0])); len(values[name]) > 1 {
			m.Set(name, expr.Strings(values[name]))
		}
	}
	return m
}

// unescape leaves a percent sign that begins no escape as it is.
func unescape(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// A Request is an HTTP exchange between two services.
type Request struct {
	Head
	Method, Host string
	// Target is the path with its query.
	Target         string
	Sent, Response Message
	// Status is 0 until there is a response, and Failure says why there will be none.
	Status  int
	Failure string
}

func (*Request) kind() Kind  { return Requests }
func (r *Request) size() int { return len(r.Target) + r.Sent.size() + r.Response.size() }

func (r *Request) value() expr.Value {
	path, query, _ := strings.Cut(r.Target, "?")
	fields := r.fields().Set("method", expr.String(r.Method)).Set("path", expr.String(path))
	var status, response expr.Value = expr.Int(int64(r.Status)), r.Response.Describe(new(expr.Map))
	if r.Status == 0 {
		status = expr.Absent{Reason: cmp.Or(r.Failure, "there is no response yet")}
		response = status
	}
	fields.Set("status", status).Set("host", expr.String(r.Host)).Set("query", Parameters(query))
	return r.Sent.Describe(fields).Set("response", response).Set("ms", r.ms())
}

func (r *Request) event() record.Event {
	event := record.Event{Kind: record.EventRequest, Text: r.Method + " " + r.Target + r.Sent.excerpt(), Result: r.Failure}
	if r.Status != 0 {
		event.Result = strconv.Itoa(r.Status) + r.Response.excerpt()
	}
	event.Trouble = r.Failure != "" || r.Status >= http.StatusBadRequest
	return event
}

func (m *Message) excerpt() string {
	switch body, missing := m.content(); {
	case m.Size == 0:
		return ""
	case missing != "" || !isText(string(body)):
		return fmt.Sprintf(" (%d bytes)", m.Size)
	default:
		return " " + strings.TrimSpace(string(body))
	}
}
