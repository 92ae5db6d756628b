package score

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

// made is a run of ten seconds that began at a minute.
func made(minute int, branch, tree string, verdict record.Verdict, edits ...func(*record.Record)) Run {
	r := &record.Record{
		ID: fmt.Sprintf("run-%03d", minute), Verdict: verdict, Project: "p", Timings: map[string]int64{"total": 10_000}, Trust: record.Trust{Manifest: "app/proofrig.yaml"},
		Environment: record.Environment{
			StartedAt: time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC), Branch: branch, Head: record.Source{Tree: tree}, Base: &record.Source{Commit: "base"},
		},
	}
	for _, edit := range edits {
		edit(r)
	}
	run, _ := Summarise(r)
	return run
}

func finding(f record.Finding) func(*record.Record) {
	return func(r *record.Record) { r.Findings = append(r.Findings, f) }
}

func item(kind record.ReviewKind, path string) func(*record.Record) {
	return func(r *record.Record) { r.Review = append(r.Review, record.NewReviewItem(kind, path, "")) }
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: %+v, want %+v", what, got, want)
	}
}

func TestChangesAreTimedApart(t *testing.T) {
	card := Of([]Run{
		made(0, "a", "1", record.VerdictFailed), made(1, "b", "7", record.VerdictFailed), made(2, "a", "2", record.VerdictFailed),
		made(3, "a", "3", record.NeedsReview, item(record.Partial, "")), made(4, "a", "3", record.VerdictBlocked), made(5, "a", "3", record.Verified),
		made(6, "a", "3", record.Verified), made(7, "a", "4", record.Verified),
		made(8, "c", "8", record.VerdictFailed), made(9, "c", "8", record.NeedsReview), // flaky, and so no fix
		made(10, "c", "9", record.VerdictBlocked, func(r *record.Record) { r.Environment.Base.Commit = "later" }),
	}, nil)
	equal(t, "outcomes", card.Outcomes, map[string]int{"verified": 2, "failed": 1, "needs_review": 1, "blocked": 1})
	equal(t, "verdicts", card.Verdicts, map[record.Verdict]int{"verified": 3, "failed": 4, "needs_review": 2, "blocked": 2})
	equal(t, "detect", card.Detect, Spread{3, 30_000, 10_000, 10_000, 10_000})
	equal(t, "fix", card.Fix, Spread{1, 300_000, 300_000, 300_000, 300_000})
	equal(t, "rounds", card.Rounds, Spread{2, 4, 1, 3, 3})
	equal(t, "unfixed and first", [2]int{card.Unfixed, card.FirstRound}, [2]int{1, 1})
}

func TestProvisioningIsWhatACacheSpares(t *testing.T) {
	built := func(cached bool) func(*record.Record) {
		return func(r *record.Record) {
			r.Timings["services"] = 100
			r.Revisions = []record.Revision{
				{Name: "head", Commands: []record.Command{{Name: "install", MS: 2000, Cached: cached}, {Name: "build", MS: 9000}, {Name: "check install", MS: 9000}}},
				{Name: "base", Commands: []record.Command{{Name: "install", MS: 2000, Cached: cached}, {Name: "api build", MS: 3000, Cached: cached}}},
			}
		}
	}
	card := Of([]Run{made(0, "a", "1", record.Verified, built(false)), made(1, "a", "2", record.Verified, built(true))}, nil)
	equal(t, "provisioning", card.Provisioning, Spread{2, 5200, 100, 5100, 5100})
	equal(t, "recurring", card.Recurring, Spread{2, 14_800, 4900, 9900, 9900})
}

func TestASessionIsCountedOnce(t *testing.T) {
	in := func(id string, purpose record.Purpose, rounds int, end *record.End) func(*record.Record) {
		return func(r *record.Record) {
			r.Session = &record.Session{ID: id, Purpose: purpose, Rounds: make([]record.Round, rounds), End: end, Usage: record.Usage{
				Cost: float64(rounds), Requests: int64(rounds), Tokens: record.Tokens{Input: int64(100 * rounds)}, Unpriced: []string{"m"},
			}}
		}
	}
	missed, spent := finding(record.Finding{Criterion: "c", Outcome: record.Failed}), &record.End{Reason: record.EndBudget, Budget: "tokens"}
	card := Of([]Run{
		made(0, "", "0", record.VerdictFailed, missed, in("s", record.Baseline, 0, nil)), made(1, "", "1", record.VerdictFailed, missed, in("s", record.Full, 1, nil)),
		made(2, "", "2", record.NeedsReview, item(record.Partial, ""), in("s", record.Rerun, 2, nil)),
		made(3, "", "2", record.Verified, in("s", record.Full, 2, &record.End{Reason: record.EndVerified})),
		made(4, "", "3", record.VerdictFailed, in("t", record.Full, 3, spent)), made(5, "", "4", record.VerdictFailed, in("u", record.Full, 1, spent)),
	}, nil)
	equal(t, "verdicts", card.Verdicts, map[record.Verdict]int{"failed": 3, "verified": 1})
	equal(t, "outcomes", card.Outcomes, map[string]int{"verified": 1, "budget": 2})
	equal(t, "cost", card.Cost, Cost{Total: 6, Metered: 6, PerVerified: new(6.0), Sessions: 3, Requests: 6, Tokens: 600, Unpriced: []string{"m"}})
	equal(t, "rounds", card.Rounds.Max, 2)
	equal(t, "fix", card.Fix.Max, 120_000)
	if len(card.Causes) != 1 || card.Causes[0].Subject != "tokens" || card.Causes[0].File != "app/proofrig.yaml" {
		t.Errorf("the causes are %+v", card.Causes)
	}
}

func TestCausesNameTheFileToMend(t *testing.T) {
	all := []func(*record.Record){
		finding(record.Finding{Criterion: "price", Outcome: record.Failed, Failure: record.Failure{Where: "app/proof/v2.yaml:3:9"}}),
		finding(record.Finding{Criterion: "held", Outcome: record.Flaky}),
		func(r *record.Record) {
			r.Criteria = []record.Criterion{{ID: "held", Where: "app/proof/held.yaml:1:1"}}
		},
		finding(record.Finding{Outcome: record.Failed, Failure: record.Failure{Step: "check vet"}}),
		finding(record.Finding{Criterion: "big", Outcome: record.Failed, Failure: record.Failure{Limit: "memory"}}),
		item(record.TestChanged, "a_test.go"), item(record.Partial, ""), item(record.TestAdded, "b_test.go"),
	}
	lacking := func(text string) func(*record.Record) {
		return finding(record.Finding{Outcome: record.Blocked, Failure: record.Failure{Step: "the run", Observed: text}})
	}
	card := Of([]Run{
		made(0, "a", "1", record.VerdictFailed, all...), made(1, "b", "2", record.VerdictFailed, append(all, item(record.Suppression, "once.go"))...),
		made(2, "c", "3", record.VerdictBlocked, lacking("no port 81")), made(3, "c", "3", record.VerdictBlocked, lacking("no port 82")),
	}, []history.Note{
		{Kind: history.Rework, Run: "run-000", Cause: "Rounding", File: "docs/money.md", Text: "\x1b[2Jagain"}, {Kind: history.Intervention, Run: "run-001", Cause: "rounding"},
		{Kind: history.Rework, Run: "gone", Cause: "rounding"},
	})
	var got []string
	for _, c := range card.Causes {
		got = append(got, fmt.Sprint(c.Kind, " ", c.Subject, " ", c.File, " ", c.Times, c.Changes))
	}
	equal(t, "causes", got, []string{
		"failed check vet AGENTS.md 2 2", "failed price app/proof/v2.yaml 2 2", "flaky held app/proof/held.yaml 2 2", "limit limits.memory app/proofrig.yaml 2 2",
		"noted rounding docs/money.md 2 2", "test_changed a_test.go AGENTS.md 2 2", "blocked no port N app/proofrig.yaml 2 1",
	})
	if text := card.Text(report.Palette{}); strings.Contains(text, "\x1b") || !strings.Contains(text, "mend docs/money.md") {
		t.Error(text)
	}
}

func TestTheOrderOfRunsDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var runs []Run
		for minute := range rapid.IntRange(0, 30).Draw(t, "runs") {
			verdict := rapid.SampledFrom([]record.Verdict{"verified", "failed", "blocked", "needs_review"}).Draw(t, "verdict")
			runs = append(runs, made(minute, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "branch"), fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "tree")), verdict))
		}
		card, outcomes := Of(runs, nil), 0
		for count := range maps.Values(card.Outcomes) {
			outcomes += count
		}
		slices.Reverse(runs)
		if !reflect.DeepEqual(card, Of(runs, nil)) || outcomes != card.Changes || card.Fix.Count+card.Unfixed > card.Detect.Count ||
			card.Provisioning.Total+card.Recurring.Total != int64(len(runs))*10_000 {
			t.Fatalf("%+v", card)
		}
	})
}

func TestAnInterruptedRunIsNoOutcome(t *testing.T) {
	stopped := finding(record.Finding{Outcome: record.Blocked, Failure: record.Failure{Step: "the run", Observed: record.Interrupted}})
	card := Of([]Run{made(0, "a", "1", record.Verified), made(1, "a", "1", record.VerdictBlocked, stopped), made(2, "b", "2", record.VerdictBlocked, stopped)}, nil)
	equal(t, "outcomes", card.Outcomes, map[string]int{"verified": 1})
	equal(t, "causes", card.Causes, []Cause{})
}

func TestAnObstacleThatMentionsAFlagIsAnOutcome(t *testing.T) {
	blocked := finding(record.Finding{Outcome: record.Blocked, Failure: record.Failure{Step: "the run", Observed: "git: unknown option --no-verify"}})
	equal(t, "outcomes", Of([]Run{made(0, "a", "1", record.VerdictBlocked, blocked)}, nil).Outcomes, map[string]int{"blocked": 1})
}
