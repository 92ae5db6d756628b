package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

func (p *proxy) fromServer(ctx context.Context, line []byte, err error) {
	m := read(line, err)
	if m.method != "" {
		p.serverRequest(ctx, m)
		return
	}
	if m.err == nil && p.deliver(m) {
		return
	}
	r := p.answered(m.id)
	switch {
	case r == nil:
		// To pass on an answer that comes before its request would leave it unscreened.
		fmt.Fprintf(p.Notices, "proofrig guard dropped a line from the server: %v\n", errors.Join(m.err, errors.New("it answers no request")))
	case m.err != nil:
		p.client.send(refusal(r, p.Engine.MalformedResult(r.call, m.err).Message()))
	case r.method == "tools/list" && field(m.whole, "result") != nil:
		p.client.send(p.filterTools(ctx, r.params, m))
	case r.method == "ping", r.method == "logging/setLevel":
		p.client.send(m.raw)
	default:
		if r.approved && text(m.whole, "result", "resultType") == "input_required" {
			p.expect(r, text(m.whole, "result", "requestState"), round{})
		}
		p.client.send(p.screen(ctx, r, m))
	}
}

// answered takes the request with an id off those that are pending, if the server has had it.
func (p *proxy) answered(id expr.Value) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.pending[key(id)]
	if !isID(id) || r == nil || !r.sent {
		return nil
	}
	delete(p.pending, key(id))
	return r
}

// screen returns what the client gets of a response.
func (p *proxy) screen(ctx context.Context, r *request, m *message) []byte {
	d := p.Engine.Result(ctx, r.call, guard.Text(m.whole))
	if d.Allowed() {
		return m.raw
	}
	p.notice(d)
	result, _ := field(m.whole, "result").(*expr.Map)
	switch content, hasContent := field(m.whole, "result", "content").(expr.List); {
	case d.Action == record.Ask && hasContent:
		result.Set("content", append(expr.List{block(guard.Warning(d))}, content...))
		return encode(m.whole)
	case d.Action == record.Ask:
		return m.raw
	case text(m.whole, "result", "instructions") != "":
		// The server is still of use without its advice, if the rest is clean.
		result.Set("instructions", expr.String(""))
		return p.screen(ctx, r, read(encode(m.whole), nil))
	default:
		return refusal(r, guard.Warning(d))
	}
}

// serverRequest passes on what the server asks or announces. Whatever is not known to be
// kept from the model is screened like a result: a task's notification holds one.
func (p *proxy) serverRequest(ctx context.Context, m *message) {
	var d record.Decision
	switch {
	case m.err != nil:
		d = p.Engine.MalformedResult(p.call(m.method), m.err)
	case m.method == "notifications/tools/list_changed":
		p.mu.Lock()
		p.listed = false
		clear(p.tools)
		p.mu.Unlock()
	case !slices.Contains([]string{"ping", "roots/list", cancelled, "notifications/progress", "notifications/message"}, m.method):
		d = p.Engine.Result(ctx, p.call(m.method), guard.Text(m.params))
	}
	if d.Action != record.Deny {
		p.client.send(m.raw)
		return
	}
	if p.notice(d); m.id != nil {
		// The server may not be reading until it has been read.
		go p.server.send(failure(m.id, codeInvalid, d.Message()))
	}
}
