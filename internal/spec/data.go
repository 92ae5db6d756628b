package spec

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"proofrig/internal/expr"
	"proofrig/internal/shell"
)

// Data is any YAML value, with templates in its strings.
type Data struct {
	literal  expr.Value
	template Template
	list     []Data
	entries  Table[Data]
	uses     []use
}

// typed returns the value of a scalar that is not a string. A number is one
// only as JSON would write it, so 009 and 1082:21 are text.
func typed(node *yaml.Node) expr.Value {
	switch {
	case !isPlain(node):
		return nil
	case isNull(node):
		return expr.Null{}
	case strings.EqualFold(node.Value, "true"), strings.EqualFold(node.Value, "false"):
		return expr.Bool(strings.EqualFold(node.Value, "true"))
	case expr.IsJSONNumber(node.Value):
		if number, err := expr.ParseNumber(node.Value); err == nil {
			return number
		}
	}
	return nil
}

func (v *Data) decode(d *document, node *yaml.Node) {
	switch node.Kind {
	case yaml.MappingNode:
		decode(d, node, &v.entries)
		for i, entry := range v.entries {
			if v.adopt(&v.entries[i].Value); strings.Contains(entry.Name, "${{") {
				d.problems.add(entry.Pos, "a key cannot be a template", `make the whole map one: "${{ {name: value} }}"`)
			}
		}
	case yaml.SequenceNode:
		decode(d, node, &v.list)
		for i := range v.list {
			v.adopt(&v.list[i])
		}
	default:
		if v.literal = typed(node); v.literal == nil {
			decode(d, node, &v.template)
			v.uses = v.template.uses
		} else {
			d.checkValue(node)
		}
	}
}

// adopt moves a part's uses up, so that they are not held once for each level.
func (v *Data) adopt(part *Data) { v.uses, part.uses = append(v.uses, part.uses...), nil }

func (*Data) schema(*generator) *jsonschema.Schema { return &jsonschema.Schema{} }

// Eval fills in the templates.
func (v Data) Eval(ctx context.Context, scope expr.Scope) (expr.Value, error) {
	switch {
	case v.literal != nil:
		return v.literal, nil
	case v.template.Set():
		return v.template.Eval(ctx, scope)
	case v.list != nil:
		return EvalList(ctx, v.list, scope)
	default:
		return EvalTable(ctx, v.entries, scope)
	}
}

// within is Eval for one of several values that share a budget.
func (v Data) within(ctx context.Context, scope expr.Scope, budget *expr.Budget) (expr.Value, error) {
	value, err := v.Eval(ctx, scope)
	if err != nil {
		return nil, err
	}
	return value, budget.Add(value)
}

// EvalList fills in the templates of a list.
func EvalList(ctx context.Context, items []Data, scope expr.Scope) (expr.List, error) {
	list := make(expr.List, len(items))
	var budget expr.Budget
	for i, item := range items {
		var err error
		if list[i], err = item.within(ctx, scope, &budget); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// EvalTable fills in the templates of a table.
func EvalTable(ctx context.Context, table Table[Data], scope expr.Scope) (*expr.Map, error) {
	m := new(expr.Map)
	var budget expr.Budget
	for _, entry := range table {
		value, err := entry.Value.within(ctx, scope, &budget)
		if err != nil {
			return nil, err
		}
		m.Set(entry.Name, value)
	}
	return m, nil
}

// Environ fills in a table of variables, and returns them as NAME=value.
func Environ(ctx context.Context, table Table[Template], scope expr.Scope) ([]string, error) {
	env := make([]string, len(table))
	for i, entry := range table {
		value, err := entry.Value.Text(ctx, scope)
		if err != nil {
			return nil, err
		}
		env[i] = entry.Name + "=" + value
	}
	return env, nil
}

// A Command is a string for sh, or a list of words that no shell reads.
type Command struct {
	Pos    Pos
	script Template
	words  []Template
	uses   []use
}

// Set reports whether the command was written.
func (c Command) Set() bool { return c.Pos.Line > 0 }

func (c *Command) decode(d *document, node *yaml.Node) {
	c.Pos = d.pos(node)
	if node.Kind == yaml.SequenceNode {
		decode(d, node, &c.words)
	} else {
		decode(d, node, &c.script)
	}
	for _, word := range append([]Template{c.script}, c.words...) {
		c.uses = append(c.uses, word.uses...)
	}
	if isNull(node) || len(node.Content) == 0 && strings.TrimSpace(node.Value) == "" {
		d.fail(node, "the command is empty", "write one, or remove the key")
	}
}

func (*Command) schema(*generator) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{scalarSchema(), {Type: "array", Items: scalarSchema()}}}
}

// String is the command as written.
func (c Command) String() string {
	if c.script.Set() {
		return strings.TrimSpace(c.script.String())
	}
	words := make([]string, len(c.words))
	for i, word := range c.words {
		words[i] = word.String()
	}
	return shell.Join(words...)
}

// An Invocation is a Command with its templates filled in.
type Invocation struct {
	Argv []string
	// Env carries the values that a script refers to.
	Env []string
}

// Invocation fills in the templates.
func (c Command) Invocation(ctx context.Context, scope expr.Scope) (Invocation, error) {
	var call Invocation
	if c.script.Set() {
		script, err := c.script.Render(ctx, scope, func(before string, value expr.Value) string {
			name := fmt.Sprintf("_VALUE_%d", len(call.Env)+1)
			call.Env = append(call.Env, name+"="+expr.Text(value))
			return shell.Reference(before, name)
		})
		call.Argv = []string{"sh", "-c", script}
		return call, err
	}
	for _, word := range c.words {
		text, err := word.Text(ctx, scope)
		if err != nil {
			return call, err
		}
		call.Argv = append(call.Argv, text)
	}
	return call, nil
}

// Content is text written in place, or {from: FILE}.
type Content struct {
	Place
	Text Template
	// Executable is for content that came with its mode.
	Executable bool
	From       Text `key:"from" required:"yes" doc:"a file, relative to the manifest; it counts as a proof file"`
}

type contentFields Content

func (c *Content) decode(d *document, node *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		decode(d, node, (*contentFields)(c))
	} else {
		decode(d, node, &c.Text)
	}
}

func (*Content) schema(g *generator) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{scalarSchema(), schemaFor[contentFields](g)}}
}
