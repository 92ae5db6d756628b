package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

// Bounds on the proxy's own listing of a server's tools.
const (
	listTime = 30 * time.Second
	maxPages = 100
)

// Pins are the definitions that a server's tools are expected to have.
type Pins interface {
	// Known reports whether the server's tools have been listed before, as MarkKnown notes.
	Known() bool
	MarkKnown() error
	// Get returns a tool's definition, or "", and whether a person has reviewed it.
	Get(tool string) (definition string, reviewed bool, err error)
	Set(tool, definition string) error
	// Hold keeps a definition for a person, who can release it by its ID.
	Hold(tool, name, definition, reason string) error
	ID(tool, definition string) string
}

// A tool is one that the server has listed.
type tool struct {
	definition string
	openWorld  bool
	// reason says why it is held, or is empty. id releases it.
	reason, id string
}

// canonical writes a definition so that neither spacing nor the order of keys matters.
func canonical(definition expr.Value) string {
	var tree any // encoding/json sorts the keys of a map
	decoder := json.NewDecoder(strings.NewReader(expr.JSON(definition)))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // it was JSON a moment ago
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(tree)
	return out.String()
}

// filterTools returns a list of tools without those that are held. asked has the params of its request.
func (p *proxy) filterTools(ctx context.Context, asked *expr.Map, m *message) []byte {
	result, _ := field(m.whole, "result").(*expr.Map)
	listed, isList := field(m.whole, "result", "tools").(expr.List)
	if !isList || exactKeys(result, "tools") != nil {
		return failure(m.id, codeInternal, "proofrig guard: the server's answer is no list of tools")
	}
	firstUse, kept, seen := !p.Pins.Known(), expr.List{}, map[string]bool{}
	for _, item := range listed {
		definition, ok := item.(*expr.Map)
		if !ok || exactKeys(definition, "name") != nil || seen[text(definition, "name")] {
			continue
		}
		name := text(definition, "name")
		t := p.judge(ctx, name, definition, firstUse)
		p.mu.Lock()
		p.tools[name], seen[name] = t, true
		p.mu.Unlock()
		if t.reason == "" {
			kept = append(kept, item)
		}
	}
	if _, more := nextCursor(asked, m); !more {
		if err := p.endList(); err != nil {
			return failure(m.id, codeInternal, "proofrig guard cannot pin the tools: "+err.Error())
		}
	}
	if len(kept) == len(listed) {
		return m.raw
	}
	result.Set("tools", kept)
	return encode(m.whole)
}

// nextCursor takes an empty cursor for a real one, as the protocol says. A server that
// means the end by it gives the same one again.
func nextCursor(asked *expr.Map, answer *message) (cursor expr.String, more bool) {
	cursor, more = field(answer.whole, "result", "nextCursor").(expr.String)
	sent, resumed := field(asked, "cursor").(expr.String)
	return cursor, more && (!resumed || sent != cursor)
}

// endList notes that every tool has been seen.
func (p *proxy) endList() error {
	if !p.Pins.Known() {
		if err := p.Pins.MarkKnown(); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed = true
	return nil
}

// judge pins a definition on first use, and holds one that has changed or is flagged.
func (p *proxy) judge(ctx context.Context, name string, definition *expr.Map, firstUse bool) *tool {
	t := &tool{definition: canonical(definition), openWorld: field(definition, "annotations", "openWorldHint") == expr.Value(expr.Bool(true))}
	t.id = p.Pins.ID(name, t.definition)
	call := p.call(name)
	pinned, reviewed, err := p.Pins.Get(name)
	var d record.Decision
	switch {
	case err != nil:
		d = p.Engine.Unpinned(call, record.ToolDefinition, err.Error(), "")
	case pinned == t.definition && reviewed:
		return t
	case pinned == "" && !firstUse:
		d = p.Engine.Unpinned(call, record.ToolDefinition, "the server did not have this tool when its tools were pinned", t.id)
	case pinned != "" && pinned != t.definition:
		d = p.Engine.Unpinned(call, record.ToolDefinition, "the tool's definition has changed since it was pinned", t.id)
	default:
		d = p.Engine.Definition(ctx, call, guard.Text(definition), t.id)
	}
	switch {
	case !d.Allowed():
		p.notice(d)
		t.reason, err = d.Reason, p.Pins.Hold(name, call.Name(), t.definition, d.Reason)
	case pinned == "":
		err = p.Pins.Set(name, t.definition)
	}
	if err != nil {
		t.reason, t.id = "its definition cannot be pinned: "+err.Error(), ""
	}
	return t
}

// checkPinned stops a call to a tool that is held. A client may call from a list that
// it kept, so the proxy asks for the present one if it has not seen it.
func (p *proxy) checkPinned(ctx context.Context, r *request) (d record.Decision, held bool) {
	t, listed := p.tool(r.call.Tool)
	if !listed || t == nil {
		p.list(ctx, field(r.params, "_meta"))
		t, listed = p.tool(r.call.Tool)
	}
	switch {
	case !listed:
		return p.Engine.Unpinned(r.call, record.ToolCall, "the server does not list its tools, so this one cannot be checked against its pin", ""), true
	case t == nil:
		return p.Engine.Unpinned(r.call, record.ToolCall, "the server lists no such tool", ""), true
	case t.reason != "":
		if pinned, reviewed, _ := p.Pins.Get(r.call.Tool); !reviewed || pinned != t.definition {
			return p.Engine.Unpinned(r.call, record.ToolCall, "the tool is held for review: "+t.reason, t.id), true
		}
	}
	r.call.OpenWorld = t.openWorld
	return d, false
}

func (p *proxy) tool(name string) (t *tool, listed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tools[name], p.listed
}

// list asks for the tools, with what the client says of itself in each request.
func (p *proxy) list(ctx context.Context, meta expr.Value) {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	params := new(expr.Map)
	if meta, ok := meta.(*expr.Map); ok {
		params.Set("_meta", without(meta, "progressToken"))
	}
	for range maxPages {
		answer := p.exchange(ctx, p.server, "tools/list", params, nil)
		if answer == nil {
			return
		}
		if cursor, resumed := field(params, "cursor").(expr.String); resumed && cursor == "" && field(answer.whole, "error") != nil {
			_ = p.endList() // it too meant the end by that. If this fails, the call is refused
			return
		}
		p.filterTools(ctx, params, answer)
		cursor, more := nextCursor(params, answer)
		if !more {
			return
		}
		params.Set("cursor", cursor)
	}
}
