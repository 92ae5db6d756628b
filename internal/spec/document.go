package spec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"proofrig/internal/expr"
	"proofrig/internal/textfile"
)

// Messages that other code knows.
const (
	emptyFile   = "the file is empty"
	invalidYAML = "this is not valid YAML: "
)

// wideLine is the length past which a line is not gone through again for each of its values.
const wideLine = 1000

// A document is one YAML file being read.
type document struct {
	file     string
	lines    []string
	problems *Problems
	extent   extent
	// columns has the offset of each character of the line last looked at, and wide those of long lines.
	columns struct {
		line    int
		offsets []int32
	}
	wide map[int][]int32
	// compiled holds expressions by their source, and types the keys of structs, as most come again and again.
	compiled map[string]*expr.Expr
	types    map[reflect.Type]map[string]field
}

// parse returns the file's one document, or nil if it has reported why not.
func parse(file string, data []byte, problems *Problems) (*document, *yaml.Node) {
	start := Pos{file, 1, 1}
	if len(data) > maxFileSize {
		problems.add(start, fmt.Sprintf("the file is larger than %d MiB", maxFileSize>>20), "split it, or move data to a fixture")
		return nil, nil
	}
	data = bytes.ReplaceAll(textfile.Clean(data), []byte("\r"), []byte("\n"))
	d := &document{
		file: file, lines: strings.Split(string(data), "\n"), problems: problems,
		wide: map[int][]int32{}, compiled: map[string]*expr.Expr{}, types: map[reflect.Type]map[string]field{},
	}
	if line := textfile.FirstNonText(data); line > 0 {
		problems.add(Pos{file, line, 1}, "this line is not UTF-8 text", "save the file as UTF-8")
		return nil, nil
	}
	// The parser breaks lines at these, and editors do not: a comment could hide a key, and every place would be off.
	if at := bytes.IndexAny(data, "\u0085\u2028\u2029"); at >= 0 {
		c, _ := utf8.DecodeRune(data[at:])
		problems.add(Pos{file, 1 + bytes.Count(data[:at], []byte("\n")), 1}, fmt.Sprintf("this line has an invisible line break (%U)", c),
			fmt.Sprintf(`remove it, or write it as \u%04x inside double quotes`, c))
		return nil, nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF) && root == nil:
			problems.add(start, emptyFile, "start it with version: 1")
			return nil, nil
		case errors.Is(err, io.EOF):
			return d.checked(root)
		case err != nil:
			d.syntaxError(err)
			return nil, nil
		case len(node.Content) == 0 || isNull(node.Content[0]):
		case root != nil:
			d.fail(node.Content[0], "a second YAML document starts here", "give it a file of its own")
			return nil, nil
		default:
			root = node.Content[0]
		}
	}
}

func (d *document) checked(root *yaml.Node) (*document, *yaml.Node) {
	before := len(*d.problems)
	if d.extent.measure(root, 0); d.extent.excess(1) != "" {
		d.problems.add(Pos{d.file, 1, 1}, "the file expands to more than "+d.extent.excess(1), "split it, and look for aliases that repeat or contain one another")
	} else {
		d.checkEdges(root)
	}
	if len(*d.problems) > before {
		return nil, nil
	}
	return d, root
}

func (d *document) syntaxError(err error) {
	at, message := Pos{d.file, 1, 1}, err.Error()
	if load, ok := errors.AsType[*yaml.LoadError](err); ok {
		at.Line, at.Column, message = max(load.Mark.Line, 1), max(load.Mark.Column, 1), load.Message
	}
	hint := `check the indentation; quote a value that holds ": " or starts with a symbol, or put expectations in a block (expect: |)`
	switch line := d.line(at.Line); {
	case strings.Contains(line, "${{") && strings.ContainsAny(strings.Split(line, "${{")[0], "[{"):
		hint = `inside { } or [ ], put quotes around "${{ … }}"`
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		hint = "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		hint = "remove the ``` lines, which are Markdown's"
	case slices.ContainsFunc(d.lines, func(line string) bool { return strings.HasPrefix(line, "<<<<<<< ") }):
		hint = "the file has the <<<<<<< marks of a merge conflict; resolve it"
	}
	d.problems.add(at, invalidYAML+message, hint)
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isPlain(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Style == 0 }

func isNull(node *yaml.Node) bool {
	return isPlain(node) && slices.Contains([]string{"", "~", "null", "Null", "NULL"}, node.Value)
}

func (d *document) line(number int) string {
	if number < 1 || number > len(d.lines) {
		return ""
	}
	return d.lines[number-1]
}

func (d *document) pos(node *yaml.Node) Pos { return Pos{d.file, node.Line, node.Column} }

func (d *document) fail(node *yaml.Node, message, hint string) {
	d.problems.add(d.pos(node), message, hint)
}

type pair struct{ key, value *yaml.Node }

// pairs lists a map's entries, with those of << merges.
func (d *document) pairs(node *yaml.Node) []pair {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, "a map belongs here", "write key: value, one to a line")
		return nil
	}
	var own, merged []pair
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		switch {
		case key.Kind != yaml.ScalarNode:
			d.fail(key, "a key must be plain text", `put quotes around a value that holds { or }, such as "${{ name }}"`)
		case d.tagged(key):
		case isPlain(key) && key.Value == "<<" && value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, d.pairs(resolve(item))...)
			}
		case isPlain(key) && key.Value == "<<":
			merged = append(merged, d.pairs(value)...)
		case seen[key.Value]:
			d.fail(key, fmt.Sprintf("%s appears twice", key.Value), "keep one of them")
		default:
			seen[key.Value], own = true, append(own, pair{key, value})
		}
	}
	for _, p := range merged {
		if !seen[p.key.Value] {
			seen[p.key.Value], own = true, append(own, p)
		}
	}
	return own
}

// fingerprint digests what a node says, whatever its layout, comments or key
// order. It leaves out the top-level keys in except.
func (d *document) fingerprint(node *yaml.Node, except ...string) string {
	hash := sha256.New()
	var write func(node *yaml.Node, except []string)
	write = func(node *yaml.Node, except []string) {
		switch node = resolve(node); node.Kind {
		case yaml.MappingNode:
			pairs := d.pairs(node)
			slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key.Value, b.key.Value) })
			fmt.Fprint(hash, "{")
			for _, p := range pairs {
				if !slices.Contains(except, p.key.Value) {
					fmt.Fprintf(hash, "%q", p.key.Value)
					write(p.value, nil)
				}
			}
		case yaml.SequenceNode:
			fmt.Fprint(hash, "[")
			for _, item := range node.Content {
				write(item, nil)
			}
		default:
			fmt.Fprintf(hash, "%t%q", typed(node) != nil, node.Value)
		}
		fmt.Fprint(hash, ";")
	}
	write(node, except)
	return hex.EncodeToString(hash.Sum(nil))
}
