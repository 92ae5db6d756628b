package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"proofrig/internal/bundle"
	"proofrig/internal/cache"
	"proofrig/internal/home"
	"proofrig/internal/record"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/trust"
)

// A worker is what a run knows when it is a shard of another.
type worker struct {
	*order
	line *line
	// trees holds each tree that the order names, by its label.
	trees map[*source.Label]*source.Tree
	// exchange is nil if there is no store.
	exchange *cache.Exchange
	began    time.Time

	mu       sync.Mutex
	shared   bool
	unshared error
}

// A Station is the machine that a worker runs on.
type Station struct {
	// Home must be the same path for every worker of a run.
	Home home.Dirs
	// Version is this program's.
	Version string
	// Sound returns an error if the machine has done something that the app could be blamed for.
	Sound func() error
}

// takeOrder reads all that a run sends before Go. The caller must close the scratch folder.
func takeOrder(ctx context.Context, conn io.ReadWriter, dirs home.Dirs) (w *worker, scratch *home.Scratch, parcel string, err error) {
	w = &worker{line: newLine(conn, maxFromRun), trees: map[*source.Label]*source.Tree{}, began: time.Now()}
	first, err := w.line.receive()
	if w.order = first.Order; err != nil || w.order == nil {
		return nil, nil, "", fmt.Errorf("read the order: %w", cmp.Or(err, errors.New("something else came")))
	}
	if scratch, err = dirs.NewScratch(); err != nil {
		return nil, nil, "", err
	}
	if parcel, err = w.awaitGo(ctx, dirs, scratch.Dir); err != nil {
		return nil, nil, "", errors.Join(err, scratch.Close())
	}
	return w, scratch, parcel, nil
}

// Work runs the shard that is ordered over conn, and returns nil once its result has been
// taken. If the connection or ctx ends first, it stops and says nothing, since work that is
// cut short must not be taken for a result.
func Work(ctx context.Context, conn io.ReadWriter, station Station) error {
	w, scratch, parcel, err := takeOrder(ctx, conn, station.Home)
	if err != nil {
		return err
	}
	cleanScratch := sync.OnceValue(scratch.Close)
	defer func() { _ = cleanScratch() }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	taken := make(chan error, 1)
	go func() {
		m, err := w.line.receive()
		if err == nil && !m.Done {
			err = errors.New("an unexpected message came")
		}
		cancel(ErrInterrupted)
		taken <- err
	}()

	r, err := w.open(ctx, parcel, scratch.Dir, station)
	found := &result{Trouble: faultOf(err)}
	if err == nil {
		r.guarded(func() { r.execute(ctx) })
		r.identify()
		r.cleanUp(cleanScratch)
		found = w.resultOf(r)
	}
	if err := cmp.Or(context.Cause(ctx), station.Sound()); err != nil {
		return err
	}
	if err := w.line.send(message{Result: found}); err != nil {
		return err
	}
	return <-taken
}

// awaitGo takes in the parcel, and what the store has.
func (w *worker) awaitGo(ctx context.Context, dirs home.Dirs, scratch string) (parcel string, err error) {
	if w.Store != nil {
		w.exchange = &cache.Exchange{Dir: dirs.Layers(), Store: w.Store.Store(), Scratch: scratch}
	}
	file, err := os.Create(filepath.Join(scratch, "parcel.tar"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	for {
		m, err := w.line.receive()
		switch {
		case err != nil:
		case m.Go:
			return file.Name(), nil
		case m.Fetch != nil && w.exchange != nil:
			w.unshared = w.exchange.Fetch(ctx, m.Fetch) // it can make for itself what it could not fetch
		default:
			_, err = file.Write(m.Parcel)
		}
		if err != nil {
			return "", err
		}
	}
}

func (w *worker) open(ctx context.Context, parcel, scratch string, station Station) (*run, error) {
	if w.Protocol != workProtocol || w.Version != station.Version {
		return nil, fmt.Errorf("the worker is proofrig %s, and the run is %s; use a worker image of the same version", station.Version, w.Version)
	}
	p, err := w.plan(ctx, parcel, scratch)
	if err != nil {
		return nil, err
	}
	r := &run{
		Options: Options{
			Home: station.Home, Runtime: choose.Wish{InPod: true}, Seed: w.Seed, Retries: w.Retries, Jobs: w.Jobs, NoBase: w.NoBase, NoSecrets: w.NoSecrets,
			Reveal: w.Reveal, Probe: w.Probe, ProbeTime: w.ProbeTime, Allow: w.Allowed,
			Progress: func(event Event) { _ = w.line.send(message{Event: &event}) }, // a broken line ends the work
		},
		plan: p, scratch: scratch, worker: w, redactor: p.newRedactor(),
		record: &record.Record{Timings: map[string]int64{}, Environment: record.Environment{Platform: platform(), Services: map[string]record.Service{}}},
	}
	r.bundle = bundle.NewRelay(shardFolder(w.Shard), r.redactor, func(name string, data []byte) {
		_ = w.line.send(message{Artifact: &artifact{name, data}})
	})
	return r, nil
}

func shardFolder(shard int) string { return fmt.Sprint("shard-", shard+1) }

func (w *worker) plan(ctx context.Context, parcel, scratch string) (*plan, error) {
	file, err := os.Open(parcel)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	repo, err := source.Unparcel(ctx, file, w.Head.ID, scratch)
	if err != nil {
		return nil, fmt.Errorf("read the trees: %w", err)
	}
	labels := []*source.Label{w.Head, w.Base}
	for _, named := range []map[string]*source.Label{w.Sources, w.BaseSources, w.Refs} {
		for _, label := range named {
			labels = append(labels, label)
		}
	}
	for _, label := range labels {
		if w.trees[label], err = repo.Labelled(ctx, label); err != nil {
			return nil, fmt.Errorf("read the trees: %w", err)
		}
	}
	p := &plan{
		project:  &trust.Project{Repo: repo, Dir: w.Dir, Head: w.trees[w.Head]},
		trust:    &trust.Resolution{Base: w.trees[w.Base], Files: w.Files, Unaccepted: w.Unaccepted, HeadFiles: w.HeadFiles, BaseFiles: w.BaseFiles, Trusted: w.Trusted},
		sameCode: w.SameCode, getenv: func(name string) string { return w.Secrets[name] },
	}
	p.diff.built, p.diff.Secrets = p.project.Head, w.Found
	if w.Files.Digest() != w.Digest {
		return nil, errors.New("the proof files did not arrive as they were; see that their names are UTF-8")
	}
	if p.proof, err = spec.Load(w.Dir, w.Files); err != nil {
		return nil, err
	}
	p.gatherCriteria()
	all := p.criteria
	p.criteria = nil
	for _, assigned := range w.Criteria {
		i := slices.IndexFunc(all, func(c *criterion) bool {
			return c.ID.Value == assigned.ID && c.Fingerprint == assigned.Fingerprint && c.proposed == assigned.Proposed
		})
		if i < 0 {
			return nil, fmt.Errorf("the worker does not read %s as the run does", assigned.ID)
		}
		for _, d := range assigned.Draws {
			all[i].draws = append(all[i].draws, draw{d.Index, d.Seed})
		}
		p.criteria = append(p.criteria, all[i])
	}
	return p, nil
}

func (w *worker) treesOf(labels map[string]*source.Label) trees {
	all := trees{}
	for name, label := range labels {
		all[name] = w.trees[label]
	}
	return all
}

func (w *worker) resultOf(r *run) *result {
	found := &result{
		Trouble: faultOf(r.trouble), Environment: r.record.Environment, Head: resultOfRevision(r.head), Base: resultOfRevision(r.base),
		Checks: map[string]*fault{}, Unprobed: faultOf(r.unprobed), Timings: r.record.Timings, Cleanup: r.record.Cleanup,
		Learnt: r.redactor.Learnt(), Shared: w.shared,
	}
	if w.unshared != nil {
		found.Unshared = w.unshared.Error()
	}
	if r.head == nil {
		return found
	}
	found.ToolsID = r.head.tools.Identity
	for _, c := range r.criteria {
		outcome := criterionResult{Head: r.head.attempts[c], Differences: c.differences}
		if r.base != nil {
			outcome.Base = r.base.attempts[c]
		}
		found.Criteria = append(found.Criteria, outcome)
	}
	for _, c := range r.checks {
		found.Checks[c.Name] = faultOf(c.err)
	}
	if u := r.upgrade; u != nil {
		found.Upgrade = &upgradeResult{u.Check, faultOf(u.err), u.logs, u.edited, u.empty}
	}
	for _, h := range r.hunks {
		found.Hunks = append(found.Hunks, h.Hunk)
	}
	return found
}

func resultOfRevision(v *revision) *revisionResult {
	if v == nil {
		return nil
	}
	return &revisionResult{Revision: v.Revision, Err: faultOf(v.err), TrustedErr: faultOf(v.trustedErr), Denied: v.denied, Schema: v.schema}
}

// leads reports whether the run does what is done once: the checks, and the upgrade.
func (r *run) leads() bool { return r.worker == nil || r.worker.Shard == 0 }
