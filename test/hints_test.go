package test

import (
	"testing"
)

func TestAFindingSaysWhereToLook(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{
		"proof/more.yaml": "task: Sell things.\n" + contract(map[string]string{"two": "- {http: GET /one, expect: json == 1}\n- {http: GET /two, expect: json.n == 2}"}),
		"one.sh":          "echo 0",
	})
	r.write(files{"one.sh": "echo 1", "two.sh": "echo 'KeyError - no such key' >&2; seq -f '  at frame %g' 40 >&2; echo '<p>'; exit 1"})
	stdout, _ := r.proofrig(1, "verify", "--only", "two")
	contains(t, stdout, "requirement  two, which is part of: Sell things.", "observed     status is 500, and ",
		"it fails too, but elsewhere: GET /one", "api | KeyError - no such key", "api | [34 lines left out]", "at frame 40")

	r = newRepo(t, priced(400), files{"proofrig.yaml": "version: 1\ntools: [fixture]\nservices:\n  db: {use: redis}\n" +
		"  api: {run: PORT=8000 fixture, port: 8080, ready: {timeout: 3s}}\n"})
	r.verify("failed", "--no-base").finding("", "nothing listens there within 3s; it listens on 8000")
}

func TestAMigrationOnAnEmptyTableIsListedAsUnverified(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{
		"proofrig.yaml":       api + "  db: {use: postgres, migrations: db, seed: [proof/seed/rows.sql]}\n",
		"db/1.sql":            `create table books (n int); create table "Loans" (n int);`,
		"proof/seed/rows.sql": "insert into books (n) values (1);",
	})
	r.write(files{"db/2.sql": `truncate books; alter table "Loans" add branch text not null; insert into "Loans" values (1, 'a');`})
	contains(t, asJSON(r.verify("verified").Review), "migrations alter db.Loans, where the base has no rows")

	r.write(files{"db/2.sql": "alter table books add shelf text not null;", "proof/seed/rows.sql": "insert into books values (1, 'a');"})
	r.verify("failed").finding("", "the trusted version of proof/seed/rows.sql, and yours differs")
}
