package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
)

// An outline is the accessibility tree of one frame.
type outline struct {
	root  *accessibility.Node
	nodes map[accessibility.NodeID]*accessibility.Node
	// inner holds the frames inside it, by their iframes.
	inner map[cdp.BackendNodeID]*outline
	// withheld are the fields whose values are left out.
	withheld []cdp.BackendNodeID
}

// An item is a line of the tree. One with no role is text.
type item struct {
	role, name, rest string
	children         []item
}

// Tree returns the page's accessibility tree, as an indented list of roles and names.
func (t *Tab) Tree(ctx context.Context) (string, error) {
	var text strings.Builder
	err := t.read(ctx, func(_ *page, frames []*frame) error {
		outlines := map[*frame]*outline{}
		for _, f := range frames {
			o, err := f.outline(ctx)
			if err != nil {
				return err
			}
			if outlines[f] = o; f.parent != nil {
				outlines[f.parent].inner[f.ownerNode] = o
			}
		}
		top := outlines[frames[0]]
		writeItems(&text, top.children(top.root), "")
		return nil
	})
	return text.String(), err
}

func (f *frame) outline(ctx context.Context) (*outline, error) {
	tree, err := call(ctx, f.page.session, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{FrameID: f.id})
	if err != nil {
		return nil, err
	}
	o := &outline{root: new(accessibility.Node), nodes: map[accessibility.NodeID]*accessibility.Node{}, inner: map[cdp.BackendNodeID]*outline{}}
	for _, node := range tree.Nodes {
		if o.nodes[node.NodeID] = node; node.ParentID == "" {
			o.root = node
		}
		if plain(node.Value) == "" || node.BackendDOMNodeID == 0 {
			continue
		}
		if hide, err := runOn[bool](ctx, f, node.BackendDOMNodeID, "node => node instanceof Element && "+library+".confidential(node)"); err != nil {
			return nil, err
		} else if hide {
			o.withheld = append(o.withheld, node.BackendDOMNodeID)
		}
	}
	return o, nil
}

func plain(value *accessibility.Value) (text string) {
	if value == nil {
		return ""
	}
	if decode(value.Value, &text) != nil {
		text = string(value.Value)
	}
	return strings.Join(strings.Fields(text), " ")
}

// children lists what is below a node, with runs of text joined.
func (o *outline) children(node *accessibility.Node) (items []item) {
	if inner := o.inner[node.BackendDOMNodeID]; inner != nil {
		return inner.children(inner.root)
	}
	for _, id := range node.ChildIDs {
		if o.nodes[id] == nil {
			continue
		}
		for _, next := range o.items(o.nodes[id]) {
			if last := len(items) - 1; last >= 0 && next.role == "" && items[last].role == "" {
				items[last].name += " " + next.name
			} else {
				items = append(items, next)
			}
		}
	}
	return items
}

// items gives a node its line, or else lets its children take its place.
func (o *outline) items(node *accessibility.Node) []item {
	it := item{role: plain(node.Role), name: plain(node.Name)}
	switch {
	case it.role == "InlineTextBox", it.role == "ListMarker", it.role == "LineBreak":
		return nil
	case node.Ignored, slices.Contains([]string{"generic", "none", "LabelText", "MenuListPopup", "Legend", "rowgroup"}, it.role), strings.HasPrefix(it.role, "LayoutTable"):
		return o.children(node)
	case it.role == "StaticText" && it.name == "":
		return nil
	case it.role == "StaticText":
		return []item{{name: it.name}}
	case it.role == "image":
		it.role = "img"
	}
	editable := false
	for _, property := range node.Properties {
		switch name, value := string(property.Name), plain(property.Value); {
		case name == "editable":
			editable = true
		case !slices.Contains([]string{"checked", "disabled", "expanded", "invalid", "level", "pressed", "selected"}, name), value == "false":
		case value == "true":
			it.rest += " [" + name + "]"
		case name != "level" || it.role == "heading":
			it.rest += " [" + name + "=" + value + "]"
		}
	}
	if slices.Contains(o.withheld, node.BackendDOMNodeID) {
		it.rest += " = [redacted]"
	} else if value := plain(node.Value); value != "" {
		it.rest += " = " + quote(value)
	}
	if it.role = strings.ToLower(it.role); !editable {
		it.children = o.children(node)
	}
	if len(it.children) == 1 && it.children[0].role == "" && strings.ReplaceAll(it.children[0].name, " ", "") == strings.ReplaceAll(it.name, " ", "") {
		it.children = nil
	}
	return []item{it}
}

func quote(text string) string { return string(encode(text)) }

func writeItems(out *strings.Builder, items []item, indent string) {
	for _, it := range items {
		line := it.role
		if it.role == "" {
			line = "text"
		}
		if it.name != "" {
			line += " " + quote(it.name)
		}
		fmt.Fprintf(out, "%s- %s%s\n", indent, line, it.rest)
		writeItems(out, it.children, indent+"  ")
	}
}
