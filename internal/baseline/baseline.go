// Package baseline compares what a step saw with a file that says what it should.
package baseline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/unicode/norm"

	"proofrig/internal/expr"
	"proofrig/internal/textfile"
)

// A Result is one comparison.
type Result struct {
	Holds  bool
	Detail string
	// Difference shows a mismatch: as a PNG for images, and otherwise as a unified diff.
	Difference []byte
}

// Limits past which a comparison still decides, but shows less.
const (
	maxLines       = 200_000
	maxIndentation = 64 << 20
)

// Text compares text, whatever its line endings, or else bytes.
func Text(want, got []byte) Result {
	isText := utf8.Valid(want) && utf8.Valid(got)
	if isText {
		want, got = tidy(want), tidy(got)
	}
	switch newline := []byte("\n"); {
	case bytes.Equal(want, got):
		return Result{Holds: true, Detail: "the same"}
	case !isText:
		detail := fmt.Sprintf("the bytes differ: there are %d, and the baseline has %d", len(got), len(want))
		if utf8.Valid(got) { // to convert it would miss an app that changes its encoding
			detail += "; this is UTF-8 and the baseline is not, so if it was saved as UTF-16 or Latin-1, save it as UTF-8"
		}
		return Result{Detail: detail}
	case bytes.Count(want, newline) > maxLines || bytes.Count(got, newline) > maxLines:
		same := 0
		for same < min(len(want), len(got)) && want[same] == got[same] {
			same++
		}
		return Result{Detail: fmt.Sprintf("line %d is the first that differs; over %d lines are too many for a diff", 1+bytes.Count(want[:same], newline), maxLines)}
	}
	difference := diff.Diff("baseline", want, "observed", got)
	return Result{Detail: "lines differ" + unseen(want, got) + " (- baseline, + observed):\n" + excerpt(difference), Difference: difference}
}

// unseen names a difference that the lines would not show.
func unseen(want, got []byte) string {
	visible := func(c rune) rune {
		if unicode.IsSpace(c) || textfile.IsInvisible(c) {
			return -1
		}
		return c
	}
	switch {
	case bytes.Equal(bytes.Map(visible, want), bytes.Map(visible, got)):
		return " only in spaces, line breaks or invisible characters"
	case bytes.Equal(norm.NFC.Bytes(want), norm.NFC.Bytes(got)):
		return " only in how accents are encoded"
	}
	return ""
}

func excerpt(difference []byte) string {
	const headers, shown = 3, 6
	var changed []string
	for _, line := range strings.Split(string(difference), "\n")[headers:] {
		if strings.HasPrefix(line, "-") || strings.HasPrefix(line, "+") {
			changed = append(changed, line[:1]+" "+expr.Cut(strings.TrimSpace(line[1:]), 200))
		}
	}
	if len(changed) > shown {
		changed = append(changed[:shown], fmt.Sprintf("and %d more", len(changed)-shown))
	}
	return strings.Join(changed, "\n")
}

// tidy undoes what editors and git do to a file.
func tidy(text []byte) []byte {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return append(bytes.TrimSuffix(text, []byte("\n")), '\n')
}

// JSON writes a value so that equal values are equal text. The keys in ignore, at
// any depth, must be there, but their values do not count.
func JSON(value expr.Value, ignore []string) []byte {
	value, indent := canonical(value, ignore), "  "
	if indentation(value, 0) > maxIndentation { // it grows with the square of the depth
		indent = ""
	}
	var out bytes.Buffer
	text := []byte(expr.JSON(value))
	if json.Indent(&out, text, "", indent) != nil { // too deep even for that
		return append(text, '\n')
	}
	return append(out.Bytes(), '\n')
}

// indentation is about how many spaces a value takes at some depth.
func indentation(value expr.Value, depth int) int {
	spaces := 2 * depth
	switch value := value.(type) {
	case expr.List:
		for _, item := range value {
			spaces += indentation(item, depth+1)
		}
	case *expr.Map:
		for _, item := range value.All() {
			spaces += indentation(item, depth+1)
		}
	}
	return spaces
}

func canonical(value expr.Value, ignore []string) expr.Value {
	switch value := value.(type) {
	case expr.List:
		list := make(expr.List, len(value))
		for i, item := range value {
			list[i] = canonical(item, ignore)
		}
		return list
	case *expr.Number:
		return value.Plain()
	case *expr.Map:
		entries, sorted := maps.Collect(value.All()), new(expr.Map)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if sorted.Set(key, canonical(entries[key], ignore)); slices.Contains(ignore, key) {
				sorted.Set(key, expr.String("(ignored)"))
			}
		}
		return sorted
	default:
		return value
	}
}
