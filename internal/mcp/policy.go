package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

// A question is a call that has been put to the client's user.
type question struct {
	call  guard.Call
	asked record.Decision
}

func (c *call) guarded() guard.Call {
	return guard.Call{
		Via: record.ViaServer, Server: guard.OwnServer, Tool: c.request.Params.Name, Arguments: c.request.Params.Arguments, Session: c.id,
		NoPrompt: !asksByForm(c.request.ClientCapabilities()),
	}
}

// asksByForm reports whether a client can put a question to its user. One that names no mode takes forms.
func asksByForm(client *sdk.ClientCapabilities) bool {
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

// permit returns nothing if the call may go ahead. A result is a question for the
// client's user, with whose answer the call comes again.
func (c *call) permit(ctx context.Context) (*sdk.CallToolResult, error) {
	const key, mostOpen = "approval", 100
	this, params := c.guarded(), c.request.Params
	c.mu.Lock()
	open, wasAsked := c.questions[params.RequestState]
	delete(c.questions, params.RequestState)
	c.mu.Unlock()

	var decision record.Decision
	// An answer is good once, and for the very call that was shown.
	if wasAsked && open.call.Tool == this.Tool && bytes.Equal(open.call.Arguments, this.Arguments) {
		answer, _ := params.InputResponses[key].(*sdk.ElicitResult)
		decision = c.options.Guard.Answered(this, open.asked, answer != nil && answer.Action == "accept")
	} else {
		decision = c.options.Guard.Call(ctx, this)
	}
	switch {
	case decision.Allowed():
		return nil, nil
	case decision.Action != record.Ask, this.NoPrompt:
		return nil, errors.New(decision.Message())
	}
	state := randomID()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.questions) >= mostOpen {
		clear(c.questions) // they are asked again
	}
	c.questions[state] = question{this, decision}
	return &sdk.CallToolResult{RequestState: state, InputRequests: sdk.InputRequestMap{key: &sdk.ElicitParams{
		Message:         decision.Message() + "\n\n" + this.Tool + " " + c.shown(this.Arguments),
		RequestedSchema: &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}},
	}}}, nil
}

func (c *call) shown(arguments json.RawMessage) string {
	return c.redactor.Load().Source(expr.Cut(string(arguments), 2000))
}

// screen has the guard read a result, in which the app may have planted instructions.
func (c *call) screen(ctx context.Context, data *expr.Map) (warning string, withhold bool) {
	decision := c.options.Guard.Result(ctx, c.guarded(), guard.Text(data))
	if decision.Allowed() {
		return "", false
	}
	return guard.Warning(decision), decision.Action == record.Deny
}
