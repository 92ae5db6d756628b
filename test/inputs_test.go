package test

import (
	"fmt"
	"strings"
	"testing"

	"proofrig/internal/captest"
)

func TestSeedsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const people = "proof/seed/1_people.csv"
	r := newRepo(t, files{
		"proofrig.yaml":       "version: 1\nservices:\n  db: {use: postgres, migrations: db, seed: [" + people + ", proof/seed/more.sql]}\n",
		"db/V1__people.sql":   "-- +migrate Down\ndrop table people;\n-- +migrate Up\ncreate table people (id int, name text);",
		"db/V1.1__born.sql":   "alter table people add born date;",
		people:                "\ufeffsep=;\r\nID;Name;Born;;\r\n1;5\" disk;\"\";;\r\n;;;;\r\n2;3\" disk;2024-02-01;;\r\n",
		"proof/seed/more.sql": "-- and one more\rinsert into people values (3, '');\n",
	})
	criteria := map[string]string{"seeds": `
- sql: select name, born from people order by id
  expect: |
    rows.map(r, r.name) == ['5" disk', '3" disk', ""] && rows.map(r, r.born) == [null, "2024-02-01", null]`}
	r.write(files{"proof/all.yaml": contract(criteria)})
	r.sh("rm CHANGE; git add -A; git commit -qm seeds")
	r.judge(criteria)
	for _, c := range []struct{ name, text, place, cause string }{
		{"proof/seed/more.sql", "select 1;\ninsert into people\n  values\u00a0(4);", "more.sql:3", "no-break space"},
		{people, "id,born\n\n1,01/02/2024\n", "people.csv:3", "the day or the month first"},
		{people, "id,name\n\n1,\"a\nb\"\n\nmany,c\n", "people.csv:6", "many"},
	} {
		r.write(files{c.name: c.text})
		r.sh("git commit -qam seeds")
		r.verify("blocked", "--base=HEAD").finding("", c.place, c.cause)
	}
}

func TestAnAliasBombIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	bomb := "version: 1\nx-0: &a0 [{expect: 1 == 1}]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [{parallel: *a%d}%s]\n", i+1, i, strings.Repeat(fmt.Sprintf(", {parallel: *a%d}", i), 9))
	}
	r := newRepo(t, priced(400))
	r.write(files{"proof/bomb.yaml": bomb + "criteria: [{id: bomb, steps: *a30}]\n"})
	contains(t, r.sh(captest.Shell()+"{ proofrig lint || echo exit $?; }"), "proof/bomb.yaml:1:1: the file expands to more than", "exit 2")
}
