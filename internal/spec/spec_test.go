package spec

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/expr"
)

const manifest = `version: 1
services:
  db: {use: postgres}
  queue: {use: redis}
  api:
    run: bin/api
    port: 8080
    env:
      DATABASE_URL: ${{ services.db.url }}
`

const contract = `version: 1
x-ok: &ok {expect: status == 200}
flows:
  sign-in:
    - http: POST /login
      form: {user: "${{ user }}"}
      save: {token: json.token}
criteria:
  - id: orders
    cases: [{amount: 500}]
    given:
      - {flow: sign-in, with: {user: ada}}
    steps:
      - http: GET /orders/${{ token }}
        <<: *ok
      - sql: select $1
        args: ["${{ amount }}"]
        within: 5s
        expect: |
          # a comment
          rows == [{"total": amount * 0.8}]
          !has(rows[0].x)
`

func load(manifest, contract string) (*Proof, Problems) {
	proof, err := Load(".", Files{"proofrig.yaml": {Data: []byte(manifest)}, "proof/c.yaml": {Data: []byte(contract)}})
	problems, _ := errors.AsType[Problems](err)
	return proof, problems
}

// refused requires one problem, at the place marked with ‸ and with this text.
func refused(t *testing.T, manifest, contract, want string) {
	t.Helper()
	file, marked := "proofrig.yaml", manifest
	if strings.Contains(contract, "‸") {
		file, marked = "proof/c.yaml", contract
	}
	before := strings.Split(strings.Split(marked, "‸")[0], "\n")
	at := Pos{file, len(before), len([]rune(before[len(before)-1])) + 1}
	_, problems := load(strings.ReplaceAll(manifest, "‸", ""), strings.ReplaceAll(contract, "‸", ""))
	if len(problems) != 1 || problems[0].Pos != at || !strings.Contains(problems.Error(), want) || problems[0].Hint == "" {
		t.Errorf("%s\ngot:\n%v\nwant one problem at %s with %q", marked, problems, at, want)
	}
}

func TestStepMistakes(t *testing.T) {
	for step, want := range map[string]string{
		"http: GET /\n  expect:\n    - ‸! json.admin":                 "as a tag",
		"http: GET /\n  expect:\n    - ‸!has(json.x)":                 "as a tag",
		"http: GET /\n  expect: ‸&a ! json.admin":                     "as a tag",
		"http: GET /\n  expect:\n    - ‸json == {\"a\": 1}":           "as a map",
		"http: GET /\n  expect: ‸[]":                                  "empty",
		"http: GET /\n  expect: \"'é' == ‸stauts\"":                   "did you mean status",
		"http: GET /\n  expect: |\n    ms > 0\n\n    ms > 1 && ‸rows": "unknown variable rows",
		"http: GET /\n  expect: |\n    ms > 0\n    status ‸= 1":       "compare with ==",
		"http: GET /${{ ‸order }}":                                    "unknown variable order",
		"http: GET /\n  ‸expcet: ms > 0":                              "did you mean expect",
		"http: GET /\n  save: {‸status: ms}":                          "hide the built-in",
		"http: GET /\n  save: {‸my-id: ms}":                           "cannot be the name",
		"http: GET /\n  ‸args: [1]":                                   "does not apply",
		"http: GET /\n  ‸sql: select 1":                               "together",
		"http: GET /\n  ‸http: GET /b":                                "twice",
		"http: GET /\n  timeout: ‸5":                                  "duration",
		"http: GET /\n  service: ‸db":                                 "takes http steps",
		"http: ‸/orders":                                              "method and a path",
		"http: POST /\n  ‸within: 1s":                                 "writes",
		"sql: delete from t\n  ‸within: 1s":                           "writes",
		"redis: [LPOP, q]\n  ‸throughout: 1s":                         "writes",
		"parallel: [{http: POST /}]\n  ‸within: 1s":                   "writes",
		"sql: ‸select $2\n  args: [1]":                                "do not match",
		"sql: ‸select \"${{ 1 }}\"":                                   "args",
		"‸redis: GET key":                                             "takes a list",
		"flow: ‸nope":                                                 "no flow",
		"stop: ‸nope":                                                 "not a service",
		"run: ls\n  mount: [‸proof/nope]":                             "no proof file",
		"run: ls\n  service: api\n  ‸mount: [proof/c.yaml]":           "never sees",
		"expect: 1 == random.int‸(1, 2)":                              "cases or vars",
		"expect: ‸services.db.uri == 1":                               "did you mean url",
		"deploy: ‸main":                                               "takes head or base",
		"{deploy: head, services: [‸nothing]}":                        "there is no service",
		"http: POST /\n  body: ‸{id: 1}":                              "use json:",
		"http: POST /\n  body: ‸[1]":                                  "use json:",
		"‸name: idle":                                                 "does nothing",
		"http: GET /\n  json: {a: $‸{{ b }}}":                         "put quotes",
	} {
		step = strings.ReplaceAll(step, "\n", "\n    ")
		refused(t, manifest, "version: 1\ncriteria:\n- id: a\n  steps:\n    - "+step+"\n    - expect: 1 == 1\n", want)
	}
}

func TestContractMistakes(t *testing.T) {
	const steps = "steps: [{expect: 1 == 1}]"
	for text, want := range map[string]string{
		"criteria: [{id: a, given: [{expect: 1 == 1}], ‸steps: [{http: GET /}]}]":           "no expectation",
		"criteria: [{id: a, " + steps + "}, {id: ‸a, " + steps + "}]":                       "duplicate id",
		"criteria: [{id: ‸a/b, " + steps + "}]":                                             "cannot be an id",
		"criteria: [‸{" + steps + "}]":                                                      "id is missing",
		"criteria: [{id: a, skip: ‸false, " + steps + "}]":                                  "takes a reason",
		"criteria: [{id: a, ‸cases: [], " + steps + "}]":                                    "rows",
		"criteria: [{id: a, repeat: ‸0, " + steps + "}]":                                    "from 1 to",
		"criteria: [{id: a, cases: [{x: 1}, {y: 1}], steps: [{expect: ‸x == 1}]}]":          "unknown variable x",
		"criteria: [{id: a, from: ‸head, " + steps + "}]":                                   "from takes base",
		"flows: {f: [{flow: ‸f}]}":                                                          "calling itself",
		"flows: {f: [{expect: ‸x == 1}]}\ncriteria: [{id: a, steps: [{flow: f}]}]":          "unknown variable x",
		"flows: {f: []}\ncriteria: [{id: a, steps: [{flow: f, with: {x: 1}, expect: ‸x}]}]": "unknown variable x",
		"---\n‸version: 1": "second YAML document",
	} {
		refused(t, manifest, "version: 1\n"+text, want)
	}
	refused(t, manifest, "version: ‸2", "from 1 to 1")
	refused(t, manifest, "‸version: 1\n#"+strings.Repeat("x", maxFileSize), "larger than")
	bomb := "‸x-0: &a0 [1, 1]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	refused(t, manifest, bomb, "expands")
}

func TestManifestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"  w: {run: x, needs: [‸dbb]}":                       "did you mean db",
		"  w: {run: x, ‸needs: [w]}":                         "needing itself",
		"  w: {run: x, ‸seed: []}":                           "does not apply",
		"  w: ‸{port: 1}":                                    "one of use, run, job",
		"  w: {use: ‸postgress}":                             "did you mean postgres",
		"  w: {run: x, port: ‸70000}":                        "65535",
		"  w: {run: x, ready: {‸http: /}}":                   "port",
		"  w: {run: x, env: {A: '${{ ‸env.HOME }}'}}":        "never read",
		"  w: {run: x, volumes: {v: ‸/usr/x}}":               "system",
		"  w: {run: x, files: {a: {from: ‸../../etc/motd}}}": "out of the repository",
		"  w: {use: postgres, seed: ‸nope.sql}":              "no proof file",
		"  ‸a.b: {run: x}":                                   "host name",
		"egress: {install: [‸npn]}":                          "did you mean npm",
	} {
		refused(t, manifest+text, "version: 1", want)
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	_, problems := load(manifest+"tols: []\nbuld: x", strings.Replace(contract, "amount * 0.8", "amout", 1))
	if len(problems) != 3 {
		t.Errorf("got:\n%v", problems)
	}
}

func TestFingerprintFollowsMeaning(t *testing.T) {
	fingerprint := func(contract string) string {
		proof, problems := load(manifest, contract)
		if problems != nil {
			t.Fatal(problems)
		}
		return proof.Criteria[0].Fingerprint
	}
	clean := fingerprint(contract)
	for _, same := range []string{
		"\ufeff" + strings.ReplaceAll(contract, "\n", "\r\n"), "---\n# hello\n" + contract + "...\n",
		strings.Replace(contract, "<<: *ok", `expect: "status == 200"`, 1), contract + "    title: New words\n",
	} {
		if fingerprint(same) != clean {
			t.Errorf("differs:\n%s", same)
		}
	}
	for _, edit := range [][2]string{{"0.8", "0.85"}, {"/login", "/other"}, {"500", `"500"`}, {"status == 200", "true"}} {
		if fingerprint(strings.Replace(contract, edit[0], edit[1], 1)) == clean {
			t.Errorf("does not notice %q", edit)
		}
	}
}

func TestScalarsStayAsTyped(t *testing.T) {
	proof, problems := load(manifest, "version: 1\ncriteria: [{id: a, steps: [{http: POST /, expect: ms > 0, "+
		"json: [1.10, 009, no, 1082:21, '1', ~, True, 174322306148984899, 2026-01-01, {}, []]}]}]")
	if problems != nil {
		t.Fatal(problems)
	}
	value, _ := proof.Criteria[0].Steps[0].JSON.Eval(t.Context(), nil)
	if got := expr.JSON(value); got != `[1.10,"009","no","1082:21","1",null,true,174322306148984899,"2026-01-01",{},[]]` {
		t.Error(got)
	}
}

func TestNeedsRefineTheOrder(t *testing.T) {
	proof, problems := load(manifest+"  index: {job: x}\n  admin: {job: y, needs: api}\n", "version: 1")
	if problems != nil {
		t.Fatal(problems)
	}
	want := map[string][]string{"api": {"db", "queue", "index"}, "index": {"db", "queue"}, "admin": {"api", "db", "queue", "index"}}
	if got := proof.Manifest.Prerequisites(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	junk := rapid.SampledFrom([]string{"", "\n", " ", "- ", ": ", "!", "&a ", "*ok", "[", "{", "}", "'", "${{", "~", "\xff", "é", "|\n", "\t"})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			files := []string{manifest, contract}
			text := &files[rapid.IntRange(0, 1).Draw(t, "file")]
			at := rapid.IntRange(0, len(*text)).Draw(t, "at")
			*text = (*text)[:at] + junk.Draw(t, "junk") + (*text)[min(len(*text), at+rapid.IntRange(0, 12).Draw(t, "cut")):]
			proof, problems := load(files[0], files[1])
			if (proof == nil) == (problems == nil) {
				t.Fatal("neither a proof nor its problems")
			}
			for _, problem := range problems {
				if problem.Line < 1 || problem.Column < 1 || problem.Hint == "" {
					t.Fatalf("no place or hint: %+v", problem)
				}
			}
		}
	})
}
