// Package report presents a record. Every report is a function of the record
// alone, and shows whatever came from the app or the change as inert text.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"proofrig/internal/record"
)

// PageFile is the name of the report for a browser, within a bundle.
const PageFile = "report.html"

// Inert makes text safe for a terminal: no escape sequence, and nothing that
// reorders or overwrites what is around it. Line breaks and tabs stay.
func Inert(text string) string {
	return strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && (unicode.IsControl(c) || c > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, c)) {
			return '\ufffd'
		}
		return c
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(Inert(text)), " ") }

// Duration writes milliseconds as people read them.
func Duration(ms int64) string {
	if ms < 1000 {
		return fmt.Sprintf("%dms", ms)
	}
	return (time.Duration(ms) * time.Millisecond).Round(100 * time.Millisecond).String()
}

// Label names a criterion, apart from the trusted one of its id.
func Label(id string, proposed bool) string {
	if proposed {
		return id + " (proposed)"
	}
	return id
}

// Name is the label of one of a record's criteria.
func Name(r *record.Record, c record.Criterion) string {
	return Label(c.ID, !c.Trusted && r.Trust.Source != record.TrustNone)
}

func heading(f record.Finding) string {
	return fmt.Sprintf("%s %s", cmp.Or(Label(f.Criterion, f.Proposed), f.Step), f.Outcome)
}

// A fact is one labelled line or block of a finding.
type fact struct{ label, text string }

func facts(f record.Finding) []fact {
	var values, inputs []string
	for _, part := range f.Parts {
		if said := part.Text + " is " + part.Value; !strings.Contains(f.Observed, said) {
			values = append(values, said)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Inputs)) {
		inputs = append(inputs, name+" = "+oneLine(string(f.Inputs[name])))
	}
	step := f.Step
	if f.Where != "" {
		step += "  (" + f.Where + ")"
	}
	expression := f.Expression
	if expression == f.Expected {
		expression = ""
	}
	all := []fact{
		{"requirement", f.Requirement}, {"step", step}, {"expression", expression}, {"expected", f.Expected}, {"observed", f.Observed},
		{"values", strings.Join(values, "\n")}, {"inputs", strings.Join(inputs, ", ")}, {"on the base", onBase(f)},
		{"timeline", quote(f.Timeline)}, {"log", strings.Join(UnquotedLogs(f.Failure), "\n")}, {"reproduce", f.Reproduce},
	}
	return slices.DeleteFunc(all, func(f fact) bool { return strings.TrimSpace(f.text) == "" })
}

func onBase(f record.Finding) string {
	if f.Effect == record.StillFailing && f.BaseStep != "" {
		return "it fails too, but elsewhere: " + f.BaseStep
	}
	return map[record.Effect]string{record.Broken: "it passes, so this change broke it", record.StillFailing: "it fails too"}[f.Effect]
}

// explain writes a finding's facts as an aligned block, each label through style.
func explain(f record.Finding, style func(string) string) string {
	const width = len("requirement  ")
	var out strings.Builder
	for _, fact := range facts(f) {
		text := strings.ReplaceAll(strings.TrimSpace(Inert(fact.text)), "\n", "\n  "+strings.Repeat(" ", width))
		fmt.Fprintf(&out, "  %s%s\n", style(fmt.Sprintf("%-*s", width, fact.label)), text)
	}
	return out.String()
}

func unstyled(text string) string { return text }

func revisions(r *record.Record) []fact {
	base := "none"
	if source := r.Environment.Base; source != nil {
		base = source.String() + ", " + source.Chosen
	}
	facts := []fact{{"head", r.Environment.Head.String()}, {"base", base}}
	reused, all := 0, 0
	for _, c := range r.Criteria {
		for _, a := range c.BaseAttempts {
			if all++; a.Reused != "" {
				reused++
			}
		}
	}
	if reused > 0 {
		facts = append(facts, fact{"reused", fmt.Sprintf("%d of the base's %d attempts, which passed in an earlier run; --no-reuse runs them again", reused, all)})
	}
	return append(facts, fact{"trusted", r.Trust.Detail})
}

// Unverified reports whether an item names something that the run left out: a
// boundary that was simulated, or a criterion that does not count.
func Unverified(item record.ReviewItem) bool {
	return item.Level == record.LevelNote && slices.Contains([]record.ReviewKind{record.Simulated, record.KindLazy, record.KindSkipped, record.KindPending}, item.Kind)
}

// ByUrgency puts first the open items, and then the simulated boundaries.
func ByUrgency(items []record.ReviewItem) []record.ReviewItem {
	rank := func(item record.ReviewItem) int {
		return slices.Index([]bool{item.Open() && item.Level == record.LevelFail, item.Open(), item.Kind == record.Simulated, true}, true)
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b record.ReviewItem) int { return rank(a) - rank(b) })
}

// State is the word for where an item stands.
func State(item record.ReviewItem) string {
	switch {
	case Unverified(item):
		return "unverified"
	case item.Accepted:
		return "accepted"
	default:
		return string(item.Level)
	}
}

// AcceptFlag is what a reviewer adds to verify to clear every open item, or "".
func AcceptFlag(r *record.Record) string {
	var ids []string
	for _, item := range r.Review {
		if item.Open() {
			ids = append(ids, item.ID)
		}
	}
	if len(ids) == 0 || r.Trust.Source == record.TrustBundle { // nothing clears a replay
		return ""
	}
	return "--accept " + strings.Join(slices.Concat(r.Trust.Accepted, ids), ",")
}

// JudgedInside reports whether the code under test gave any of a criterion's results itself.
func JudgedInside(c record.Criterion) bool {
	return slices.ContainsFunc(c.Attempts, func(a record.Attempt) bool { return judgedInside(a.Steps) })
}

func judgedInside(steps []record.Step) bool {
	return slices.ContainsFunc(steps, func(s record.Step) bool { return s.JudgedInside && !s.Given || judgedInside(s.Steps) })
}
