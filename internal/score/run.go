package score

import (
	"slices"
	"strings"
	"time"

	"proofrig/internal/record"
)

// A Run is the little of a record that a score needs, so that thousands fit in memory.
type Run struct {
	id, project        string
	branch, base, tree string
	task               string
	start, end         time.Time
	verdict            record.Verdict
	provisioning       time.Duration
	// partial says that some criteria were left out.
	partial bool
	// unjudged says that a person stopped it, or asked for no verdict.
	unjudged bool
	accepted []string
	causes   []Cause
	session  *session
}

// A session is an agent's work, as far as one of its runs knew.
type session struct {
	id      string
	purpose record.Purpose
	rounds  int
	usage   record.Usage
	end     record.EndReason
}

// Summarise reduces a record. It is not ok for a replay, which is no work on a change.
func Summarise(r *record.Record) (run Run, ok bool) {
	total := time.Duration(r.Timings["total"]) * time.Millisecond
	identity := r.Environment
	run = Run{
		id: r.ID, project: r.Project, branch: identity.Branch, tree: identity.Head.Tree, task: r.Task,
		start: identity.StartedAt, end: identity.StartedAt.Add(total), verdict: r.Verdict, provisioning: min(provisioning(r), total),
		partial:  slices.ContainsFunc(r.Review, func(item record.ReviewItem) bool { return item.Kind == record.Partial }),
		accepted: r.Trust.Accepted, unjudged: r.CalledOff(),
	}
	if identity.Base != nil {
		run.base = identity.Base.Commit
	}
	if s := r.Session; s != nil {
		if run.session = (&session{id: s.ID, purpose: s.Purpose, rounds: len(s.Rounds), usage: s.Usage}); s.End != nil {
			run.session.end = s.End.Reason
		}
	}
	if run.judges() {
		run.causes = causesOf(r)
	}
	if r.Session != nil && r.Session.End != nil {
		if cause := endCause(r); cause.File != "" {
			run.causes = append(run.causes, cause)
		}
	}
	return run, r.Trust.Source != record.TrustBundle
}

// judges reports whether the verdict is about a change. A baseline is meant to fail,
// and a rerun can at best be partial.
func (r Run) judges() bool {
	if r.session == nil || r.unjudged {
		return !r.unjudged
	}
	return r.session.purpose != record.Baseline && (r.session.purpose != record.Rerun || r.verdict != record.NeedsReview)
}

// provisioning is the time spent on what a cache spares later runs: readying the tools and
// databases, installing, and building the base. The revisions do so side by side, so the longer counts.
func provisioning(r *record.Record) time.Duration {
	var longest int64
	for _, revision := range r.Revisions {
		var ms int64
		for _, command := range revision.Commands {
			what := command.Name[strings.LastIndexByte(command.Name, ' ')+1:] // that of a source begins with its name
			if !command.Cached && !strings.HasPrefix(command.Name, "check ") && (what == "install" || what == "build" && revision.Name == "base") {
				ms += command.MS
			}
		}
		longest = max(longest, ms)
	}
	return time.Duration(r.Timings["services"]+longest) * time.Millisecond
}
