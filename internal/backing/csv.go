package backing

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/textfile"
)

// A CSV is a seed file, without the habits of the program that wrote it.
type CSV struct {
	Columns   []string
	Delimiter string
	// Data is strict CSV, which begins with the line that names the columns. An
	// empty field is NULL unless it is quoted.
	Data []byte
	// gaps has an entry for each run of the file's lines that Data lacks.
	gaps []gap
}

// A gap says that from some line of Data on, the file's lines are further down.
type gap struct{ from, by int }

// Line returns the line of the file that a line of Data came from.
func (c *CSV) Line(ofData int) int {
	if after, _ := slices.BinarySearchFunc(c.gaps, ofData+1, func(g gap, line int) int { return g.from - line }); after > 0 {
		return ofData + c.gaps[after-1].by
	}
	return ofData
}

// A CSVError is a mistake at a line of the file.
type CSVError struct {
	Line   int
	Reason string
}

func (e *CSVError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// ReadCSV reads a file whose first line names some of the known columns of a table.
// Any error is a *CSVError.
func ReadCSV(table string, known []string, data []byte) (*CSV, error) {
	if line := textfile.FirstNonText(data); line > 0 {
		return nil, &CSVError{line, `this is not UTF-8 text; save the file as "CSV UTF-8"`}
	}
	rows := openCSV(data)
	if !rows.next() {
		return nil, cmp.Or(rows.err, &CSVError{1, "the file is empty; its first line must name the columns"})
	}
	c := &CSV{Delimiter: string(rows.delimiter), Data: make([]byte, 0, len(data)+1)}
	names := slices.Clone(rows.trimmed(1))
	for _, name := range names {
		column, err := findColumn(table, known, strings.TrimSpace(name.String()))
		if err != nil {
			return nil, &CSVError{rows.line, err.Error()}
		}
		c.Columns = append(c.Columns, column)
	}
	lines := c.add(names, rows.line, 0)
	for rows.next() {
		fields := rows.trimmed(len(names))
		if reason := misfit(fields, names); reason != "" {
			return nil, &CSVError{rows.line, reason}
		}
		lines = c.add(fields, rows.line, lines)
	}
	if rows.err != nil {
		return nil, rows.err
	}
	return c, nil
}

func findColumn(table string, known []string, name string) (string, error) {
	if len(known) == 0 || slices.Contains(known, name) {
		return name, nil // the server says so if there is no such table
	}
	if i := slices.IndexFunc(known, func(column string) bool { return strings.EqualFold(column, name) }); i >= 0 {
		return known[i], nil
	}
	return "", fmt.Errorf("the first line must name columns of %s, and %.100q is not among %s", table, name, strings.Join(known, ", "))
}

// misfit says why a row cannot be loaded as it is, or returns "".
func misfit(fields, names []field) string {
	if len(fields) != len(names) {
		return fmt.Sprintf("this row has %d fields, and the first line names %d; put quotes around a value that holds the delimiter", len(fields), len(names))
	}
	if len(names) > 1 && slices.EqualFunc(fields, names, func(a, b field) bool { return bytes.Equal(bytes.TrimPrefix(a.text, []byte("\ufeff")), b.text) }) {
		return "this row names the columns again, as if two files had been joined; remove it"
	}
	for _, f := range fields {
		if !f.quoted && (string(f.text) == "NULL" || string(f.text) == `\N`) {
			return fmt.Sprintf("%s may mean no value, or that text; leave the field empty, or put quotes around it", f.text)
		}
	}
	return ""
}

// add appends the row at a line of the file to Data, which has some lines, and returns how many it has then.
func (c *CSV) add(fields []field, line, lines int) int {
	if c.Line(lines+1) != line {
		c.gaps = append(c.gaps, gap{lines + 1, line - lines - 1})
	}
	start := len(c.Data)
	for _, f := range fields {
		switch {
		case f.quoted:
			c.Data = append(append(append(c.Data, '"'), f.text...), '"')
		// Postgres would take a bare quote to open a value, and \. to end the file.
		case bytes.IndexByte(f.text, '"') >= 0, string(f.text) == `\.`:
			c.Data = append(append(append(c.Data, '"'), bytes.ReplaceAll(f.text, []byte(`"`), []byte(`""`))...), '"')
		default:
			c.Data = append(c.Data, f.text...)
		}
		c.Data = append(c.Data, c.Delimiter...)
	}
	c.Data[len(c.Data)-1] = '\n'
	return lines + bytes.Count(c.Data[start:], []byte("\n"))
}
