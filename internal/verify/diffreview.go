package verify

import (
	"context"
	"fmt"
	"slices"

	"proofrig/internal/grant"
	"proofrig/internal/record"
	"proofrig/internal/review"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

// A diffReview is what the change itself says, before anything runs.
type diffReview struct {
	review.Result
	// policy is the trusted manifest's, and empty if none is trusted.
	policy spec.Policy
	// built is the head with policy.pin applied. It is what runs.
	built  *source.Tree
	pinned *record.Pinned
}

// reviewDiff applies the policy, and reviews the files that differ.
func (p *plan) reviewDiff(ctx context.Context, o Options) error {
	p.diff.built = p.project.Head
	// A replay trusts its files, which the run that it repeats may not have done.
	if p.trust.Trusted && (o.Replay == nil || o.Replay.Record.Environment.Pinned != nil) {
		p.diff.policy = p.proof.Manifest.Policy
	}
	differences := source.Differences(p.trust.Base, p.project.Head)
	files, err := p.readDifferences(ctx, differences)
	if err != nil {
		return err
	}
	var undo []source.Difference
	pinned := new(record.Pinned)
	for i, d := range differences {
		// With no base there is nothing that a file could weaken.
		files[i].Proof = p.trust.Base == nil || p.isProofFile(d.Path)
		files[i].OutOfScope = !p.diff.policy.InScope(p.project.Dir, d.Path)
		if files[i].Pinned = !files[i].Proof && p.diff.policy.Pin.Match(p.project.Dir, d.Path); files[i].Pinned {
			undo, pinned.Paths = append(undo, d), append(pinned.Paths, d.Path)
		}
	}
	p.diff.Result = review.Change(files, p.declaredSecrets())
	p.reviewInstruments(ctx)
	p.explainEdits(ctx, o.Reveal)
	if len(undo) == 0 {
		return nil
	}
	if p.diff.built, err = p.project.Repo.Reset(ctx, p.project.Head, undo); err != nil {
		return fmt.Errorf("apply policy.pin: %w", err)
	}
	p.diff.pinned, pinned.Tree = pinned, p.diff.built.ID
	return nil
}

// isProofFile reports whether trust decides a file's version. The head cannot make
// one of its code by naming it as a seed, unless that manifest is accepted.
func (p *plan) isProofFile(name string) bool {
	_, trusted := p.trust.Files[name]
	_, unaccepted := p.trust.Unaccepted[name]
	return trusted || unaccepted || (spec.Paths{spec.ProofDir, spec.ManifestName}).Match(p.project.Dir, name)
}

func (p *plan) readDifferences(ctx context.Context, differences []source.Difference) ([]review.File, error) {
	files := make([]review.File, len(differences))
	var entries []source.Entry
	var contents []*review.Content
	content := func(entry source.Entry) *review.Content {
		if entry == (source.Entry{}) {
			return nil
		}
		entries, contents = append(entries, entry), append(contents, &review.Content{ID: entry.Mode + " " + entry.Object})
		return contents[len(contents)-1]
	}
	for i, d := range differences {
		files[i] = review.File{Path: d.Path, Before: content(d.Before), After: content(d.After)}
	}
	starts, err := p.project.Repo.Starts(ctx, entries)
	for i, start := range starts {
		contents[i].Data, contents[i].Partial = start.Data, !start.Whole || !entries[i].IsFile()
	}
	return files, err
}

// declaredSecrets also has what the head's manifest declares, since the diff that
// declares a secret is the likeliest to hold it.
func (p *plan) declaredSecrets() []string {
	values := grant.Values(p.proof.Manifest, p.getenv)
	if proposed, err := spec.Load(p.project.Dir, p.trust.HeadFiles); err == nil && proposed.Manifest.Has("secrets") {
		values = append(values, grant.Values(proposed.Manifest, p.getenv)...)
	}
	return values
}

// applyLevels gives every item the policy's level. A change to the manifest cannot
// make light of edits to proof files, its own included, even once it is accepted.
// A person may have to look at a doubted item, but no change fails for it.
func (r *run) applyLevels(doubted []int) {
	proofLevel := r.diff.policy.Levels.Of(record.ProofChanged)
	if slices.ContainsFunc(r.trust.Review, func(item record.ReviewItem) bool {
		return item.Kind == record.ProofChanged && item.Path == r.project.Manifest()
	}) {
		if proofLevel == record.LevelNote {
			proofLevel = record.LevelReview
		}
		if len(trust.Changes(r.trust.Unaccepted, r.trust.Files)) > 0 {
			if earlier, err := spec.Load(r.project.Dir, r.trust.Unaccepted); err == nil && earlier.Manifest.Policy.Levels.Of(record.ProofChanged) == record.LevelFail {
				proofLevel = record.LevelFail
			}
		}
	}
	for i, item := range r.record.Review {
		level, set := r.diff.policy.Levels[item.Kind]
		switch {
		case item.Kind == record.ProofChanged:
			r.record.Review[i].Level = proofLevel
		case set && r.Replay == nil:
			if level == record.LevelFail && slices.Contains(doubted, i) {
				level = record.LevelReview
			}
			r.record.Review[i].Level = level
		}
	}
}
