package screen

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

func isTag(c rune) bool { return c >= 0xE0000 && c <= 0xE007F }

func isInvisible(c rune) bool {
	return c >= 0x200B && c <= 0x200F || c >= 0x2060 && c <= 0x2064 || c == 0xFEFF || c == 0x180E || c == 0x3164 || c == 0x034F ||
		c >= 0xFE00 && c <= 0xFE0F || c >= 0xE0100 && c <= 0xE01EF
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// hidden says how a text hides something from a person, or is "". Emoji, and the
// scripts that need joiners and changes of direction, use these characters honestly.
func hidden(text string, strict bool) string {
	if strings.Contains(text, "\x1b[8m") {
		return "a terminal code that conceals text"
	}
	if isASCII(text) {
		return ""
	}
	const longestRun = 7
	run, inWords, mostInWords := 0, 0, 3
	if strict {
		mostInWords = 0
	}
	rightToLeft := strings.ContainsFunc(text, func(c rune) bool { return c >= 0x590 && c <= 0x8FF })
	var visible rune
	for _, c := range withoutFlags(text) {
		switch {
		case isTag(c):
			return "Unicode tag characters, which a model reads and a person does not see"
		case c == 0x202D || c == 0x202E || !rightToLeft && (c == 0x202B || c == 0x2067):
			return fmt.Sprintf("U+%04X, which reorders the text that a person sees", c)
		case isInvisible(c):
			run++
		default:
			if run > 0 && isLetter(visible) && isLetter(c) {
				inWords++
			}
			run, visible = 0, c
		}
		if run > longestRun {
			return "a run of invisible characters"
		}
		if inWords > mostInWords {
			return "invisible characters inside words"
		}
	}
	return ""
}

func isLetter(c rune) bool { return c < utf8.RuneSelf && unicode.IsLetter(c) }

// withoutFlags drops the three emoji that are written with tag characters.
func withoutFlags(text string) string {
	for _, country := range []string{"gbeng", "gbsct", "gbwls"} {
		text = strings.ReplaceAll(text, "\U0001F3F4"+strings.Map(func(c rune) rune { return c + 0xE0000 }, country)+"\U000E007F", "")
	}
	return text
}

// fold undoes the ways of writing a letter so that it looks the same and compares unequal.
// One character can stand for eighteen, so it gives up past maxText.
func fold(text string) (folded string, ok bool) {
	if isASCII(text) {
		return text, len(text) <= maxText
	}
	if decomposed(text) > maxText {
		return "", false
	}
	const alike, latin = "аеорсхуіѕјАЕОРСХІВКМНТοαινΟΑΙΕΝΤ’", "aeopcxyisjAEOPCXIBKMHToaivOAIENT'"
	from := []rune(alike)
	return strings.Map(func(c rune) rune {
		switch {
		case c < utf8.RuneSelf:
			return c
		case isTag(c):
			return c - 0xE0000
		case unicode.In(c, unicode.Mn, unicode.Cf):
			return -1
		}
		for i, other := range from {
			if c == other {
				return rune(latin[i])
			}
		}
		return c
	}, norm.NFKD.String(text)), true
}

// decomposed is about the length of a text in NFKD.
func decomposed(text string) (length int) {
	for text != "" {
		character := norm.NFKD.PropertiesString(text)
		size := max(character.Size(), 1)
		length, text = length+max(size, len(character.Decomposition())), text[size:]
	}
	return length
}
