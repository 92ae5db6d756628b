package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/browser/locator"
)

// maxMatches bounds the elements that one locator may describe.
const maxMatches = 5000

// An Element is a match of a locator.
type Element struct {
	Tag   string            `json:"tag"`
	Role  string            `json:"role"`
	Name  string            `json:"name"`
	Text  string            `json:"text"`
	Value string            `json:"value"`
	Attrs map[string]string `json:"attrs"`
	// Rendered says that it takes up room, and Visible that a person could also see it.
	Rendered bool `json:"rendered"`
	Visible  bool `json:"visible"`
	Focused  bool `json:"focused"`
	Enabled  bool `json:"enabled"`
	Checked  bool `json:"checked"`
	// Confidential marks a field for a password, a one-time code or a card.
	Confidential bool `json:"confidential"`
}

// A handle is an element that can be acted on.
type handle struct {
	frame *frame
	id    int
}

func idsIn(f *frame, handles []handle) []int {
	ids := []int{}
	for _, h := range handles {
		if h.frame == f {
			ids = append(ids, h.id)
		}
	}
	return ids
}

// Find describes the elements that a locator matches now, in every frame.
func (t *Tab) Find(ctx context.Context, l locator.Locator) (elements []Element, err error) {
	err = t.persist(ctx, func(p *page, _ int) error {
		_, elements, err = p.find(ctx, l)
		return err
	})
	return elements, err
}

func (p *page) find(ctx context.Context, l locator.Locator) ([]handle, []Element, error) {
	frames, err := p.allFrames(ctx)
	if err != nil {
		return nil, nil, err
	}
	handles, err := search(ctx, frames, l)
	if err != nil {
		return nil, nil, err
	}
	if len(handles) > maxMatches {
		return nil, nil, pageErrorf("%s matches more than %d elements", l, maxMatches)
	}
	var elements []Element
	for _, f := range frames {
		if ids := idsIn(f, handles); len(ids) > 0 {
			described, err := run[[]Element](ctx, f, "describe", ids)
			if err != nil {
				return nil, nil, err
			}
			for _, e := range described {
				e.Visible, e.Rendered = e.Visible && f.visible(), e.Rendered && f.visible()
				elements = append(elements, e)
			}
		}
	}
	return handles, elements, nil
}

// search returns the matches frame by frame.
func search(ctx context.Context, frames []*frame, l locator.Locator) (found []handle, err error) {
	if err := l.Check(); err != nil {
		return nil, &PageError{err.Error()}
	}
	if l.CSS != "" {
		if valid, err := run[bool](ctx, frames[0], "isSelector", l.CSS); err != nil {
			return nil, err
		} else if !valid {
			return nil, pageErrorf("%q is not a CSS selector", l.CSS)
		}
	}
	var scopes []handle
	if l.Inside != nil {
		if scopes, err = search(ctx, frames, *l.Inside); err != nil {
			return nil, err
		}
	}
	whole := map[*frame]bool{nil: l.Inside == nil}
	for _, f := range frames {
		if whole[f] = whole[f.parent]; !whole[f] && f.parent != nil {
			if whole[f], err = run[bool](ctx, f.parent, "isWithin", f.owner, idsIn(f.parent, scopes)); err != nil {
				return nil, err
			}
		}
		inside := new(idsIn(f, scopes))
		if whole[f] {
			inside = nil
		}
		ids, err := run[[]int](ctx, f, "find", l, inside)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if l.Role == "" || f.visible() {
				found = append(found, handle{f, id})
			}
		}
	}
	return nth(found, l.Nth), nil
}

func nth(all []handle, n *int) []handle {
	switch {
	case n == nil:
		return all
	case *n >= len(all) || *n < -len(all):
		return nil
	}
	return []handle{all[(*n+len(all))%len(all)]}
}

// only returns the one element that a locator means. Matches that are not drawn
// do not count against one that is.
func (p *page) only(ctx context.Context, l locator.Locator) (handle, Element, error) {
	handles, elements, err := p.find(ctx, l)
	if err != nil {
		return handle{}, Element{}, err
	}
	drawn := slices.DeleteFunc(slices.Clone(elements), func(e Element) bool { return !e.Rendered })
	switch {
	case len(handles) == 0:
		return handle{}, Element{}, p.missing(ctx, l)
	case len(handles) == 1:
		return handles[0], elements[0], nil
	case len(drawn) == 1:
		return handles[slices.IndexFunc(elements, func(e Element) bool { return e.Rendered })], drawn[0], nil
	}
	var listed []string
	for i, e := range elements[:min(len(elements), 5)] {
		listed = append(listed, fmt.Sprintf("%d: %s", i, e))
	}
	return handle{}, Element{}, notYetf("%d elements match: %s; narrow it with exact, inside or nth", len(elements), strings.Join(listed, ", "))
}

// String is what a message calls the element.
func (e Element) String() string {
	kind, words := e.Role, e.Name
	if kind == "" {
		kind = e.Tag
	}
	if words == "" {
		words = e.Text
	}
	if runes := []rune(words); len(runes) > 60 {
		words = string(runes[:60]) + "…"
	}
	return fmt.Sprintf("%s %q%s", kind, words, map[bool]string{false: " (hidden)"}[e.Rendered])
}

// missing says that nothing matches, and what comes nearest.
func (p *page) missing(ctx context.Context, l locator.Locator) error {
	frames, err := p.allFrames(ctx)
	if err != nil {
		return err
	}
	subject := "nothing matches"
	if l.Inside != nil {
		if scopes, err := search(ctx, frames, *l.Inside); err != nil {
			return err
		} else if len(scopes) == 0 {
			l, subject = *l.Inside, "nothing matches "+l.Inside.String()
		}
	}
	var candidates []locator.Locator
	for _, f := range frames {
		offered, err := run[[]locator.Locator](ctx, f, "alternatives", l)
		if err != nil {
			return err
		}
		candidates = append(candidates, offered...)
	}
	var nearest []string
	for _, candidate := range l.Nearest(candidates, 5) {
		nearest = append(nearest, candidate.String())
	}
	if subject += " on " + p.where(); len(nearest) == 0 {
		return notYetf("%s, and nothing comes near", subject)
	}
	return notYetf("%s; the nearest: %s", subject, strings.Join(nearest, ", "))
}

// where names the page for a message.
func (p *page) where() string {
	p.tab.mu.Lock()
	defer p.tab.mu.Unlock()
	if p.status >= 400 {
		return fmt.Sprintf("%s (status %d)", shorten(p.url), p.status)
	}
	return shorten(p.url)
}
