package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

// The types of this package describe the file formats, once, for both the
// decoder and the JSON Schemas. A struct field's tags are:
//
//	key       its name in the file
//	doc       its description
//	for       the kinds of step or service that it applies to, if not all
//	range     the bounds of a number, as "1..65535"
//	required  "yes" if it cannot be left out

// A custom type reads itself, and says what it reads.
type custom interface {
	decode(d *document, node *yaml.Node)
	schema(g *generator) *jsonschema.Schema
}

// A Place records where a map and its keys were written.
type Place struct {
	Pos  Pos
	keys map[string]Pos
	// fields are the keys that could have been written.
	fields map[string]field
	// damaged says that a key was not understood, so that a key which seems to
	// be missing need not be reported as well.
	damaged bool
}

// Has reports whether a key was written.
func (p Place) Has(key string) bool {
	_, ok := p.keys[key]
	return ok
}

// at is where a key was written, or else where the map was.
func (p Place) at(key string) Pos {
	if pos, ok := p.keys[key]; ok {
		return pos
	}
	return p.Pos
}

func decode[T any](d *document, node *yaml.Node, into *T) {
	d.value(node, reflect.ValueOf(into).Elem(), "")
}

func (d *document) value(node *yaml.Node, into reflect.Value, bounds string) {
	if node = resolve(node); d.tagged(node) {
		return
	}
	if self, ok := reflect.TypeAssert[custom](into.Addr()); ok {
		self.decode(d, node)
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(node, into.Elem(), bounds)
	case reflect.Struct:
		d.fields(node, into)
	case reflect.Slice:
		items := node.Content
		if node.Kind != yaml.SequenceNode && !isNull(node) {
			if node.Kind == yaml.MappingNode {
				d.fail(node, "a list belongs here", `start each item with "- "`)
				return
			}
			items = []*yaml.Node{node}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			d.value(item, into.Index(i), bounds)
		}
	case reflect.Bool:
		truth := strings.ToLower(node.Value)
		if truth != "true" && truth != "false" {
			d.fail(node, "true or false belongs here", "write true or false")
		}
		into.SetBool(truth == "true")
	default:
		least, most := parseRange(bounds)
		n, err := strconv.Atoi(node.Value)
		if err != nil || n < least || n > most {
			d.fail(node, fmt.Sprintf("%q is not a whole number in range", node.Value), fmt.Sprintf("write one from %d to %d", least, most))
			n = least
		}
		into.SetInt(int64(n))
	}
}

func parseRange(bounds string) (least, most int) {
	_, _ = fmt.Sscanf(bounds, "%d..%d", &least, &most) // the tags are ours
	return least, most
}

// A field is one key of a struct, with its tags read.
type field struct {
	reflect.StructField
	bounds   string
	required bool
	// kinds are those that it applies to, if not all.
	kinds []string
}

func fieldsOf(t reflect.Type) map[string]field {
	fields := map[string]field{}
	for f := range t.Fields() {
		if key := f.Tag.Get("key"); key != "" {
			fields[key] = field{f, f.Tag.Get("range"), f.Tag.Get("required") != "", strings.Fields(f.Tag.Get("for"))}
		}
	}
	return fields
}

func (d *document) fields(node *yaml.Node, into reflect.Value) {
	if d.types[into.Type()] == nil {
		d.types[into.Type()] = fieldsOf(into.Type())
	}
	fields := d.types[into.Type()]
	place := Place{Pos: d.pos(node), keys: map[string]Pos{}, fields: fields, damaged: node.Kind != yaml.MappingNode && !isNull(node)}
	var strayHeader *yaml.Node
	for _, p := range d.pairs(node) {
		key := p.key.Value
		field, known := fields[key]
		_, takesJSON := fields["json"]
		switch kind := resolve(p.value).Kind; {
		case known && key == "body" && takesJSON && (kind == yaml.MappingNode || kind == yaml.SequenceNode):
			place.keys[key] = d.pos(p.key)
			d.fail(p.value, "body takes text, but YAML reads a map or a list", "use json: in place of body: to send it as JSON, or put quotes around it to send it as typed")
		case known:
			place.keys[key] = d.pos(p.key)
			d.value(p.value, into.FieldByIndex(field.Index), field.bounds)
		case strings.HasPrefix(key, "x-"): // a home for anchors
			if p.value.Kind == yaml.ScalarNode && p.value.Anchor == "" {
				strayHeader = p.key
			}
		default:
			place.damaged = true
			d.fail(p.key, fmt.Sprintf("unknown key %q", key), Suggest(key, slices.Collect(maps.Keys(fields))))
		}
	}
	if strayHeader != nil && place.Has("headers") {
		d.fail(strayHeader, strayHeader.Value+" is beside headers, so it would not be sent", "indent it under headers")
	}
	for key, field := range fields {
		if field.required && !place.Has(key) && !place.damaged {
			d.fail(node, key+" is missing", fmt.Sprintf("add %s: (%s)", key, field.Tag.Get("doc")))
		}
	}
	into.FieldByName("Place").Set(reflect.ValueOf(place))
}

// refuseMisplaced reports the keys of a T that do not apply to its kind.
func refuseMisplaced[T any](problems *Problems, place Place, kind, noun string) {
	fields := place.fields
	if fields == nil && len(place.keys) > 0 { // it came from a Compose file
		fields = fieldsOf(reflect.TypeFor[T]())
	}
	for key, at := range place.keys {
		if kinds := fields[key].kinds; len(kinds) > 0 && !slices.Contains(kinds, kind) {
			problems.add(at, fmt.Sprintf("%s does not apply to this %s %s", key, kind, noun), fmt.Sprintf("it belongs on: %s", strings.Join(kinds, ", ")))
		}
	}
}

// exactlyOne returns the one of keys that was written, or "" with a report.
func exactlyOne(problems *Problems, place Place, optional bool, keys ...string) string {
	written := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !place.Has(key) })
	switch {
	case len(written) == 1:
		return written[0]
	case len(written) > 1:
		problems.add(place.at(written[1]), strings.Join(written, " and ")+" cannot be used together", "keep one of them")
	case !optional && !place.damaged && place.Pos.Line > 0:
		problems.add(place.Pos, "one of "+strings.Join(keys, ", ")+" is needed here", "add one")
	}
	return ""
}

// A Table is a map that keeps the order in which it was written.
type Table[T any] []Entry[T]

// An Entry is one key of a Table.
type Entry[T any] struct {
	Name  string
	Pos   Pos
	Value T
}

func (t *Table[T]) decode(d *document, node *yaml.Node) {
	for _, p := range d.pairs(node) {
		entry := Entry[T]{Name: p.key.Value, Pos: d.pos(p.key)}
		d.checkEntry(node, p)
		decode(d, p.value, &entry.Value)
		*t = append(*t, entry)
	}
}

func (*Table[T]) schema(g *generator) *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: g.of(reflect.TypeFor[T](), "")}
}

// Get returns the value under a name.
func (t Table[T]) Get(name string) (value T, ok bool) {
	for _, entry := range t {
		if entry.Name == name {
			return entry.Value, true
		}
	}
	return value, false
}

// Names lists the keys.
func (t Table[T]) Names() []string {
	names := make([]string, len(t))
	for i, entry := range t {
		names[i] = entry.Name
	}
	return names
}
