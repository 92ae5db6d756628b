package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"

	"proofrig/internal/browser/keyboard"
	"proofrig/internal/browser/locator"
)

// Fill replaces the text of a field, and reports whether that is a confidential one.
func (t *Tab) Fill(ctx context.Context, l locator.Locator, value string) (confidential bool, err error) {
	type begun struct {
		Problem string `json:"problem"`
		Done    bool   `json:"done"`
	}
	err = t.act(ctx, func(p *page, _ int) error {
		h, e, err := p.usable(ctx, l)
		if err != nil {
			return err
		}
		if confidential = e.Confidential; confidential {
			t.options.Sensitive(value)
		}
		switch field, err := run[begun](ctx, h.frame, "beginFill", h.id, value); {
		case err != nil || field.Done:
			return err
		case field.Problem != "":
			return &notYet{field.Problem}
		case value == "":
			keys, _ := keyboard.Parse("Delete")
			return p.press(ctx, keys)
		default:
			return done(await(ctx, post(p.session, input.InsertText, input.InsertTextParams{Text: value})))
		}
	})
	return confidential, err
}

// Select chooses options of a select, each by its value or its label.
func (t *Tab) Select(ctx context.Context, l locator.Locator, options []string) error {
	return t.act(ctx, func(p *page, _ int) error {
		h, _, err := p.usable(ctx, l)
		if err != nil {
			return err
		}
		reason, err := run[string](ctx, h.frame, "choose", h.id, options)
		if reason != "" {
			return &notYet{reason}
		}
		return err
	})
}

// Press presses keys such as Enter or Control+a, in an element or with nil wherever the focus is.
func (t *Tab) Press(ctx context.Context, l *locator.Locator, chord string) error {
	keys, err := keyboard.Parse(chord)
	if err != nil {
		return &PageError{err.Error()}
	}
	return t.act(ctx, func(p *page, _ int) error {
		if l != nil {
			h, _, err := p.usable(ctx, *l)
			if err != nil {
				return err
			}
			if took, err := run[bool](ctx, h.frame, "focus", h.id); err != nil {
				return err
			} else if !took {
				return notYetf("it does not take the focus")
			}
		}
		return p.press(ctx, keys)
	})
}

func (p *page) press(ctx context.Context, keys []keyboard.Key) error {
	const left = 1 // the side of the keyboard
	var events []pending
	var held int64
	dispatch := func(kind input.DispatchKeyEventType, key keyboard.Key, text string) {
		events = append(events, post(p.session, input.DispatchKeyEvent, input.DispatchKeyEventParams{
			Type: kind, Modifiers: held, Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.KeyCode, Text: text, UnmodifiedText: text,
			Location: map[bool]int64{true: left}[key.Modifier != 0],
		}))
	}
	for _, key := range keys {
		if held |= key.Modifier; key.Text == "" {
			dispatch("rawKeyDown", key, "")
		} else {
			dispatch("keyDown", key, key.Text)
		}
	}
	for _, key := range slices.Backward(keys) {
		held &^= key.Modifier
		dispatch("keyUp", key, "")
	}
	return done(await(ctx, events...))
}

// A File is something to upload.
type File struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Data []byte `json:"data"`
}

// Upload gives files to a file input, which may be hidden, or to the chooser that
// a click on another element opens. They never touch the browser's disk.
func (t *Tab) Upload(ctx context.Context, l locator.Locator, files []File) error {
	return t.act(ctx, func(p *page, tries int) error {
		h, e, err := p.only(ctx, l)
		if err != nil {
			return err
		} else if !e.Enabled {
			return notYetf("it is disabled")
		}
		direct, err := run[bool](ctx, h.frame, "takesFiles", h.id)
		if err == nil && !direct {
			h, err = h.chooser(ctx, tries)
		}
		if err != nil {
			return err
		}
		reason, err := run[string](ctx, h.frame, "giveFiles", h.id, files)
		if reason != "" {
			return &PageError{reason}
		}
		return err
	})
}

// chooser clicks an element, and returns the input whose chooser that opens.
func (h handle) chooser(ctx context.Context, tries int) (field handle, err error) {
	p, t := h.frame.page, h.frame.page.tab
	t.update(func() { p.chooser = nil })
	if err := h.click(ctx, tries, 1); err != nil {
		return field, err
	}
	var opened *cdppage.EventFileChooserOpened
	if err := t.until(ctx, func() bool { opened = p.chooser; return opened != nil }); err != nil {
		return field, t.blame(err, "it is not a file input, and a click on it opened no file chooser")
	}
	if opened.BackendNodeID == 0 {
		return field, pageErrorf("the chooser that it opens belongs to no file input, and so cannot be given files")
	}
	if field.frame, err = p.enter(ctx, opened.FrameID); err == nil {
		field.id, err = field.frame.hold(ctx, opened.BackendNodeID)
	}
	return field, err
}

// Wait waits until some element that a locator matches is visible, or until none is.
func (t *Tab) Wait(ctx context.Context, l locator.Locator, visible bool) error {
	return t.act(ctx, func(p *page, _ int) error {
		_, elements, err := p.find(ctx, l)
		i := slices.IndexFunc(elements, func(e Element) bool { return e.Visible })
		switch {
		case err != nil, visible && i >= 0:
			return err
		case !visible && i < 0:
			return p.whole()
		case !visible:
			return notYetf("%s is still visible", elements[i])
		case len(elements) > 0:
			return notYetf("it is there, but not visible")
		default:
			return p.missing(ctx, l)
		}
	})
}
