package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/forge"
	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/report"
	"proofrig/internal/serve/site"
	"proofrig/internal/serve/store"
)

// A Standing is all that is known of a pull request at one moment.
type Standing struct {
	store.Pull
	Runs      []store.Run
	Decisions store.Decisions
	// Run is the one that speaks for it, if any does.
	Run *store.Run
}

// Standing gathers a pull request's.
func (c *Control) Standing(ctx context.Context, pull store.Pull) (s Standing, err error) {
	s.Pull = pull
	if s.Runs, err = c.Store.Runs(ctx, pull.ID); err != nil {
		return s, err
	}
	s.Run = Current(pull, s.Runs)
	s.Decisions, err = c.Store.Decisions(ctx, pull.ID)
	return s, err
}

// Record returns the record of the run that speaks for a pull request, or nil.
func (c *Control) Record(s Standing) (*record.Record, error) {
	if s.Run == nil || s.Run.State != store.Done {
		return nil, nil
	}
	return history.Read(c.Bundle(s.Pull, s.Run.ID))
}

// Overtaken reports whether the pull request ended otherwise than it was last judged, as
// at a later commit. The run and the sign-offs then speak for their commit alone.
func (s Standing) Overtaken() bool { return s.State != forge.Open && s.Plan.Obstacle != "" }

// SignOff returns the words of product owners that stand, and what they come to.
func (s Standing) SignOff() (words store.Decisions, result store.Kind) {
	if s.Overtaken() {
		return nil, ""
	}
	return s.Decisions.SignOff(s.Push)
}

// Headline says where a pull request stands, in a word or two and in a sentence.
func (s Standing) Headline() (word, sentence string) {
	switch {
	case s.Overtaken():
		return "unverified", s.Plan.Obstacle
	case s.Run != nil && s.Run.State == store.Done:
		return string(s.Run.Verdict), s.Run.Summary
	case s.Run != nil && s.Run.State == store.Broken:
		return string(record.VerdictBlocked), s.Run.Summary
	case s.State != forge.Open:
		return "unverified", "It was " + string(s.State) + " before there was a verdict."
	case s.Plan.Unallowed:
		return "waiting", "This commit is from a fork. Nothing runs until a maintainer allows it."
	case s.Plan.Job == nil && s.Plan.Obstacle != "":
		return string(record.VerdictBlocked), s.Plan.Obstacle
	case s.Run != nil && s.Run.State == store.Running:
		return "running", "The commit is being verified."
	default:
		return "queued", "The commit is waiting for its turn."
	}
}

// announce writes the comment and the statuses, where they differ from what is there.
// Unless the plan is fresh, it may take a "verified" away and never gives one.
// With seen nil, it leaves the comment alone.
func (c *Control) announce(ctx context.Context, pull store.Pull, seen *conversation, fresh bool) error {
	s, err := c.Standing(ctx, pull)
	if err != nil {
		return err
	}
	r, err := c.Record(s)
	verified := r != nil && r.Verdict == record.Verified
	switch {
	case err != nil || verified && !fresh:
		return err
	case verified && s.State != forge.Open:
		if err := c.confirm(ctx, &s); err != nil {
			return err
		}
	}
	if !verified || !s.Overtaken() {
		err = c.mark(ctx, s, r)
	}
	if seen == nil {
		return err
	}
	return errors.Join(err, forge.Announce(ctx, c.Forge, pull.Pull, seen.comments, c.Name, c.comment(s, r)+seen.commands.Refusals()))
}

// confirm lets a closed pull request keep "verified" only if it was given that while open.
// No plan is made once it is closed, so one that was withheld must stay so.
func (c *Control) confirm(ctx context.Context, s *Standing) error {
	if s.Overtaken() || !c.Numbered { // a plain remote has no statuses
		return nil
	}
	present, err := c.Forge.Statuses(ctx, s.Pull.Pull)
	if err != nil || slices.ContainsFunc(present, func(status forge.Status) bool {
		return status.Context == forge.Context(c.Name, s.Pull.Pull) && status.State == forge.Success
	}) {
		return err
	}
	s.Plan.Obstacle = "It ended before its verdict could be confirmed."
	return c.Store.SavePull(ctx, s.Pull)
}

func (c *Control) mark(ctx context.Context, s Standing, r *record.Record) error {
	speaker, err := c.Store.Speaker(ctx, s.Head, s.Target)
	if err != nil && !errors.Is(err, store.ErrNotFound) || err == nil && speaker != s.ID {
		return err
	}
	word, sentence := s.Headline()
	verdict := forge.Status{Context: forge.Context(c.Name, s.Pull.Pull), State: forge.Pending, Description: word + ": " + sentence, URL: c.Site.Page(s.Name)}
	switch {
	case r != nil:
		if verdict, err = forge.Judged(c.Name, s.Pull.Pull, r, verdict.URL); err != nil {
			return err
		}
	case word == string(record.VerdictBlocked):
		verdict.State, verdict.Description = forge.Error, "blocked: the commit could not be verified"
	case s.State != forge.Open:
		verdict.State = forge.Error
	default: // one text, as each change of it would be one more status
		verdict.Description = map[bool]string{true: "waiting for a maintainer to allow this commit", false: "being verified"}[s.Plan.Unallowed]
	}
	// A commit that was signed off can become the head again, and must not keep its mark.
	if !s.Plan.SignOff && !slices.ContainsFunc(s.Decisions, store.Decision.IsSignOff) {
		return forge.Mark(ctx, c.Forge, s.Pull.Pull, verdict)
	}
	signOff := forge.Status{Context: forge.Context(c.Name+"/sign-off", s.Pull.Pull), State: forge.Pending, Description: "waiting for a product owner", URL: verdict.URL}
	if words, result := s.Decisions.SignOff(s.Push); result != "" {
		decisive := words[slices.IndexFunc(words, func(d store.Decision) bool { return d.Kind == result })]
		signOff.State = map[store.Kind]forge.State{store.Approve: forge.Success, store.Reject: forge.Failure}[result]
		signOff.Description = Past(result) + " by " + decisive.By
	}
	return forge.Mark(ctx, c.Forge, s.Pull.Pull, verdict, signOff)
}

// Past is the word for a decision that has been made.
func Past(kind store.Kind) string {
	return map[store.Kind]string{store.Accept: "accepted", store.Allow: "allowed", store.Approve: "signed off", store.Reject: "rejected"}[kind]
}

// comment depends on nothing that changes as a preview sleeps and wakes.
func (c *Control) comment(s Standing, r *record.Record) string {
	word, sentence := s.Headline()
	if s.Overtaken() {
		r = nil
	} else if s.Run != nil && s.Run.State == store.Broken { // the error may name the server's files
		sentence = "The commit could not be verified. The dashboard says why."
	}
	heading, rest := "## proofrig: "+word+"\n", "\n"+report.Escape(sentence, 2000)+"\n"
	if r != nil {
		heading, rest, _ = strings.Cut(report.Markdown(r), "\n")
		heading += "\n"
	}
	text := heading + "\n" + c.links(s) + "\n"
	if s.Plan.Note != "" && s.State == forge.Open {
		text += "\n**To try it:** " + report.Escape(s.Plan.Note, 1000) + "\n"
	}
	text += people(s, r) + rest
	switch {
	case s.State != forge.Open:
	case s.Plan.Unallowed:
		text += "\nA maintainer who has read it can let it run, without secrets, with a comment:\n\n```\n/proofrig allow " + s.Head + "\n```\n"
	case s.Plan.Behind:
		text += forge.BehindHint(s.Target)
	case r != nil:
		text += forge.AcceptHint(r)
	}
	return text
}

func (c *Control) links(s Standing) string {
	links := []string{fmt.Sprintf("Commit `%.10s`", s.Head)}
	if s.Overtaken() {
		links[0] = fmt.Sprintf("Last looked at commit `%.10s`", s.Head)
	}
	path := cmp.Or(s.Plan.Open, "/")
	switch {
	case s.Plan.Job == nil || !s.Plan.Previewed:
	case s.State != forge.Open:
		links = append(links, "the preview is gone, and the dashboard can revive it")
	case c.Pool.Status(s.Name).Failure != "":
		links = append(links, fmt.Sprintf("[the preview could not start](%s/logs)", c.Site.Page(s.Name)))
	default:
		links = append(links, fmt.Sprintf("**[Open the preview](%s%s)** · [Base](%s%[2]s)", c.Site.Preview(s.Name), path, c.Site.Preview(s.Name+site.BaseSuffix)))
	}
	if s.Run != nil && s.Run.State == store.Done {
		links = append(links, fmt.Sprintf("[Report](%s/runs/%d/%s)", c.Site.Page(s.Name), s.Run.ID, report.PageFile))
	}
	return strings.Join(append(links, fmt.Sprintf("[Dashboard](%s)", c.Site.Page(s.Name))), " · ")
}

// people says who has signed off, and who has accepted the review items of a record, if there is one.
func people(s Standing, r *record.Record) (text string) {
	const most = 5
	words, _ := s.SignOff()
	for _, d := range words[:min(len(words), most)] {
		text += fmt.Sprintf("\n**Sign-off:** %s by %s%s\n", Past(d.Kind), report.Escape(d.By, 100), strings.TrimSuffix(": "+report.Escape(d.Reason, 500), ": "))
	}
	if len(words) == 0 && slices.ContainsFunc(s.Decisions, store.Decision.IsSignOff) {
		text += "\n**Sign-off:** it lapsed with a later push\n"
	}
	var names []string
	for _, d := range s.Decisions {
		counts := d.Kind == store.Accept && d.Withdrawn.IsZero() && r != nil && slices.Contains(r.Trust.Accepted, d.Item)
		if name := report.Escape(d.By, 100); counts && !slices.Contains(names, name) && len(names) < most {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		text += "\n**Review items accepted by:** " + strings.Join(names, ", ") + "\n"
	}
	return text
}
