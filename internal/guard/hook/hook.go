// Package hook speaks the hook protocols of Claude Code, Codex, Gemini CLI and Cursor.
//
// All four let a call through if the hook crashes, and all four stop it on exit
// code 2, so every failure here must end in Refuse.
package hook

import (
	"context"
	"encoding/json"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

// An Agent is a program whose protocol is known.
type Agent string

// The agents.
const (
	Claude Agent = "claude"
	Codex  Agent = "codex"
	Gemini Agent = "gemini"
	Cursor Agent = "cursor"
)

// Agents lists the agents.
func Agents() []Agent { return []Agent{Claude, Codex, Gemini, Cursor} }

// A Reply is what the hook's process prints, and its exit code.
type Reply struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	Exit   int    `json:"exit"`
}

// Refuse is the reply that stops a call in every protocol.
func Refuse(message string) Reply { return Reply{Stderr: message + "\n", Exit: 2} }

// Unavailable is the reply when the guard cannot do its work.
func Unavailable(err error) Reply {
	return Refuse(record.Decision{On: record.ToolCall, Action: record.Deny, Rule: "unavailable", Reason: err.Error()}.Message())
}

// Answer has an engine decide the event.
func (e *Event) Answer(ctx context.Context, engine *guard.Engine) Reply {
	if e.err != nil {
		return Refuse(engine.Malformed(e.Call, e.err).Message())
	}
	d := record.Decision{Action: record.Allow}
	if e.before {
		d = engine.Call(ctx, e.Call)
	}
	if e.after && d.Allowed() {
		d = engine.Result(ctx, e.Call, e.result)
	}
	if d.Rule == "malformed" {
		return Refuse(d.Message())
	}
	var out output
	switch {
	case e.agent == Cursor:
		out = e.toCursor(d)
	case d.Allowed():
		// To say allow would skip the agent's own permission prompts.
		return Reply{}
	case e.before:
		out = e.stopCall(d)
	default:
		out = e.flagResult(d)
	}
	data, _ := json.Marshal(out) // it holds only strings
	return Reply{Stdout: string(data) + "\n"}
}

// An output has the fields of all the protocols. Codex refuses any that it does not know.
type output struct {
	Decision string    `json:"decision,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Specific *specific `json:"hookSpecificOutput,omitempty"`

	Permission   record.Ruling `json:"permission,omitempty"`
	UserMessage  string        `json:"user_message,omitempty"`
	AgentMessage string        `json:"agent_message,omitempty"`
	Context      string        `json:"additional_context,omitempty"`
	Replacement  *replacement  `json:"updated_mcp_tool_output,omitempty"`
}

type specific struct {
	Event    string        `json:"hookEventName"`
	Decision record.Ruling `json:"permissionDecision,omitempty"`
	Reason   string        `json:"permissionDecisionReason,omitempty"`
	Context  string        `json:"additionalContext,omitempty"`
	// Output takes the place of any tool's result. Older versions know only Replacement, which is for MCP tools.
	Output      json.RawMessage `json:"updatedToolOutput,omitempty"`
	Replacement []block         `json:"updatedMCPToolOutput,omitempty"`
}

type replacement struct {
	Content []block `json:"content"`
}

// A block is a piece of text in the result of an MCP tool.
type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func blocks(text string) []block { return []block{{"text", text}} }

// permission is the action, as far as the agent can carry it out.
func (e *Event) permission(d record.Decision) record.Ruling {
	if d.Action == record.Ask && e.NoPrompt {
		return record.Deny
	}
	return d.Action
}

func (e *Event) stopCall(d record.Decision) output {
	if e.agent == Gemini {
		return output{Decision: "deny", Reason: d.Message()}
	}
	return output{Specific: &specific{Event: "PreToolUse", Decision: e.permission(d), Reason: d.Message()}}
}

func (e *Event) flagResult(d record.Decision) output {
	warning := guard.Warning(d)
	switch {
	case d.Action == record.Ask, e.name == "PostToolUseFailure":
		return output{Specific: &specific{Event: e.name, Context: warning}}
	case e.agent == Gemini:
		return output{Decision: "deny", Reason: warning}
	case e.agent == Claude && e.Server != "":
		content, _ := json.Marshal(blocks(warning)) // it holds only strings
		return output{Decision: "block", Reason: warning, Specific: &specific{Event: e.name, Output: content, Replacement: blocks(warning)}}
	case e.agent == Claude && e.response != nil:
		return output{Decision: "block", Reason: warning, Specific: &specific{Event: e.name, Output: []byte(expr.JSON(emptied("", e.response)))}}
	default:
		return output{Decision: "block", Reason: warning}
	}
}

// emptied is a result without its text. Claude Code ignores a replacement that lacks the
// shape of its tool's own results, so the keys stay, and the words that say which shape it is.
func emptied(key string, value expr.Value) expr.Value {
	const longestWord = 24
	switch value := value.(type) {
	case expr.String:
		isWord := len(value) <= longestWord && strings.Trim(string(value), "abcdefghijklmnopqrstuvwxyz_") == ""
		if !isWord || key != "type" && key != "mode" && key != "status" {
			return expr.String("")
		}
	case expr.List:
		return expr.List{}
	case *expr.Map:
		shape := new(expr.Map)
		for key, item := range value.All() {
			shape.Set(key, emptied(key, item))
		}
		return shape
	}
	return value
}

func (e *Event) toCursor(d record.Decision) output {
	switch {
	case e.before && (d.Allowed() || d.On == record.ToolResult && d.Action == record.Ask):
		return output{Permission: record.Allow}
	case e.before:
		return output{Permission: e.permission(d), UserMessage: d.Message(), AgentMessage: d.Message()}
	case d.Allowed():
		return output{}
	case d.Action == record.Deny && e.Server != "":
		return output{Context: guard.Warning(d), Replacement: &replacement{blocks(guard.Warning(d))}}
	default:
		return output{Context: guard.Warning(d)}
	}
}
