package backing

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// maxFields bounds one row. It is as wide as a spreadsheet can be.
const maxFields = 16_384

// A field is one value of a row. If it is quoted, its text still has quotes doubled.
type field struct {
	text   []byte
	quoted bool
}

func (f field) String() string {
	if f.quoted {
		return strings.ReplaceAll(string(f.text), `""`, `"`)
	}
	return string(f.text)
}

func (f field) isBlank() bool { return !f.quoted && len(bytes.Trim(f.text, " \t")) == 0 }

// csvRows reads rows as a spreadsheet does. encoding/csv cannot: it does not tell ""
// from nothing, and takes the quote in 5" disk only if it may also swallow whole rows.
type csvRows struct {
	rest      []byte
	delimiter byte
	// padded says that the first line has spaces at every delimiter, which are then no data.
	padded bool
	// fields are those of the row that starts at line, and passed counts the lines that have been read.
	fields       []field
	line, passed int
	err          *CSVError
}

// openCSV works out the delimiter, and stops before the line that names the columns.
func openCSV(data []byte) *csvRows {
	r := &csvRows{rest: data}
	candidates := []byte(",;\t|")
	var header []byte
	for line := range bytes.Lines(data) {
		header = bytes.TrimRight(line, "\r\n")
		// Excel and PowerShell leave notes to themselves.
		if named, found := bytes.CutPrefix(bytes.Trim(header, `"`), []byte("sep=")); found && len(named) > 0 && bytes.Contains(candidates, named[:1]) {
			candidates = named[:1]
		} else if len(bytes.Trim(header, " \t,;")) > 0 && !bytes.HasPrefix(header, []byte("#TYPE ")) {
			break
		}
		r.rest, r.passed = r.rest[len(line):], r.passed+1
	}
	var counts, spaced [256]int
	inQuotes := false
	for i, c := range header {
		if inQuotes = inQuotes != (c == '"'); !inQuotes && i+1 < len(header) {
			if counts[c]++; header[i+1] == ' ' || i > 0 && header[i-1] == ' ' {
				spaced[c]++
			}
		}
	}
	r.delimiter = slices.MaxFunc(candidates, func(a, b byte) int { return counts[a] - counts[b] })
	if n := len(header); counts[r.delimiter] == 0 && n > 0 && bytes.Contains(candidates, header[n-1:]) {
		r.delimiter = header[n-1]
	}
	r.padded = counts[r.delimiter] > 0 && spaced[r.delimiter] == counts[r.delimiter]
	return r
}

// next reads a row. It skips blank lines, and the rows of bare delimiters that spreadsheets leave.
func (r *csvRows) next() bool {
	for len(r.rest) > 0 && r.err == nil {
		r.line, r.fields = r.passed+1, r.fields[:0]
		for more := true; more && r.err == nil; more = r.separator() {
			if r.fields = append(r.fields, r.field()); len(r.fields) > maxFields {
				r.fail(fmt.Sprintf("this row has more than %d fields", maxFields))
			}
		}
		if r.err == nil && slices.ContainsFunc(r.fields, func(f field) bool { return !f.isBlank() }) {
			return true
		}
	}
	return false
}

// trimmed returns the row without the blank fields at its end, down to least.
func (r *csvRows) trimmed(least int) []field {
	fields := r.fields
	for len(fields) > least && fields[len(fields)-1].isBlank() {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func (r *csvRows) fail(reason string) {
	if r.err == nil {
		r.err = &CSVError{r.line, reason}
	}
}

func (r *csvRows) field() field {
	if inner, quoted := bytes.CutPrefix(bytes.TrimLeft(r.rest, " "), []byte(`"`)); quoted {
		return r.quotedField(inner)
	}
	end := 0
	for end < len(r.rest) && r.rest[end] != r.delimiter && r.rest[end] != '\n' && r.rest[end] != '\r' {
		end++
	}
	text := r.rest[:end]
	if r.rest = r.rest[end:]; r.padded {
		text = bytes.Trim(text, " ")
	}
	return field{text: text}
}

func (r *csvRows) quotedField(inner []byte) field {
	for end := 0; ; end += 2 {
		quote := bytes.IndexByte(inner[end:], '"')
		if quote < 0 {
			r.fail("a quote opens here and is never closed")
			return field{}
		}
		if end += quote; !bytes.HasPrefix(inner[end:], []byte(`""`)) {
			r.rest, r.passed = bytes.TrimLeft(inner[end+1:], " "), r.passed+bytes.Count(inner[:end], []byte("\n"))
			return field{inner[:end], true}
		}
	}
}

// separator reads what follows a field, and reports whether the row goes on.
func (r *csvRows) separator() bool {
	switch {
	case len(r.rest) == 0:
	case r.rest[0] == r.delimiter:
		r.rest = r.rest[1:]
		return true
	case r.rest[0] == '\n', r.rest[0] == '\r':
		r.rest, r.passed = bytes.TrimPrefix(bytes.TrimLeft(r.rest, "\r"), []byte("\n")), r.passed+1
	default:
		r.fail(`text follows a closing quote; inside quotes, write a quote as "", not \"`)
	}
	return false
}
