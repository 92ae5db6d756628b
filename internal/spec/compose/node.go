package compose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxWork bounds the values of all of a project's files together.
const maxWork = 500_000

type shape int

const (
	null shape = iota
	scalar
	list
	table
)

// The tags with which one file undoes another.
const (
	resetTag    = "!reset"
	overrideTag = "!override"
)

// A node is a YAML value with its aliases expanded and its variables filled in.
// It remembers its origin through every merge. A nil node is one that was not written.
type node struct {
	shape shape
	at    Pos
	// dir is the folder that a path in it is relative to, and vars are those of its project.
	dir   string
	vars  *variables
	tag   string
	text  string
	items []*node
	// key is set on the items of a table.
	key Text
	// issues are reported only if the value is used.
	issues []Issue
}

// An origin is a file that is being turned into nodes.
type origin struct {
	file, dir string
	vars      *variables
}

func (r *reader) convert(from *yaml.Node, o origin) *node {
	if from.Kind == yaml.AliasNode {
		from = from.Alias
	}
	n := &node{at: Pos{o.file, from.Line, from.Column}, dir: o.dir, vars: o.vars}
	if r.work += 1 + len(from.Value)/64; r.work > maxWork {
		return n
	}
	if from.Tag == resetTag || from.Tag == overrideTag {
		n.tag = from.Tag
	} else if from.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(from.Tag, "!!") {
		n.fail("Compose has no tag "+from.Tag, "write !reset or !override, or put quotes around the value")
	}
	switch {
	case from.Kind == yaml.MappingNode:
		r.convertTable(n, from, o)
	case from.Kind == yaml.SequenceNode:
		n.shape = list
		for _, item := range from.Content {
			n.items = append(n.items, r.convert(item, o))
		}
	case from.Style&^yaml.TaggedStyle != 0 || !slices.Contains([]string{"", "~", "null", "Null", "NULL"}, from.Value):
		n.shape = scalar
		r.interpolate(n, from.Value)
	}
	return n
}

func (r *reader) convertTable(n *node, from *yaml.Node, o origin) {
	n.shape = table
	var merged []*node
	seen := map[string]bool{}
	for i := 0; i < len(from.Content); i += 2 {
		key, value := from.Content[i], r.convert(from.Content[i+1], o)
		value.key = Text{key.Value, Pos{o.file, key.Line, key.Column}}
		switch {
		case key.Value == "<<" && value.shape == list:
			for _, each := range value.items {
				merged = append(merged, r.table(each)...)
			}
		case key.Value == "<<" && value.shape == table:
			merged = append(merged, value.items...)
		case seen[key.Value]:
			r.fail(value.key.Pos, key.Value+" appears twice", "keep one of them")
		default:
			seen[key.Value], n.items = true, append(n.items, value)
		}
	}
	for _, value := range merged {
		if !seen[value.key.Value] {
			seen[value.key.Value], n.items = true, append(n.items, value)
		}
	}
}

func (n *node) fail(message, hint string) {
	n.issues = append(n.issues, Issue{Pos: n.at, Message: message, Hint: hint})
}

func (n *node) is(s shape) bool { return n == nil && s == null || n != nil && n.shape == s }

// get follows keys through tables.
func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		if !n.is(table) {
			return nil
		}
		i := slices.IndexFunc(n.items, func(item *node) bool { return item.key.Value == key })
		if i < 0 {
			return nil
		}
		n = n.items[i]
	}
	return n
}

// all returns the items of a list or a table.
func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

// value is the text of a scalar, and empty for anything else.
func (n *node) value() string {
	if n == nil {
		return ""
	}
	return n.text
}

func (n *node) keys() []string {
	var keys []string
	for _, item := range n.all() {
		keys = append(keys, item.key.Value)
	}
	return keys
}

// remove reports whether it found any of the keys.
func (n *node) remove(keys ...string) bool {
	before := len(n.all())
	if n.is(table) {
		n.items = slices.DeleteFunc(n.items, func(item *node) bool { return slices.Contains(keys, item.key.Value) })
	}
	return len(n.all()) < before
}

// child makes a scalar that was written as a part of n.
func (n *node) child(key, text string) *node {
	return &node{shape: scalar, at: n.at, dir: n.dir, vars: n.vars, key: Text{key, n.at}, text: text}
}

func (n *node) walk(visit func(*node)) {
	if n != nil {
		visit(n)
	}
	for _, item := range n.all() {
		item.walk(visit)
	}
}

// says reports whether a value is anything but nothing, zero or false.
func (n *node) says() bool {
	if n.is(scalar) {
		number, err := strconv.ParseFloat(n.text, 64)
		return (err != nil || number != 0) && !slices.Contains([]string{"", "false", "no", "n", "off"}, strings.ToLower(n.text))
	}
	return n.is(table) && slices.ContainsFunc(n.items, (*node).says) || n.is(list) && len(n.items) > 0
}

// use reports the issues of a value that counts.
func (r *reader) use(n *node) {
	n.walk(func(n *node) { r.project.Issues = append(r.project.Issues, n.issues...) })
}

func (r *reader) text(n *node) Text {
	if n.is(list) || n.is(table) {
		r.fail(n.at, "text belongs here, but YAML reads a map or a list", `put quotes around a value that holds ": " or starts with { or [`)
	}
	if !n.is(scalar) {
		return Text{}
	}
	return Text{n.text, n.at}
}

// list also takes one scalar for a list of one.
func (r *reader) list(n *node) []*node {
	switch {
	case n.is(scalar):
		return []*node{n}
	case n.is(table):
		r.fail(n.at, "a list belongs here", `start each item with "- "`)
		return nil
	}
	return n.all()
}

func (r *reader) table(n *node) []*node {
	if n.is(scalar) || n.is(list) {
		r.fail(n.at, "a map belongs here", "write key: value, one to a line")
		return nil
	}
	return n.all()
}

// known reports every key of a table that is not in a list with spaces between.
func (r *reader) known(n *node, keys string) {
	known := strings.Fields(keys)
	for _, item := range r.table(n) {
		if key := item.key; !slices.Contains(known, key.Value) && !strings.HasPrefix(key.Value, "x-") {
			r.fail(key.Pos, fmt.Sprintf("Compose has no key %q here", key.Value), r.Suggest(key.Value, known))
		}
	}
}
