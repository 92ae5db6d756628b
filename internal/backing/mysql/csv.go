package mysql

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"proofrig/internal/backing"
	"proofrig/internal/mysqlwire"
	"proofrig/internal/stage"
	"proofrig/internal/textfile"
)

// loadCSV inserts a file whose first line names the columns. LOAD DATA would turn bad values into warnings.
func loadCSV(ctx context.Context, c *mysqlwire.Client, script backing.Script) error {
	const batch = 1000
	refused := func(line int, err error) error { return backing.Refused(stage.Seed, script.Path, line, err.Error()) }
	tables, err := describe(ctx, c)
	if err != nil {
		return err
	}
	called := strings.Join(script.Table(), ".")
	t := tables[called]
	if t == nil {
		return refused(1, fmt.Errorf("there is no table %s; name the file after its table", called))
	}
	file, err := backing.ReadCSV(called, t.names(), textfile.Clean(script.Data))
	if err == nil {
		err = file.CheckValues(t.datesAndNumbers())
	}
	if mistake, ok := errors.AsType[*backing.CSVError](err); ok {
		return backing.Refused(stage.Seed, script.Path, mistake.Line, mistake.Reason)
	} else if err != nil {
		return err
	}
	rows, lines, err := t.readRows(file)
	if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
		return refused(file.Line(malformed.Line), malformed.Err)
	} else if err != nil {
		return err
	}
	insert := "insert into " + name(called) + " (" + names(file.Columns) + ") values "
	// An id of 0 is meant, as it is in a dump.
	err = c.Exec(ctx, "set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')")
	for start := 0; start < len(rows) && err == nil; start += batch {
		some := rows[start:min(start+batch, len(rows))]
		if err = c.Exec(ctx, insert+strings.Join(some, ",")); isRefusal(err) {
			at := slices.IndexFunc(some, func(row string) bool { return c.Exec(ctx, insert+row) != nil })
			return refused(lines[start+max(0, at)], err)
		}
	}
	return err
}

func (t *table) datesAndNumbers() (dates, numbers []string) {
	for _, c := range t.columns {
		switch {
		case c.kind == mysqlwire.Moment || c.Type == "date":
			dates = append(dates, c.name)
		case c.kind == mysqlwire.Number:
			numbers = append(numbers, c.name)
		}
	}
	return dates, numbers
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*mysqlwire.Refusal](err)
	return refused
}

// readRows returns each row as SQL, and its line in the file as it was written.
func (t *table) readRows(file *backing.CSV) (rows []string, lines []int, err error) {
	text, places := bytes.Split(file.Data, []byte("\n")), t.places(file.Columns)
	reader := csv.NewReader(bytes.NewReader(file.Data))
	reader.Comma = rune(file.Delimiter[0])
	for _, err = reader.Read(); err == nil; {
		var fields []string
		if fields, err = reader.Read(); err != nil {
			break
		}
		for i, field := range fields {
			// As in Postgres, an empty field is NULL unless it is quoted.
			if line, column := reader.FieldPos(i); field == "" && !bytes.HasPrefix(text[line-1][min(column-1, len(text[line-1])):], []byte(`"`)) {
				fields[i] = "null"
			} else {
				fields[i] = t.columns[places[i]].fromCSV(field)
			}
		}
		line, _ := reader.FieldPos(0)
		rows, lines = append(rows, "("+strings.Join(fields, ",")+")"), append(lines, file.Line(line))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, lines, err
}

// fromCSV also takes the forms that an sql step gives, and true and false.
func (c column) fromCSV(field string) string {
	switch c.kind {
	case mysqlwire.Number, mysqlwire.Bits:
		if strings.EqualFold(field, "true") || strings.EqualFold(field, "false") || c.kind == mysqlwire.Bits && field != "" && strings.Trim(field, "0123456789") == "" {
			return field
		}
	case mysqlwire.Moment:
		if at, err := time.Parse(time.RFC3339Nano, field); err == nil {
			field = at.UTC().Format("2006-01-02 15:04:05.999999")
		}
	case mysqlwire.Bytes:
		if data, err := hex.DecodeString(strings.TrimPrefix(field, `\x`)); err == nil && strings.HasPrefix(field, `\x`) {
			return fmt.Sprintf("x'%x'", data)
		}
	}
	return quote(field)
}
