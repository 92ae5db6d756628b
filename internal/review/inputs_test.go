package review

import (
	"strings"
	"testing"

	"proofrig/internal/captest"
	"proofrig/internal/record"
)

func fuzzedNames() []string {
	return []string{
		"a_test.go", "test_a.py", "a.test.ts", "spec/a_spec.rb", "tests/a.rs", "src/test/ATest.java", "main.go",
		"package.json", "pyproject.toml", "go.mod", "Cargo.toml", "pom.xml", "Gemfile", "requirements.txt", ".golangci.yml", "a.sql", "a.snap",
	}
}

func addSources(f *testing.F) {
	for i, source := range []string{
		"package a\nfunc TestA(t *testing.T) {\n\tif f(`x`) != 1 { // nolint\n\t\tt.Fatal('a')\n\t}\n}\n",
		"import a\n@mark.skip\ndef test_a():\n    assert f(f'{x}', (1,)) == \"\"\"a\"\"\"\n",
		"import {a} from 'a'\ndescribe('a', () => { it(`b ${c}`, () => expect(/a/).toBe(1)) })\n",
		"describe A do\n  it 'a' do\n    expect(<<~X).to eq %w[a]\n      #{b}\n    X\n  end\nend\n",
		"#[test]\nfn a<'a>() { /* /* */ */ assert_eq!(r#\"a\"#, 'b'); }\n",
		"class ATest { @Test void a() { assertEquals(\"a\", 1); } }\n",
		"package main\n//go:build a\nvar key = \"a\"\n",
		`{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}`,
		"[tool.pytest.ini_options]\naddopts = '-q'\n[project]\ndependencies = ['a']\n",
	} {
		f.Add(uint8(i), source, strings.Replace(source, "a", "b", 2))
	}
}

// The lexer loses nothing: its tokens lie in order, with only space between them.
func FuzzLex(f *testing.F) {
	addSources(f)
	f.Fuzz(func(t *testing.T, which uint8, source, _ string) {
		l := lex(languageOf(fuzzedNames()[which%6]), source)
		rest := []byte(source)
		for _, token := range append(l.code, l.comments...) {
			if token.text != string(rest[token.start:token.end]) {
				t.Fatalf("%q is not at %d, or overlaps another", token.text, token.start)
			}
			copy(rest[token.start:], strings.Repeat(" ", len(token.text)))
		}
		if left := strings.Trim(string(rest), " \t\r\n\\"); left != "" {
			t.Errorf("%q is in no token", left)
		}
	})
}

// A file that says the same changes no test, and formatting is the same in both directions.
func FuzzChange(f *testing.F) {
	addSources(f)
	f.Fuzz(func(t *testing.T, which uint8, before, after string) {
		name := fuzzedNames()[int(which)%len(fuzzedNames())]
		review := func(before, after string) []record.ReviewItem {
			return Change([]File{{Path: name, Before: &Content{ID: before, Data: []byte(before)}, After: &Content{ID: after, Data: []byte(after)}}}, nil).Items
		}
		for _, item := range review(before, after) {
			if item.ID == "" {
				t.Errorf("%+v cannot be accepted", item)
			}
		}
		if items := review(after, after); len(items) > 0 {
			t.Errorf("with no edit there is %+v", items)
		}
		if OnlyFormatting(name, []byte(before), []byte(after)) != OnlyFormatting(name, []byte(after), []byte(before)) {
			t.Error("it is only formatting one way round")
		}
	})
}

func TestTooMuchCodeIsFlagged(t *testing.T) {
	captest.Run(t, func() {
		bulk := &Content{ID: "bulk", Data: []byte(strings.Repeat("^", maxTokens+1))}
		files := []File{{Path: "a.go", After: bulk}, {Path: "b.go", After: &Content{ID: "b", Data: []byte("package b // nolint")}}}
		items := Change(files, nil).Items
		if len(items) != 3 || items[0].Kind != record.Suppression || items[2].Kind != record.Partial {
			t.Errorf("got %+v", items)
		}
	})
}

func TestALongLineIsReviewedInLinearTime(t *testing.T) {
	captest.Run(t, func() {
		line := strings.Repeat("(a)=>", 50_000)
		items := Change([]File{{Path: "a.test.js", Before: &Content{Data: []byte(line + "1")}, After: &Content{Data: []byte(line + "2")}}}, nil).Items
		if len(items) != 1 || items[0].Kind != record.TestChanged {
			t.Errorf("got %+v", items)
		}
	})
}
