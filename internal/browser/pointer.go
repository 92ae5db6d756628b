package browser

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"

	"proofrig/internal/browser/locator"
)

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// A box is in CSS pixels, from the corner of its frame's viewport.
type box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (o origin) apply(at point) point { return point{o.X + at.X*o.Scale, o.Y + at.Y*o.Scale} }

// onPage moves a box of the frame into the main frame's coordinates.
func (f *frame) onPage(b box) box {
	for ; f.parent != nil; f = f.parent {
		corner := f.origin.apply(point{b.X, b.Y})
		b = box{corner.X, corner.Y, b.Width * f.origin.Scale, b.Height * f.origin.Scale}
	}
	return b
}

// usable returns the one element that a locator means, once it is drawn and enabled.
func (p *page) usable(ctx context.Context, l locator.Locator) (handle, Element, error) {
	h, e, err := p.only(ctx, l)
	switch {
	case err != nil:
	case !e.Rendered:
		err = notYetf("it is not visible")
	case !e.Enabled:
		err = notYetf("it is disabled")
	}
	return h, e, err
}

// reach scrolls to an element and moves the mouse over it, once it has stopped
// moving and nothing covers it. A click on a covered element would do nothing,
// and give no error.
func (h handle) reach(ctx context.Context, tries int) (inFrame, inWindow point, err error) {
	type aimed struct {
		Point    *point `json:"point"`
		Box      box    `json:"box"`
		Animated bool   `json:"animated"`
	}
	p := h.frame.page
	first, err := run[aimed](ctx, h.frame, "aim", h.id, tries)
	if err != nil {
		return inFrame, inWindow, err
	}
	if first.Point == nil {
		return inFrame, inWindow, notYetf("it is outside the window, and cannot be scrolled to")
	}
	// An animation that has just been started does not move in its first frame.
	for range map[bool]int{false: 1, true: 3}[first.Animated] {
		if err := p.tab.nextFrame(ctx); err != nil {
			return inFrame, inWindow, err
		}
	}
	if now, err := run[[]box](ctx, h.frame, "boxes", []int{h.id}); err != nil {
		return inFrame, inWindow, err
	} else if len(now) != 1 || now[0] != first.Box {
		return inFrame, inWindow, notYetf("it does not stop moving")
	}
	at, err := h.uncovered(ctx, *first.Point)
	if err != nil {
		return inFrame, inWindow, err
	}
	// On a phone, what is in view may be a part of the viewport that the page knows.
	metrics, err := call(ctx, p.session, cdppage.GetLayoutMetrics, cdp.Empty{})
	if err != nil {
		return inFrame, inWindow, err
	}
	at = point{at.X - metrics.CSSVisualViewport.OffsetX, at.Y - metrics.CSSVisualViewport.OffsetY}
	return *first.Point, at, await(ctx, p.mouse("mouseMoved", at, 0))
}

// uncovered tests a point in each frame on the way out, and returns it as the page has it.
func (h handle) uncovered(ctx context.Context, at point) (point, error) {
	for f, id := h.frame, h.id; ; f, id = f.parent, f.owner {
		cover, err := run[string](ctx, f, "cover", id, at)
		if err == nil && cover != "" {
			err = notYetf("it is covered by %s", cover)
		}
		if err != nil || f.parent == nil {
			return at, err
		}
		// Scrolling may have moved the frame.
		if f.origin, err = run[origin](ctx, f.parent, "frameOrigin", f.owner); err != nil {
			return at, err
		}
		at = f.origin.apply(at)
	}
}

func (p *page) mouse(kind input.DispatchMouseEventType, at point, count int64) pending {
	event := input.DispatchMouseEventParams{Type: kind, X: at.X, Y: at.Y, ClickCount: count}
	if count > 0 {
		event.Button = "left"
	}
	if kind == "mousePressed" {
		event.Buttons = 1
	}
	return post(p.session, input.DispatchMouseEvent, event)
}

// click asks to be tried again only if the page has seen nothing of the click.
func (h handle) click(ctx context.Context, tries int, times int64) error {
	p := h.frame.page
	aimed, at, err := h.reach(ctx, tries)
	if err == nil {
		// The mouse may have brought up a cover in another frame, whose clicks watchClick cannot see.
		_, err = h.uncovered(ctx, aimed)
	}
	if err != nil {
		return err
	}
	if _, err := run[bool](ctx, h.frame, "watchClick", h.id); err != nil {
		return err
	}
	var events []pending
	for count := range times {
		events = append(events, p.mouse("mousePressed", at, count+1), p.mouse("mouseReleased", at, count+1))
	}
	var missed string
	if err = await(ctx, events...); err == nil {
		missed, err = run[string](ctx, h.frame, "endClick")
	}
	if missed != "" {
		return notYetf("it is covered by %s", missed)
	}
	return done(err)
}

// done is for input that has been sent: if the page has gone since, it worked.
func done(err error) error {
	if refused(err) {
		return nil
	}
	return err
}

// act tries something until it can be done, and then waits for what comes of it.
func (t *Tab) act(ctx context.Context, try func(p *page, tries int) error) error {
	if err := t.persist(ctx, try); err != nil {
		return err
	}
	return t.settle(ctx)
}

// Click clicks an element, once or twice.
func (t *Tab) Click(ctx context.Context, l locator.Locator, times int) error {
	return t.act(ctx, func(p *page, tries int) error {
		h, _, err := p.usable(ctx, l)
		if err != nil {
			return err
		}
		return h.click(ctx, tries, int64(times))
	})
}

// Hover moves the mouse over an element.
func (t *Tab) Hover(ctx context.Context, l locator.Locator) error {
	return t.act(ctx, func(p *page, tries int) error {
		h, e, err := p.only(ctx, l)
		if err != nil {
			return err
		} else if !e.Rendered {
			return notYetf("it is not visible")
		}
		_, _, err = h.reach(ctx, tries)
		return err
	})
}

// Check leaves a checkbox, radio button or switch on or off, clicking it if need be.
func (t *Tab) Check(ctx context.Context, l locator.Locator, want bool) error {
	var clicked handle
	err := t.act(ctx, func(p *page, tries int) error {
		h, e, err := p.usable(ctx, l)
		if err != nil {
			return err
		}
		if can, err := run[bool](ctx, h.frame, "checkable", h.id); err != nil {
			return err
		} else if !can {
			return pageErrorf("%s is not a checkbox, a radio button or a switch", e)
		}
		if e.Checked == want {
			return nil
		}
		clicked = h
		return h.click(ctx, tries, 1)
	})
	if err != nil || clicked.frame == nil {
		return err
	}
	return t.persist(ctx, func(*page, int) error {
		now, err := run[[]Element](ctx, clicked.frame, "describe", []int{clicked.id})
		if err == nil && now[0].Checked != want {
			return notYetf("a click did not change it")
		}
		return done(err)
	})
}

// Download clicks an element, and waits for the file that comes of it.
func (t *Tab) Download(ctx context.Context, l locator.Locator) error {
	t.mu.Lock()
	next := len(t.journal.downloads.entries)
	t.mu.Unlock()
	if err := t.Click(ctx, l, 1); err != nil {
		return err
	}
	var failure string
	err := t.until(ctx, func() bool {
		all := t.journal.downloads.entries
		if next == maxDownloads {
			failure = t.journal.downloads.lacks
			return failure != ""
		}
		if len(all) <= next || !all[next].done {
			return false
		}
		failure = all[next].Failure
		return true
	})
	if failure != "" {
		return pageErrorf("the download failed: %s", failure)
	}
	return t.blame(err, "no file came of the click")
}
