// Package redact takes secrets out of everything that is stored or printed.
package redact

import (
	"regexp"
	"slices"
	"strings"
)

// Mask stands in the place of what was taken out.
const Mask = "[redacted]"

// A Redactor is safe for concurrent use.
type Redactor struct {
	// Found must be set before the redactor is used.
	Found   Found
	secrets []secret
	// field matches a name that is hidden, and mention text that holds one.
	field, mention *regexp.Regexp
	// given are the manifest's patterns, of whose matches nothing is kept.
	patterns, given []*regexp.Regexp
	// statement matches a line with SQL or a command; literal and arguments match their values.
	statement, literal, arguments *regexp.Regexp

	learnt learnt
}

// New returns a redactor for secret values, and for more field names and
// patterns besides cookies, Authorization and passwords.
func New(values, fields []string, patterns []*regexp.Regexp) *Redactor {
	names := []string{`[\w-]*(?:password|passwd)(?:[_-]?(?:confirmation|confirm|again|repeat|hash|digest|\d))?`}
	for _, field := range fields {
		names = append(names, regexp.QuoteMeta(field))
	}
	name, header := `(?:`+strings.Join(names, "|")+`)`, `(?:proxy-authorization|authorization|set-cookie|cookie)`
	r := &Redactor{given: patterns, field: regexp.MustCompile(`(?i)(?:^|[.\["])(?:` + name + `|` + header + `)(?:\]?"\]|\])?$`)}
	r.mention = regexp.MustCompile(`(?i)\b` + name + `\b|^(?:auth|hello \d+ auth) `)
	r.statement = regexp.MustCompile(`(?i)\b(?:insert into|update \S+ set|select .* where|(?:alter|create) (?:user|role)) |"args": ?\[`)
	r.literal, r.arguments = regexp.MustCompile(`'(?:[^']|'')*(?:'|…)`), regexp.MustCompile(`("args": ?)\[(?:"(?:[^"\\]|\\.)*"?|[^"\]])*\]?`)
	// In each pattern, what the first group matches is kept.
	for _, pattern := range []string{
		`(?i)("(?:` + name + `|` + header + `)"\s*:\s*\[?")(?:[^"\\]|\\.)+`,
		`(?i)(\\"(?:` + name + `|` + header + `)\\"\s*:\s*\[?\\")[^"\\]+`,
		`(?i)((?:\b|%5B)` + name + `(?:\]|%5D)?=)[^\s&"'\\=][^\s&"'\\]*`,
		`(?i)(\b` + header + `(?:: ?\[?|=))[^\s"\\=][^\r\n"\\\]]*`,
		`(?i)(name="(?:[^"\r\n]*\[)?` + name + `\]?"\r?\n\r?\n)[^\r\n]+`,
	} {
		r.patterns = append(r.patterns, regexp.MustCompile(pattern))
	}
	// Evidence keeps lines apart, so each line of a key file must be known by itself.
	for _, value := range values {
		for line := range strings.Lines(value) {
			if len(line) >= shortestLearnt && line != value && !strings.HasPrefix(line, "-----") {
				values = append(slices.Clip(values), line)
			}
		}
	}
	// The longest first, as one secret may hold another.
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b string) int { return len(b) - len(a) }) {
		if value = strings.TrimSpace(value); value != "" {
			r.secrets = append(r.secrets, newSecret(value))
		}
	}
	return r
}

// Source hides the secret values alone. It is for code and proof files, where
// hiding whatever follows the word password would hide the change from its reviewer.
func (r *Redactor) Source(text string) string {
	for _, secret := range r.secrets {
		text = secret.hide(text)
	}
	return r.Found.hide(text)
}

// Text hides everything, in text that an app may have written.
func (r *Redactor) Text(text string) string {
	text = r.Source(text)
	for _, pattern := range r.patterns {
		text = pattern.ReplaceAllString(text, "${1}"+Mask)
	}
	for _, pattern := range r.given {
		text = pattern.ReplaceAllLiteralString(text, Mask)
	}
	if r.mention.MatchString(text) || strings.Contains(text, `["AUTH"`) {
		text = r.statements(text)
	}
	if strings.Contains(text, "://") {
		text = hideURLPasswords(text)
	}
	return r.learnt.hide(text)
}

// statements hides the values on each line that quotes SQL or a Redis command, and
// names a hidden field.
func (r *Redactor) statements(text string) string {
	lines := slices.Collect(strings.Lines(text))
	for i, line := range lines {
		if r.statement.MatchString(line) && (r.mention.MatchString(line) || strings.Contains(line, `["AUTH"`)) {
			lines[i] = r.arguments.ReplaceAllString(r.literal.ReplaceAllString(line, "'"+Mask+"'"), "${1}"+Mask)
		}
	}
	return strings.Join(lines, "")
}

// Field reports whether a key, or an expression that ends in one, names
// something that is always hidden.
func (r *Redactor) Field(name string) bool { return r.field.MatchString(name) }

func hideURLPasswords(text string) string {
	parts := strings.Split(text, "://")
	for i, part := range parts[1:] {
		end := strings.IndexAny(part, "@/ \t\n\"")
		if colon := strings.IndexByte(part[:max(end, 0)], ':'); colon >= 0 && part[end] == '@' {
			parts[i+1] = part[:colon+1] + Mask + part[end:]
		}
	}
	return strings.Join(parts, "://")
}
