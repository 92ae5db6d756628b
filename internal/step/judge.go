package step

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/logbuf"
	"proofrig/internal/record"
	"proofrig/internal/stage"
)

// A guard is a sign of trouble, which fails its step unless an expectation shows
// that it was meant: a status or exit code by naming it, an error by asking.
type guard struct {
	name  string
	value expr.Value
	// detail is the step's own account of the trouble.
	detail string
}

func (g guard) excused(notes *expr.Notes, inResults bool) bool {
	if number, ok := g.value.(*expr.Number); ok {
		return notes.Named(number)
	}
	return inResults && notes.Selected(g.name) || notes.Read(g.name)
}

func (g guard) failure() record.Failure {
	failure := record.Failure{Observed: g.name + " is " + expr.Show(g.value), Expected: map[string]string{
		"status": "a status below 400, or one that an expectation names with == or in",
		"exit":   "exit code 0, or one that an expectation names with == or in",
		"error":  "no error, or an expectation about it",
	}[g.name]}
	if g.detail != "" {
		failure.Parts = []record.Part{{Text: "body", Value: g.detail}}
	}
	return failure
}

// look reads seen, if the step uses it.
func (r *Runner) look(ctx context.Context, t *try) (err error) {
	if kinds := t.Sees(); len(kinds) > 0 {
		t.view, err = r.Env.Seen(ctx, t.Settle.Or(settleTime), kinds)
	}
	return err
}

// judge checks the expectations and the guards, saves, and compares with any baseline.
func (r *Runner) judge(ctx context.Context, t *try) error {
	scope := t.scope.With(t.saved).With(maps.Collect(t.seen.All()))
	if t.view != nil {
		scope["seen"] = t.view
	}
	notes := new(expr.Notes)
	var failures []record.Failure
	for _, expectation := range t.Expect {
		j := expectation.Judge(ctx, scope, notes)
		judged := record.Expectation{Expression: expectation.String(), Holds: j.Holds, Expected: j.Expected, Observed: j.Observed}
		for _, vacuity := range j.Vacuous {
			judged.Vacuous = append(judged.Vacuous, record.Vacuity(vacuity))
		}
		t.record.Expectations = append(t.record.Expectations, judged)
		if !j.Holds {
			failure := record.Failure{Where: expectation.Pos.String(), Expression: expectation.String(), Expected: j.Expected, Observed: j.Observed}
			for _, part := range j.Parts {
				failure.Parts = append(failure.Parts, record.Part(part))
			}
			failures = append(failures, failure)
		}
	}
	if problem, ok := errors.AsType[*Failure](t.problem); ok {
		failures = append(failures, problem.Failure)
	}
	t.guards = slices.DeleteFunc(t.guards, func(g guard) bool { return g.excused(notes, len(t.Parallel) > 0) })
	if len(t.guards) > 0 && len(failures) > 0 {
		// The trouble is the likely cause of whatever did not hold.
		g := t.guards[0]
		if part := (record.Part{Text: g.name, Value: expr.Show(g.value)}); !slices.Contains(failures[0].Parts, part) {
			failures[0].Parts = append(failures[0].Parts, part)
		}
		failures[0].Parts = append(failures[0].Parts, g.failure().Parts...)
		if said := g.failure().Observed; g.name == "status" && !strings.Contains(failures[0].Observed, said) {
			failures[0].Observed = said + ", and " + failures[0].Observed
		}
	} else if len(t.guards) > 0 && !t.lenient {
		failures = append(failures, t.guards[0].failure())
	}
	if len(failures) > 0 {
		for _, stream := range []string{"stdout", "stderr"} {
			if text, ok := t.seen.Get(stream); ok {
				failures[0].Logs = append(failures[0].Logs, logbuf.Last([]byte(expr.Text(text)), stage.LogLines/2)...)
			}
		}
		return &Failure{failures[0]}
	}
	for _, variable := range t.Save {
		value, err := variable.Value.Eval(ctx, scope)
		if err != nil {
			return &Failure{record.Failure{
				Where: variable.Pos.String(), Expression: variable.Value.String(), Expected: "a value to save as " + variable.Name, Observed: err.Error(),
			}}
		}
		t.saved[variable.Name], scope[variable.Name] = value, value
	}
	if t.Matches != nil {
		return r.compare(ctx, t)
	}
	return nil
}

// evidence keeps values for the record. One that is too long is kept as text,
// cut short.
func evidence(values *expr.Map) record.Values {
	const longest = 8 << 10
	kept := record.Values{}
	for name, value := range values.All() {
		switch value.(type) {
		case expr.Func, expr.Absent:
			continue
		}
		text := expr.JSON(value)
		if len(text) > longest {
			text = expr.JSON(expr.String(expr.Cut(expr.Text(value), longest) + fmt.Sprintf(" (%d bytes in all)", len(expr.Text(value)))))
		}
		kept[name] = json.RawMessage(text)
	}
	return kept
}
