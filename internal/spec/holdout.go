package spec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// flowUse tells a flow's name from a file's, among what criteria use.
const flowUse = "\x00"

// noteUses keeps whether files and flows are used by holdouts alone.
func (p *Proof) noteUses(uses []string, holdout bool) {
	if p.onlyHeld == nil {
		p.onlyHeld = map[string]bool{}
	}
	for _, name := range uses {
		held, known := p.onlyHeld[name]
		p.onlyHeld[name] = holdout && (held || !known)
	}
}

func (c *checker) noteCriterionUses(criterion *Criterion, uses []string) {
	for _, stub := range criterion.Routes {
		for _, route := range stub.Value {
			uses = append(uses, c.proof.Path(route.File.Value))
		}
	}
	c.proof.noteUses(uses, criterion.Holdout)
}

// HasHoldouts reports whether any criterion is one.
func (p *Proof) HasHoldouts() bool {
	return slices.ContainsFunc(p.Criteria, func(c Criterion) bool { return c.Holdout })
}

// WithoutHoldouts returns the proof files as an agent may see them: with no holdout,
// and with none of the flows, anchors and files that only holdouts use.
func (p *Proof) WithoutHoldouts() (Files, error) {
	files, manifest := maps.Clone(p.Files), p.Path(ManifestName)
	if !p.HasHoldouts() {
		return files, nil
	}
	named := append(Named(p.Dir, files), manifest)
	for name, file := range p.Files {
		if IsContract(p.Dir, name) {
			var err error
			if file.Data, err = p.split(name).visible(file.Data); err != nil {
				return nil, fmt.Errorf("take the holdouts out of %s: %w", name, err)
			}
			files[name] = file
		} else if p.onlyHeld[name] && !slices.Contains(named, name) {
			delete(files, name)
		}
	}
	return files, nil
}

// A splitContract is a contract, taken apart into what is held out and what is not.
type splitContract struct {
	*document
	root *yaml.Node
	// rest, criteria and flows are copies with no alias. flows has keys and values in turn.
	rest            *yaml.Node
	criteria, flows []*yaml.Node
	// held are the nodes as they were written.
	held []*yaml.Node
	ids  map[*yaml.Node]string
}

func (p *Proof) split(name string) *splitContract {
	s := &splitContract{rest: &yaml.Node{Kind: yaml.MappingNode}, ids: map[*yaml.Node]string{}}
	if s.document, s.root = parse(name, p.Files[name].Data, new(Problems)); s.root == nil {
		return s
	}
	for _, top := range s.pairs(s.root) {
		value := s.expand(top.value)
		switch {
		case top.key.Value == "criteria" && top.value.Kind == yaml.SequenceNode:
			value.Content = s.splitCriteria(top.value.Content)
		case top.key.Value == "flows":
			value.Content = nil
			for _, flow := range s.pairs(top.value) {
				if both := []*yaml.Node{s.expand(flow.key), s.expand(flow.value)}; p.onlyHeld[flowUse+flow.key.Value] {
					s.flows, s.held = append(s.flows, both...), append(s.held, flow.key, flow.value)
				} else {
					value.Content = append(value.Content, both...)
				}
			}
		case strings.HasPrefix(top.key.Value, "x-"):
			continue
		}
		s.rest.Content = append(s.rest.Content, s.expand(top.key), value)
	}
	return s
}

func (s *splitContract) splitCriteria(items []*yaml.Node) (open []*yaml.Node) {
	for _, item := range items {
		var c Criterion
		if decode(s.document, item, &c); !c.Holdout {
			open = append(open, s.expand(item))
			continue
		}
		s.criteria, s.held = append(s.criteria, s.expand(item)), append(s.held, item)
		s.ids[item] = strings.Join(strings.Fields(c.ID.Value+" is a holdout: "+c.Title.Value), " ")
	}
	return open
}

// expand copies a node without its aliases, merges and comments.
func (d *document) expand(node *yaml.Node) *yaml.Node {
	node = resolve(node)
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	if node.Kind == yaml.MappingNode {
		for _, p := range d.pairs(node) {
			plain.Content = append(plain.Content, d.expand(p.key), d.expand(p.value))
		}
		return plain
	}
	for _, item := range node.Content {
		plain.Content = append(plain.Content, d.expand(item))
	}
	return plain
}

func anyNode(node *yaml.Node, matches func(*yaml.Node) bool) bool {
	return matches(node) || slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return anyNode(child, matches) })
}

// visible blanks the lines of what is held out, so that the places in findings stay
// true. Where lines cannot do that, it writes the rest anew.
func (s *splitContract) visible(whole []byte) ([]byte, error) {
	if len(s.held) == 0 {
		return whole, nil
	}
	// An anchor elsewhere may be there for a holdout alone.
	borrows := slices.ContainsFunc(s.held, func(held *yaml.Node) bool {
		return anyNode(held, func(n *yaml.Node) bool { return n.Kind == yaml.AliasNode })
	})
	if text := s.blanked(); !borrows {
		if d, root := parse(s.file, text, new(Problems)); root != nil && d.says(root) == s.says(s.rest) {
			return text, nil
		}
	}
	return encode(s.rest)
}

// says is a fingerprint that leaves out the homes of anchors.
func (d *document) says(root *yaml.Node) string {
	var homes []string
	for _, p := range d.pairs(root) {
		if strings.HasPrefix(p.key.Value, "x-") {
			homes = append(homes, p.key.Value)
		}
	}
	return d.fingerprint(root, homes...)
}

func (s *splitContract) blanked() []byte {
	lines := slices.Clone(s.lines)
	var starts []int
	anyNode(s.root, func(n *yaml.Node) bool {
		starts = append(starts, n.Line)
		return false
	})
	starts = append(starts, len(lines)+1)
	slices.Sort(starts)
	for _, held := range s.held {
		last := held.Line
		anyNode(held, func(n *yaml.Node) bool {
			last = max(last, n.Line)
			return false
		})
		after, _ := slices.BinarySearch(starts, last+1)
		next := starts[min(after, len(starts)-1)]
		first := held.Line
		for text := strings.TrimSpace(s.line(first - 1)); first > 1 && (text == "" || text[0] == '#'); text = strings.TrimSpace(s.line(first - 1)) {
			first--
		}
		for line := first; line < next; line++ {
			lines[line-1] = ""
		}
	}
	for held, id := range s.ids {
		lines[held.Line-1] = "# " + strings.TrimSuffix(id, ":")
	}
	return []byte(strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n")
}

func encode(root *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return out.Bytes(), err
}

// WithHoldouts returns a contract that an agent has proposed, with what was held
// out of the file that it would replace. So no proposal deletes what its author never saw.
func (p *Proof) WithHoldouts(name string, proposed []byte) ([]byte, error) {
	if !IsContract(p.Dir, name) {
		return proposed, nil
	}
	s := p.split(name)
	if len(s.held) == 0 {
		return proposed, nil
	}
	var problems Problems
	_, root := parse(name, proposed, &problems)
	if root == nil {
		return nil, problems.err()
	}
	if !adopt(root, "flows", yaml.MappingNode, s.flows) || !adopt(root, "criteria", yaml.SequenceNode, s.criteria) {
		return nil, errors.New("it is not a contract")
	}
	return encode(root)
}

// adopt adds content to the value of one key of a map.
func adopt(root *yaml.Node, key string, kind yaml.Kind, content []*yaml.Node) bool {
	if len(content) == 0 || root.Kind != yaml.MappingNode {
		return root.Kind == yaml.MappingNode
	}
	for i := 0; i < len(root.Content); i += 2 {
		if value := root.Content[i+1]; root.Content[i].Value == key {
			if isNull(value) {
				*value = yaml.Node{Kind: kind}
			}
			value.Style, value.Content = 0, append(value.Content, content...)
			return value.Kind == kind
		}
	}
	root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: kind, Content: content})
	return true
}
