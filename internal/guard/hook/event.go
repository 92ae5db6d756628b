package hook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
	"proofrig/internal/record"
)

// An Event is what an agent sent its hook.
type Event struct {
	guard.Call
	// Workspace is the folder that the agent was started in, if it says so.
	Workspace string

	agent Agent
	name  string
	// before and after say which of the call and its result is to be screened.
	before, after bool
	result        string
	// response is the result as Claude Code gives it.
	response expr.Value
	err      error
}

// Idle reports whether the event gives the guard nothing to decide.
func (e *Event) Idle() bool { return e.err == nil && !e.before && !e.after }

// Read reads an event. With no agent named, the event's own form tells whose it is.
// Input that is malformed gives an event that is denied.
func Read(agent Agent, input []byte) *Event {
	e := &Event{agent: agent, Call: guard.Call{Via: record.ViaHook}}
	value, err := guard.ParseJSON(input)
	object, isObject := value.(*expr.Map)
	switch {
	case err != nil:
		e.err = fmt.Errorf("the hook's input cannot be read: %w", err)
	case !isObject:
		e.err = errors.New("the hook's input is not a JSON object")
	case !utf8.Valid(input):
		e.err = errors.New("the hook's input is not UTF-8")
	default:
		e.read(object)
	}
	return e
}

func (e *Event) text(object *expr.Map, key string) string {
	switch value, _ := object.Get(key); value := value.(type) {
	case expr.String:
		return string(value)
	case nil, expr.Null:
	default:
		e.err = cmp.Or(e.err, fmt.Errorf("%s is %s, and not a string", key, value.Kind()))
	}
	return ""
}

func (e *Event) read(object *expr.Map) {
	e.name, e.Dir = e.text(object, "hook_event_name"), e.text(object, "cwd")
	e.Session = cmp.Or(e.text(object, "conversation_id"), e.text(object, "session_id"))
	if roots, _ := object.Get("workspace_roots"); roots != nil {
		if list, _ := roots.(expr.List); len(list) > 0 {
			e.Workspace = expr.Text(list[0])
		}
	}
	_, namesTool := object.Get("tool_name")
	if e.name == "" {
		e.name = "PreToolUse" // the one that can stop a call
	}
	e.agent = cmp.Or(e.agent, recognise(e.name, object))
	switch e.name {
	case "PreToolUse", "BeforeTool", "preToolUse", "beforeMCPExecution":
		e.before = true
		e.readTool(object)
	case "PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "afterMCPExecution":
		e.after = true
		e.readTool(object)
	case "beforeShellExecution", "afterShellExecution":
		e.before, e.after = e.name == "beforeShellExecution", e.name == "afterShellExecution"
		e.Tool, e.Arguments = "Shell", pick(object, "command")
	case "beforeReadFile":
		e.before, e.after = true, true
		e.Tool, e.Arguments = "Read", pick(object, "file_path")
	case "PermissionRequest", "PermissionDenied", "postToolUseFailure":
	default:
		if namesTool {
			e.err = fmt.Errorf("there is no event %s for a tool", expr.Show(expr.String(e.name)))
		}
	}
	e.response, _ = object.Get("tool_response")
	for _, key := range []string{"tool_response", "error", "tool_output", "result_json", "output", "content"} {
		if value, found := object.Get(key); found && e.after {
			e.result += guard.Text(value)
		}
	}
	// Codex takes ask as a broken hook, and goes on. Elsewhere it is not documented to work.
	e.NoPrompt = e.agent != Claude && !slices.Contains([]string{"beforeShellExecution", "beforeMCPExecution"}, e.name)
}

func recognise(event string, object *expr.Map) Agent {
	_, hasTurn := object.Get("turn_id")
	switch {
	case event == "BeforeTool", event == "AfterTool":
		return Gemini
	case event[0] >= 'a' && event[0] <= 'z':
		return Cursor
	case hasTurn:
		return Codex
	default:
		return Claude
	}
}

func pick(object *expr.Map, key string) []byte {
	value, _ := object.Get(key)
	return []byte(expr.JSON(new(expr.Map).Set(key, value)))
}

func (e *Event) readTool(object *expr.Map) {
	e.Server, e.Tool = guard.SplitName(e.text(object, "tool_name"))
	if tool, ok := strings.CutPrefix(e.Tool, "MCP:"); ok || strings.HasSuffix(e.name, "MCPExecution") {
		e.Server, e.Tool = "mcp", tool // Cursor does not say which
	}
	value, _ := object.Get("mcp_context")
	if context, ok := value.(*expr.Map); ok {
		e.Server, e.Tool = e.text(context, "server_name"), cmp.Or(e.text(context, "tool_name"), e.Tool)
	}
	input, found := object.Get("tool_input")
	if text, isText := input.(expr.String); isText && e.agent == Cursor {
		e.Arguments = []byte(text)
	} else if found {
		e.Arguments = []byte(expr.JSON(input))
	} else if e.before {
		e.err = cmp.Or(e.err, errors.New("the hook's input has no tool_input"))
	}
}

// ProjectVariable names the variable in which the agent gives its hooks the folder
// that it was started in, or is "".
func (e *Event) ProjectVariable() string {
	return map[Agent]string{Claude: "CLAUDE_PROJECT_DIR", Gemini: "GEMINI_PROJECT_DIR"}[e.agent]
}
