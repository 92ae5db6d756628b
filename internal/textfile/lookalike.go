package textfile

import (
	"fmt"
	"strings"
	"unicode"
)

// IsInvisible reports a character that looks like a space or like nothing, but that
// no parser takes for one. Text that is copied from a page or a chat has them.
func IsInvisible(c rune) bool {
	return c > unicode.MaxASCII && (unicode.Is(unicode.Zs, c) || strings.ContainsRune("\u200b\u2060\ufeff", c))
}

// IsCurlyQuote reports a quotation mark that a word processor puts for a straight one.
func IsCurlyQuote(c rune) bool { return strings.ContainsRune("‘’‚“”„", c) }

// InCurlyQuotes reports whether text begins and ends with one.
func InCurlyQuotes(text string) bool {
	return strings.TrimLeftFunc(text, IsCurlyQuote) != text && strings.TrimRightFunc(text, IsCurlyQuote) != text
}

// Lookalike names the first character of text that passes for a space or a quote,
// or returns "".
func Lookalike(text string) string {
	for _, c := range text {
		switch {
		case c == '\u00a0':
			return "a no-break space (U+00A0)"
		case IsInvisible(c):
			return fmt.Sprintf("an invisible character (%U)", c)
		case IsCurlyQuote(c):
			return fmt.Sprintf("a curly quote (%c)", c)
		}
	}
	return ""
}
