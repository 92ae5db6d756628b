package verify

import (
	"bytes"
	"slices"

	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
)

// repositoryHasHoldouts reports whether the head's proof files may have a holdout's steps.
// The base counts too, since the head may have taken the mark off one.
func (p *plan) repositoryHasHoldouts() bool {
	if !p.proof.HasHoldouts() {
		return false
	}
	for _, files := range []spec.Files{p.trust.BaseFiles, p.trust.HeadFiles} {
		for _, file := range files {
			if bytes.Contains(file.Data, []byte("holdout")) {
				return true
			}
		}
	}
	return p.trust.Record.Source != record.TrustDirectory && p.trust.Record.Source != record.TrustRef
}

// mayQuote reports whether the head's version of a proof file may be quoted. One that
// the change adds is its author's own, and an edited one may have what was a holdout.
func (p *plan) mayQuote(file string) bool {
	_, trusted := p.trust.Files[file]
	_, inBase := p.trust.BaseFiles[file]
	return !p.discreet || !trusted && !inBase || !spec.IsContract(p.project.Dir, file)
}

// withholdEdits takes the holdouts' steps out of an account of edits. Otherwise a
// change could have them quoted, by lacking their file or by reusing their ids.
func (p *plan) withholdEdits(file string, edits []spec.Edit) (told []spec.Edit) {
	var steps []spec.Step
	for _, c := range p.proof.Criteria {
		if c.Holdout {
			steps = slices.Concat(steps, c.Given, c.Steps)
		}
	}
	// Outside its criteria, a contract has its flows.
	sharesFlows := spec.IsContract(p.project.Dir, file) && len(p.proof.FlowsOf(steps)) > 0
	for _, edit := range edits {
		if p.proof.IsHoldout(edit.Criterion) {
			edit.Text = "criterion " + edit.Criterion + " is a holdout, and differs; a reviewer can add --reveal"
		} else if edit.Criterion == "" && sharesFlows {
			edit.Text = "its task or its flows differ, and holdouts call flows; a reviewer can add --reveal"
		}
		if !slices.Contains(told, edit) {
			told = append(told, edit)
		}
	}
	return told
}

// noteDeniedIn is noteDenials for a criterion's attempt. A holdout's hosts go
// unnamed, since an app could spell in them what it was sent.
func (r *run) noteDeniedIn(c *criterion, v *revision, env *environment.Env) {
	if !c.Holdout || r.Reveal {
		r.noteDenials(v, env.Denied())
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, attempt := range env.Denied() {
		if _, known := v.denied[attempt.To]; !known {
			v.denied[attempt.To] = seen.Egress{
				Head: seen.Head{From: attempt.From, To: "a host"}, Reason: "that was in the holdout " + c.ID.Value + ", so a reviewer must add --reveal for its name",
			}
		}
	}
}
