package sqltext

import (
	"strings"
	"testing"
)

func TestNoStatementIsLostInAComment(t *testing.T) {
	for _, dialect := range []Dialect{Postgres, MySQL} {
		if got := dialect.Split("select 1;\n/* never closed\nselect 2;"); len(got) != 2 || got[1].Line != 2 {
			t.Errorf("an open comment is kept from the server: %+v", got)
		}
	}
	// Comments nest in Postgres, and end at a lone carriage return.
	for _, script := range []string{"/* see db/*.sql */\nselect 1;", "-- note\rselect 1;\n"} {
		if got := Split(script); len(got) != 1 || !strings.Contains(got[0].Text, "select 1") {
			t.Errorf("%q gave %+v", script, got)
		}
	}
}

// Statements are pieces of the script, in order and at their lines, and hold all of its code.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{
		"select 'a;''b', $x$;$x$, E'\\';', \"c;\" -- d;\n; /* /* ; */ */ select $1", "copy t from stdin;\n1\n\\.\nlock t in share mode;",
		"create function f() begin atomic select case when a then 1 end; end;", "DELIMITER $$\nbegin select `a;`, ?; end$$\n# x\n/*!5 a */",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		Locks(script)
		for _, dialect := range []Dialect{Postgres, MySQL} {
			var joined strings.Builder
			lines, from := strings.SplitAfter(script, "\n"), 1
			for _, statement := range dialect.Split(script) {
				first, _, _ := strings.Cut(statement.Text, "\n")
				if statement.Line < from || !strings.Contains(lines[statement.Line-1], first) || !strings.Contains(script, statement.Text) {
					t.Fatalf("%q is not at line %d", statement.Text, statement.Line)
				}
				from = statement.Line
				joined.WriteString(statement.Text + ";")
			}
			lower := strings.ToLower(script)
			if strings.Contains(lower, "stdin") || strings.Contains(lower, "delimiter") || strings.Contains(lower, "restrict") {
				continue
			}
			code := func(sql string) string { return strings.Join(MySQLWords(sql, -1), " ") }
			if dialect == Postgres {
				code = func(sql string) string { return strings.Join(words(sql), " ") }
			}
			if got, want := strings.ReplaceAll(code(joined.String()), ";", ""), strings.ReplaceAll(code(script), ";", ""); strings.Trim(got, "`\"") != strings.Trim(want, "`\"") {
				t.Errorf("the statements say %q, and the script %q", got, want)
			}
		}
	})
}
