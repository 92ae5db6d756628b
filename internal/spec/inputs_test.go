package spec

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"proofrig/internal/captest"
	"proofrig/internal/expr"
)

func posting(step string) string {
	return "version: 1\ncriteria:\n- id: a\n  steps:\n    - http: POST /\n      " + strings.ReplaceAll(step, "\n", "\n      ") + "\n    - expect: 1 == 1\n"
}

// Each of these is valid YAML, or nearly, that says something else than it seems to.
func TestSlipsAreNamed(t *testing.T) {
	for step, want := range map[string]string{
		"expect: |\n  ‸- status != 500":                      "as a minus",
		"expect: ‸>\n  status == 200 // fine\n  json.a == 1": "hide what follows",
		"expect: ‸status == 200 // fine\n  && json.a == 1":   "hide what follows",
		"expect: ‸&a\n  ! json.admin":                        "as a tag",
		"json: {‸amount:500}":                                "key with no value",
		"json: {amount: 1,‸000}":                             "key with no value",
		"json:\n  colour:‸ #fff":                             "as a comment",
		"headers:\n  X-Colour:‸ #fff":                        "as a comment",
		"json: {name: ‸“Ada”}":                               "curly quotes",
		"json:\n  a: 1\n  ‸\u00a0\u00a0b: 2":                 "no-break space",
		"json:\n  a: ‸1\u200b":                               "invisible character (U+200B)",
		"expect: json.name == ‸“Ada”":                        "curly quote (“)",
		"expect: status‸\u00a0== 200":                        "no-break space",
		"headers:\n‸x-api-key: k":                            "indent it under headers",
	} {
		refused(t, manifest, posting(step), want)
	}
	refused(t, manifest, "version: 1\n‸# a\u2028criteria: []", "invisible line break")
	refused(t, manifest, "‸v\x00e\x00", "save the file as UTF-8")
	refused(t, manifest, "‸```yaml\nversion: 1\n```", "Markdown")
	// A lone carriage return once put every later line one out, and so hid this.
	if _, problems := load(manifest, "# a\r# b\n"+posting("expect: ! json.admin")); !strings.Contains(problems.Error(), "c.yaml:8:15: YAML reads a leading !") {
		t.Errorf("got %v", problems)
	}
}

func TestWhatOnlyLooksLikeASlipIsRead(t *testing.T) {
	for _, step := range []string{
		"expect: |\n  -json.a == 1 // fine\n  json.b == 1", "expect: |\n  json.a ==\n  10\n  - 1", "expect: status == 200 // fine",
		"expect: >\n  body == 'http://a#b'\n  && ms > 0", "json: {a: , b: '“x”', c: \"\u00a0\", d: say “x”}", "json:\n  a: # nothing",
		"body: |\n  \u00a0“x”", "headers: {}\nx-key: &key k",
	} {
		if _, problems := load(manifest, posting(step)); problems != nil {
			t.Errorf("%s: %v", step, problems)
		}
	}
}

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestHugeContractsAreRefused(t *testing.T) {
	captest.Run(t, func() {
		criterion := func(keys string) string { return "criteria: [{id: a, steps: [{expect: 1 == 1}], " + keys + "}]" }
		tenfold := "x-0: &a0 [{}]\n" + repeated(5, "x-%[2]d: &a%[2]d ["+strings.Repeat("*a%[1]d,", 8)+"]\n")
		for want, text := range map[string]string{
			"100 levels":            "x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200),
			"16 MiB of text":        "x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a,", 100_000) + "]",
			"200000 items":          "flows: {f: [" + strings.Repeat("~,", 300_000) + "]}",
			"500000 values":         "x-a: &a '" + strings.Repeat("${{a}}", 1000) + "'\nx-b: [" + strings.Repeat("*a,", 1000) + "]",
			"more than 100 deep":    "flows:\n" + repeated(200, "  f%d: [{flow: f%d}]\n") + "  f200: []",
			"500000 steps":          "flows:\n" + repeated(40, "  f%d: [{flow: f%[2]d}, {flow: f%[2]d}]\n") + "  f40: []",
			"may be 10000":          criterion("repeat: 1000, cases: [" + strings.Repeat("{},", 1000) + "]"),
			"fewer than 2000 times": criterion("vars: {" + repeated(20_000, "v%d: %d,") + "}"),
			"1000 templates":        criterion("vars: {a: '" + strings.Repeat("${{1}}", 100_000) + "'}"),
			"more mistakes":         repeated(20_000, "k%d: %d\n"),
		} {
			if _, problems := load(manifest, "version: 1\n"+text); !strings.Contains(problems.Error(), want) || len(problems) > maxProblems+1 {
				t.Errorf("got %.300v, want %s", problems, want)
			}
		}
		files := Files{ManifestName: {Data: []byte(manifest)}}
		for i := range 1000 {
			files[fmt.Sprintf("proof/%d.yaml", i)] = File{Data: []byte("version: 1\n" + tenfold)}
		}
		if _, err := Load(".", files); err == nil || !strings.Contains(err.Error(), "the contracts expand") {
			t.Errorf("many files gave %.300v", err)
		}
	})
}

func TestDataThatDoublesIsRefused(t *testing.T) {
	captest.Run(t, func() {
		for _, double := range []string{`["${{ v%[1]d }}", "${{ v%[1]d }}"]`, `"${{ v%[1]d }}${{ v%[1]d }}"`} {
			proof, problems := load(manifest, "version: 1\ncriteria: [{id: a, steps: [{expect: 1 == 1}], vars: {v0: a, "+repeated(60, "v%[2]d: "+double+",")+"}}]")
			if problems != nil {
				t.Fatal(problems)
			}
			var err error
			for scope, vars := (expr.Scope{}), proof.Criteria[0].Vars; err == nil && len(vars) > 0; vars = vars[1:] {
				scope[vars[0].Name], err = vars[0].Value.Eval(t.Context(), scope)
			}
			if err == nil || !strings.Contains(err.Error(), "128 MiB") {
				t.Errorf("%s gave %v", double, err)
			}
		}
	})
}

// many gives each criterion its own expressions and baseline, and makes every other one a holdout.
func many(criteria int) Files {
	files := Files{ManifestName: {Data: []byte(manifest)}}
	var text strings.Builder
	text.WriteString(contract)
	for i := range criteria {
		fmt.Fprintf(&text, `  - id: c%d
    title: Order %[1]d is stored
    holdout: %t
    given: [{flow: sign-in, with: {user: ada}}]
    steps:
      - http: POST /orders
        json: {amount: %[1]d}
        expect: [status == 201, json.total == %[1]d * 0.8]
        matches: proof/baselines/%[1]d.json
`, i, i%2 == 0)
		files[fmt.Sprintf("proof/baselines/%d.json", i)] = File{Data: []byte("{}")}
	}
	files["proof/c.yaml"] = File{Data: []byte(text.String())}
	return files
}

// What is allocated stands for the time, which BenchmarkLoad measures.
func TestLoadingIsLinear(t *testing.T) {
	captest.Run(t, func() {
		allocated := func(criteria int) uint64 {
			var before, after runtime.MemStats
			files := many(criteria)
			runtime.ReadMemStats(&before)
			proof, err := Load(".", files)
			if err != nil || len(proof.Criteria) != criteria+1 {
				t.Fatalf("%d criteria gave %.300v", criteria, err)
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if few, more := allocated(1000), allocated(10_000); more > 11*few {
			t.Errorf("ten times the criteria take %d bytes, against %d", more, few)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, criteria := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(criteria), func(b *testing.B) {
			for files := many(criteria); b.Loop(); {
				if _, err := Load(".", files); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func savedOnWindows(text string) string {
	saved := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(text, "\n", "\r\n"))) {
		saved = append(saved, byte(unit), byte(unit>>8))
	}
	return string(saved)
}

// Files give a proof or placed problems, the same however they are saved, and no holdout is left in what an agent sees.
func FuzzLoad(f *testing.F) {
	f.Add(manifest, contract)
	f.Add(manifest+"limits: {memory: 1GiB}\nsetup: [{http: GET /}]\n", string(many(2)["proof/c.yaml"].Data))
	f.Add(manifest+"  pay: {use: stub, routes: [{match: 'POST /a/{b}/*', status: 402}]}\n", posting("json: {a: [1, ~]}\nexpect: &e |\n  !json.a"))
	f.Fuzz(func(t *testing.T, manifest, contract string) {
		proof, problems := load(manifest, contract)
		if (proof == nil) == (problems == nil) {
			t.Fatal("neither a proof nor its problems")
		}
		for _, problem := range problems {
			if problem.File == "" || problem.Line < 1 || problem.Column < 1 || problem.Hint == "" {
				t.Fatalf("no place or hint: %+v", problem)
			}
		}
		if both := manifest + " " + contract; utf8.ValidString(both) && !strings.ContainsAny(both, "\r\ufeff") {
			again, others := load(savedOnWindows(manifest), savedOnWindows(contract))
			if !reflect.DeepEqual(problems, others) || proof != nil && len(proof.Criteria) > 0 && proof.Criteria[0].Fingerprint != again.Criteria[0].Fingerprint {
				t.Fatalf("as UTF-16 it gives %v, and not %v", others, problems)
			}
		}
		if proof == nil {
			return
		}
		files, err := proof.WithoutHoldouts()
		if open, invalid := Load(".", files); errors.Join(err, invalid) != nil || open.HasHoldouts() {
			t.Fatalf("without its holdouts: %v\n%s", errors.Join(err, invalid), files["proof/c.yaml"].Data)
		}
	})
}

// Sizes and offsets stay within their bounds, and an offset means what Go's durations do.
func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "9999999 TB", "+1h30m", "-2.5d 3s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, ok := parseSize(text); ok && (size < 0 || size > 1<<50) {
			t.Errorf("the size is %d", size)
		}
		offset, ok := parseOffset(text)
		if stock, err := time.ParseDuration(text); ok && (offset.Abs() > 20*365*24*time.Hour || err == nil && stock.Round(time.Second) != offset) {
			t.Errorf("the offset is %s", offset)
		}
	})
}
