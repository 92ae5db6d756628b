package junit

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"proofrig/internal/captest"
)

// reports gives for each the outcomes of its tests, or a part of its error after "error: ".
func reports() map[string]string {
	in := func(tests string) string { return "<testsuite>" + tests + "</testsuite>" }
	return map[string]string{
		"\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<testsuite failures='0'><testcase name='a'/></testsuite>": "passed",
		"<testsuites><testsuite><testsuite><testcase><skipped/></testcase></testsuite></testsuite></testsuites>":        "skipped",
		"<testsuites errors='1'><testsuite errors='1'><testcase name='a'/></testsuite></testsuites>":                    "passed failed",
		in("<testcase status='notrun'/><testcase><error/><skipped/></testcase>"):                                        "skipped failed",
		in("<testcase name='a'/>") + in("<testcase><failure/></testcase>"):                                              "passed failed",
		"<testsuite tests='9'/>": "",
		"all good":               "error: no element",
		"":                       "error: empty",
		"<html/>":                "error: its root is <html>",
		"<testsuite><testcase/>": "error: cut short",
		"<\x00t\x00":             "error: byte order mark",

		// pytest, after pytest.exit(returncode=0) in the first test, and with an expected failure.
		`<testsuites><testsuite name="pytest" errors="0" failures="0" skipped="0" tests="0"><testcase time="0.000" /></testsuite></testsuites>`: "failed",
		in(`<testcase classname="t" name="x"><skipped type="pytest.xfail" message="" /></testcase>`):                                            "skipped",
		// Jest, with a test.todo.
		`<testsuite tests="0" skipped="0"><testcase name=" later" time="0"></testcase></testsuite>`:                                   "skipped",
		`<testsuite tests="1" skipped="1"><testcase name="a" time="0"/><testcase name="b" time="0"><skipped/></testcase></testsuite>`: "skipped skipped",
		`<testsuite tests="0" skipped="0"><testcase name="miscounted" time="0.2"/></testsuite>`:                                       "passed",
		// Node, which leaves colour codes in.
		"<testsuites><testcase name='a'/><testcase name='b'><failure message='\x1b[31mred'/></testcase></testsuites>": "passed failed",
		in("<testcase name='a'><system-out>&#27;[0m \xff\x00</system-out></testcase>"):                                "passed",
		// Surefire, Gradle and nextest, with reruns.
		in(`<testcase name="a"><flakyFailure><stackTrace>at A</stackTrace></flakyFailure></testcase>`):                "failed",
		in(`<testcase name="a"><failure/><rerunFailure><system-out>x</system-out></rerunFailure></testcase>`):         "failed",
		in(`<properties/><testcase name="a()"/><system-out><![CDATA[<testcase><failure/></testcase>]]></system-out>`): "passed",
		// go-junit-report, for a package that does not build.
		in(`<testcase name="[build failed]" classname="p"><error message="Build error"><![CDATA[x]]></error></testcase>`): "failed",
		// RSpec, with a file that does not load.
		`<testsuite name="rspec" tests="0" failures="0" errors="1"><!-- seed 1 --><properties/></testsuite>`: "failed",
		// Runners that say it in an attribute.
		in(`<testcase name="a" status="run" result="completed"/><testcase name="b" status="run" result="skipped"/>`): "passed skipped",
		in(`<testcase name="a" status="undefined"/><testcase name="b" status="timedout"/>`):                          "failed failed",
		in(`<testcase name="a"><ignored/></testcase><testcase name="b"><Failure/></testcase>`):                       "skipped failed",
	}
}

func outcomes(report string) string {
	tests, err := Parse([]byte(report))
	if err != nil {
		return "error: " + err.Error()
	}
	var all []string
	for _, test := range tests {
		all = append(all, test.Outcome)
	}
	return strings.Join(all, " ")
}

func TestParse(t *testing.T) {
	for report, want := range reports() {
		got := outcomes(report)
		if part, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.Contains(got, part)) {
			t.Errorf("%q: got %s, want %s", report, got, want)
		}
	}
}

func TestNamesAndMessagesKeepTheirLetters(t *testing.T) {
	for _, name := range []string{"caf\xe9", "café"} {
		tests, err := Parse([]byte("<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='" + name + "' classname='c'><failure> why </failure></testcase></testsuite>"))
		if err != nil || !slices.Equal(tests, []Test{{"café", "c", Failed, "why"}}) {
			t.Errorf("got %q and %v", tests, err)
		}
	}
}

func TestHugeReportsAreRefused(t *testing.T) {
	captest.Run(t, func() {
		for want, parts := range map[string][2]string{"deep": {"<testsuite>", "<a>"}, "200000 tests": {"<testsuite>", "<testcase/>"}, "attributes": {"<testsuite", ` a=""`}} {
			if got := outcomes(parts[0] + strings.Repeat(parts[1], 32<<20/len(parts[1]))); !strings.Contains(got, want) {
				t.Errorf("got %.200s, want %s", got, want)
			}
		}
	})
}

// A report that is read is never all green if encoding/xml finds a failure in it.
func FuzzParse(f *testing.F) {
	for report := range reports() {
		f.Add(report)
	}
	f.Fuzz(func(t *testing.T, report string) {
		got := outcomes(report)
		decoder := xml.NewDecoder(strings.NewReader(report))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			start, _ := token.(xml.StartElement)
			if (start.Name.Local == "failure" || start.Name.Local == "error") && !strings.HasPrefix(got, "error") && !strings.Contains(got, Failed) {
				t.Fatalf("got %q", got)
			}
		}
	})
}
