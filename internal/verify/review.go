package verify

import (
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/report"
)

// flag adds a review item about this very tree, so that accepting it
// does not carry over to another change.
func (r *run) flag(kind record.ReviewKind, path, detail string, content ...string) {
	content = append(append(content, r.project.Head.ID), r.sourceCommits()...)
	r.record.Review = append(r.record.Review, record.NewReviewItem(kind, path, detail, content...))
}

// review adds the items that the results give rise to, and applies --accept.
func (r *run) review() {
	r.record.Review = slices.Insert(r.record.Review, 0, slices.Concat(r.trust.Review, r.diff.Items)...)
	for i, result := range r.record.Criteria {
		c := r.criteria[i]
		name := report.Label(result.ID, c.proposed)
		switch {
		case result.Outcome == record.Flaky:
			r.flag(record.KindFlaky, c.Pos.File, name+" is flaky: "+result.Reason+".", c.Fingerprint)
		case result.Outcome == record.Skipped:
			r.flag(record.KindSkipped, c.Pos.File, name+" is skipped: "+result.Reason, c.Fingerprint)
		case result.Excused():
			r.flag(record.KindPending, c.Pos.File, name+" still fails, and is pending: "+result.Pending, c.Fingerprint)
		case result.Pending != "" && result.Outcome == record.Passed:
			r.flag(record.KindPending, c.Pos.File, name+" now passes, and need no longer be pending.", c.Fingerprint)
		}
	}
	if len(r.Only) > 0 {
		only := strings.Join(slices.Sorted(slices.Values(r.Only)), ", ")
		r.flag(record.Partial, "", "Only some criteria were run (--only "+only+").", only)
	}
	if len(r.unconcerned) > 0 {
		r.flag(record.Partial, "", "No changed file is among the paths of "+list(r.unconcerned)+", so --changed left that out.", r.unconcerned...)
	}
	if r.NoBase {
		r.flag(record.Partial, "", "The base was not run (--no-base), so no effect is known.", "--no-base")
	}
	r.reviewShown()
	r.reviewHunks()
	r.reviewDenied()
	r.reviewIsolation()
	doubted := r.reviewBehaviour()
	r.reviewSimulated()
	r.reviewLazy()
	r.reviewVacuous()
	r.applyLevels(doubted) // after the last item is added

	for i, item := range r.record.Review {
		r.record.Review[i].Accepted = slices.Contains(r.Accept, item.ID)
	}
	for _, id := range r.Accept {
		if slices.ContainsFunc(r.record.Review, func(item record.ReviewItem) bool { return item.ID == id }) {
			r.record.Trust.Accepted = append(r.record.Trust.Accepted, id)
		} else {
			r.record.Trust.Unmatched = append(r.record.Trust.Unmatched, id)
		}
	}
}

// reviewShown demands that the criteria which are meant to tell the head from
// the base really do.
func (r *run) reviewShown() {
	var brought []string
	broughtShows := false
	for i, result := range r.record.Criteria {
		if c := r.criteria[i]; c.brought && !c.Has("skip") && !c.Has("pending") {
			brought, broughtShows = append(brought, result.ID), broughtShows || result.Shows()
		}
	}
	if len(brought) > 0 && !broughtShows {
		ids := strings.Join(slices.Compact(slices.Sorted(slices.Values(brought))), ", ")
		r.flag(record.NotShown, "", "The change adds or edits criteria ("+ids+"), but none of them fails on the base and passes on the head.", "brought", ids)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(r.Proves))) {
		effect := "it was not run"
		if i := slices.IndexFunc(r.record.Criteria, func(c record.Criterion) bool { return c.ID == id }); i >= 0 {
			if r.record.Criteria[i].Shows() {
				continue
			}
			effect = "its effect is " + string(r.record.Criteria[i].Effect)
		}
		r.flag(record.NotShown, "", fmt.Sprintf("--proves asks that %s be fixed or new, but %s.", id, effect), "proves", id)
	}
}
