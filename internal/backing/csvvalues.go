package backing

import (
	"bytes"
	"fmt"
	"slices"
)

// CheckValues refuses the values that a server would read one way without a word,
// though the writer's country may mean another. dates and numbers name the table's
// columns of those kinds. Any error is a *CSVError.
func (c *CSV) CheckValues(dates, numbers []string) error {
	checks := make([]func([]byte) string, len(c.Columns))
	for i, column := range c.Columns {
		if slices.Contains(dates, column) {
			checks[i] = doubtfulDate
		} else if slices.Contains(numbers, column) && c.Delimiter == ";" {
			checks[i] = doubtfulNumber
		}
	}
	rows := &csvRows{rest: c.Data, delimiter: c.Delimiter[0]}
	for rows.next(); rows.next(); {
		for i, check := range checks {
			if check == nil {
				continue
			}
			value := bytes.TrimSpace(rows.fields[i].text)
			if doubt := check(value); doubt != "" {
				return &CSVError{c.Line(rows.line), fmt.Sprintf("%.40s in the column %s %s", value, c.Columns[i], doubt)}
			}
		}
	}
	return nil
}

// cutDigits counts the digits that text begins with.
func cutDigits(text []byte) (count int, rest []byte) {
	for count < len(text) && '0' <= text[count] && text[count] <= '9' {
		count++
	}
	return count, text[count:]
}

// doubtfulDate goes by the form, so that a file does not load or fail by the days that it happens to have.
func doubtfulDate(value []byte) string {
	if first, rest := cutDigits(value); (first == 1 || first == 2) && len(rest) > 1 && bytes.ContainsAny(rest[:1], "/.- ") {
		if second, _ := cutDigits(bytes.TrimLeft(rest[1:], " ")); second > 0 {
			return "may have the day or the month first; write dates as 2024-12-31"
		}
	}
	return ""
}

// doubtfulNumber is for files with semicolons, which spreadsheets write where a point groups thousands.
func doubtfulNumber(value []byte) string {
	value = bytes.TrimLeft(value, "+-")
	if whole, rest := cutDigits(value); whole >= 1 && whole <= 3 && value[0] != '0' && len(rest) == 4 && rest[0] == '.' {
		if places, _ := cutDigits(rest[1:]); places == 3 {
			return "may have a point for thousands, as the file has semicolons; leave the point out, or add a 0 to a fraction"
		}
	}
	return ""
}
