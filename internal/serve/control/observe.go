package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"proofrig/internal/forge"
	"proofrig/internal/forge/mirror"
	"proofrig/internal/serve/engine"
	"proofrig/internal/serve/site"
	"proofrig/internal/serve/store"
)

// A conversation is a pull request's comments, as they were just now.
type conversation struct {
	comments []forge.Comment
	commands forge.Commands
}

func (c *Control) serves(pull forge.Pull) bool {
	fits := func(patterns []string, branch string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, branch) })
	}
	return (pull.ToDefault || fits(c.Targets, pull.Target)) && (len(c.Branches) == 0 || fits(c.Branches, pull.Branch))
}

// observe asks the forge how a pull request stands, and stores that with the plan that
// follows from it. The result is nil unless the comments were read, which they may have
// been before an error.
func (c *Control) observe(ctx context.Context, id string, since time.Time) (*conversation, error) {
	pull, err := c.Store.Pull(ctx, id)
	known := err == nil
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	now, err := c.Forge.Pull(ctx, id)
	switch {
	case errors.Is(err, forge.ErrNotFound) && known:
		return nil, c.vanished(ctx, pull)
	case errors.Is(err, forge.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case now.State == forge.Open && c.serves(now):
		return c.observeOpen(ctx, pull, now, since)
	case !known || pull.Settled && (pull.State == forge.Merged || now.State != forge.Merged):
		return nil, nil
	}
	// It keeps the commit and the plan that it had, for that is what its evidence is about.
	if pull.State = forge.Closed; now.State == forge.Merged {
		pull.State = forge.Merged
	}
	switch {
	case now.State == forge.Open:
		pull.Plan.Obstacle = "Pull requests from " + now.Branch + " into " + now.Target + " are not served."
	case now.Head != pull.Head && forge.IsCommit(now.Head):
		pull.Plan.Obstacle = fmt.Sprintf("It ended at commit %.10s, which was never verified.", now.Head)
	case now.Target != pull.Target:
		pull.Plan.Obstacle = "It ended with the target " + now.Target + ", whose proof files never judged it."
	}
	if err := c.Store.SavePull(ctx, pull); err != nil {
		return nil, err
	}
	comments, err := c.Forge.Comments(ctx, pull.Pull)
	if err != nil {
		return nil, err
	}
	return &conversation{comments: comments}, nil
}

// vanished closes a pull request that the forge denies having, unless the forge denies
// the whole repository, as it does to a token that has lost its rights.
func (c *Control) vanished(ctx context.Context, pull store.Pull) error {
	if pull.State != forge.Open {
		return nil
	}
	open, err := c.Forge.Pulls(ctx)
	if err != nil || slices.ContainsFunc(open, func(p forge.Pull) bool { return p.ID == pull.ID }) {
		return err
	}
	pull.State = forge.Closed
	return c.Store.SavePull(ctx, pull)
}

func (c *Control) observeOpen(ctx context.Context, pull store.Pull, now forge.Pull, since time.Time) (_ *conversation, err error) {
	if !forge.IsCommit(now.Head) {
		return nil, fmt.Errorf("the forge names no commit for it, only %q", now.Head)
	}
	pushed := now.Head != pull.Head
	if pushed {
		pull.Push++
		c.Log.Info("new commit", "pull", now.ID, "commit", now.Head)
	}
	// Whatever fails below, nothing that was planned for another commit or target stands.
	if pushed || now.Target != pull.Target || now.Fork != pull.Fork {
		pull.Plan = store.Plan{}
	} else if pull.State != forge.Open {
		pull.Plan.Obstacle = ""
	}
	pull.Pull, pull.Name = now, site.Name(now.ID, c.Numbered)
	if err := c.Store.SavePull(ctx, pull); err != nil {
		return nil, err
	}
	// Comments that cannot be read do not keep a verdict from lapsing with the target's rules.
	seen, readErr := c.converse(ctx, pull)
	decisions, err := c.Store.Decisions(ctx, pull.ID)
	if err == nil {
		pull.Plan, err = c.plan(ctx, pull, decisions, since)
	}
	if err == nil {
		// A branch that is behind seems to undo the target's newer rules. Accepting that
		// would take them out of its run, though the merge would keep them.
		if pull.Plan.Behind {
			pull.Plan.Job.Accept = nil
		}
		err = c.Store.SavePull(ctx, pull)
	}
	return seen, errors.Join(readErr, err)
}

func (c *Control) converse(ctx context.Context, pull store.Pull) (_ *conversation, err error) {
	seen := new(conversation)
	if seen.comments, err = c.Forge.Comments(ctx, pull.Pull); err != nil {
		return nil, err
	}
	if seen.commands, err = forge.ReadCommands(ctx, c.Forge, pull.Pull, seen.comments); err != nil {
		return seen, err
	}
	return seen, c.recordCommands(ctx, pull, seen.commands)
}

// honourWithdrawals takes out of the stored plan all that rests on a withdrawn decision.
// It needs neither the forge nor git, so it is for when no new plan can be made.
func (c *Control) honourWithdrawals(ctx context.Context, pull store.Pull) (store.Pull, error) {
	decisions, err := c.Store.Decisions(ctx, pull.ID)
	if err != nil || pull.Plan.Job == nil {
		return pull, err
	}
	job, standing := *pull.Plan.Job, decisions.Items(store.Accept)
	job.Accept = slices.DeleteFunc(slices.Clone(job.Accept), func(id string) bool { return !slices.Contains(standing, id) })
	if pull.Plan.Job = &job; unallowed(pull, decisions) {
		pull.Plan = store.Plan{Unallowed: true}
	}
	return pull, c.Store.SavePull(ctx, pull)
}

func unallowed(pull store.Pull, decisions store.Decisions) bool {
	return pull.Fork && !slices.Contains(decisions.Items(store.Allow), pull.Head)
}

// recordCommands makes a decision of each command that counts, and withdraws those
// whose command no longer does.
func (c *Control) recordCommands(ctx context.Context, pull store.Pull, commands forge.Commands) error {
	type word struct {
		kind    store.Kind
		item    string
		comment int64
	}
	before, err := c.Store.Decisions(ctx, pull.ID)
	if err != nil {
		return err
	}
	standing, given := map[word]int64{}, map[word]bool{}
	for _, d := range before {
		if d.Comment != 0 && d.Withdrawn.IsZero() {
			standing[word{d.Kind, d.Item, d.Comment}] = d.ID
		}
	}
	for _, command := range commands {
		w := word{store.Kind(command.Verb), command.ID, command.Comment}
		if command.Refused != "" || given[w] {
			continue
		}
		if given[w] = true; standing[w] == 0 {
			err = errors.Join(err, c.decide(ctx, pull, store.Decision{Kind: w.kind, Item: w.item, By: command.By.Login, Comment: w.comment}))
		}
	}
	for w, id := range standing {
		if !given[w] {
			err = errors.Join(err, c.Store.Withdraw(ctx, pull.ID, id))
		}
	}
	return err
}

func (c *Control) decide(ctx context.Context, pull store.Pull, d store.Decision) error {
	err := c.Store.Decide(ctx, pull, d)
	if err == nil {
		c.Log.Info("decision", "pull", pull.ID, "commit", pull.Head, "kind", d.Kind, "item", d.Item, "by", d.By)
	}
	return err
}

// plan settles what may run for an open pull request. A fork's commit is not even
// fetched until it has been allowed.
func (c *Control) plan(ctx context.Context, pull store.Pull, decisions store.Decisions, since time.Time) (store.Plan, error) {
	if unallowed(pull, decisions) {
		return store.Plan{Unallowed: true}, nil
	}
	tip, err := c.Mirror.Tip(ctx, pull.Target, since)
	if err != nil {
		return store.Plan{}, err
	}
	trusted, err := c.contractAt(ctx, tip)
	if err != nil {
		return store.Plan{}, err
	}
	plan := trusted.plan
	if trusted.invalid != "" {
		return store.Plan{Obstacle: fmt.Sprintf("Only the proof files on %s are trusted, and %s", pull.Target, trusted.invalid)}, nil
	}
	if err := c.Mirror.Keep(ctx, pull.Head, pull.Ref); err != nil {
		return plan, err
	}
	job := engine.Job{Head: pull.Head, Trust: tip, Accept: decisions.Items(store.Accept), Secrets: !pull.Fork, Owner: pull.Author.Login}
	if was := pull.Plan.Job; was != nil && was.Head == job.Head && was.Trust == tip {
		job.Base, plan.Job, plan.Behind, plan.Writers = was.Base, &job, pull.Plan.Behind, pull.Plan.Writers
		return plan, nil
	}
	if job.Base, err = c.Mirror.MergeBase(ctx, tip, pull.Head); errors.Is(err, mirror.ErrUnrelated) {
		return store.Plan{Obstacle: "The change shares no history with " + pull.Target + "."}, nil
	} else if err != nil {
		return plan, err
	}
	// A merge shows in git before the forge tells of it. The base stays what it was.
	if was := pull.Plan.Job; job.Base == job.Head && was != nil && was.Head == job.Head {
		job.Base, job.Trust, pull.Plan.Job = was.Base, was.Trust, &job
		return pull.Plan, nil
	}
	if !c.Numbered {
		if plan.Writers, err = c.Mirror.Authors(ctx, tip, pull.Head); err != nil {
			return plan, err
		}
	}
	atBase, err := c.contractAt(ctx, job.Base)
	plan.Job, plan.Behind = &job, atBase.plan.Proof != plan.Proof
	return plan, err
}
