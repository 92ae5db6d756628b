package locator

import (
	"slices"
	"strings"
	"testing"
)

// FuzzNearest holds that what is suggested was offered, once each, and that nothing is nearer than the locator's own words.
func FuzzNearest(f *testing.F) {
	f.Add("Pay", "Pay now|Cancel|pay|Cancel", uint8(2))
	f.Add("", "||\xff", uint8(0))
	f.Add("İß", "i̇ss|aa|aaa", uint8(9))
	f.Fuzz(func(t *testing.T, wanted, offered string, n uint8) {
		l := Locator{Text: wanted}
		var candidates []Locator
		for text := range strings.SplitSeq(offered, "|") {
			candidates = append(candidates, Locator{Text: text})
		}
		candidates = append(candidates, l)
		nearest, before := l.Nearest(candidates, int(n)), 1.0
		if len(nearest) > int(n) || n > 0 && similarity(l.words(), nearest[0].words()) != 1 {
			t.Fatalf("nearest to %s are %v", l, nearest)
		}
		for i, c := range nearest {
			likeness := similarity(l.words(), c.words())
			if !slices.Contains(candidates, c) || slices.Contains(nearest[:i], c) || likeness < 0 || likeness > before {
				t.Fatalf("nearest to %s are %v", l, nearest)
			}
			before = likeness
		}
	})
}
