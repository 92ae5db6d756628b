package shell

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"
)

// A shell splits what Join writes into the same words, and finds the value that Reference puts after them.
func FuzzJoin(f *testing.F) {
	f.Add("a b", `it's "$(x)" \ #`)
	f.Add("", "~*\n(")
	f.Fuzz(func(t *testing.T, first, second string) {
		if both := first + " " + second; !utf8.ValidString(both) || strings.ContainsAny(both, "\x00\r") {
			return
		}
		script := Join(first, second) + " "
		reference := Reference(script, "V")
		got, err := shell.Fields(script+reference, func(name string) string { return map[string]string{"V": "x  y"}[name] })
		if err != nil || !slices.Equal(got, []string{first, second, "x  y"}) {
			t.Errorf("%s gives %q and %v", script+reference, got, err)
		}
	})
}
