package publish

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/record"
	"proofrig/internal/trust"
)

// A Run is what to verify.
type Run struct {
	// Dir is the manifest's folder in a repository that has the commits.
	Dir string
	trust.Request
	Head, Owner string
	NoSecrets   bool
}

// Verify judges the pull request's newest commit by its target's proof files, and publishes the result.
// Nothing of the change is checked out.
func (p *Publisher) Verify(ctx context.Context, verify func(Run) (*record.Record, error)) (Result, error) {
	if err := p.readPull(ctx); err != nil {
		return Result{}, err
	}
	pull := p.pull
	result, err := p.judge(ctx, verify)
	if err != nil {
		return Result{}, errors.Join(err, p.giveUp(ctx, pull))
	}
	return result, nil
}

func (p *Publisher) judge(ctx context.Context, verify func(Run) (*record.Record, error)) (Result, error) {
	if err := p.readComments(ctx); err != nil {
		return Result{}, err
	}
	if p.pull.Fork && !slices.Contains(p.commands.Counted(forge.Allow), p.pull.Head) {
		const waiting = "a fork's commit runs once a maintainer allows it"
		body := "## proofrig: waiting\n\nThis commit is from a fork. It runs, with no secrets, once a maintainer has read it and commented:\n\n```\n/proofrig allow " + p.pull.Head + "\n```\n"
		return p.say(ctx, Result{Verdict: record.NeedsReview, Summary: waiting}, body, forge.Status{State: forge.Pending, Description: waiting})
	}
	// An earlier success on this commit must not stand if the job is cut short.
	if err := p.mark(ctx, p.pull, forge.Status{State: forge.Pending, Description: "verifying"}); err != nil {
		return Result{}, err
	}
	run, err := p.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	r, err := verify(run)
	if err != nil {
		return Result{}, err
	}
	if run.NoSecrets && r.Verdict != record.Verified {
		p.note = "\nAny secrets were placeholders, as the change is from a fork, or is for a branch that `--target` does not list.\n"
	}
	return p.Publish(ctx, r)
}

// giveUp leaves no earlier verdict standing for a commit that could not be judged.
func (p *Publisher) giveUp(ctx context.Context, pull forge.Pull) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	marked := p.mark(ctx, pull, forge.Status{State: forge.Error, Description: "it could not be judged; see the job's log"})
	now, err := p.Forge.Pull(ctx, pull.ID)
	if err != nil || now.Head != pull.Head || now.State != forge.Open { // the comment is then another job's, or final
		return marked
	}
	body := fmt.Sprintf("## proofrig: blocked\n\nCommit `%.10s` could not be judged. The job's log says why.\n", pull.Head)
	if p.Job.URL != "" {
		body += "\n[The job](<" + p.Job.URL + ">)\n"
	}
	if comments, err := p.Forge.Comments(ctx, pull); err == nil {
		_ = forge.Announce(ctx, p.Forge, pull, comments, p.Name, body) // the caller has the cause, which this would only repeat
	}
	return marked
}

// mayHaveSecrets is false where the author could have written the manifest that says where secrets go.
func (p *Publisher) mayHaveSecrets() bool {
	return !p.pull.Fork && (p.pull.ToDefault || slices.ContainsFunc(p.Targets, func(pattern string) bool {
		fits, _ := path.Match(pattern, p.pull.Target) // a malformed pattern fits nothing
		return fits
	}))
}

func (p *Publisher) prepare(ctx context.Context) (Run, error) {
	run := Run{Head: p.pull.Head, Owner: p.pull.Author.Login, NoSecrets: !p.mayHaveSecrets(), Request: trust.Request{Accept: p.commands.Counted(forge.Accept)}}
	tip, err := p.target(ctx)
	if err != nil {
		return run, err
	}
	if err := p.copy.Keep(ctx, run.Head, p.pull.Ref); err != nil {
		return run, err
	}
	if run.Base, err = p.copy.MergeBase(ctx, tip, run.Head); err != nil {
		return run, err
	}
	if newer, err := p.moved(ctx, nil, run.Base, tip); err != nil {
		return run, err
	} else if newer != "" { // see Publish
		run.Accept = nil
	}
	tree, err := p.tree(ctx, tip)
	if err != nil {
		return run, err
	}
	if _, found := tree.Find(p.manifest()); found { // or else this is the change that brings the first
		run.Trust = tip
	}
	run.Dir = filepath.Join(p.copy.Dir, p.Folder)
	return run, os.MkdirAll(run.Dir, 0o700)
}
