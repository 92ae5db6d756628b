// Package rest is the HTTP that every forge's API shares: JSON, paging by the Link
// header, conditional requests, and rate limits.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"proofrig/internal/forge"
)

const (
	maxAnswer = 32 << 20
	maxPages  = 200
	// maxRemembered bounds the bytes of the answers that are kept for their ETags.
	maxRemembered = 32 << 20
	attempts      = 4
)

// A Client calls one API. It is safe for concurrent use.
type Client struct {
	// MaxWait is the longest that a call waits for a rate limit to end. Beyond that it
	// fails with a *LimitError, and so do all calls until then.
	MaxWait time.Duration
	// Sleep waits, unless ctx ends first.
	Sleep func(ctx context.Context, d time.Duration) error

	base   string
	header http.Header
	http   *http.Client

	mu         sync.Mutex
	resume     time.Time
	remembered map[string]answer
	size       int
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// New returns a client for the API at base, which sends header with every request.
func New(base string, header http.Header) *Client {
	return &Client{
		MaxWait: 2 * time.Minute, Sleep: sleep, base: strings.TrimSuffix(base, "/"), header: header, remembered: map[string]answer{},
		// A redirect would take the token elsewhere, or turn a write into a read that seems to succeed.
		http: &http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
}

// An Error is an answer that is no success. One of 404 or 410 is forge.ErrNotFound.
type Error struct {
	Method, Path string
	Status       int
	// Body is the start of what the forge said.
	Body string
}

func (e *Error) Error() string {
	hint := map[int]string{
		http.StatusUnauthorized:     "; check that the token is right and has not expired",
		http.StatusForbidden:        "; check the token's permissions",
		http.StatusNotFound:         "; check the repository's address, and that the token may see it",
		http.StatusMovedPermanently: "; the repository may have moved, so check its address",
	}[e.Status]
	return fmt.Sprintf("%s %s: %d %s%s", e.Method, e.Path, e.Status, cmp.Or(e.Body, http.StatusText(e.Status)), hint)
}

// Is is for errors.Is.
func (e *Error) Is(target error) bool {
	return target == forge.ErrNotFound && (e.Status == http.StatusNotFound || e.Status == http.StatusGone)
}

// Get decodes the answer for a path, which begins with a slash and may have a query.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	value, _, err := get[T](ctx, c, path)
	return value, err
}

func get[T any](ctx context.Context, c *Client, path string) (value T, _ http.Header, err error) {
	got, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return value, nil, err
	}
	if err := json.Unmarshal(got.body, &value); err != nil {
		return value, nil, fmt.Errorf("GET %s: the answer is not the JSON that this forge should give: %w", path, err)
	}
	return value, got.header, nil
}

// List returns the items of every page. Part of a list is never returned.
func List[T any](ctx context.Context, c *Client, path string) (all []T, err error) {
	resource, _, _ := strings.Cut(path, "?")
	for range maxPages {
		page, header, err := get[[]T](ctx, c, path)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		query, more, err := nextQuery(strings.Join(header.Values("Link"), ","))
		if err != nil {
			return nil, fmt.Errorf("GET %s: %w", path, err)
		}
		if !more { // an empty page is no end: GitLab takes out what the token may not see after paging
			return all, nil
		}
		path = resource + "?" + query
	}
	return nil, fmt.Errorf("GET %s: the list goes past the limit of %d pages", resource, maxPages)
}

// Send writes body as JSON, with POST, PUT or PATCH.
func Send[T any](ctx context.Context, c *Client, method, path string, body T) error {
	data, err := json.Marshal(body)
	if err == nil {
		_, err = c.call(ctx, method, path, data)
	}
	return err
}

// Delete removes what is at a path.
func Delete(ctx context.Context, c *Client, path string) error {
	_, err := c.call(ctx, http.MethodDelete, path, nil)
	return err
}

// call repeats what a rate limit or a lock turned away. After any other trouble it repeats
// only a read, as a write may have taken effect.
func (c *Client) call(ctx context.Context, method, path string, body []byte) (answer, error) {
	for attempt := 1; ; attempt++ {
		if err := c.awaitTurn(ctx); err != nil {
			return answer{}, err
		}
		got, err := c.once(ctx, method, path, body)
		limited := err == nil && c.noteLimit(got, attempt)
		if err == nil && got.status/100 == 2 {
			return got, nil
		}
		passing := got.status == http.StatusConflict || method == http.MethodGet && (err != nil || got.status >= http.StatusInternalServerError)
		if attempt == attempts || !limited && !passing {
			said := strings.Join(strings.Fields(strings.ToValidUTF8(string(got.body[:min(len(got.body), 300)]), "")), " ")
			return got, cmp.Or(err, error(&Error{Method: method, Path: path, Status: got.status, Body: said}))
		}
		if !limited {
			if err := c.Sleep(ctx, 250*time.Millisecond<<(attempt-1)); err != nil {
				return got, err
			}
		}
	}
}

func (c *Client) once(ctx context.Context, method, path string, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"proofrig"}}
	maps.Copy(request.Header, c.header)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	// GitHub does not count a request that it answers with 304 against the limit.
	earlier, known := c.recall(method + path)
	if known {
		request.Header.Set("If-None-Match", earlier.header.Get("ETag"))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	got := answer{status: response.StatusCode, header: response.Header}
	switch got.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1)); {
	case err != nil:
		return answer{}, fmt.Errorf("%s %s: %w", method, path, err)
	case len(got.body) > maxAnswer:
		return answer{}, fmt.Errorf("%s %s: the answer goes past the limit of %d MiB", method, path, maxAnswer>>20)
	case known && got.status == http.StatusNotModified:
		got.status, got.body = earlier.status, earlier.body
	case method == http.MethodGet && got.status == http.StatusOK && got.header.Get("ETag") != "" && !mayGrow(path, got):
		c.remember(method+path, got)
	}
	return got, nil
}

// mayGrow reports whether an answer is a full page. A page can be added after one
// without a change to its ETag, so its Link header must always be a fresh one.
func mayGrow(path string, got answer) bool {
	const smallestPage = 20 // GitLab's, where none is asked for
	size := smallestPage
	if _, query, _ := strings.Cut(path, "?"); query != "" {
		values, _ := url.ParseQuery(query)
		_, _ = fmt.Sscan(cmp.Or(values.Get("per_page"), values.Get("limit")), &size) // without one, the default stands
	}
	var items []json.RawMessage
	return got.header.Get("Link") != "" || json.Unmarshal(got.body, &items) == nil && len(items) >= size
}

func (c *Client) recall(key string) (answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, known := c.remembered[key]
	return earlier, known
}

func (c *Client) remember(key string, got answer) {
	const overhead = 2 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(got.body) + overhead; c.size > maxRemembered {
		clear(c.remembered)
		c.size = len(got.body) + overhead
	}
	c.remembered[key] = got
}

// Locate splits a repository's web address into the forge's origin and the path
// after it, which has at least two parts and no ".git".
func Locate(repository string) (origin, path string, err error) {
	address, err := url.Parse(repository)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return "", "", errors.New("the repository must be given by its web address, such as https://git.example/team/shop")
	case address.User != nil:
		return "", "", errors.New("the repository's address must hold no name or password; give a token instead")
	}
	path = strings.TrimSuffix(strings.Trim(address.EscapedPath(), "/"), ".git")
	if !strings.Contains(path, "/") {
		return "", "", fmt.Errorf("%s names no repository; it should end in OWNER/NAME", repository)
	}
	return address.Scheme + "://" + address.Host, path, nil
}
