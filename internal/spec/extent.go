package spec

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Limits on one YAML file. All but the first count it with every alias expanded.
const (
	maxFileSize = 4 << 20
	maxDepth    = 100
	maxNodes    = 500_000
	// maxItems is lower, as an item of a list may become something as large as a Step.
	maxItems = 200_000
	maxText  = 16 << 20
	// contractShares is how many times those limits all contracts may take together.
	contractShares = 4
)

// An extent is what some YAML comes to with every alias expanded.
type extent struct{ nodes, items, text, depth int }

func (s *extent) add(other extent) {
	s.nodes, s.items, s.text = s.nodes+other.nodes, s.items+other.items, s.text+other.text
}

// excess names the limit that it is past, if it may take some shares of each.
func (s *extent) excess(shares int) string {
	switch {
	case s.depth > maxDepth:
		return fmt.Sprintf("%d levels", maxDepth)
	case s.nodes > shares*maxNodes:
		return fmt.Sprintf("%d values", shares*maxNodes)
	case s.items > shares*maxItems:
		return fmt.Sprintf("%d items of lists", shares*maxItems)
	case s.text > shares*maxText:
		return fmt.Sprintf("%d MiB of text", shares*maxText>>20)
	}
	return ""
}

// measure stops at the first limit, as aliases can make the whole astronomical or endless.
func (s *extent) measure(node *yaml.Node, depth int) {
	node = resolve(node)
	s.nodes, s.text, s.depth = s.nodes+1, s.text+len(node.Value), max(s.depth, depth)
	// Each template, and each line of a block, may become an expression.
	s.nodes += strings.Count(node.Value, "${{") + strings.Count(node.Value, "\n")
	if node.Kind == yaml.SequenceNode {
		s.items += len(node.Content)
	}
	for i := 0; i < len(node.Content) && s.excess(1) == ""; i++ {
		s.measure(node.Content[i], depth+1)
	}
}
