package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"proofrig/internal/backing"
	"proofrig/internal/stage"
	"proofrig/internal/textfile"
)

// columns are those of a table, and those among them of some kinds.
type columns struct{ all, dates, numbers, texts []string }

// columns gives none if there is no such table.
func (d *Database) columns(ctx context.Context, dial backing.Dial, table string) (c columns, err error) {
	const query = `select attname, typcategory from pg_attribute join pg_type t on t.oid = atttypid
		where attrelid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum`
	err = d.session(ctx, dial, true, func(conn *pgconn.PgConn) error {
		result := conn.ExecParams(ctx, query, [][]byte{[]byte(table)}, nil, nil, nil).Read()
		for _, row := range result.Rows {
			name := string(row[0])
			switch c.all = append(c.all, name); string(row[1]) {
			case "D":
				c.dates = append(c.dates, name)
			case "N":
				c.numbers = append(c.numbers, name)
			case "S", "E", "U": // strings, enums, and bytea among others
				c.texts = append(c.texts, name)
			}
		}
		return result.Err
	})
	return c, err
}

// loadCSV loads a file whose first line names the columns.
func (d *Database) loadCSV(ctx context.Context, dial backing.Dial, script backing.Script) error {
	table := pgx.Identifier(script.Table()).Sanitize()
	known, err := d.columns(ctx, dial, table)
	if err != nil {
		return err
	}
	file, err := backing.ReadCSV(table, known.all, textfile.Clean(script.Data))
	if err == nil {
		err = file.CheckValues(known.dates, known.numbers)
	}
	if mistake, ok := errors.AsType[*backing.CSVError](err); ok {
		return backing.Refused(stage.Seed, script.Path, mistake.Line, mistake.Reason)
	} else if err != nil {
		return err
	}
	return d.session(ctx, dial, true, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(ctx, bytes.NewReader(file.Data), copyStatement(table, known, file))
		if err == nil {
			err = conn.Exec(ctx, moveSequences(table)).Close()
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			// The server counts the lines that it was sent.
			line := 1
			if at := regexp.MustCompile(`(?m)^(COPY .*?), line (\d+)`).FindStringSubmatch(refusal.Where); at != nil {
				line, _ = strconv.Atoi(at[2])
				refusal.Where = strings.Replace(refusal.Where, at[0], at[1], 1)
			}
			return backing.Refused(stage.Seed, script.Path, file.Line(line), explain(refusal))
		}
		return err
	})
}

func copyStatement(table string, known columns, file *backing.CSV) string {
	var names, neverEmpty []string
	for _, column := range file.Columns {
		name := pgx.Identifier{column}.Sanitize()
		if names = append(names, name); !slices.Contains(known.texts, column) {
			neverEmpty = append(neverEmpty, name)
		}
	}
	options := fmt.Sprintf("format csv, header, delimiter '%s'", file.Delimiter)
	if len(neverEmpty) > 0 { // some programs quote every field, even a missing number
		options += ", force_null (" + strings.Join(neverEmpty, ", ") + ")"
	}
	return fmt.Sprintf("copy %s (%s) from stdin (%s)", table, strings.Join(names, ", "), options)
}

// moveSequences is SQL that moves a table's sequences past the ids that it has.
func moveSequences(table string) string {
	return fmt.Sprintf(`do $sync$ declare t regclass := '%s'; c name; s text; begin
		for c, s in select attname, pg_get_serial_sequence(t::text, attname) from pg_attribute where attrelid = t and attnum > 0 and not attisdropped loop
			continue when s is null;
			execute format('select setval(%%L, max(%%I)) from %%s having max(%%2$I) > 0', s, c, t);
		end loop; end $sync$`, strings.ReplaceAll(table, "'", "''"))
}
