package spec

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"proofrig/internal/textfile"
)

// This file finds YAML that is valid, but does not say what its writer meant. A request
// that is sent wrongly is refused by the app, and a criterion that expects a refusal passes.

// from returns the rest of a node's line, from the node on.
func (d *document) from(node *yaml.Node) string {
	if d.columns.line != node.Line {
		// A whole file of JSON may be one line, so it is gone through only once.
		d.columns.line, d.columns.offsets = node.Line, d.wide[node.Line]
		if d.columns.offsets == nil {
			for offset := range d.line(node.Line) {
				d.columns.offsets = append(d.columns.offsets, int32(offset))
			}
		}
		if len(d.columns.offsets) > wideLine {
			d.wide[node.Line] = d.columns.offsets
		}
	}
	if node.Column < 1 || node.Column > len(d.columns.offsets) {
		return ""
	}
	return d.line(node.Line)[d.columns.offsets[node.Column-1]:]
}

// tagged reports a node that starts with !. It looks at the source, because the
// parser drops a lone ! without a trace, and "! json.admin" would be inverted.
func (d *document) tagged(node *yaml.Node) bool {
	if node.Kind == yaml.MappingNode && node.Style == 0 {
		return false // it shares its position with its first key
	}
	rest := d.from(node)
	if after, anchored := strings.CutPrefix(rest, "&"+node.Anchor); anchored {
		rest = strings.TrimLeft(after, " \t")
		for next := node.Line + 1; (rest == "" || rest[0] == '#') && next <= len(d.lines); next++ {
			rest = strings.TrimLeft(d.line(next), " \t")
		}
	}
	if node.Style&yaml.TaggedStyle == 0 && !strings.HasPrefix(rest, "!") {
		return false
	}
	d.fail(node, "YAML reads a leading ! as a tag, and drops it", "put quotes around the whole value, or use a block (expect: |)")
	return true
}

// checkEdges refuses bare text that starts or ends with what only looks like a space.
func (d *document) checkEdges(node *yaml.Node) {
	first, _ := utf8.DecodeRuneInString(node.Value)
	last, _ := utf8.DecodeLastRuneInString(node.Value)
	if isPlain(node) && (textfile.IsInvisible(first) || textfile.IsInvisible(last)) {
		d.fail(node, fmt.Sprintf("%.60q starts or ends with a character that YAML does not take for a space", node.Value), "type it again, or put quotes around it if that is meant")
	}
	for _, child := range node.Content {
		d.checkEdges(child)
	}
}

// checkValue is for a scalar that may be any text, or none.
func (d *document) checkValue(node *yaml.Node) {
	if !isPlain(node) {
		return
	}
	if textfile.InCurlyQuotes(node.Value) {
		d.fail(node, "YAML does not take curly quotes for quotes", `write straight ones: "`)
	}
	if node.Value == "" {
		if rest := strings.TrimLeft(d.from(node), ": \t"); len(rest) > 1 && rest[0] == '#' && !strings.ContainsAny(rest[1:2], " \t#") {
			d.fail(node, "YAML reads this value as a comment, as it starts with #", "put quotes around it; for a comment, put a space after the #")
		}
	}
}

// checkEntry is for a map whose keys may be anything: {a:1} and {n: 1,000} each have one with no value.
func (d *document) checkEntry(table *yaml.Node, p pair) {
	if table.Style&yaml.FlowStyle == 0 || !isPlain(p.key) || !isPlain(p.value) || p.value.Value != "" {
		return
	}
	if rest, found := strings.CutPrefix(d.from(p.key), p.key.Value); found && !strings.HasPrefix(strings.TrimLeft(rest, " \t"), ":") {
		d.fail(p.key, fmt.Sprintf("YAML reads %.60s as a key with no value", p.key.Value), "put a space after each colon, and quotes around a value that holds a comma")
	}
}

// checkComments refuses a comment in expectations whose lines YAML has joined: it would hide those after it.
func (d *document) checkComments(node *yaml.Node) {
	if node.Style&yaml.LiteralStyle != 0 {
		return
	}
	for line := range strings.Lines(node.Value) {
		if comment := strings.TrimSpace(commentOf(line)); comment != "" && !strings.Contains(d.from(node), comment) {
			d.fail(node, "YAML joins these lines into one, so the comment would hide what follows it", "use a block that keeps its lines (expect: |)")
			return
		}
	}
}

func commentOf(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'':
			quote = c
		case c == '#', strings.HasPrefix(line[i:], "//"):
			return line[i:]
		}
	}
	return ""
}

// nameLookalikes adds to each hint what its line has that the eye would miss.
func (p Problems) nameLookalikes(files Files) {
	lines := map[string][]string{}
	for i, problem := range p {
		if data := files[problem.File].Data; lines[problem.File] == nil && len(data) <= maxFileSize {
			lines[problem.File] = strings.Split(string(textfile.Clean(data)), "\n")
		}
		all := lines[problem.File]
		// The parser may notice a line or two late.
		first := problem.Line
		if strings.HasPrefix(problem.Message, invalidYAML) {
			first -= 2
		}
		near := all[min(max(first-1, 0), len(all)):min(problem.Line, len(all))]
		for back, line := range slices.Backward(near) {
			if found := textfile.Lookalike(line[:min(len(line), wideLine)]); found != "" {
				p[i].Hint = fmt.Sprintf("line %d has %s; %s", max(first, 1)+back, found, problem.Hint)
				break
			}
		}
	}
}
