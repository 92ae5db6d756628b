package proxy

import (
	"context"
	"crypto/rand"
	"errors"

	"proofrig/internal/expr"
	"proofrig/internal/record"
)

const cancelled = "notifications/cancelled"

// own starts the ids and the states that the proxy makes up.
const own = "proofrig-"

// admit notes a request as pending, or refuses it and returns nil.
func (p *proxy) admit(m *message) *request {
	r := &request{message: m, call: p.call(m.method), cancelled: make(chan struct{})}
	p.mu.Lock()
	switch {
	case m.err != nil:
	case m.id == nil && m.method == "tools/call":
		m.err = errors.New("the call has no id")
	case m.id == nil:
	case p.pending[key(m.id)] != nil:
		m.err = errors.New("its id is that of a request which has not been answered")
	default:
		p.pending[key(m.id)] = r
	}
	if p.mu.Unlock(); m.err == nil {
		return r
	}
	code := int64(codeInvalid)
	if m.whole == nil {
		code = codeParse
	}
	p.client.send(failure(m.id, code, p.Engine.Malformed(r.call, m.err).Message()))
	return nil
}

func (p *proxy) fromClient(ctx context.Context, r *request) {
	select {
	case <-r.cancelled:
		return
	default:
	}
	var answer []byte
	switch r.method {
	case "initialize":
		p.elicits = asksByForm(field(r.params, "capabilities", "elicitation"))
	case "tools/call":
		answer = p.decideTool(ctx, r)
	case "resources/read", "prompts/get":
		r.call.Arguments = []byte(expr.JSON(without(r.params, "_meta")))
		answer = p.decide(ctx, r)
	}
	if answer == nil {
		p.forward(r)
		return
	}
	p.mu.Lock()
	wanted := r.id != nil && p.pending[key(r.id)] == r
	if wanted {
		delete(p.pending, key(r.id))
	}
	if p.mu.Unlock(); wanted {
		p.client.send(answer)
	}
}

// decideTool returns the proxy's own answer, or nil if the call may go ahead.
func (p *proxy) decideTool(ctx context.Context, r *request) []byte {
	r.call.Tool = text(r.params, "name")
	if arguments := field(r.params, "arguments"); arguments != nil {
		r.call.Arguments = []byte(expr.JSON(arguments))
	}
	if r.call.Tool != "" {
		if d, held := p.checkPinned(ctx, r); held {
			return ruled(r, d)
		}
	}
	return p.decide(ctx, r)
}

// ruled returns the refusal that a decision calls for, or nil.
func ruled(r *request, d record.Decision) []byte {
	if r.approved = d.Rule == "released"; d.Allowed() {
		return nil
	}
	return refusal(r, d.Message())
}

// forward sends a request on, unless it has been cancelled.
func (p *proxy) forward(r *request) {
	p.forwarding.Lock()
	defer p.forwarding.Unlock()
	p.mu.Lock()
	r.sent = r.id == nil || p.pending[key(r.id)] == r
	if p.mu.Unlock(); r.sent {
		p.server.send(r.raw)
	}
}

// cancel forgets a request. The server is told unless it never had it.
func (p *proxy) cancel(m *message) {
	p.forwarding.Lock()
	defer p.forwarding.Unlock()
	id := key(field(m.params, "requestId"))
	p.mu.Lock()
	r := p.pending[id]
	delete(p.pending, id)
	if p.mu.Unlock(); r != nil && !r.sent {
		close(r.cancelled)
	} else {
		p.server.send(m.raw)
	}
}

// clientAnswer passes on a response to one of the server's requests. One that cannot be read goes on as an error.
func (p *proxy) clientAnswer(m *message) {
	if m.err != nil {
		m = read(failure(m.id, codeInternal, p.Engine.MalformedResult(p.call("response"), m.err).Message()), nil)
	}
	if !p.deliver(m) {
		p.server.send(m.raw)
	}
}

// exchange makes a request of the proxy's own, and returns the answer, or nil. Its id
// is random, so that the other side cannot answer it.
func (p *proxy) exchange(ctx context.Context, to *writer, method string, params *expr.Map, unwanted <-chan struct{}) *message {
	id, answers := expr.String(own+rand.Text()), make(chan *message, 1)
	p.mu.Lock()
	p.waiting[key(id)] = answers
	p.mu.Unlock()
	to.send(encode(envelope(id).Set("method", expr.String(method)).Set("params", params)))
	select {
	case answer := <-answers:
		return answer
	case <-to.gone:
	case <-unwanted:
	case <-ctx.Done():
	}
	if len(answers) > 0 {
		return <-answers
	}
	to.send(encode(envelope(nil).Set("method", expr.String(cancelled)).Set("params", object("requestId", id))))
	return nil
}

// deliver reports whether a response is to a request of the proxy's own.
func (p *proxy) deliver(m *message) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	answers, ours := p.waiting[key(m.id)]
	if ours {
		delete(p.waiting, key(m.id))
		answers <- m
	}
	return ours
}
