package proxy

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

const (
	// personTime is how long a question waits for its answer, where later calls wait behind it.
	personTime = 5 * time.Minute
	// roundTime is how long a call may take to come again, and maxRounds how many are expected at once.
	roundTime = time.Hour
	maxRounds = 100
)

// A round is a call that is expected to come again. From protocol 2026-07-28, a server
// asks no question of its own: it answers input_required, and the client repeats the call.
type round struct {
	expires time.Time
	// first has the params of the call that the proxy asked about. It is nil
	// if the question was the server's, in a call that a person had approved.
	first *expr.Map
	asked record.Decision
}

// decide returns the proxy's own answer, or nil if the call may go ahead.
func (p *proxy) decide(ctx context.Context, r *request) []byte {
	if earlier, again := p.takeRound(r); again && earlier.first == nil {
		r.approved = true
		return nil
	} else if again {
		accepted := text(r.params, "inputResponses", "approval", "action") == "accept"
		r.rewrite(earlier.first)
		return ruled(r, p.Engine.Answered(r.call, earlier.asked, accepted))
	}
	if strings.HasPrefix(text(r.params, "requestState"), own) { // it is used or old, and not the server's
		r.rewrite(without(r.params, "requestState", "inputResponses"))
	}
	declared, byRounds := field(r.params, "_meta", "io.modelcontextprotocol/clientCapabilities").(*expr.Map)
	if r.call.NoPrompt = !p.elicits; byRounds {
		r.call.NoPrompt = !asksByForm(field(declared, "elicitation"))
	}
	d := p.Engine.Call(ctx, r.call)
	if d.Action != record.Ask || r.call.NoPrompt {
		return ruled(r, d)
	}
	if byRounds {
		state := own + rand.Text()
		p.expect(r, state, round{first: r.params, asked: d})
		asks := object("approval", object("method", expr.String("elicitation/create")).Set("params", question(r, d)))
		return encode(envelope(r.id).Set("result", object("resultType", expr.String("input_required")).Set("inputRequests", asks).Set("requestState", expr.String(state))))
	}
	ctx, cancel := context.WithTimeout(ctx, personTime)
	defer cancel()
	answer := p.exchange(ctx, p.client, "elicitation/create", question(r, d), r.cancelled)
	return ruled(r, p.Engine.Answered(r.call, d, answer != nil && text(answer.whole, "result", "action") == "accept"))
}

func asksByForm(capability expr.Value) bool {
	modes, offered := capability.(*expr.Map)
	return offered && (modes.Len() == 0 || field(modes, "form") != nil)
}

func question(r *request, d record.Decision) *expr.Map {
	words := d.Message() + "\n\n" + d.Tool + " " + expr.Cut(string(r.call.Arguments), 2000) + "\n\nAccept to let this one call through."
	return object("message", expr.String(report.Inert(words))).Set("requestedSchema", object("type", expr.String("object")).Set("properties", new(expr.Map)))
}

// rewrite gives a request other params, with its own metadata.
func (r *request) rewrite(params *expr.Map) {
	meta := field(r.params, "_meta")
	if r.params = without(params, "_meta"); meta != nil {
		r.params.Set("_meta", meta)
	}
	r.raw = encode(r.whole.Set("params", r.params))
}

// roundKey binds a state to the very call that it was given for.
func roundKey(r *request, state string) [sha256.Size]byte {
	call := without(r.params, "_meta", "requestState", "inputResponses")
	return sha256.Sum256([]byte(canonical(expr.List{expr.String(r.method), expr.String(state), call})))
}

func (p *proxy) expect(r *request, state string, next round) {
	key := roundKey(r, state)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.rounds) >= maxRounds {
		clear(p.rounds) // they are asked about again
	}
	next.expires = time.Now().Add(roundTime)
	p.rounds[key] = next
}

// takeRound finds the round that a request goes on from. Each is good once.
func (p *proxy) takeRound(r *request) (_ round, found bool) {
	if field(r.params, "requestState") == nil && field(r.params, "inputResponses") == nil {
		return round{}, false
	}
	key := roundKey(r, text(r.params, "requestState"))
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier := p.rounds[key]
	delete(p.rounds, key)
	return earlier, time.Now().Before(earlier.expires)
}
