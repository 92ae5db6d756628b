package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/target"
)

// PeekStorage is SaveStorage that leaves the tab on its page, as it was. Session
// storage belongs to a window, so only that of the page's own origin is read.
func (t *Tab) PeekStorage(ctx context.Context) (Storage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p, err := t.page(ctx)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	others, address := slices.Clone(t.origins), p.url+"/"
	shown := slices.IndexFunc(others, func(origin string) bool { return !p.unreachable && strings.HasPrefix(address, origin+"/") })
	t.mu.Unlock()
	saved := Storage{}
	save := t.saveInto(ctx, saved)
	if shown >= 0 {
		var f *frame
		if f, err = p.enter(ctx, p.main); err == nil {
			err = save(others[shown], f)
		}
		others = slices.Delete(others, shown, shown+1)
	}
	if err == nil && len(others) > 0 {
		err = t.aside(ctx, func() error { return t.visit(ctx, others, save) })
	}
	if err != nil {
		return nil, fmt.Errorf("read the browser's storage: %w", err)
	}
	return saved, nil
}

// aside does work in a window of its own.
func (t *Tab) aside(ctx context.Context, work func() error) error {
	t.mu.Lock()
	windows := len(t.pages)
	t.mu.Unlock()
	made, err := call(ctx, t.browser.session, target.CreateTarget, target.CreateTargetParams{URL: "about:blank", BrowserContextID: t.id, NewWindow: new(true)})
	if err != nil {
		return err
	}
	if err = t.until(ctx, func() bool { return len(t.pages) > windows }); err == nil {
		err = work()
	}
	closing := await(ctx, post(t.browser.session, target.CloseTarget, target.CloseTargetParams(made)))
	if closing == nil {
		closing = t.until(ctx, func() bool { return len(t.pages) <= windows })
	}
	return errors.Join(err, closing)
}
