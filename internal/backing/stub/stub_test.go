package stub

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// A route's path matches itself with any segment for {name} and *, and nothing that is longer.
func FuzzPath(f *testing.F) {
	f.Add("/v1/a.b(c)/", "/+é")
	f.Fuzz(func(t *testing.T, before, after string) {
		compile(before + after)
		if strings.ContainsAny(before+after, "*{") || !utf8.ValidString(before) || !utf8.ValidString(after) {
			return
		}
		named := compile(before + "{id}" + after)
		if found := named.FindStringSubmatch(before + "7" + after); len(found) != 2 || found[1] != "7" || named.MatchString(before+"7/8"+after) {
			t.Errorf("%s gives %q", named, found)
		}
		if !compile(before + "*" + after).MatchString(before + "7/8" + after) {
			t.Error("* does not match")
		}
	})
}
