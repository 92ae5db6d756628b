package step

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"proofrig/internal/browser"
	"proofrig/internal/spec"
)

// takeCookies gives the browser what HTTP steps have been sent since it last looked.
func (b *tab) takeCookies(ctx context.Context) (err error) {
	b.sharing.Lock()
	defer b.sharing.Unlock()
	var fresh []browser.Cookie
	for _, d := range b.runner.Session.cookies.since(b.delivered) {
		if b.delivered++; d.user != b.user || d.fromBrowser {
			continue
		}
		for _, cookie := range d.cookies {
			fresh = append(fresh, forBrowser(cookie, "localhost", d.from), forBrowser(cookie, d.from.Host, d.from))
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	if err := b.SetCookies(ctx, fresh); err != nil {
		return err
	}
	b.cookies, err = b.Cookies(ctx)
	return err
}

func forBrowser(c *http.Cookie, host string, from *url.URL) browser.Cookie {
	cookie := browser.Cookie{
		Name: c.Name, Value: c.Value, Domain: host, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HttpOnly, Expires: c.Expires,
		SameSite: map[http.SameSite]string{http.SameSiteLaxMode: "Lax", http.SameSiteStrictMode: "Strict", http.SameSiteNoneMode: "None"}[c.SameSite],
	}
	if c.Partitioned {
		cookie.Partition.TopLevelSite = "http://" + host
	}
	if c.Quoted {
		cookie.Value = `"` + c.Value + `"`
	}
	if !strings.HasPrefix(c.Path, "/") {
		cookie.Path = path.Dir(cmp.Or(from.Path, "/"))
	}
	if c.MaxAge != 0 {
		cookie.Expires = time.Now().Add(time.Duration(min(c.MaxAge, 1<<30)) * time.Second)
	}
	return cookie
}

// giveCookies gives HTTP steps what has changed in the browser since it last looked.
func (b *tab) giveCookies(ctx context.Context) error {
	b.sharing.Lock()
	defer b.sharing.Unlock()
	if b.Tab == nil {
		return nil
	}
	now, err := b.Cookies(ctx)
	if err != nil {
		return err
	}
	// One that has changed is deleted, and then set again.
	for _, c := range b.cookies {
		if !slices.Contains(now, c) {
			b.deliver(c, -1)
		}
	}
	for _, c := range now {
		if !slices.Contains(b.cookies, c) {
			b.deliver(c, 0)
		}
	}
	b.cookies = now
	return nil
}

// deliver files a cookie of localhost under every service, as a browser does not
// tell ports apart.
func (b *tab) deliver(c browser.Cookie, maxAge int) {
	cookie := &http.Cookie{Name: c.Name, Value: c.Value, Path: c.Path, Expires: c.Expires, MaxAge: maxAge}
	if len(c.Value) > 1 && strings.HasPrefix(c.Value, `"`) && strings.HasSuffix(c.Value, `"`) {
		cookie.Value, cookie.Quoted = c.Value[1:len(c.Value)-1], true
	}
	host := strings.TrimPrefix(c.Domain, ".")
	for _, entry := range b.runner.Env.Proof.Manifest.Services {
		if entry.Value.Kind() == spec.App && slices.Contains([]string{"localhost", "127.0.0.1", entry.Name}, host) {
			b.runner.Session.cookies.deliver(delivery{
				user: b.user, from: &url.URL{Scheme: "https", Host: entry.Name, Path: "/"}, cookies: []*http.Cookie{cookie}, fromBrowser: true,
			})
		}
	}
}
