package test

import "testing"

func TestMySQLSeedMistakesHaveTheirLine(t *testing.T) {
	t.Parallel()
	r := newRepo(t, files{
		"proofrig.yaml": "version: 1\nservices:\n  db: {use: mysql, migrations: db, seed: [proof/days.csv]}\n",
		"db/1.sql":      "create table days (day date, n decimal(9, 3));",
		"proof/c.yaml":  "version: 1\ncriteria:\n- id: a\n  steps:\n  - sql: select n from days\n    expect: size(rows) == 2\n",
	})
	for row, want := range map[string]string{
		"01/02/03;1": "the day or the month", "2024-02-01;1.234": "1.234 in the column n", "2024-02-01;1;2": "3 fields", "2024-02-01;many": "many",
	} {
		r.write(files{"proof/days.csv": "sep=;\nday;n\n\n2024-01-31;1\n" + row + "\n"})
		r.sh("git add -A; git commit -qm seed")
		r.verify("blocked", "--base=HEAD").finding("", "proof/days.csv:5", want)
	}
}
