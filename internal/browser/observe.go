package browser

import (
	"cmp"
	"context"
	"slices"
	"strings"

	js "github.com/chromedp/cdproto/runtime"

	"proofrig/internal/browser/axe"
)

// A State is a tab at one moment.
type State struct {
	URL, Title string
	// Status is that of the response that the page came in.
	Status int
	// Text is what a person could read, in every frame, with single spaces.
	Text string
	// Focus is the zero Element if nothing has the focus.
	Focus Element
	// The rest are all since the tab was opened.
	Errors    []string
	Dialogs   []Dialog
	Downloads []Download
	Requests  []Exchange
	// Lacks says, of each of those lists that is not whole, why. Nothing may then
	// be concluded from what is not in it.
	Lacks struct{ Errors, Dialogs, Downloads, Requests string }
}

// URL returns the address of the page in front.
func (t *Tab) URL() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.front(); p != nil {
		return p.url
	}
	return ""
}

// Shown changes whenever another document comes to the front. What is read between
// two calls that give the same number is all of one document.
func (t *Tab) Shown() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.shown
}

// read calls look with the frames that a person could see.
func (t *Tab) read(ctx context.Context, look func(p *page, frames []*frame) error) error {
	return t.persist(ctx, func(p *page, _ int) error {
		frames, err := p.allFrames(ctx)
		if err != nil {
			return err
		}
		return look(p, slices.DeleteFunc(frames, func(f *frame) bool { return !f.visible() }))
	})
}

// State reads the page in front.
func (t *Tab) State(ctx context.Context) (state State, err error) {
	type observed struct {
		Title string   `json:"title"`
		Text  string   `json:"text"`
		Focus *Element `json:"focus"`
	}
	err = t.read(ctx, func(p *page, frames []*frame) error {
		state = State{}
		for _, f := range frames {
			seen, err := run[observed](ctx, f, "observe")
			if err != nil {
				return err
			}
			if state.Text = strings.TrimSpace(state.Text + " " + seen.Text); f.parent == nil {
				state.Title = seen.Title
			}
			if seen.Focus != nil {
				state.Focus = *seen.Focus
			}
		}
		if err := p.whole(); err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		j := &t.journal
		state.URL, state.Status, state.Dialogs = p.url, p.status, slices.Clone(j.dialogs.entries)
		for _, line := range j.errors.entries {
			state.Errors = append(state.Errors, line.Text)
		}
		for _, r := range j.first.entries {
			state.Requests = append(state.Requests, r.Exchange)
		}
		state.Downloads, state.Lacks.Downloads = t.saved()
		state.Lacks.Errors, state.Lacks.Dialogs, state.Lacks.Requests = j.errors.lacks, j.dialogs.lacks, j.first.lacks
		return nil
	})
	if err == nil {
		err = t.loaded()
	}
	return state, err
}

// Overflows lists the ways in which the page does not fit across its device.
func (t *Tab) Overflows(ctx context.Context) (found []string, err error) {
	err = t.read(ctx, func(_ *page, frames []*frame) error {
		found, err = run[[]string](ctx, frames[0], "overflows", t.device.Width)
		return err
	})
	return found, err
}

// A Violation is a rule of axe-core that a page breaks.
type Violation struct {
	ID string `json:"id"`
	// Impact is minor, moderate, serious or critical.
	Impact string `json:"impact"`
	Help   string `json:"help"`
	// Targets are CSS selectors of the elements at fault.
	Targets []string `json:"targets"`
}

// Violations runs axe-core's default rules in every frame.
func (t *Tab) Violations(ctx context.Context) (all []Violation, err error) {
	err = t.read(ctx, func(_ *page, frames []*frame) error {
		all = nil
		for _, f := range frames {
			present, err := run[bool](ctx, f, "hasAxe")
			if err == nil && !present {
				err = f.loadAxe(ctx)
			}
			if err != nil {
				return err
			}
			found, err := run[[]Violation](ctx, f, "violations", f.parent == nil)
			if err != nil {
				return err
			}
			all = append(all, found...)
		}
		return nil
	})
	return all, err
}

// loadAxe turns stack traces off while axe-core starts. It throws errors to find
// out what the browser can do, and for the first trace V8 would compile it all again.
func (f *frame) loadAxe(ctx context.Context) error {
	const usual = 200
	traces := func(depth int64) pending {
		return post(f.page.session, js.SetMaxCallStackSizeToCapture, js.SetMaxCallStackSizeToCaptureParams{Size: depth})
	}
	off := traces(0)
	_, err := evaluate[bool](ctx, f, js.CallFunctionOnParams{FunctionDeclaration: "function () {\n" + axe.Script() + "\n}"})
	return cmp.Or(await(ctx, off, traces(usual)), err)
}
