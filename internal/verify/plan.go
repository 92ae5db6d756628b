package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"proofrig/internal/attest"
	"proofrig/internal/behaviour"
	"proofrig/internal/build"
	"proofrig/internal/bundle"
	"proofrig/internal/record"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

// A plan is all that is settled before anything runs.
type plan struct {
	project *trust.Project
	trust   *trust.Resolution
	// proof is the trusted one.
	proof    *spec.Proof
	criteria []*criterion
	diff     diffReview
	inputs   bundle.Inputs
	key      *attest.Key
	// sameCode says that the app would see no difference between base and head.
	sameCode bool
	// unconcerned lists the criteria that --changed leaves out.
	unconcerned []string
	// getenv gives the values of secrets.
	getenv func(string) string
	// discreet says that nothing which the head's proof files say or do may be told.
	discreet bool
}

// A criterion is one to run, with the proof whose flows and files it uses.
type criterion struct {
	spec.Criterion
	proof *spec.Proof
	// proposed says that it is the head's word, beside the trusted criteria.
	proposed bool
	// brought says that the change adds or edits it, whether accepted or not.
	brought bool
	draws   []draw
	// differences are where its head and base differ unjudged.
	differences []behaviour.Difference
}

func newPlan(ctx context.Context, o Options, scratch string) (*plan, error) {
	p := new(plan)
	if err := p.resolve(ctx, o, scratch); err != nil {
		return nil, err
	}
	p.discreet = o.ForAuthor && p.repositoryHasHoldouts()
	if err := p.reviewDiff(ctx, o); err != nil {
		return nil, err
	}
	p.gatherCriteria()
	if err := cmp.Or(p.checkSources(o.Sources), p.choose(o.Only, o.Proves)); err != nil {
		return nil, err
	}
	if o.Changed && len(o.Sources) == 0 { // no criterion's paths speak of another repository
		p.unconcerned = p.narrow(o.Proves)
	}
	if base := p.trust.Base; base != nil {
		p.sameCode = base.ID == p.diff.built.ID || build.CodeDigest(base, p.project.Dir) == build.CodeDigest(p.diff.built, p.project.Dir)
	}
	return p, p.keepInputs(ctx, o)
}

// resolve reads the head, the base and the trusted files.
func (p *plan) resolve(ctx context.Context, o Options, scratch string) error {
	p.getenv = os.Getenv
	repo, err := source.Open(ctx, o.Dir, scratch)
	if err != nil {
		return err
	}
	if o.Replay != nil {
		p.project, p.trust, err = o.Replay.Rebuild(ctx, repo, o.Home.State)
	} else if p.project, err = trust.Open(ctx, repo, o.Home.State, o.Head); err == nil {
		p.trust, err = p.project.Resolve(ctx, o.Request)
	}
	if err != nil {
		return err
	}
	if p.proof, err = spec.Load(p.project.Dir, p.trust.Files); err != nil && p.trust.Trusted && o.Replay == nil {
		err = fmt.Errorf("%w\nThese are the trusted files (%s). Mend them in the working tree, then run proofrig approve", err, p.trust.Record.Detail)
	}
	return err
}

// keepInputs gathers what the bundle needs while the repository is still open.
func (p *plan) keepInputs(ctx context.Context, o Options) (err error) {
	p.inputs = bundle.Inputs{Trusted: p.trust.Files, Settings: bundle.Settings{Only: o.Only, NoBase: o.NoBase, Retries: o.Retries}}
	if len(p.unconcerned) > 0 { // a replay runs the same ones
		p.inputs.Only = nil
		for _, c := range p.criteria {
			p.inputs.Only = append(p.inputs.Only, c.ID.Value)
		}
	}
	if p.inputs.Diff, err = p.project.Repo.Diff(ctx, p.trust.Base, p.project.Head); err != nil {
		return err
	}
	if p.inputs.Binaries, err = p.project.Repo.Binaries(ctx, p.inputs.Diff, bundle.MaxBinaries); err != nil {
		return err
	}
	if p.key, err = (attest.Keyring{State: o.Home.State, Given: o.SigningKey}).Open(); err != nil {
		return err
	}
	return p.inputs.Exclude(p.key)
}

func fingerprints(proof *spec.Proof) map[string]string {
	all := map[string]string{}
	for _, c := range proof.Criteria {
		all[c.ID.Value] = c.Fingerprint
	}
	return all
}

// gatherCriteria lists the trusted criteria, and then those of the head's that differ.
func (p *plan) gatherCriteria() {
	trusted := fingerprints(p.proof)
	before := trusted
	if len(trust.Changes(p.trust.Unaccepted, p.trust.Files)) > 0 {
		if unaccepted, err := spec.Load(p.project.Dir, p.trust.Unaccepted); err == nil {
			before = fingerprints(unaccepted)
		}
	}
	for _, c := range p.proof.Criteria {
		p.criteria = append(p.criteria, &criterion{Criterion: c, proof: p.proof, brought: before[c.ID.Value] != c.Fingerprint})
	}
	proposal := p.proposal()
	if proposal == nil {
		return
	}
	for _, c := range proposal.Criteria {
		if trusted[c.ID.Value] != c.Fingerprint {
			c.Holdout = c.Holdout || p.discreet
			p.criteria = append(p.criteria, &criterion{Criterion: c, proof: proposal, proposed: true, brought: true})
		}
	}
}

// proposal reads the head's contracts against the trusted manifest, on which
// they would run. If they do not fit it, the review items say why.
func (p *plan) proposal() *spec.Proof {
	if p.trust.HeadFiles == nil || len(trust.Changes(p.trust.Files, p.trust.HeadFiles)) == 0 {
		return nil
	}
	files, manifest := spec.WithManifest(p.project.Dir, p.trust.HeadFiles, p.trust.Files), p.project.Manifest()
	proposal, err := spec.Load(p.project.Dir, files)
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		const most = 3
		for i, item := range p.trust.Review {
			own := slices.DeleteFunc(slices.Clone(problems), func(problem spec.Problem) bool {
				return problem.File != item.Path && problem.File != manifest
			})
			if item.Kind == record.ProofChanged && len(own) > 0 && p.mayQuote(item.Path) {
				p.trust.Review[i].Detail += "\nThe head's criteria could not be run on the trusted manifest:\n" + own[:min(len(own), most)].Error()
			}
		}
	}
	return proposal
}

// choose checks the ids that the caller named, and applies --only.
func (p *plan) choose(only, proves []string) error {
	var ids []string
	for _, c := range p.criteria {
		ids = append(ids, c.ID.Value)
	}
	for _, id := range slices.Concat(only, proves) {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("there is no criterion %q; %s", id, strings.Replace(spec.Suggest(id, ids), "there are none here", "the contracts have none", 1))
		}
	}
	if len(only) > 0 {
		p.criteria = slices.DeleteFunc(p.criteria, func(c *criterion) bool { return !slices.Contains(only, c.ID.Value) })
	}
	return nil
}
