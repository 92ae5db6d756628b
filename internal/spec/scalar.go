package spec

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"proofrig/internal/expr"
)

// Text is a scalar exactly as typed: 1.10, 009 and no stay what they are.
type Text struct {
	Value string
	Pos   Pos
}

func (d *document) scalar(node *yaml.Node) bool {
	switch {
	case node.Kind != yaml.ScalarNode:
		d.fail(node, "text belongs here, but YAML reads a map or a list", `put quotes around a value that holds ": " or starts with { or [`)
	case strings.ContainsRune(node.Value, 0):
		d.fail(node, "text cannot hold a NUL character", "remove it")
	default:
		return true
	}
	return false
}

func (t *Text) decode(d *document, node *yaml.Node) {
	if !d.scalar(node) {
		return
	}
	if isNull(node) || strings.TrimSpace(node.Value) == "" {
		d.fail(node, "a value is missing", "write one, or remove the key")
		return
	}
	*t = Text{node.Value, d.pos(node)}
}

func scalarSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
}

func (*Text) schema(*generator) *jsonschema.Schema { return scalarSchema() }

// A Duration is a length of time, such as 5s. Zero means "not written".
type Duration time.Duration

// Or returns the duration, or fallback if it was not written.
func (t Duration) Or(fallback time.Duration) time.Duration {
	if t == 0 {
		return fallback
	}
	return time.Duration(t)
}

func (t *Duration) decode(d *document, node *yaml.Node) {
	length, err := time.ParseDuration(strings.ReplaceAll(node.Value, " ", ""))
	if err != nil || length <= 0 || length > 24*time.Hour {
		d.fail(node, fmt.Sprintf("%q is not a duration of up to 24h", node.Value), "write a number and a unit, such as 500ms, 5s or 2m")
	}
	*t = Duration(length)
}

func (*Duration) schema(*generator) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+ ?(ns|us|ms|s|m|h) ?)+$`}
}

// An anchor turns offsets within a scalar into places in its file.
type anchor struct {
	start Pos
	text  string
	// margin is the column at which its lines start, if it breaks them where the file does.
	margin int
}

func (d *document) anchor(node *yaml.Node) anchor {
	a := anchor{start: d.pos(node), text: node.Value}
	switch {
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		a.start.Line++
		first := a.start.Line + len(node.Value) - len(strings.TrimLeft(node.Value, "\n"))
		a.start.Column = 1 + len(d.line(first)) - len(strings.TrimLeft(d.line(first), " "))
		a.margin = a.start.Column
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		a.start.Column++
	}
	return a
}

func (a anchor) at(offset int) Pos { return a.skip(offset).start }

// skip returns the anchor of what follows some characters.
func (a anchor) skip(characters int) anchor {
	for ; characters > 0 && a.text != ""; characters-- {
		c, size := utf8.DecodeRuneInString(a.text)
		if a.text, a.start.Column = a.text[size:], a.start.Column+1; c == '\n' && a.margin > 0 {
			a.start.Line, a.start.Column = a.start.Line+1, a.margin
		}
	}
	return a
}

func (p *Problems) syntax(a anchor, err error) {
	problem := &expr.SyntaxError{Message: err.Error(), Hint: "see docs/expressions.md"}
	if syntax, ok := errors.AsType[*expr.SyntaxError](err); ok {
		problem = syntax
	}
	p.add(a.at(problem.Offset), problem.Message, problem.Hint)
}

// A use is a variable named at some place.
type use struct {
	path []string
	pos  Pos
}

func (a anchor) uses(names []expr.Name) []use {
	uses := make([]use, len(names))
	rest, passed := a, 0
	for i, name := range names {
		if name.Offset < passed {
			rest, passed = a, 0
		}
		rest, passed = rest.skip(name.Offset-passed), name.Offset
		uses[i] = use{name.Path, rest.start}
	}
	return uses
}

// A Template is text that may hold ${{ expressions }}. It is nil inside if it
// was not written.
type Template struct {
	*expr.Template
	Pos  Pos
	uses []use
}

// Set reports whether the template was written.
func (t Template) Set() bool { return t.Template != nil }

func (t *Template) decode(d *document, node *yaml.Node) {
	if !d.scalar(node) {
		return
	}
	d.checkValue(node)
	a := d.anchor(node)
	parsed, err := expr.ParseTemplate(node.Value)
	if err != nil {
		d.problems.syntax(a, err)
		return
	}
	*t = Template{parsed, d.pos(node), a.uses(parsed.Names())}
}

func (*Template) schema(*generator) *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "number", "boolean", "null"}}
}

// An Expression is CEL, written bare.
type Expression struct {
	*expr.Expr
	Pos  Pos
	uses []use
}

func (d *document) compile(a anchor) (Expression, error) {
	source := strings.TrimRight(a.text, " \t\n")
	compiled := d.compiled[source]
	if compiled == nil {
		var err error
		if compiled, err = expr.Compile(source); err != nil {
			return Expression{Pos: a.start}, err
		}
		d.compiled[source] = compiled
	}
	return Expression{compiled, a.start, a.uses(compiled.Names())}, nil
}

func (d *document) expression(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode {
		d.fail(node, "YAML reads this expression as a map or a list", "put quotes around it, or use a block (expect: |) with one expression a line")
		return false
	}
	d.checkComments(node)
	return true
}

func (e *Expression) decode(d *document, node *yaml.Node) {
	if !d.expression(node) {
		return
	}
	var err error
	if *e, err = d.compile(d.anchor(node)); err != nil {
		d.problems.syntax(d.anchor(node), err)
	}
}

func (*Expression) schema(*generator) *jsonschema.Schema { return scalarSchema() }

// Expectations are a step's expressions, all of which must give true.
type Expectations []Expression

func (e *Expectations) decode(d *document, node *yaml.Node) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	before := len(*d.problems)
	for _, item := range items {
		if item = resolve(item); !d.tagged(item) && d.expression(item) {
			*e = append(*e, d.expectations(d.anchor(item))...)
		}
	}
	if len(*e) == 0 && len(*d.problems) == before {
		d.fail(node, "expect is empty", "add an expression, such as status == 200")
	}
}

// expectations reads one expression a line. Lines that are not expressions by
// themselves may be one together.
func (d *document) expectations(whole anchor) []Expression {
	var found []Expression
	var dashed []Pos
	broken := map[anchor]error{}
	rest := whole
	for line := range strings.Lines(whole.text) {
		text := strings.TrimSpace(line)
		a := anchor{start: rest.at(strings.Index(line, text)), text: text}
		if rest = rest.skip(utf8.RuneCountInString(line)); text == "" || text[0] == '#' || strings.HasPrefix(text, "//") {
			continue
		}
		expression, err := d.compile(a)
		if strings.HasPrefix(text, "- ") {
			// Taken for a minus, it would make "- status != 500" always hold.
			dashed = append(dashed, a.start)
		}
		if found = append(found, expression); err != nil {
			broken[a] = err
		}
		if len(broken) > maxProblems {
			break
		}
	}
	if len(broken) > 0 && len(found) > 1 {
		if joined, err := d.compile(whole); err == nil && !strings.HasPrefix(strings.TrimSpace(whole.text), "- ") {
			return []Expression{joined}
		}
	}
	for _, at := range dashed {
		d.problems.add(at, "this dash would be read as a minus", "remove the dashes from a block, or the | from a list; write a minus with no space after it")
	}
	for a, err := range broken {
		d.problems.syntax(a, err)
	}
	return found
}

func (*Expectations) schema(*generator) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{scalarSchema(), {Type: "array", Items: scalarSchema()}}}
}
