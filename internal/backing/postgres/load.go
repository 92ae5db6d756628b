package postgres

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"proofrig/internal/backing"
	"proofrig/internal/sqltext"
	"proofrig/internal/stage"
	"proofrig/internal/textfile"
)

// Migrate applies a migration as the app's user.
func (d *Database) Migrate(ctx context.Context, dial backing.Dial, script backing.Script) error {
	return d.apply(ctx, dial, stage.Migrate, script.Path, sqltext.Split(script.Up()))
}

// Seed applies an SQL or CSV file as the superuser.
func (d *Database) Seed(ctx context.Context, dial backing.Dial, script backing.Script) error {
	if script.IsCSV() {
		return d.loadCSV(ctx, dial, script)
	}
	return d.apply(ctx, dial, stage.Seed, script.Path, sqltext.Split(string(textfile.Clean(script.Data))))
}

func (d *Database) apply(ctx context.Context, dial backing.Dial, in stage.Name, file string, statements []sqltext.Statement) error {
	return d.session(ctx, dial, in == stage.Seed, func(conn *pgconn.PgConn) (err error) {
		for _, statement := range statements {
			if strings.ContainsRune(statement.Text, 0) {
				return backing.Refused(in, file, statement.Line, "this statement has a NUL character; if the file is UTF-16, save it as UTF-8")
			}
			if statement.Data != nil {
				_, err = conn.CopyFrom(ctx, bytes.NewReader(statement.Data), statement.Text)
			} else {
				err = conn.Exec(ctx, statement.Text).Close()
			}
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
				line, text := lineAt(statement, int(refusal.Position))
				return backing.Refused(in, file, line, explain(refusal)+hint(refusal, text))
			}
			if err != nil {
				return err
			}
		}
		if conn.TxStatus() != 'I' {
			return backing.Refused(in, file, statements[len(statements)-1].Line, "it ends inside a transaction, which would be rolled back; add COMMIT")
		}
		return nil
	})
}

// lineAt returns the line with a statement's nth character, and its number in the script.
func lineAt(statement sqltext.Statement, n int) (number int, text string) {
	number = statement.Line - 1
	for text = range strings.Lines(statement.Text) {
		if number, n = number+1, n-utf8.RuneCountInString(text); n <= 0 {
			break
		}
	}
	return number, text
}

func explain(refusal *pgconn.PgError) string {
	return strings.Join(strings.Fields(refusal.Error()+" "+refusal.Detail+" "+refusal.Hint+" "+refusal.Where), " ")
}

// hint names what the server's message about a line does not show.
func hint(refusal *pgconn.PgError, line string) string {
	const syntaxOrName = "42"
	switch lookalike := textfile.Lookalike(line); {
	case !strings.HasPrefix(refusal.Code, syntaxOrName):
	case strings.HasPrefix(strings.TrimSpace(line), `\`):
		return "; this is a command of psql, and only SQL can be run"
	case lookalike != "":
		return "; this line has " + lookalike
	}
	return ""
}
