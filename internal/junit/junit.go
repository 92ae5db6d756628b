// Package junit reads JUnit XML strictly: whatever is not clearly a pass is not one.
package junit

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The outcomes of a test.
const (
	Passed  = "passed"
	Failed  = "failed"
	Skipped = "skipped"
)

// The code under test writes the report, so it may be of any shape.
const (
	maxTests = 200_000
	maxDepth = 100
)

// A Test is one test case.
type Test struct{ Name, Class, Outcome, Message string }

// An element is one that has begun, with what its children have shown so far.
type element struct {
	xml.StartElement
	// first is the index of the first test within it.
	first int
	// text is kept only for a failure.
	text []byte
	// outcome and message are those that its children give it, if any do.
	outcome, message string
}

func (e *element) attr(name string) string {
	for _, attr := range e.Attr {
		if attr.Name.Local == name {
			return strings.TrimSpace(attr.Value)
		}
	}
	return ""
}

func (e *element) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, e.Name.Local) })
}

func (e *element) isFailure() bool {
	return e.is("failure", "error", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
}

type report struct {
	open  []*element
	tests []Test
	roots int
}

// Parse lists the tests of a report. A suite that owns up to a failure which
// none of its tests shows is listed as a failed test itself.
func Parse(data []byte) ([]Test, error) {
	tokens, err := newTokens(data)
	if err != nil {
		return nil, err
	}
	for r := new(report); ; {
		token, err := tokens.next()
		switch {
		case errors.Is(err, io.EOF) && r.roots > 0:
			return r.tests, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is not XML: it is empty, or has no element")
		case err == nil:
			err = r.take(token)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *report) take(token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		e := &element{StartElement: token, first: len(r.tests)}
		if len(r.open) == 0 {
			if r.roots++; !e.is("testsuites", "testsuite") {
				return fmt.Errorf("it is not a JUnit report: its root is <%.100s>", e.Name.Local)
			}
		}
		if r.open = append(r.open, e); e.is("testcase") {
			r.tests = append(r.tests, Test{}) // filled in at its end
		}
	case xml.CharData:
		if n := len(r.open); n > 0 && r.open[n-1].isFailure() {
			r.open[n-1].text = append(r.open[n-1].text, token...)
		}
	case xml.EndElement:
		r.end()
	}
	switch {
	case len(r.open) > maxDepth:
		return fmt.Errorf("its elements nest more than %d deep", maxDepth)
	case len(r.tests) > maxTests:
		return fmt.Errorf("it has more than %d tests; run them in several steps", maxTests)
	}
	return nil
}

func (r *report) end() {
	e, parent := r.open[len(r.open)-1], new(element)
	if r.open = r.open[:len(r.open)-1]; len(r.open) > 0 {
		parent = r.open[len(r.open)-1]
	}
	switch {
	case e.is("testcase"):
		r.tests[e.first] = testCase(e, parent)
		return
	case e.isFailure():
		parent.outcome, parent.message = Failed, cmp.Or(parent.message, e.attr("message"), strings.TrimSpace(string(e.text)))
	case e.is("skipped", "ignored"):
		parent.outcome = cmp.Or(parent.outcome, Skipped)
	}
	counted := strings.Trim(e.attr("failures")+e.attr("errors"), "0") != "" || e.outcome == Failed
	if counted && !slices.ContainsFunc(r.tests[e.first:], func(t Test) bool { return t.Outcome == Failed }) {
		r.tests = append(r.tests, Test{Name: e.attr("name"), Outcome: Failed, Message: "the suite reports a failure outside its tests"})
	}
}

func testCase(e, suite *element) Test {
	test := Test{Name: e.attr("name"), Class: e.attr("classname"), Outcome: cmp.Or(e.outcome, Passed), Message: e.message}
	fail := func(message string) { test.Outcome, test.Message = Failed, cmp.Or(test.Message, message) }
	for _, key := range []string{"status", "result"} {
		switch word := strings.ToLower(e.attr(key)); word {
		case "", "run", "completed", "passed", "pass", "success", "successful", "succeeded", "ok":
		case "skipped", "skip", "notrun", "disabled", "pending", "ignored", "suppressed", "todo", "untested", "filtered", "xfail":
			if test.Outcome == Passed {
				test.Outcome = Skipped
			}
		default:
			fail(fmt.Sprintf("its %s is %.100q", key, word))
		}
	}
	switch {
	case test.Outcome != Passed:
	case test.Name == "" && test.Class == "":
		fail("a test has no name, which is how pytest writes one that ended the run")
	case neverRan(e, suite):
		test.Outcome = Skipped
	}
	return test
}

// neverRan reports a test with no mark of its own, in a suite whose counts say that
// nothing ran. Jest writes a test.todo so. The time is asked because a count of 0
// alone may be a reporter's slip.
func neverRan(test, suite *element) bool {
	tests, err := strconv.Atoi(suite.attr("tests"))
	skipped, _ := strconv.Atoi(suite.attr("skipped"))
	return err == nil && tests == skipped && (tests > 0 || test.attr("time") == "0")
}
