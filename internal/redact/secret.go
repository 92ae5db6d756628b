package redact

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// ShortestAnywhere is the length below which a secret is hidden only where it is a
// whole word, so that three letters do not mangle every word that holds them.
const ShortestAnywhere = 6

// gap is what may fall inside a value: the line breaks of base64, mail and diffs.
const gap = `(?:=?(?:\r?\n|\\+r\\+n|\\+n)[-+ ]?)?`

// A secret is one value, in every form in which programs write one.
type secret struct {
	forms    []string
	patterns []*regexp.Regexp
	// pieces holds every short run of its encoded forms. Those are often wrapped,
	// and evidence keeps lines apart.
	pieces map[string]bool
}

const pieceSize = 10

// longestSpelt keeps a pattern within what package regexp will compile.
const longestSpelt = 4096

// Forms returns a value as it is, in hex, and as the part of base64 that it alone
// decides. Inside longer base64, such as a Basic header, it can start at any of three offsets.
func Forms(value string) []string {
	forms := []string{value, hex.EncodeToString([]byte(value))}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat("\x00", offset) + value))
		core := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
		forms = append(forms, core, strings.NewReplacer("+", "-", "/", "_").Replace(core))
	}
	return forms
}

func newSecret(value string) secret {
	s := secret{forms: Forms(value)}
	if len(value) < ShortestAnywhere {
		s.forms = s.forms[:2]
		word := spell(value) + `|` + spell(base64.StdEncoding.EncodeToString([]byte(value)))
		s.patterns = append(s.patterns, regexp.MustCompile(`(^|[^\pL\pN_])(?:`+word+`)($|[^\pL\pN_])`))
		return s
	}
	s.pieces = map[string]bool{}
	for _, form := range append(s.forms[1:len(s.forms):len(s.forms)], strings.ToUpper(s.forms[1])) {
		for i := 0; i+pieceSize <= len(form); i++ {
			s.pieces[form[i:i+pieceSize]] = true
		}
	}
	if len(value) > longestSpelt {
		// Its pieces find the encoded forms. The parts are of one length, so none is short enough to occur by chance.
		characters, parts := strings.Split(value, ""), len(value)/longestSpelt+1
		for part := range slices.Chunk(characters, len(characters)/parts+1) {
			s.patterns = append(s.patterns, regexp.MustCompile(spell(strings.Join(part, ""))))
		}
		return s
	}
	alternatives := []string{`(?i:` + s.forms[1] + `)`, spell(value)}
	for _, form := range s.forms[2:] {
		alternatives = append(alternatives, spell(form))
	}
	s.patterns = append(s.patterns, regexp.MustCompile(strings.Join(alternatives, "|")))
	return s
}

// spell matches text with any of its characters escaped, once or again, as in
// URLs, JSON, HTML, SQL, shells and mail.
func spell(text string) string {
	var parts []string
	for _, character := range strings.Split(text, "") {
		c, _ := utf8.DecodeRuneInString(character) // U+FFFD for a stray byte, here as in package regexp
		var percent, unicode string
		for _, b := range []byte(character) {
			percent += fmt.Sprintf(`(?:%%(?:25)*|=|\\+x)%02x`, b)
		}
		for _, unit := range utf16.Encode([]rune{c}) {
			unicode += fmt.Sprintf(`\\+u%04x`, unit)
		}
		ways := []string{`\\*` + regexp.QuoteMeta(string(c)), fmt.Sprintf(`(?i:%s|%s|&#0*%d;|&#x0*%x;)`, percent, unicode, c, c)}
		if more, ok := map[rune]string{
			' ': `\+`, '&': "&amp;", '<': "&lt;", '>': "&gt;", '"': `&quot;|""`, '\'': `&apos;|''|'\\''`,
			'\n': `\\+n|\r?\n[-+ ]?`, '\r': `\\+r`, '\t': `\\+t`,
		}[c]; ok {
			ways = append([]string{more}, ways...)
		}
		parts = append(parts, `(?:`+strings.Join(ways, "|")+`)`)
	}
	return strings.Join(parts, gap)
}

func (s secret) hide(text string) string {
	const replacement = "${1}" + Mask + "${2}" // only the pattern of a whole word has groups
	for _, pattern := range s.patterns {
		hidden := pattern.ReplaceAllString(text, replacement)
		// Again, as two whole words may share the one character between them.
		if hidden != text && len(s.forms[0]) < ShortestAnywhere {
			hidden = pattern.ReplaceAllString(hidden, replacement)
		}
		text = hidden
	}
	for _, form := range s.forms {
		text = hideCutOff(text, form)
	}
	return s.hidePieces(text)
}

func (s secret) hidePieces(text string) string {
	var out strings.Builder
	done := 0
	for i := 0; i+pieceSize <= len(text); i++ {
		if !s.pieces[text[i:i+pieceSize]] {
			continue
		}
		if i > done || done == 0 {
			out.WriteString(text[done:i] + Mask)
		}
		done = i + pieceSize
	}
	return out.String() + text[done:]
}

// hideCutOff hides the start of a value where long text was cut short with "…".
func hideCutOff(text, value string) string {
	if !strings.Contains(text, "…") {
		return text
	}
	pieces := strings.Split(text, "…")
	for i, piece := range pieces[:len(pieces)-1] {
		for n := min(len(value), len(piece)); n >= ShortestAnywhere; n-- {
			if strings.HasSuffix(piece, value[:n]) {
				pieces[i] = piece[:len(piece)-n] + Mask
				break
			}
		}
	}
	return strings.Join(pieces, "…")
}
