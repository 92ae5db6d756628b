package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"proofrig/internal/expr"
	"proofrig/internal/guard"
)

// JSON-RPC's error codes.
const (
	codeParse    = -32700
	codeInvalid  = -32600
	codeInternal = -32603
)

// A message is one line. If err is set, the rest is whatever could be read.
type message struct {
	raw    []byte
	whole  *expr.Map
	id     expr.Value
	method string
	params *expr.Map
	// answers says that it is a response, or looks like one.
	answers bool
	err     error
}

// read refuses whatever two programs might read differently.
func read(line []byte, err error) *message {
	m := &message{raw: line, params: new(expr.Map)}
	var value expr.Value
	if err == nil {
		value, err = guard.ParseJSON(line)
	}
	var isObject bool
	switch m.whole, isObject = value.(*expr.Map); {
	case err != nil:
		m.err, m.id = fmt.Errorf("the message cannot be read: %w", err), guessID(line)
		m.method, m.answers = guessKind(line)
	case !isObject:
		m.err = errors.New("the message is not one JSON object; batches are not supported")
	default:
		m.err = m.readFields()
	}
	return m
}

func (m *message) readFields() error {
	m.id, _ = m.whole.Get("id")
	m.method = text(m.whole, "method")
	params, hasParams := m.whole.Get("params")
	if object, ok := params.(*expr.Map); ok {
		m.params = object
	}
	_, hasMethod := m.whole.Get("method")
	_, hasResult := m.whole.Get("result")
	_, hasError := m.whole.Get("error")
	m.answers = !hasMethod && (hasResult || hasError)
	switch {
	case hasMethod && m.id != nil && !isID(m.id):
		m.id = nil
		return errors.New("its id is neither a string nor a number")
	case !utf8.Valid(m.raw):
		return errors.New("the message is not UTF-8")
	case bytes.ContainsRune(bytes.TrimSpace(m.raw), '\r'):
		return errors.New("the message holds a carriage return, which some programs take for its end")
	case hasMethod && m.method == "", hasMethod == (hasResult || hasError):
		return errors.New("the message is neither a request nor a response")
	case hasParams && m.method == "tools/call" && params.Kind() != m.params.Kind():
		return errors.New("its params are not an object")
	}
	return errors.Join(exactKeys(m.whole, "id", "method", "params", "result", "error"), exactKeys(m.params, "name", "arguments", "uri"))
}

func isID(value expr.Value) bool {
	switch value.(type) {
	case expr.String, *expr.Number:
		return true
	}
	return false
}

// exactKeys refuses a key such as Method, which Go's decoder takes for method.
func exactKeys(object *expr.Map, keys ...string) error {
	for name := range object.All() {
		for _, key := range keys {
			if name != key && strings.EqualFold(name, key) {
				return fmt.Errorf("the key %q may be taken for %q", name, key)
			}
		}
	}
	return nil
}

// guessID finds the id of a message that cannot be read, so that its sender need not wait for ever.
func guessID(line []byte) expr.Value {
	const id = `"id"\s*:\s*(\d{1,15}|"[\w.:-]{1,100}")`
	for _, pattern := range []string{`^\s*\{\s*(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*` + id, id + `\s*\}\s*$`} {
		for _, end := range [][]byte{line[:min(len(line), 256)], line[max(0, len(line)-256):]} {
			if match := regexp.MustCompile(pattern).FindSubmatch(end); match != nil {
				value, _ := expr.ParseJSON(match[1])
				return value
			}
		}
	}
	return nil
}

// guessKind goes by the first keys. Each side numbers its own requests, so an id says nothing without this.
func guessKind(line []byte) (method string, answers bool) {
	const start = `^\s*\{\s*(?:"(?:jsonrpc|id)"\s*:[^,]*,\s*)*"(?:method"\s*:\s*"([\w/]+)|result|error)"`
	match := regexp.MustCompile(start).FindSubmatch(line[:min(len(line), 256)])
	if match == nil {
		return "", false
	}
	return string(match[1]), len(match[1]) == 0
}

// key is the same for ids that a peer could take for one another, such as 1, 1.0 and "1".
func key(id expr.Value) string {
	if number, err := strconv.ParseFloat(strings.TrimSpace(expr.Text(id)), 64); err == nil && number > -1<<53 && number < 1<<53 {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return expr.Text(id)
}

func field(object *expr.Map, path ...string) expr.Value {
	var value expr.Value = object
	for _, name := range path {
		inner, ok := value.(*expr.Map)
		if !ok {
			return nil
		}
		value, _ = inner.Get(name)
	}
	return value
}

func text(object *expr.Map, path ...string) string {
	value, _ := field(object, path...).(expr.String)
	return string(value)
}

func object(name string, value expr.Value) *expr.Map { return new(expr.Map).Set(name, value) }

// envelope leaves out an id that is not known, as MCP has no null one.
func envelope(id expr.Value) *expr.Map {
	whole := object("jsonrpc", expr.String("2.0"))
	if isID(id) {
		whole.Set("id", id)
	}
	return whole
}

func without(whole *expr.Map, names ...string) *expr.Map {
	rest := new(expr.Map)
	for key, value := range whole.All() {
		if !slices.Contains(names, key) {
			rest.Set(key, value)
		}
	}
	return rest
}

func encode(whole *expr.Map) []byte { return []byte(expr.JSON(whole) + "\n") }

func failure(id expr.Value, code int64, reason string) []byte {
	return encode(envelope(id).Set("error", object("code", expr.Int(code)).Set("message", expr.String(reason))))
}

func block(text string) expr.Value {
	return object("type", expr.String("text")).Set("text", expr.String(text))
}

// refusal answers a request. A tool's failure is a result, so that the model reads the reason.
func refusal(r *request, reason string) []byte {
	if r.method != "tools/call" {
		return failure(r.id, codeInvalid, reason)
	}
	return encode(envelope(r.id).Set("result", object("content", expr.List{block(reason)}).Set("isError", expr.Bool(true)).Set("resultType", expr.String("complete"))))
}
