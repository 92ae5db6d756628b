package browser

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/storage"
)

// A Cookie is as a browser keeps it.
type Cookie struct {
	Name, Value string
	// Domain starts with a dot if it takes in the hosts below it.
	Domain, Path     string
	Secure, HTTPOnly bool
	// SameSite is Strict, Lax, None or empty.
	SameSite string
	// Expires is zero for one that ends with the session.
	Expires time.Time
	// Partition is the top-level site of a cookie that is kept apart for each.
	Partition network.CookiePartitionKey `json:",omitzero"`
}

// Cookies returns all of the tab's cookies.
func (t *Tab) Cookies(ctx context.Context) ([]Cookie, error) {
	got, err := call(ctx, t.browser.session, storage.GetCookies, storage.GetCookiesParams{BrowserContextID: t.id})
	var cookies []Cookie
	for _, c := range got.Cookies {
		cookie := Cookie{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HTTPOnly, SameSite: string(c.SameSite)}
		if t.options.Sensitive(c.Value); !c.Session {
			cookie.Expires = time.Unix(int64(c.Expires), 0)
		}
		if c.PartitionKey != nil {
			cookie.Partition = *c.PartitionKey
		}
		cookies = append(cookies, cookie)
	}
	return cookies, err
}

// SetCookies adds or replaces cookies, in order. One that has expired is deleted,
// and one that a browser would not take from a server is passed over.
func (t *Tab) SetCookies(ctx context.Context, cookies []Cookie) error {
	for _, c := range cookies {
		param := &network.CookieParam{
			Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HTTPOnly, SameSite: network.CookieSameSite(c.SameSite),
		}
		if !c.Expires.IsZero() {
			param.Expires = cdp.TimeSinceEpoch(max(c.Expires.Unix(), 1))
		}
		if c.Partition.TopLevelSite != "" {
			param.PartitionKey = &c.Partition
		}
		err := await(ctx, post(t.browser.session, storage.SetCookies, storage.SetCookiesParams{Cookies: []*network.CookieParam{param}, BrowserContextID: t.id}))
		if err != nil && !refused(err) {
			return err
		}
	}
	return nil
}

// Storage is the local storage, session storage and IndexedDB of each origin.
type Storage map[string]string

// SaveStorage returns what the tab's pages have stored. It leaves the page that the tab is on.
func (t *Tab) SaveStorage(ctx context.Context) (Storage, error) {
	t.mu.Lock()
	origins := slices.Clone(t.origins)
	t.mu.Unlock()
	saved := Storage{}
	if err := t.visit(ctx, origins, t.saveInto(ctx, saved)); err != nil {
		return nil, fmt.Errorf("save the browser's storage: %w", err)
	}
	return saved, nil
}

func (t *Tab) saveInto(ctx context.Context, saved Storage) func(origin string, f *frame) error {
	token := regexp.MustCompile(`[\w.+/=~-]{16,}`)
	return func(origin string, f *frame) error {
		text, err := run[string](ctx, f, "saveStorage")
		if text != "" {
			saved[origin] = text
		}
		for _, word := range token.FindAllString(text, -1) {
			// A token has digits, which the names of things seldom have.
			if slices.ContainsFunc([]byte(word), func(c byte) bool { return c >= '0' && c <= '9' }) {
				t.options.Sensitive(word)
			}
		}
		return err
	}
}

// RestoreStorage gives a new tab what another had stored.
func (t *Tab) RestoreStorage(ctx context.Context, saved Storage) error {
	err := t.visit(ctx, slices.Sorted(maps.Keys(saved)), func(origin string, f *frame) error {
		_, err := run[bool](ctx, f, "restoreStorage", saved[origin])
		return err
	})
	if err != nil {
		return fmt.Errorf("restore the browser's storage: %w", err)
	}
	return nil
}

// visit runs work in an empty page of each origin, of which the app sees nothing.
func (t *Tab) visit(ctx context.Context, origins []string, work func(origin string, f *frame) error) error {
	if len(origins) == 0 {
		return nil
	} else if len(origins) >= maxOrigins {
		return fmt.Errorf("the tab has been to %d origins or more, which is too many to keep", maxOrigins)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p, err := t.page(ctx)
	if err != nil {
		return err
	}
	t.update(func() { p.quiet = true })
	defer t.update(func() { p.quiet = false })
	intercept := func(on bool) pending {
		return post(p.session, network.SetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: on})
	}
	open := func(address string) error {
		if err := await(ctx, post(p.session, cdppage.Navigate, cdppage.NavigateParams{URL: address})); err != nil {
			return err
		}
		return t.until(ctx, func() bool { return p.url == address && !p.loading })
	}
	if err := await(ctx, intercept(true), post(p.session, fetch.Enable, fetch.EnableParams{})); err != nil {
		return err
	}
	for _, origin := range origins {
		if err := open(origin + "/.proofrig"); err != nil {
			return err
		}
		f, err := p.enter(ctx, p.main)
		if err == nil {
			err = work(origin, f)
		}
		if err != nil {
			return err
		}
	}
	if err := open("about:blank"); err != nil {
		return err
	}
	return await(ctx, intercept(false), post(p.session, fetch.Disable, cdp.Empty{}), post(p.session, cdppage.ResetNavigationHistory, cdp.Empty{}))
}

func (p *page) serveBlank(e fetch.EventRequestPaused) {
	p.tab.browser.chore(func(ctx context.Context) {
		// If this fails, so does the navigation that is waiting for it.
		_ = await(ctx, post(p.session, fetch.FulfillRequest, fetch.FulfillRequestParams{
			RequestID: e.RequestID, ResponseCode: 200, Body: []byte("<!doctype html>"),
			ResponseHeaders: []*fetch.HeaderEntry{{Name: "Content-Type", Value: "text/html"}, {Name: "Cache-Control", Value: "no-store"}},
		}))
	})
}
