package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"proofrig/internal/bundle"
	"proofrig/internal/dirtree"
	"proofrig/internal/history"
	"proofrig/internal/probe"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/runtime/choose"
)

// A run is the state of one verification.
type run struct {
	Options
	*plan
	record   *record.Record
	scratch  string
	history  history.History
	bundle   *bundle.Writer
	redactor *redact.Redactor
	room     *dirtree.Gauge

	// worker is set if the run is a shard of another.
	worker *worker

	rig   *rig
	slots *slots
	// elastic says that forks may start ahead of their turn.
	elastic    bool
	reuse      *reuse
	head, base *revision
	// others are the revisions that criteria start on or deploy, by name.
	others      map[string]*revision
	baseSources trees
	checks      []*check
	upgrade     *upgrade
	hunks       []*probe.Hunk
	// unprobed is why --probe did not finish.
	unprobed error

	mu sync.Mutex
	// trouble is what kept the rig as a whole from its work.
	trouble error
	// proposals are the baselines that --update is to write, and updated those that it has.
	proposals map[author]map[string][]byte
	updated   []string
	kept      []Kept
}

// Run verifies a change, and returns the record and the folder of its bundle.
// If ctx ends, it stops at once and the record says so. An error means that
// there is no bundle.
func Run(ctx context.Context, options Options) (*record.Record, string, error) {
	if choose.Inside() {
		return nil, "", UsageError{errors.New("verify cannot be called from inside a verification")}
	}
	if err := cmp.Or(options.checkUpdate(), options.checkSpread()); err != nil {
		return nil, "", UsageError{err}
	}
	started := time.Now()
	seedGiven := options.Seed != ""
	options.ProbeTime = cmp.Or(options.ProbeTime, DefaultProbeTime)
	options.Seed = cmp.Or(options.Seed, newSeed())
	execute := (*run).delegate
	if options.Spread == nil {
		execute = (*run).execute
	}
	// This comes first, so that no earlier verdict is left there if anything below fails.
	if options.Out != "" {
		if err := bundle.Claim(options.Out); err != nil {
			return nil, "", refusal(fmt.Errorf("--out: %w", err), options.Home.Cache)
		}
	}
	scratch, err := options.Home.NewScratch()
	if err != nil {
		return nil, "", err
	}
	cleanScratch := sync.OnceValue(scratch.Close)
	handedOver := false
	defer func() {
		if !handedOver {
			_ = cleanScratch()
		}
	}()

	// An interrupted run still says what it was about, so this part is not cut short.
	p, err := newPlan(context.WithoutCancel(ctx), options, scratch.Dir)
	if err != nil {
		return nil, "", refusal(err, scratch.Dir)
	}
	r := &run{Options: options, plan: p, scratch: scratch.Dir, history: history.History{State: options.Home.State}, redactor: p.newRedactor()}
	id, hold, err := r.history.Begin(started)
	if err != nil {
		return nil, "", err
	}
	defer hold.Close()
	dir := r.history.Dir(id)
	r.bundle, r.record = bundle.NewWriter(dir, r.redactor), r.newRecord(ctx, id, started)
	r.recordDecisions(ctx)
	r.planDraws(seedGiven)
	r.took("source", started)

	ctx, stopTimer := r.limitTime(r.watchRoom(ctx), started)
	r.guarded(func() { execute(r, ctx) })
	stopTimer()
	r.room.Stop()
	if ctx.Err() == nil {
		r.fail(r.writeBaselines())
	}
	r.cleanUp(cleanScratch)
	if err := r.conclude(context.Cause(ctx)); err != nil {
		return nil, "", err
	}
	r.mentionBaselines()
	r.took("total", started)
	if r.Attach != nil {
		redact.Value(r.redactor, r.record)
		r.Attach(r.record, r.bundle)
	}
	if err := r.bundle.Seal(r.record, p.inputs, p.key); err != nil {
		return nil, "", fmt.Errorf("write the bundle: %w", err)
	}
	if options.Out != "" {
		if err := bundle.Export(dir, options.Out); err != nil {
			return nil, "", fmt.Errorf("copy the bundle from %s: %w", dir, err)
		}
	}
	handedOver = r.handOver(cleanScratch)
	return r.record, cmp.Or(options.Out, dir), nil
}

func newSeed() string { return strings.ToLower(rand.Text()[:10]) }

func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trouble = cmp.Or(r.trouble, err)
}

// guarded turns a crash into a blocked run, with its evidence so far.
func (r *run) guarded(work func()) {
	defer func() {
		if crash := recover(); crash != nil {
			r.fail(fmt.Errorf("proofrig crashed; please report this: %v\n%s", crash, debug.Stack()))
		}
	}()
	work()
}

func (r *run) spawn(wg *sync.WaitGroup, work func()) { wg.Go(func() { r.guarded(work) }) }

func (r *run) emit(event Event) {
	if r.Progress != nil {
		r.Progress(event)
	}
}

// work reports and times one stage.
func (r *run) work(revision, what string, do func() error) error {
	start := time.Now()
	r.emit(Event{Revision: revision, What: what})
	err := r.unlessFull(do())
	r.emit(Event{Revision: revision, What: what, Outcome: outcomeOf(err), Elapsed: time.Since(start)})
	r.took(strings.TrimSpace(revision+" "+what), start)
	return err
}

func (r *run) took(what string, since time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Timings[strings.ReplaceAll(what, " ", "_")] += time.Since(since).Milliseconds()
}
