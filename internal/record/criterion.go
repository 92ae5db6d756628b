package record

import "slices"

// An Outcome is the result of a criterion, or of one attempt at it.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Flaky   Outcome = "flaky"
	Blocked Outcome = "blocked"
	Skipped Outcome = "skipped"
)

// An Effect compares a criterion on the base and on the head.
type Effect string

// The effects.
const (
	Fixed        Effect = "fixed"
	New          Effect = "new"
	Held         Effect = "held"
	Broken       Effect = "broken"
	StillFailing Effect = "still_failing"
	Unknown      Effect = "unknown"
)

// A Criterion is the result of one criterion.
type Criterion struct {
	ID      string  `json:"id" verbatim:"yes"`
	Title   string  `json:"title"`
	Owner   string  `json:"owner,omitempty"`
	Where   string  `json:"where" verbatim:"yes"`
	Outcome Outcome `json:"outcome"`
	// Base is skipped if the base was not run.
	Base   Outcome `json:"base"`
	Effect Effect  `json:"effect"`
	// Trusted is false for a criterion as the change itself wrote it. It may
	// share its id with the trusted one that it would replace.
	Trusted bool   `json:"trusted"`
	Pending string `json:"pending,omitempty"`
	// Holdout says that only its id, title and outcome are given, unless the run had --reveal.
	Holdout bool `json:"holdout,omitempty"`
	// From is the revision that it starts on, if not the one under test.
	From string `json:"from,omitempty"`
	// Reason explains an outcome that the attempts do not.
	Reason       string    `json:"reason,omitempty"`
	Attempts     []Attempt `json:"attempts"`
	BaseAttempts []Attempt `json:"base_attempts"`
}

// Excused reports a known failure: pending, and failing on the base as well.
// To hit a limit is never excused.
func (c Criterion) Excused() bool {
	return c.Pending != "" && c.Effect == StillFailing && !slices.ContainsFunc(c.Attempts, Attempt.HitLimit)
}

// HitLimit reports whether one of the manifest's limits ended the attempt.
func (a Attempt) HitLimit() bool { return a.Failure != nil && a.Failure.Limit != "" }

// Shows reports whether the criterion tells the head from the base, for the better.
func (c Criterion) Shows() bool { return c.Effect == Fixed || c.Effect == New }

// A Phase is a part of an attempt.
type Phase string

// The phases.
const (
	PhaseStart Phase = "start"
	PhaseGiven Phase = "given"
	PhaseSteps Phase = "steps"
)

// An Attempt is one case in one fork.
type Attempt struct {
	// Case and Try count from 1.
	Case    int     `json:"case"`
	Try     int     `json:"try"`
	Outcome Outcome `json:"outcome"`
	// Seed is set if its random values are those of an earlier run, in which they failed.
	Seed string `json:"seed,omitempty" verbatim:"yes"`
	// Reused names the earlier run that made it. Only a base's attempt that passed is ever reused.
	Reused string `json:"reused,omitempty" verbatim:"yes"`
	// Phase is how far it got.
	Phase   Phase    `json:"phase"`
	Inputs  Values   `json:"inputs,omitempty"`
	Steps   []Step   `json:"steps"`
	Failure *Failure `json:"failure,omitempty"`
	Logs    []string `json:"logs,omitempty" verbatim:"yes"`
	MS      int64    `json:"ms"`
	// Trace is the correlation id, which requests carry in traceparent.
	Trace string `json:"trace,omitempty" verbatim:"yes"`
	// Timeline is in order of time. If it is long, Omitted counts the events
	// that only TimelineFile, in the bundle, has.
	Timeline     []Event `json:"timeline,omitempty"`
	Omitted      int     `json:"timeline_omitted,omitempty"`
	TimelineFile string  `json:"timeline_file,omitempty" verbatim:"yes"`
	// Totals counts the events of the whole timeline, by kind.
	Totals map[EventKind]int `json:"totals,omitempty"`
	// Changes are what the app did to its tables once the steps had begun.
	Changes []TableChanges `json:"changes,omitempty"`
}

// A Step is what one step did and saw.
type Step struct {
	Name    string `json:"name"`
	Kind    string `json:"kind" verbatim:"yes"`
	Where   string `json:"where" verbatim:"yes"`
	Given   bool   `json:"given,omitempty"`
	Service string `json:"service,omitempty"`
	As      string `json:"as,omitempty"`
	// Sent and Got are what went out and came back, with long values cut short.
	Sent Values `json:"sent,omitempty"`
	Got  Values `json:"got,omitempty"`
	// Random lists the values that the step drew.
	Random       []string      `json:"random,omitempty"`
	Expectations []Expectation `json:"expectations,omitempty"`
	// Device and Actions are those of a browser step.
	Device  string   `json:"device,omitempty"`
	Actions []Action `json:"actions,omitempty"`
	Match   *Match   `json:"match,omitempty"`
	// Deployment is that of a deploy step.
	Deployment *Deployment `json:"deployment,omitempty"`
	// JudgedInside says that the code under test reported this result itself.
	JudgedInside bool   `json:"judged_inside,omitempty"`
	Steps        []Step `json:"steps,omitempty"`
	Passed       bool   `json:"passed"`
	Tries        int    `json:"tries"`
	MS           int64  `json:"ms"`
}

// An Expectation is one judged expression.
type Expectation struct {
	Expression string `json:"expression"`
	Holds      bool   `json:"holds"`
	Expected   string `json:"expected"`
	Observed   string `json:"observed"`
	// Vacuous lists the parts of it that held of nothing.
	Vacuous []Vacuity `json:"vacuous,omitempty"`
}
