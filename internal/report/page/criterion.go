package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/report"
)

// The groups of criteria, in the order in which they are shown.
const (
	groupFailing = "Not passing"
	groupShown   = "Fixed or new"
	groupIdle    = "Skipped or pending"
	groupHeld    = "Held"
)

type criterion struct {
	record.Criterion
	Anchor, Name string
	// Tag is the one word that says most about it.
	Tag            string
	Group          group
	Proposed, Open bool
	MS             int64
	Finding        *finding
	Cases          []trial
}

// A finding is the account of a failure.
type finding struct {
	record.Finding
	Anchor string
	Values []record.Part
	Log    string
	Events timeline
	Files  []*attachment
}

// A trial is one case, as the attempts that say most about it on each revision.
type trial struct {
	Number  int
	Inputs  string
	Outcome record.Outcome
	Tries   string
	// Seed is that of the earlier run whose failing inputs these are.
	Seed string
	// Reused is the earlier run that made the base's attempt.
	Reused string
	Open   bool
	// Compared says that the base has a column.
	Compared   bool
	Steps      []step
	Head, Base *observed
}

// observed is what the rig saw of an attempt, beyond its steps.
type observed struct {
	Trace string
	// Unstarted is a failure that came before the first step, or after the last.
	Unstarted *record.Failure
	Timeline  timeline
	Tables    []table
	Logs      []*attachment
}

func groupOf(c record.Criterion) (g group, rank int) {
	switch {
	case c.Outcome == record.Skipped, c.Excused():
		return group{Name: groupIdle, Tone: "idle"}, 4
	case c.Effect == record.Broken:
		return group{Name: groupFailing, Tone: "bad"}, 0
	case c.Outcome == record.Failed:
		return group{Name: groupFailing, Tone: "bad"}, 1
	case c.Outcome != record.Passed:
		return group{Name: groupFailing, Tone: "warn"}, 2
	case c.Shows():
		return group{Name: groupShown, Tone: "good"}, 3
	default:
		return group{Name: groupHeld, Tone: "calm"}, 5
	}
}

func (b *builder) criteria() (all []criterion) {
	const opened = 3
	ranked := slices.Clone(b.record.Criteria)
	slices.SortStableFunc(ranked, func(x, y record.Criterion) int {
		_, first := groupOf(x)
		_, second := groupOf(y)
		return first - second
	})
	findings := map[string]record.Finding{}
	for _, f := range b.record.Findings {
		findings[report.Label(f.Criterion, f.Proposed)] = f
	}
	for i, result := range ranked {
		c := criterion{Criterion: result, Anchor: fmt.Sprint("criterion-", i+1), Name: report.Name(b.record, result), Tag: words(result.Effect)}
		c.Group, _ = groupOf(result)
		c.Proposed = c.Name != c.ID
		c.Open = len(c.Attempts) > 0 && (c.Group.Name == groupFailing && i < opened || c.Group.Name == groupShown && i == 0)
		if result.Excused() {
			c.Tag = "pending"
		} else if result.Effect == record.Unknown || result.Effect == "" {
			c.Tag = string(result.Outcome)
		}
		for _, attempt := range result.Attempts {
			c.MS += attempt.MS
		}
		c.Cases = b.trials(result, c.Group.Name != groupHeld)
		if f, found := findings[c.Name]; found {
			// Its case has the logs and, if that is short, the whole timeline in sight.
			f.Evidence = nil
			if slices.ContainsFunc(c.Cases, func(t trial) bool { return t.Open && t.Head.Timeline.Short() }) {
				f.Timeline = nil
			}
			c.Finding = new(b.finding(f, ""))
		}
		all = append(all, c)
	}
	return all
}

func (b *builder) finding(f record.Finding, anchor string) finding {
	const quoted = 40
	f.Expected, f.Observed = report.Cut(f.Expected, 4000), report.Cut(f.Observed, 4000)
	return finding{
		Finding: f, Anchor: anchor, Log: strings.Join(report.UnquotedLogs(f.Failure), "\n"), Events: waterfall(f.Timeline, 0, quoted, new(quoted)),
		Values: slices.DeleteFunc(slices.Clone(f.Parts), func(p record.Part) bool { return strings.Contains(f.Observed, p.Text+" is "+p.Value) }),
		Files:  b.logs("", f.Evidence, true),
	}
}

// byCase groups attempts, which the record has in order of their cases.
func byCase(attempts []record.Attempt) map[int][]record.Attempt {
	cases := map[int][]record.Attempt{}
	for _, attempt := range attempts {
		cases[attempt.Case] = append(cases[attempt.Case], attempt)
	}
	return cases
}

// telling is the first attempt that did not pass, or else the first.
func telling(attempts []record.Attempt) *record.Attempt {
	return at(attempts, max(0, slices.IndexFunc(attempts, func(a record.Attempt) bool { return a.Outcome != record.Passed })))
}

// trials shows more of a criterion that matters: the base's side, and the logs.
func (b *builder) trials(c record.Criterion, matters bool) (trials []trial) {
	heads, bases := byCase(c.Attempts), byCase(c.BaseAttempts)
	open, worst := 0, -1
	for i, attempt := range c.Attempts {
		if i > 0 && c.Attempts[i-1].Case == attempt.Case {
			continue
		}
		head, base := telling(heads[attempt.Case]), telling(bases[attempt.Case])
		t := trial{Number: head.Case, Inputs: inputs(head.Inputs), Outcome: head.Outcome, Tries: tries(heads[attempt.Case], head), Compared: base != nil}
		t.Seed = head.Seed
		t.Head = b.observe(head, "", matters)
		if base != nil {
			t.Base, t.Reused = b.observe(base, "base: ", matters), base.Reused
		}
		t.Steps = b.steps(sideOf(head), sideOf(base), t.Compared, matters)
		interest := 0
		if head.Outcome != record.Passed {
			interest = 2
		} else if base != nil && base.Outcome != record.Passed {
			interest = 1
		}
		if interest > worst {
			open, worst = len(trials), interest
		}
		trials = append(trials, t)
	}
	if len(trials) > 0 {
		trials[open].Open = true
	}
	return trials
}

func tries(attempts []record.Attempt, shown *record.Attempt) string {
	if len(attempts) == 1 {
		return ""
	}
	passed := 0
	for _, attempt := range attempts {
		if attempt.Outcome == record.Passed {
			passed++
		}
	}
	return fmt.Sprintf("Try %d of %d, each in a new fork; %s passed.", shown.Try, len(attempts), cmp.Or(strings.TrimPrefix(fmt.Sprint(passed), "0"), "none"))
}

func (b *builder) observe(a *record.Attempt, prefix string, matters bool) *observed {
	o := &observed{Trace: a.Trace, Logs: b.logs(prefix, a.Logs, matters)}
	if !slices.ContainsFunc(a.Steps, func(s record.Step) bool { return !s.Passed }) {
		o.Unstarted = a.Failure
	}
	if matters || prefix == "" {
		o.Timeline, o.Tables = waterfall(a.Timeline, a.Omitted, map[bool]int{true: 200, false: 60}[matters], &b.events), b.tables(a.Changes)
		o.Timeline.Link = link(a.TimelineFile)
	}
	return o
}
