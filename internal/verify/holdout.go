package verify

import (
	"slices"

	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/redact"
)

// conceal leaves of a holdout criterion only its id, title and outcome, and puts the
// rest in a file of the bundle. Its findings are those from index first on.
func (r *run) conceal(result *record.Criterion, first int) {
	whole := struct {
		Criterion record.Criterion `json:"criterion"`
		Findings  []record.Finding `json:"findings"`
	}{*result, slices.Clone(r.record.Findings[first:])}
	redact.Value(r.redactor, &whole)
	file := r.bundle.Artifact(bundle.JSON(whole), ".json", "holdout", result.ID)
	for _, attempts := range []*[]record.Attempt{&result.Attempts, &result.BaseAttempts} {
		bare := []record.Attempt{}
		for _, a := range *attempts {
			bare = append(bare, record.Attempt{Case: a.Case, Try: a.Try, Seed: a.Seed, Outcome: a.Outcome, Phase: a.Phase, Steps: []record.Step{}, MS: a.MS})
			if a.HitLimit() { // which pending does not excuse
				bare[len(bare)-1].Failure = &record.Failure{Limit: a.Failure.Limit}
			}
		}
		*attempts = bare
	}
	for i := first; i < len(r.record.Findings); i++ {
		f := &r.record.Findings[i]
		f.Inputs, f.Evidence, f.BaseStep = nil, []string{file}, ""
		f.Failure = record.Failure{Expected: "what its title says", Observed: "it is a holdout, so the details are withheld; a reviewer can add --reveal"}
	}
}
