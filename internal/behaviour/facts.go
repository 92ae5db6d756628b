// Package behaviour finds where two revisions answer the same steps differently,
// in what no expectation looks at.
package behaviour

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/record"
)

// A fact is one thing about an attempt.
type fact struct {
	// place says in which step it was seen, or that it is an effect of them all.
	place string
	// path is how an expression would name it. Items of lists are numbered.
	path string
	// name, if set, is what to call it in place of its path.
	name string
	// line is the whole of a line of text, of which name may show only the start.
	line string
}

// effects is the place of what the whole attempt did.
const effects = "what it did"

// present is the value of a fact that is only there or not.
const present = "\x00"

// Facts are what an attempt showed, with the values that are new every time masked.
type Facts struct {
	values map[fact]string
	order  []fact
	// reached holds the places that it got to, and looked the paths that are judged
	// there. unmet holds those of the expectations that did not hold.
	reached       map[string]bool
	looked, unmet map[string][]string
	steps         int
	passed        bool
	totals        map[record.EventKind]int
	noise         *regexp.Regexp
}

// noise matches times, durations, ids and tokens.
const noise = `\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?( ?(Z|UTC|[+-]\d\d:?\d\d))?|\b\d\d:\d\d:\d\d\b|\b1[6-9]\d{8}(\d{3}){0,3}(\.\d+)?\b|` +
	`\b\d+(\.\d+)? ?(ns|µs|us|ms)\b|(?i:\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)|[\w+/-]{20,}={0,2}`

// shortText is how much of a text is shown.
const shortText = 100

// maxFacts bounds what is compared of one attempt.
const maxFacts = 20_000

// Of gathers the facts of an attempt.
func Of(a record.Attempt) *Facts {
	f := &Facts{
		values: map[fact]string{}, reached: map[string]bool{}, looked: map[string][]string{}, unmet: map[string][]string{},
		passed: a.Outcome == record.Passed, totals: a.Totals, noise: regexp.MustCompile(noise),
	}
	f.addSteps("", a.Steps)
	for _, table := range a.Changes {
		f.addTable(table)
	}
	for _, event := range a.Timeline {
		verb, rest, _ := strings.Cut(event.Text, " ")
		switch target, _, _ := strings.Cut(strings.ReplaceAll(rest, "?", " "), " "); event.Kind {
		case record.EventRequest:
			if event.From != "browser" { // what a page fetches depends on caches and timing
				f.count(fact{effects, "seen.requests", fmt.Sprintf("%s %s from %s to %s", verb, f.mask(target), event.From, event.To), ""})
			}
		case record.EventMail:
			f.count(fact{effects, "seen.mail", "mail from " + event.From, ""})
		case record.EventEgress:
			f.set(fact{effects, "seen.egress", "the host " + event.To, ""}, present)
		}
	}
	return f
}

func (f *Facts) set(key fact, value string) {
	if _, known := f.values[key]; !known && len(f.order) < maxFacts {
		f.order = append(f.order, key)
	}
	f.values[key] = value
}

func (f *Facts) count(key fact) {
	n := 0
	_, _ = fmt.Sscan(f.values[key], &n) // none is 0
	f.set(key, fmt.Sprint(n+1))
}

func (f *Facts) mask(text string) string {
	return f.noise.ReplaceAllStringFunc(text, func(found string) string {
		// A long word or path is no token.
		if len(found) >= 20 && (!strings.ContainsAny(found, "0123456789") || strings.Count(found, "/") > 1) && !strings.Contains(found, ":") {
			return found
		}
		return "…"
	})
}

func (f *Facts) addSteps(outer string, steps []record.Step) {
	for i, step := range steps {
		place := fmt.Sprintf("%sstep %d (%s)", outer, i+1, step.Name)
		f.steps++
		f.reached[place] = len(step.Got) > 0
		for _, expectation := range step.Expectations {
			f.addExpectation(place, expectation)
		}
		if step.Kind == "parallel" {
			continue // which of them wins is chance
		}
		_, isJSON := step.Got["json"]
		for _, name := range slices.Sorted(maps.Keys(step.Got)) {
			value, err := expr.ParseJSON(step.Got[name])
			if err == nil && name != "ms" && name != "stderr" && (!isJSON || name != "body" && name != "stdout") {
				f.addValue(place, name, value)
			}
		}
		f.addSteps(place+", ", step.Steps)
	}
}

func (f *Facts) addExpectation(place string, expectation record.Expectation) {
	compiled, err := expr.Compile(expectation.Expression)
	if err != nil {
		return
	}
	for _, name := range compiled.Names() {
		at := place
		if name.Path[0] == "seen" {
			at = effects
		}
		path := strings.Join(name.Path, ".")
		if f.looked[at] = append(f.looked[at], path); !expectation.Holds {
			f.unmet[at] = append(f.unmet[at], path)
		}
	}
}

func (f *Facts) addValue(place, path string, value expr.Value) {
	switch value := value.(type) {
	case *expr.Map:
		for name, item := range value.All() {
			if path != "headers" || !slices.Contains([]string{"date", "content-length", "transfer-encoding", "etag", "last-modified", "expires"}, name) {
				f.addValue(place, path+"."+f.mask(name), item)
			}
		}
	case expr.List:
		f.set(fact{place, path, "the size of " + path, ""}, fmt.Sprint(len(value)))
		for i, item := range value {
			f.addValue(place, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case expr.String:
		f.addText(place, path, string(value))
	default:
		f.set(fact{place: place, path: path}, f.mask(expr.JSON(value)))
	}
}

// addText takes a document as a set of lines, and any other text as one value.
func (f *Facts) addText(place, path, text string) {
	if whole, _, cut := strings.Cut(text, "… ("); cut && strings.HasSuffix(text, " bytes in all)") {
		text = whole[:strings.LastIndexAny(whole, "\n>")+1] // where it was cut is chance
	}
	text = strings.ReplaceAll(f.mask(text), "><", ">\n<")
	if !strings.Contains(text, "\n") {
		f.set(fact{place: place, path: path}, expr.JSON(expr.String(text)))
		return
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			f.set(fact{place, path, fmt.Sprintf("%s in %s", expr.Show(expr.String(expr.Cut(line, shortText))), path), line}, present)
		}
	}
}

func (f *Facts) addTable(table record.TableChanges) {
	var updated []record.Values
	for _, update := range table.Updated {
		updated = append(updated, update.After)
	}
	for _, how := range []struct {
		name string
		rows []record.Values
	}{{"inserted", table.Inserted}, {"updated", updated}, {"deleted", table.Deleted}} {
		if len(how.rows) == 0 {
			continue
		}
		path := fmt.Sprintf("seen.changes.%s.%s.%s", table.Service, table.Table, how.name)
		f.set(fact{effects, path, fmt.Sprintf("rows %s in %s.%s", how.name, table.Service, table.Table), ""}, fmt.Sprint(len(how.rows)))
		for i, row := range how.rows {
			for _, column := range table.Columns {
				if value, err := expr.ParseJSON(row[column]); err == nil {
					f.addValue(effects, fmt.Sprintf("%s[%d].%s", path, i, column), value)
				}
			}
		}
	}
}

// Hidden digests the facts that redaction has changed. With it, a redacted attempt can still
// show that a hidden value differs in another.
func Hidden(whole, redacted *Facts) string {
	hash := sha256.New()
	for _, key := range whole.order {
		if value := whole.values[key]; value != redacted.values[key] {
			fmt.Fprintf(hash, "%q %q\n", key, value)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
