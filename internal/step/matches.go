package step

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"proofrig/internal/baseline"
	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/spec"
	"proofrig/internal/textfile"
)

// A match is one comparison with a baseline.
type match struct {
	baseline.Result
	// name is the baseline's path in the repository.
	name    string
	missing bool
	// observed is what the baseline would have to be. It is redacted.
	observed  []byte
	extension string
}

func (m *match) absence() error {
	return fmt.Errorf("there is no baseline %s to compare with; verify --update writes one, which must then be approved or committed", m.name)
}

// compare is the last of a try's checks, so that nothing is proposed as a
// baseline that has failed another.
func (r *Runner) compare(ctx context.Context, t *try) error {
	relative, err := t.Matches.File.Text(ctx, t.scope)
	if err != nil {
		return unfilled(err)
	}
	m := &match{extension: ".txt"}
	if m.name, err = r.Proof.Baseline(relative); err != nil {
		return err
	}
	file, found := r.Proof.Files[m.name]
	if m.missing = !found; t.Comparison() == spec.AsScreenshot {
		err = m.picture(ctx, t, file.Data)
	} else {
		err = m.text(ctx, r, t, file.Data)
	}
	if err != nil {
		return err
	}
	if t.match = m; m.missing {
		if m.Result = (baseline.Result{Detail: "there is no baseline"}); t.Within == 0 || r.Propose == nil {
			return m.absence()
		}
	}
	if m.Holds {
		return nil
	}
	return &Failure{record.Failure{Where: t.Matches.File.Pos.String(), Expected: "it matches " + m.name, Observed: m.Detail}}
}

func (m *match) picture(ctx context.Context, t *try, want []byte) error {
	shot, err := fillShot(ctx, t.Matches.Shot(), t.scope)
	if err != nil {
		return unfilled(err)
	}
	shot.Still, m.extension = true, ".png"
	// With nothing to wait for, a picture is ready once it has stopped changing.
	for range map[bool]int{false: 1, true: 10}[m.missing] {
		before := m.observed
		if m.observed, err = t.tab.Screenshot(ctx, shot); err != nil || bytes.Equal(before, m.observed) {
			break
		}
	}
	if err != nil || m.missing {
		return pageFailure("a screenshot", err)
	}
	if m.Result, err = baseline.Image(want, m.observed, float64(t.Matches.Tolerance)); err != nil {
		m.Detail = "the baseline cannot be read as a PNG: " + err.Error()
	}
	return nil
}

func (m *match) text(ctx context.Context, r *Runner, t *try, want []byte) error {
	var got []byte
	if t.Kind() == spec.Browser {
		tree, err := t.tab.Tree(ctx)
		if got = []byte(tree); err != nil {
			return pageFailure("an accessibility tree", err)
		}
	} else {
		name := map[spec.Comparison]string{spec.AsText: "body", spec.AsJSON: "json"}[t.Comparison()]
		if t.Kind() == spec.SQL {
			name = "rows"
		}
		value, _ := t.seen.Get(name)
		if absent, is := value.(expr.Absent); is {
			return failed("it matches "+m.name, absent.Reason)
		}
		if got = []byte(expr.Text(value)); name != "body" {
			var ignore []string
			for _, key := range t.Matches.Ignore {
				ignore = append(ignore, key.Value)
			}
			// A baseline that is not JSON stays as it is, and so differs.
			if wanted, err := expr.ParseJSON(textfile.CleanIfText(want)); err == nil {
				want = baseline.JSON(wanted, ignore)
			}
			got = baseline.JSON(value, ignore)
		}
	}
	// A proposal holds no secret, so a baseline may be either text.
	m.observed = []byte(r.Redact(string(got)))
	if m.Result = baseline.Text(want, got); !m.Holds {
		m.Result = baseline.Text(want, m.observed)
	}
	return nil
}

// conclude records the comparison of a step's last try, and returns the step's error.
func (r *Runner) conclude(last *result, err error) error {
	m := last.match
	if m == nil {
		return err
	}
	last.record.Match = &record.Match{Baseline: m.name, Holds: m.Holds, Detail: m.Detail, Observed: r.Store(m.observed, m.extension, "observed")}
	if m.Difference != nil {
		last.record.Match.Difference = r.Store(m.Difference, m.extension, "difference")
	}
	if _, isFailure := errors.AsType[*Failure](err); m.missing && isFailure {
		return m.absence()
	}
	return err
}

// propose offers what a step saw as its new baseline. The step has still failed,
// but that is put off until Finish.
func (r *Runner) propose(last result, err error) error {
	if r.Propose == nil || last.match == nil || last.match.Holds {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Propose(last.match.name, last.match.observed)
	r.unmatched = cmp.Or(r.unmatched, err)
	return nil
}
