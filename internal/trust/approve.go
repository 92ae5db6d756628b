package trust

import (
	"context"
	"time"

	"proofrig/internal/spec"
)

// A Proposal is the head's proof files, up for approval.
type Proposal struct {
	// Current is what is trusted now, and is empty on first use.
	Current, Proposed spec.Files
	// Manifest is the proposed one, and Allowed what approving will grant it.
	Manifest *spec.Manifest
	Allowed  []string
	base     spec.Files
}

// Propose gathers what approving would change. The head's files must be valid.
func (p *Project) Propose(ctx context.Context, base string) (*Proposal, error) {
	proposed, err := p.HeadFiles(ctx)
	if err != nil {
		return nil, err
	}
	proof, err := spec.Load(p.Dir, proposed)
	if err != nil {
		return nil, err
	}
	now, err := p.Resolve(ctx, Request{Base: base})
	if err != nil {
		return nil, err
	}
	proposal := &Proposal{Proposed: proposed, Manifest: proof.Manifest, Allowed: append(proof.Manifest.Asks(), proof.Manifest.Agent.Asks()...)}
	if now.Trusted {
		proposal.Current = now.Files
	}
	// Approving moves the base where that is the commit of the last approve.
	var next Resolution
	if _, err := p.readBase(ctx, &next, base, nil); err != nil {
		return nil, err
	}
	proposal.base = next.BaseFiles
	return proposal, nil
}

// Approve makes the proposed files the trusted ones for this branch.
func (p *Project) Approve(proposal *Proposal, by string) error {
	stored := approval{
		Version: storeVersion, By: by, At: time.Now().UTC(), Commit: p.Head.Commit,
		Base: identities(proposal.base), Files: map[string]storedFile{}, Allowed: proposal.Allowed,
	}
	for name, file := range proposal.Proposed {
		stored.Files[name] = storedFile(file)
	}
	// The note of a failed run must outlast an approval that could not be stored.
	if err := save(p.approvalFile(), stored); err != nil {
		return err
	}
	_, err := remove(p.watchFile())
	return err
}

// Clear drops this branch's approval, and reports whether there was one.
func (p *Project) Clear() (bool, error) {
	if _, err := load[watch](p.watchFile()); err != nil {
		if _, err := remove(p.watchFile()); err != nil {
			return false, err
		}
	}
	return remove(p.approvalFile())
}
