package spec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"proofrig/internal/expr"
)

// An outline is what a YAML node says, without its layout, comments and anchors.
type outline struct {
	// text is all of it on one line, with keys in order, so equal outlines have equal texts.
	// That of a long map or list ends in a digest, or each level would hold all that is below it.
	text   string
	keys   []string
	fields map[string]*outline
	items  []*outline
	isList bool
}

func (d *document) outline(node *yaml.Node, key string) *outline {
	o := new(outline)
	var parts []string
	switch node = resolve(node); {
	case key == "expect":
		var expectations Expectations
		before := len(*d.problems)
		if expectations.decode(d, node); len(*d.problems) > before {
			return d.outline(node, "")
		}
		for _, expectation := range expectations {
			o.items = append(o.items, &outline{text: strings.TrimSpace(expectation.String())})
		}
	case node.Kind == yaml.MappingNode:
		o.fields = map[string]*outline{}
		for _, p := range d.pairs(node) {
			if !strings.HasPrefix(p.key.Value, "x-") || key != "." { // those are only a home for anchors
				o.keys, o.fields[p.key.Value] = append(o.keys, p.key.Value), d.outline(p.value, p.key.Value)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(o.fields)) {
			parts = append(parts, name+": "+o.fields[name].text)
		}
		o.text = abridge("{" + strings.Join(parts, ", ") + "}")
		return o
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			o.items = append(o.items, d.outline(item, ""))
		}
	default:
		// In quotes wherever bare text could be taken for a number, or for more than one value.
		plain := *node
		plain.Style = 0
		if o.text = node.Value; typed(node) == nil && (typed(&plain) != nil || strings.ContainsAny(o.text, "\n\",[]") || strings.Contains(o.text, ": ") || strings.HasPrefix(o.text, "{")) {
			o.text = strconv.Quote(o.text)
		}
		return o
	}
	for _, item := range o.items {
		parts = append(parts, item.text)
	}
	o.text, o.isList = abridge("["+strings.Join(parts, ", ")+"]"), true
	return o
}

func abridge(text string) string {
	const most = 256
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s%x", text[:most], sha256.Sum256([]byte(text)))
}

// get returns a field, or an empty outline.
func (o *outline) get(key string) *outline { return cmp.Or(o.fields[key], new(outline)) }

func (o *outline) short() string {
	const most = 200
	return "`" + expr.Cut(o.text, most) + "`"
}

func readOutline(files Files, name string) (o *outline, ok bool) {
	file, exists := files[name]
	if !exists {
		return &outline{fields: map[string]*outline{}}, true
	}
	d, root := parse(name, file.Data, new(Problems))
	if root == nil || root.Kind != yaml.MappingNode {
		return new(outline), false
	}
	return d.outline(root, "."), true
}

// subject is what a step does, or the first word of an expectation.
func (o *outline) subject() string {
	for _, key := range actionKeys() {
		if action := o.fields[key]; action != nil && action.fields == nil && !action.isList {
			return action.text
		} else if action != nil {
			return key
		}
	}
	if o.fields != nil {
		return "expect"
	}
	first, _, _ := strings.Cut(o.text, " ")
	return first
}

// lacking returns the indexes of those of some that others do not have.
func lacking(some, others []*outline) (indexes []int) {
	counts := map[string]int{}
	for _, other := range others {
		counts[other.text]++
	}
	for i, one := range some {
		if counts[one.text]--; counts[one.text] < 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
