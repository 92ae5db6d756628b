package publish

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/forge/mirror"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

// A Publisher speaks for one project on one pull request.
type Publisher struct {
	Job   Job
	Forge forge.Forge
	// Name signs the comment and the status, and Folder is the manifest's within the repository.
	Name, Folder string
	// Targets are patterns for the branches, beside the default one, whose proof files may be given secrets.
	Targets []string
	// NoStatus leaves the commit unmarked, where the job's own result is the gate.
	NoStatus bool
	// Scratch is a folder for a private copy of the repository.
	Scratch string

	pull     forge.Pull
	comments []forge.Comment
	commands forge.Commands
	copy     *mirror.Mirror
	// note ends the comment.
	note string
}

// A Refusal says why a run cannot stand for a pull request. Any other error is the forge's or the machine's.
type Refusal struct{ error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// A Result is what was put on a pull request.
type Result struct {
	Pull    string         `json:"pull"`
	URL     string         `json:"url"`
	Head    string         `json:"head"`
	Run     string         `json:"run,omitempty"`
	Verdict record.Verdict `json:"verdict"`
	Summary string         `json:"summary"`
	// Status is the name of the commit's status, if it was given one.
	Status string `json:"status,omitempty"`
}

// refresh asks the forge how things stand.
func (p *Publisher) refresh(ctx context.Context) error {
	if err := p.readPull(ctx); err != nil {
		return err
	}
	return p.readComments(ctx)
}

func (p *Publisher) readPull(ctx context.Context) error {
	const patience = 3 // seconds for which the API may lag behind the event of a push
	for waited := 0; ; waited++ {
		pull, err := p.Forge.Pull(ctx, p.Job.Pull)
		switch {
		case err != nil:
			return fmt.Errorf("read pull request %s: %w", p.Job.Pull, err)
		case pull.State != forge.Open:
			return refuse("pull request %s is %s", pull.ID, pull.State)
		case p.Job.Head == "" || p.Job.Head == pull.Head:
			p.pull = pull
			return nil
		case waited == patience: // one commit's job must not pass on another's merits
			return refuse("this job is for commit %.10s, and the pull request is at %.10s; see that commit's job", p.Job.Head, pull.Head)
		}
		time.Sleep(time.Second)
	}
}

func (p *Publisher) readComments(ctx context.Context) (err error) {
	if p.comments, err = p.Forge.Comments(ctx, p.pull); err == nil {
		p.commands, err = forge.ReadCommands(ctx, p.Forge, p.pull, p.comments)
	}
	return err
}

// Accepted returns the ids that maintainers have accepted.
func (p *Publisher) Accepted(ctx context.Context) ([]string, error) {
	err := p.refresh(ctx)
	return append([]string{}, p.commands.Counted(forge.Accept)...), err
}

// Publish puts a run on the pull request, unless it is of another commit, or rests on
// anything but the target's proof files and the maintainers' comments.
func (p *Publisher) Publish(ctx context.Context, r *record.Record) (Result, error) {
	if err := p.refresh(ctx); err != nil {
		return Result{}, err
	}
	status, err := forge.Judged(p.Name, p.pull, r, p.Job.URL)
	if err != nil {
		return Result{}, refuse("%w; verify that commit, with --head %s", err, p.pull.Head)
	}
	for _, id := range r.Trust.Accepted {
		if !slices.Contains(p.commands.Counted(forge.Accept), id) {
			return Result{}, refuse("the run accepts %s, and no maintainer's comment does; take --accept from proofrig publish --accepted", id)
		}
	}
	tip, err := p.target(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := p.checkTrust(ctx, r, tip); err != nil {
		return Result{}, err
	}
	start, err := p.copy.MergeBase(ctx, tip, p.pull.Head) // the run's base may be a later one
	if err != nil {
		return Result{}, err
	}
	newer, err := p.moved(ctx, r.Trust.Files, start, tip)
	if err != nil {
		return Result{}, err
	}
	// To accept would take the target's newer rules out of the run, though the merge would keep them.
	if newer != "" && len(r.Trust.Accepted) > 0 {
		return Result{}, refuse("%s has changed on %s since the branch left it, so no acceptance counts; merge or rebase", newer, p.pull.Target)
	}
	body := report.Markdown(r) + p.hint(r, newer != "")
	if p.Job.URL != "" {
		body += "\n[The report and the signed evidence](<" + p.Job.URL + ">)\n"
	}
	return p.say(ctx, Result{Run: r.ID, Verdict: r.Verdict, Summary: r.Summary}, body, status)
}

// hint says what to do about open review items.
func (p *Publisher) hint(r *record.Record, behind bool) string {
	switch accept := forge.AcceptHint(r); {
	case accept == "":
		return ""
	case behind:
		return forge.BehindHint(p.pull.Target)
	case p.Job.Kind == "gitlab":
		return accept + "\nThen run the job again, as a comment starts no pipeline.\n"
	default:
		return accept
	}
}

// say tries every place, so that a token that may not comment still leaves a summary.
func (p *Publisher) say(ctx context.Context, result Result, body string, status forge.Status) (Result, error) {
	body += p.note + p.commands.Refusals()
	if result.Pull, result.URL, result.Head = p.pull.ID, p.pull.URL, p.pull.Head; !p.NoStatus {
		result.Status = forge.Context(p.Name, p.pull)
	}
	return result, errors.Join(p.summarise(body), forge.Announce(ctx, p.Forge, p.pull, p.comments, p.Name, body), p.mark(ctx, p.pull, status))
}

func (p *Publisher) mark(ctx context.Context, pull forge.Pull, status forge.Status) error {
	if p.NoStatus {
		return nil
	}
	status.Context, status.URL = forge.Context(p.Name, pull), p.Job.URL
	return forge.Mark(ctx, p.Forge, pull, status)
}

func (p *Publisher) summarise(body string) error {
	if p.Job.Summary == "" {
		return nil
	}
	file, err := os.OpenFile(p.Job.Summary, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(body + "\n")
	return errors.Join(err, file.Close())
}
