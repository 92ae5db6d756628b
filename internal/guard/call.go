package guard

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"proofrig/internal/expr"
	"proofrig/internal/guard/script"
	"proofrig/internal/record"
	"proofrig/internal/spec"
)

// Call decides whether a call may go ahead, and logs the decision.
func (e *Engine) Call(ctx context.Context, call Call) record.Decision {
	f, err := e.examine(call)
	if err != nil {
		return e.Malformed(call, err)
	}
	v, waived := e.applyRules(ctx, f)
	v = e.applyChecks(v, f.Notes, waived)
	if v.action != record.Deny && !f.holdsSecret() {
		v = strictest(v, e.classify(ctx, Question{On: record.ToolCall, Server: call.Server, Tool: call.Tool, Arguments: call.Arguments, Tainted: f.taint != ""}))
	}
	held := ""
	if v.action == record.Ask {
		v, held = e.ask(f, v)
	}
	// A hook may never be shown the result.
	if v.action == record.Allow && f.Fetches != "" {
		v = e.taint(v, f.Fetches)
	}
	return e.logHeld(call, record.ToolCall, f.subject, v, held)
}

func (e *Engine) examine(call Call) (f *facts, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf("the guard crashed on it; please report this: %v", crash)
		}
	}()
	args, err := readArguments(call)
	if err != nil {
		return nil, err
	}
	if f, err = e.observe(call, args); err != nil {
		return nil, err
	}
	e.findSecrets(f)
	e.checkPaths(f)
	if f.taint = e.options.Store.Tainted(); f.taint != "" && f.Sends != "" {
		f.found(spec.CheckTaint, f.Sends+" can send data out, and the agent has read untrusted content from "+f.taint)
	}
	return f, nil
}

func (e *Engine) applyChecks(v verdict, notes []script.Note, waived []spec.GuardCheck) verdict {
	for _, note := range notes {
		level := e.policy.Level(note.Check)
		// A sandbox holds nothing of the user's to read or to lose.
		if _, set := e.policy.Checks.Get(string(note.Check)); !set && e.options.Sandboxed && slices.Contains([]spec.GuardCheck{spec.CheckReadOutside, spec.CheckDiscards}, note.Check) {
			level = record.Allow
		}
		if !slices.Contains(waived, note.Check) {
			v = strictest(v, verdict{level, string(note.Check), note.Reason})
		}
	}
	return v
}

func (e *Engine) taint(v verdict, source string) verdict {
	if err := e.options.Store.Taint(e.tidy(source, 200)); err != nil {
		return verdict{record.Deny, "unavailable", "the reading of untrusted content cannot be noted: " + err.Error()}
	}
	return v
}

// ask settles what becomes of a call that needs approval, and gives its id if it is held.
func (e *Engine) ask(f *facts, v verdict) (verdict, string) {
	holder, canHold := e.options.Store.(Holder)
	switch {
	case e.options.Unattended:
		return verdict{record.Deny, v.rule, v.reason + "; that needs a person's approval, and this run has no one to ask"}, ""
	case !f.call.NoPrompt || !canHold:
		return v, ""
	}
	what := expr.JSON(f.essentials())
	id := digest(e.root, f.call.Name(), f.call.Dir, v.rule, what)
	switch released, err := holder.Hold(id, e.tidy(f.call.Name(), 200), e.tidy(v.reason, 600), e.tidy(what, len(what))); {
	case err != nil:
		return verdict{record.Deny, "unavailable", "the call cannot be held for approval: " + err.Error()}, ""
	case released:
		return verdict{record.Allow, "released", "a person released it, against rule " + v.rule}, ""
	default:
		return v, id
	}
}

// essentials are the arguments without a command's caption, which a model words anew each time.
func (f *facts) essentials() *expr.Map {
	kept := new(expr.Map)
	for key, value := range f.args.All() {
		if !isShell(f.call) || key != "description" && key != "justification" {
			kept.Set(key, value)
		}
	}
	return kept
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:10])
}

// Answered logs what a person said to a call that needed approval.
func (e *Engine) Answered(call Call, asked record.Decision, approved bool) record.Decision {
	v := verdict{record.Deny, asked.Rule, "a person refused it: " + asked.Reason}
	if approved {
		v = verdict{record.Allow, "released", "a person approved it, against rule " + asked.Rule}
	}
	return e.log(call, record.ToolCall, asked.Subject, v)
}

// Malformed denies input that could not be read as a call, and logs that.
func (e *Engine) Malformed(call Call, err error) record.Decision {
	return e.log(call, record.ToolCall, "", verdict{record.Deny, "malformed", err.Error()})
}

// MalformedResult denies a result that could not be read, and logs that.
func (e *Engine) MalformedResult(call Call, err error) record.Decision {
	return e.log(call, record.ToolResult, "", verdict{record.Deny, "malformed", err.Error()})
}

// Unavailable denies a call that the guard cannot judge, and logs that.
func (e *Engine) Unavailable(call Call, err error) record.Decision {
	return e.log(call, record.ToolCall, "", verdict{record.Deny, "unavailable", err.Error()})
}

func readArguments(call Call) (*expr.Map, error) {
	switch {
	case call.Tool == "":
		return nil, errors.New("the call names no tool")
	case len(call.Arguments) == 0:
		return new(expr.Map), nil
	case !utf8.Valid(call.Arguments):
		return nil, errors.New("the arguments are not UTF-8")
	}
	value, err := ParseJSON(call.Arguments)
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read: %w", err)
	}
	switch value := value.(type) {
	case *expr.Map:
		return value, nil
	case expr.Null:
		return new(expr.Map), nil
	default:
		return nil, fmt.Errorf("the arguments are %s, and not an object", value.Kind())
	}
}
