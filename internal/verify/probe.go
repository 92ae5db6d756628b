package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"proofrig/internal/build"
	"proofrig/internal/probe"
	"proofrig/internal/record"
	"proofrig/internal/report"
)

// DefaultProbeTime is how long --probe may take, unless the caller says.
const DefaultProbeTime = 5 * time.Minute

var (
	errProbeTime = errors.New("--probe ran out of time")
	errNoticed   = errors.New("another criterion has noticed")
)

// A prober undoes hunks of the head, and sees whether a criterion notices.
type prober struct {
	*run
	change probe.Change
	// witnesses pass on the head. Those that tell it from the base come first.
	witnesses []*criterion
}

// probe gives every hunk a status. Whatever stops it, the hunks that are left say so.
func (r *run) probe(ctx context.Context) (err error) {
	if r.trust.Base == nil {
		return nil
	}
	p := &prober{run: r, change: probe.Change{Repo: r.project.Repo, Base: r.trust.Base, Head: r.head.tree}}
	if r.hunks, err = p.change.Hunks(ctx); err != nil {
		return err
	}
	visible := build.Visible(r.project.Dir, r.trust.Base, r.head.tree)
	var open []*probe.Hunk
	for _, h := range r.hunks {
		if _, isProof := r.trust.Files[h.Path]; h.Status == "" && (isProof || !visible(h.Path)) {
			h.Status, h.Reason = record.NotProbed, "it is in a proof file"
		} else if h.Status == "" {
			open = append(open, h)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.ProbeTime, errProbeTime)
	defer cancel()
	left := p.chooseWitnesses()
	if left == nil {
		left = p.probeAll(ctx, open)
	}
	for _, h := range open {
		if h.Status == "" {
			h.Status, h.Reason, r.unprobed = record.NotProbed, left.Error(), left
		}
	}
	return nil
}

func (p *prober) chooseWitnesses() error {
	var later []*criterion
	for _, c := range p.criteria {
		switch head, base := p.standings(c); {
		case c.Has("skip"), c.Has("pending") && head.outcome == record.Failed:
		case head.outcome != record.Passed && head.outcome != record.Flaky:
			return errors.New("the head does not pass as it is")
		case head.outcome == record.Flaky: // it could fail by chance
		case base.outcome == record.Failed:
			p.witnesses = append(p.witnesses, c)
		default:
			later = append(later, c)
		}
	}
	p.witnesses = append(p.witnesses, later...)
	return nil
}

// probeAll tries each hunk alone. Those of a file that do not build apart, such as
// an import and its use, are then tried together.
func (p *prober) probeAll(ctx context.Context, hunks []*probe.Hunk) error {
	for _, h := range hunks {
		if err := p.try(ctx, h.String(), []*probe.Hunk{h}); err != nil {
			return err
		}
	}
	hunks = slices.DeleteFunc(slices.Clone(hunks), func(h *probe.Hunk) bool { return h.Status != record.NotSeparable })
	for len(hunks) > 0 {
		end := 1
		for end < len(hunks) && hunks[end].Path == hunks[0].Path {
			end++
		}
		if end > 1 {
			if err := p.try(ctx, hunks[0].Path, hunks[:end]); err != nil {
				p.unprobed = err
				return err
			}
		}
		hunks = hunks[end:]
	}
	return nil
}

func (p *prober) try(ctx context.Context, name string, hunks []*probe.Hunk) error {
	var found record.Hunk
	err := p.work("probe", name, func() error {
		tree, err := p.change.Without(ctx, hunks)
		if err != nil {
			return err
		}
		v := p.head.aside("probe")
		v.tree, v.start = tree, start{}
		if p.build(ctx, v, func(job *build.Job) (*build.Workspace, error) {
			return job.Head(ctx, job.Borrowed(ctx, p.head.tree, p.head.workspace))
		}) {
			p.bringUp(ctx, v)
		}
		defer func() { p.tidy(v.start.discard()) }()
		switch outcomeOf(v.err) {
		case record.Passed:
			found, err = p.notice(ctx, v, hunks[0].Path)
		case record.Failed:
			found = record.Hunk{Status: record.NotSeparable, Reason: "without it: " + v.err.Error()}
		default:
			err = v.err
		}
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%s could not be probed: %w", name, err)
	}
	if len(hunks) > 1 && found.Status != record.NotSeparable {
		found.Reason = fmt.Sprintf("%d hunks of this file do not build apart, and were undone together", len(hunks))
	}
	for _, h := range hunks {
		h.Status, h.Criterion, h.Reason = found.Status, found.Criterion, found.Reason
	}
	return nil
}

// notice runs the criteria that may be about a file, until one fails for certain.
func (p *prober) notice(ctx context.Context, v *revision, file string) (found record.Hunk, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	found.Status = record.Unproven
	var wg sync.WaitGroup
	var mu sync.Mutex
	for _, c := range p.witnesses {
		if !p.mayConcern(c, file) {
			continue
		}
		for _, d := range c.draws {
			p.inSlot(ctx, &wg, func() {
				s := standCase(p.runCase(ctx, v, c, d), c.Races)
				mu.Lock()
				defer mu.Unlock()
				if s.outcome == record.Failed && found.Criterion == "" {
					found = record.Hunk{Status: record.Proven, Criterion: report.Label(c.ID.Value, c.proposed)}
					cancel(errNoticed)
				} else if s.outcome == record.Blocked && ctx.Err() == nil {
					err = errors.New(s.culprit.Failure.Observed)
				}
			})
		}
	}
	if wg.Wait(); found.Criterion != "" {
		return found, nil
	}
	return found, err
}

func (r *run) reviewHunks() {
	for _, h := range r.hunks {
		if r.record.Hunks = append(r.record.Hunks, h.Hunk); h.Status == record.Unproven {
			r.flag(record.UnprovenHunk, h.Path, fmt.Sprintf("Every criterion still passes without %s (+%d −%d). Add one that needs it, or take it out.", h, h.Added, h.Removed), h.String())
		}
	}
	if r.unprobed != nil {
		r.flag(record.Partial, "", "Some hunks were not probed: "+r.unprobed.Error()+".", "--probe")
	}
}
