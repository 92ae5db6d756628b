package redact

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheLastOfManyCookiesIsHiddenLikeTheFirst(t *testing.T) {
	r := New(nil, nil, nil)
	cookie := func(n int) string { return fmt.Sprintf("%05d-made-up-session", n) }
	for n := range 10_000 {
		r.Learn(cookie(n))
	}
	r.Learn("session-that-overlaps")
	for text, want := range map[string]string{
		"a " + cookie(0) + " b " + cookie(9999):  "a # b #",
		cookie(1) + cookie(2) + ".":              "##.",
		cookie(3) + "-that-overlaps!":            "#!",
		"cut " + cookie(4)[:14] + "… short":      "cut #… short",
		cookie(5)[:14] + " and " + cookie(10000): cookie(5)[:14] + " and " + cookie(10000),
	} {
		if got := strings.ReplaceAll(r.Text(text), Mask, "#"); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAFloodOfCookiesPushesOutOnlyTheOldest(t *testing.T) {
	r := New(nil, nil, nil)
	cookie := func(n int) string { return fmt.Sprintf("%08d%s", n, strings.Repeat("x", 1<<20)) }
	for n := range 100 {
		r.Learn(cookie(n))
	}
	if kept := r.Learnt(); len(kept) > maxLearnt>>20+1 || kept[len(kept)-1] != cookie(99) {
		t.Errorf("%d are kept", len(kept))
	}
}
