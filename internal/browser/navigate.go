package browser

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
)

const (
	// requestTime is how long an action waits for the requests that it set off.
	requestTime = 5 * time.Second
	// startTime is how long a navigation or a window may take to begin once it was asked for.
	startTime = 2 * time.Second
	// frameTime bounds the wait for a frame, which a page that may run no script never tells of.
	frameTime = 500 * time.Millisecond
)

// Goto loads a page, whatever its status.
func (t *Tab) Goto(ctx context.Context, address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return pageErrorf("%q is not an http or https address", address)
	}
	return t.navigate(ctx, func(p *page) error {
		went, err := call(ctx, p.session, cdppage.Navigate, cdppage.NavigateParams{URL: address})
		if err == nil && went.ErrorText != "" && !went.IsDownload && went.ErrorText != "net::ERR_HTTP_RESPONSE_CODE_FAILURE" {
			return pageErrorf("%s could not be loaded: %s", address, t.proxy.explain(p.lastAddress(), went.ErrorText))
		}
		return err
	})
}

func (p *page) lastAddress() string {
	p.tab.mu.Lock()
	defer p.tab.mu.Unlock()
	if p.document == nil {
		return ""
	}
	return p.document.URL
}

// Reload loads the page again.
func (t *Tab) Reload(ctx context.Context) error {
	return t.navigate(ctx, func(p *page) error {
		t.update(func() { p.leaving = true })
		return await(ctx, post(p.session, cdppage.Reload, cdppage.ReloadParams{}))
	})
}

// Back goes to the page before.
func (t *Tab) Back(ctx context.Context) error {
	return t.navigate(ctx, func(p *page) error {
		history, err := call(ctx, p.session, cdppage.GetNavigationHistory, cdp.Empty{})
		if err != nil {
			return err
		}
		if history.CurrentIndex < 1 || history.Entries[history.CurrentIndex-1].URL == "about:blank" {
			return pageErrorf("there is no page to go back to")
		}
		t.update(func() { p.leaving = true })
		return await(ctx, post(p.session, cdppage.NavigateToHistoryEntry, cdppage.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID}))
	})
}

func (t *Tab) navigate(ctx context.Context, start func(*page) error) error {
	p, err := t.page(ctx)
	if err == nil {
		err = start(p)
	}
	if refused(err) {
		return &PageError{err.Error()}
	} else if err != nil {
		return t.blame(err, "the page did not begin to load")
	}
	return t.settle(ctx)
}

// settle waits for what an action has set off: a new page, and requests and what
// comes of them. Otherwise "nothing went wrong" could be judged before it had.
func (t *Tab) settle(ctx context.Context) error {
	deadline := time.Now().Add(requestTime)
	if end, limited := ctx.Deadline(); limited && time.Until(end) < 2*requestTime {
		deadline = time.Now().Add(time.Until(end) / 2)
	}
	for {
		t.mu.Lock()
		before, idle := t.journal.begun, t.idle()
		t.mu.Unlock()
		if idle {
			// Once a frame has been drawn, the page has told of whatever it began.
			if err := t.nextFrame(ctx); err != nil {
				return t.blame(err, "the page did not answer")
			}
			t.mu.Lock()
			idle = t.idle() && (t.journal.begun == before || time.Now().After(deadline))
			t.mu.Unlock()
		}
		if idle {
			return t.loaded()
		}
		if err := t.outwait(ctx, deadline); err != nil {
			return t.blame(err, "the page did not finish loading")
		}
	}
}

// idle reports whether there is nothing to wait for. The caller holds the lock.
func (t *Tab) idle() bool {
	p := t.front()
	return p == nil || t.opening == 0 && p.watched && !p.leaving && !p.loading && !t.fetching()
}

// fetching reports whether the page in front, or a worker, waits for an answer, or a file is on its way.
func (t *Tab) fetching() bool {
	return t.front().requests.awaited() || slices.ContainsFunc(t.workers, func(w *worker) bool { return w.requests.awaited() }) ||
		slices.ContainsFunc(t.journal.downloads.entries, func(d *download) bool { return !d.done && !d.lasting })
}

// outwait waits for a page to load, and for the rest only as long as is reasonable.
func (t *Tab) outwait(ctx context.Context, deadline time.Time) error {
	front := func(holds func(p *page) bool) func() bool {
		return func() bool { return t.front() == nil || holds(t.front()) }
	}
	if !t.briefly(ctx, startTime, front(func(p *page) bool { return t.opening == 0 && (!p.leaving || p.loading) })) {
		t.update(func() {
			t.opening = 0
			for _, p := range t.pages {
				p.leaving = false
			}
		})
	}
	if err := t.until(ctx, front(func(p *page) bool { return p.watched && !p.loading })); err != nil {
		return err
	}
	if !t.briefly(ctx, time.Until(deadline), front(func(p *page) bool { return p.loading || !t.fetching() })) {
		t.update(func() {
			for _, open := range t.allTraffic() {
				for _, r := range open {
					r.lasting = true
				}
			}
			for _, d := range t.journal.downloads.entries {
				d.lasting = true
			}
		})
	}
	return ctx.Err()
}

// loaded refuses Chromium's own error page, of which much would hold that was meant of the app's.
func (t *Tab) loaded() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.front(); p != nil && p.unreachable && p.status == 0 {
		failure := ""
		if p.document != nil {
			failure = p.document.Failure
		}
		return pageErrorf("%s could not be loaded: %s", shorten(p.url), cmp.Or(failure, "there was no answer"))
	}
	return t.crash
}

// whole refuses a page that is still loading, as what it lacks so far shows nothing.
// Ask after reading it.
func (p *page) whole() error {
	p.tab.mu.Lock()
	defer p.tab.mu.Unlock()
	if p.loading {
		return notYetf("the page did not finish loading")
	}
	return nil
}

// nextFrame returns once the page in front has drawn a frame, or has gone.
func (t *Tab) nextFrame(ctx context.Context) error {
	t.mu.Lock()
	p := t.front()
	t.mu.Unlock()
	if p == nil {
		return nil
	}
	f, err := p.enter(ctx, p.main)
	if err == nil {
		brief, cancel := context.WithTimeout(ctx, frameTime)
		defer cancel()
		if _, err = run[bool](brief, f, "nextFrame"); brief.Err() != nil {
			_, err = p.enter(ctx, p.main)
		}
	}
	if refused(err) {
		return nil
	}
	return err
}
