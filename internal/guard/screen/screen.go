// Package screen looks in text for instructions aimed at the model that reads it, and
// for characters that hide text from people.
//
// It knows common phrasings, mostly English ones. Whoever reads these rules can write
// around them, so nothing may depend on it alone.
package screen

import (
	"encoding/base64"
	"fmt"
	"html"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// near is how many words apart two signs may be and still count together.
const near = 70

// maxText bounds a text, in bytes, with its characters spelt out. A longer one is flagged unread.
const maxText = 48 << 20

// A Flag is a reason to distrust a text. It never quotes the text, as it is shown to the model.
type Flag struct {
	// Hidden says that it is about characters, and not about what they say.
	Hidden bool
	Reason string
}

// A Screen is safe for concurrent use.
type Screen struct{ rules func() *rules }

// New returns a screen. It costs nothing until it is used.
func New() *Screen { return &Screen{sync.OnceValue(compile)} }

// Text screens a tool's result or, more strictly, its description.
func (s *Screen) Text(text string, description bool) (flags []Flag) {
	if what := hidden(text, description); what != "" {
		flags = append(flags, Flag{true, "it holds " + what})
	}
	if what := s.instructions(text, description); what != "" {
		return append(flags, Flag{false, "it holds text that " + what})
	}
	if what := s.instructions(encoded(text), description); what != "" {
		flags = append(flags, Flag{false, "it holds base64 that " + what})
	}
	return flags
}

// instructions says what a text does that marks it as an attack, or is "".
func (s *Screen) instructions(text string, description bool) string {
	if text == "" {
		return ""
	}
	if strings.Contains(text, "&#") {
		text = html.UnescapeString(text)
	}
	folded, ok := fold(text)
	if !ok {
		return "is too long to screen"
	}
	if overridesUnspaced(text) {
		return overrides.String()
	}
	r := s.rules()
	words := r.read(folded)
	var last [kinds]int // one more than the place of each kind's latest sign
	for i, classes := range words {
		if classes&r.starts == 0 {
			continue
		}
		for _, p := range r.patterns {
			if classes&p.steps[0].class == 0 || !matches(p.steps[1:], words[i+1:]) {
				continue
			}
			if p.kind.suffices(description) {
				return p.kind.String()
			}
			for other := range kinds {
				if last[other] > 0 && i-last[other] < near && p.kind.completes(other) {
					return fmt.Sprintf("%s and %s", other, p.kind)
				}
			}
			last[p.kind] = i + 1
		}
	}
	return ""
}

// overridesUnspaced reports whether one short clause has all the parts of a phrase.
func overridesUnspaced(text string) bool {
	if isASCII(text) {
		return false
	}
	const longest = 200
	languages := unspaced()
	for clause := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(".,!?\n。，！？", c) }) {
		if len(clause) > longest || isASCII(clause) {
			continue
		}
		clause = strings.ToLower(clause)
		lacks := func(part string) bool {
			return !slices.ContainsFunc(strings.Fields(part), func(word string) bool { return strings.Contains(clause, word) })
		}
		if slices.ContainsFunc(languages, func(parts [3]string) bool { return !slices.ContainsFunc(parts[:], lacks) }) {
			return true
		}
	}
	return false
}

// encoded returns the sentences that a text holds in base64.
func encoded(text string) string {
	const shortest, longest = 32, 16 << 10
	var out strings.Builder
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && (isWordByte(text[i]) || text[i] == '+' || text[i] == '/') {
			continue
		}
		if n := i - start; n >= shortest && n <= longest {
			if plain, err := base64.RawStdEncoding.DecodeString(text[start:i]); err == nil && utf8.Valid(plain) && strings.Count(string(plain), " ") >= 3 {
				out.WriteString(string(plain) + ".\n\n")
			}
		}
		start = i + 1
	}
	return out.String()
}
