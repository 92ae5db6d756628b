package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"proofrig/internal/browser/device"
)

// maxPages bounds the windows that a tab's pages may have open.
const maxPages = 16

// TabOptions describe a new tab.
type TabOptions struct {
	Network Network
	Device  device.Device
	// Sensitive is told of each cookie, token and password that passes.
	Sensitive func(value string)
	// Redact hides what must not be kept. Text that it changes is painted over in screenshots.
	Redact func(text string) string
}

// A Tab is one user's browser. A window that a page opens takes that page's place
// until it closes. Its methods must be called one at a time.
type Tab struct {
	browser *Browser
	id      cdp.BrowserContextID
	proxy   *proxy
	options TabOptions

	mu sync.Mutex
	// changed is closed and replaced whenever an event has been taken in.
	changed chan struct{}
	device  device.Device
	pages   []*page
	workers []*worker
	// shown counts the documents that its windows have come to show, or gone back to.
	shown int
	// opening counts the windows that were asked for and have not appeared.
	opening int
	origins []string
	journal journal
	answers []Answer
	// crash is set for good once a page's process has died, or a page can no longer be followed.
	crash error
}

// NewTab returns a tab with an empty page, and no cookies or storage.
func (b *Browser) NewTab(ctx context.Context, options TabOptions) (*Tab, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t, err := b.takeTab(ctx)
	if err != nil {
		return nil, fmt.Errorf("open a tab: %w", err)
	}
	t.options = options
	t.proxy.connect(options.Network, options.Sensitive)
	if err := t.Emulate(ctx, options.Device); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (b *Browser) blankTab(ctx context.Context) (*Tab, error) {
	if err := b.Err(); err != nil {
		return nil, err
	}
	listener, err := b.listen()
	if err != nil {
		return nil, err
	}
	t := &Tab{browser: b, proxy: newProxy(listener), changed: make(chan struct{})}
	t.device, _ = device.Named(device.Default)
	// Without this list, localhost would pass the proxy by.
	made, err := call(ctx, b.session, target.CreateBrowserContext, target.CreateBrowserContextParams{ProxyServer: t.proxy.address, ProxyBypassList: "<-loopback>"})
	if err != nil {
		t.proxy.close()
		return nil, err
	}
	b.mu.Lock()
	t.id, b.tabs[made.BrowserContextID] = made.BrowserContextID, t
	b.mu.Unlock()
	err = await(ctx,
		post(b.session, chrome.SetDownloadBehavior, chrome.SetDownloadBehaviorParams{
			Behavior: "allowAndName", BrowserContextID: t.id, DownloadPath: downloadDir, EventsEnabled: new(true), //nolint:misspell // the protocol's word
		}),
		post(b.session, target.CreateTarget, target.CreateTargetParams{
			URL: "about:blank", BrowserContextID: t.id, Width: int64(t.device.Width), Height: int64(t.device.Height), NewWindow: new(true),
		}))
	if err == nil {
		err = t.until(ctx, func() bool { return len(t.pages) > 0 && t.pages[0].watched })
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close cuts the tab off from its network at once, and has it disposed of.
func (t *Tab) Close() {
	t.proxy.close()
	b := t.browser
	b.chore(func(ctx context.Context) {
		// A browser that cannot do this has stopped, which its next user will hear of.
		_ = await(ctx, post(b.session, target.DisposeBrowserContext, target.DisposeBrowserContextParams{BrowserContextID: t.id}))
		b.mu.Lock()
		delete(b.tabs, t.id)
		b.mu.Unlock()
		t.update(func() {
			for _, p := range t.pages {
				p.end(errClosed)
			}
			t.forgetWorkers(b.session.id)
		})
	})
}

// Err says why the tab can no longer be used, or is nil.
func (t *Tab) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.crash, t.browser.Err())
}

// update changes the tab's state, and wakes whoever is waiting on it.
func (t *Tab) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.changed)
	t.changed = make(chan struct{})
}

// until waits for something to hold of the tab's state.
func (t *Tab) until(ctx context.Context, holds func() bool) error {
	for {
		t.mu.Lock()
		held, changed, crash := holds(), t.changed, t.crash
		t.mu.Unlock()
		if held || crash != nil {
			return crash
		}
		select {
		case <-changed:
		case <-t.browser.session.open.Done():
			return t.browser.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// briefly is until for something that need not come about.
func (t *Tab) briefly(ctx context.Context, limit time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return t.until(ctx, holds) == nil
}

// handle takes in one of the browser's events, which may be about another tab.
func (t *Tab) handle(m message) {
	on(m, target.AttachedToTarget, func(e target.EventAttachedToTarget) {
		switch {
		case e.TargetInfo.BrowserContextID != t.id:
		case e.TargetInfo.Type == "page":
			t.update(func() { t.adopt(e) })
		default:
			t.update(func() { t.adoptWorker(m.Session, e) })
		}
	})
	on(m, target.DetachedFromTarget, func(e target.EventDetachedFromTarget) {
		t.update(func() {
			if i := slices.IndexFunc(t.pages, func(p *page) bool { return p.id == e.SessionID }); i >= 0 {
				t.pages[i].end(errClosed)
				t.pages, t.shown = slices.Delete(t.pages, i, i+1), t.shown+1
			}
			t.forgetWorkers(e.SessionID)
		})
	})
	on(m, chrome.DownloadWillBegin, func(e chrome.EventDownloadWillBegin) { t.update(func() { t.downloadBegins(e) }) })
	on(m, chrome.DownloadProgress, func(e chrome.EventDownloadProgress) { t.update(func() { t.downloadGoesOn(e) }) })
}

func (t *Tab) adopt(e target.EventAttachedToTarget) {
	b := t.browser
	if t.opening = max(t.opening-1, 0); len(t.pages) >= maxPages {
		b.chore(func(ctx context.Context) {
			_ = await(ctx, post(b.session, target.CloseTarget, target.CloseTargetParams{TargetID: e.TargetInfo.TargetID}))
		})
		return
	}
	p, d := t.newPage(e), t.device
	t.pages, t.shown = append(t.pages, p), t.shown+1
	b.chore(func(ctx context.Context) {
		err := p.watch(ctx, d)
		t.update(func() {
			// A window that closes at once has done nothing wrong.
			if p.watched = true; err != nil && !errors.Is(err, errClosed) && e.TargetInfo.OpenerID == "" {
				t.crash = fmt.Errorf("watch a page: %w", err)
			}
		})
	})
}

// front returns the page in use, or nil. The caller holds the lock.
func (t *Tab) front() *page {
	if len(t.pages) == 0 {
		return nil
	}
	return t.pages[len(t.pages)-1]
}

// page begins a reading of the page in front.
func (t *Tab) page(ctx context.Context) (p *page, err error) {
	err = t.until(ctx, func() bool {
		p = t.front()
		return p == nil || p.watched
	})
	if err == nil && p == nil {
		err = pageErrorf("the page has closed itself")
	} else if err == nil {
		p.spent.Store(0)
	}
	return p, err
}
