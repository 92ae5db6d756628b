package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"proofrig/internal/blob"
	"proofrig/internal/cache"
	"proofrig/internal/record"
	"proofrig/internal/source"
)

// Workers are machines on which Work can be run.
type Workers interface {
	// Run has talk called for each shard, side by side, with the connection to a new worker.
	// If talk fails or a worker is lost, it may do so again, but not while an earlier
	// call for that shard is running. It closes the connection when talk returns or ctx
	// ends. It returns when each shard has succeeded or been given up, having removed all
	// that it made. Whatever the error, the report is as full as it can be.
	Run(ctx context.Context, job WorkerJob, talk Talk) (WorkerReport, error)
}

// Talk gives a shard to a worker, and takes its result.
type Talk func(ctx context.Context, shard int, conn io.ReadWriter) error

// A WorkerJob is what a run needs of its workers.
type WorkerJob struct {
	// Run is the run's id.
	Run    string
	Shards int
	// Time is how long the run may still take.
	Time time.Duration
	// Outside says that a worker has cause to reach beyond itself: for the store, or for the manifest.
	Outside bool
	// Progress is told of work such as waiting for a worker.
	Progress func(Event)
}

// A WorkerReport is what became of a WorkerJob.
type WorkerReport struct {
	// Runtime names the kind of workers, and Cluster is record.Workers.Cluster.
	Runtime string
	Cluster map[string]string
	// Tries lists those of each shard.
	Tries [][]record.ShardTry
	// Left lists what could not be removed.
	Left []string
}

// Spread says where a run is executed, if not on this machine.
type Spread struct {
	Workers Workers
	// Shards is the most workers to use. Zero leaves it to the criteria's past durations.
	Shards int
	// Store, if set, lets workers share builds and snapshots.
	Store *blob.Location
}

// maxArtifactBytes bounds what one worker may send for the bundle.
const maxArtifactBytes = 2 << 30

// A delegation is one run's use of its workers.
type delegation struct {
	*run
	order  order
	parcel string
	shards [][]*criterion
	// earlier is what the store got from the last run, and published from this one.
	earlier, published []cache.Shared
	// led is closed once the first shard has a worker, and prepared once the others need wait no longer.
	led, prepared chan struct{}
	lead, prepare sync.Once
	// results and artifacts are by shard, and set together.
	results   []*result
	artifacts [][]*artifact
	// unlike is why the results do not fit together. A revision has varied if it started on only some workers.
	unlike                 error
	headVaried, baseVaried bool
	// sick lists the shards where the head did not install, or neither revision started.
	sick []int
}

func (o Options) checkSpread() error {
	switch {
	case o.Spread == nil:
		return nil
	case o.Update, o.Keep != nil:
		return errors.New("--update and --keep need the app on this machine; leave out --runtime kubernetes")
	case o.Replay != nil:
		return errors.New("a replay runs on this machine")
	}
	return nil
}

// delegate is execute on workers.
func (r *run) delegate(ctx context.Context) {
	d := &delegation{run: r, led: make(chan struct{}), prepared: make(chan struct{})}
	if err := r.work("", "pack", func() error { return d.pack(ctx) }); err != nil {
		r.fail(err)
		return
	}
	d.results, d.artifacts = make([]*result, len(d.shards)), make([][]*artifact, len(d.shards))
	job := WorkerJob{Run: r.record.ID, Shards: len(d.shards), Progress: r.emit, Outside: d.reachesOutside()}
	job.Time = time.Duration(r.proof.Manifest.Limits.OrDefaults().Time) - time.Since(r.record.Environment.StartedAt)
	report, err := r.Spread.Workers.Run(ctx, job, d.talk)
	d.merge(report, err)
}

func (d *delegation) reachesOutside() bool {
	return d.proof.Manifest.ReachesOutside() || d.Spread.Store != nil
}

// pack settles all that only this machine can: grants, refs and sources.
func (d *delegation) pack(ctx context.Context) error {
	granted, err := d.grant()
	if err != nil {
		return err
	}
	granted.Close()
	sources, baseSources, err := d.openSources(ctx)
	if err != nil {
		return err
	}
	all := []*source.Tree{d.diff.built, d.trust.Base}
	label := func(named trees) map[string]*source.Label {
		labels := map[string]*source.Label{}
		for name, tree := range named {
			labels[name], all = tree.Label(), append(all, tree)
		}
		return labels
	}
	refs, unresolved := d.readRefs(ctx)
	d.shards = d.divide()
	d.order = order{
		Protocol: workProtocol, Version: d.Version, Run: rand.Text(), Shards: len(d.shards), Dir: d.project.Dir,
		Head: d.diff.built.Label(), Base: d.trust.Base.Label(), Sources: label(sources), BaseSources: label(baseSources), Refs: label(refs),
		Unresolved: unresolved, Lineage: d.lineage(ctx), Files: d.trust.Files, Unaccepted: d.trust.Unaccepted, HeadFiles: d.trust.HeadFiles,
		BaseFiles: d.trust.BaseFiles, Digest: d.trust.Files.Digest(), Trusted: d.trust.Trusted, SameCode: d.sameCode,
		Allowed: slices.Concat(d.Allow, d.trust.Allowed), Secrets: map[string]string{}, Found: d.diff.Secrets, Store: d.Spread.Store,
		Seed: d.Seed, Retries: d.Retries, Jobs: d.Jobs, NoBase: d.NoBase, NoSecrets: d.NoSecrets, Reveal: d.Reveal, Probe: d.Probe, ProbeTime: d.ProbeTime,
	}
	for _, secret := range d.proof.Manifest.Secrets {
		if variable := secret.Value.Env.Value; !d.NoSecrets {
			d.order.Secrets[variable] = d.getenv(variable)
		}
	}
	if d.Spread.Store != nil {
		d.earlier = d.history.Shared(d.project.ID, d.Spread.Store.Name)
	}
	d.parcel = filepath.Join(d.scratch, "parcel.tar")
	file, err := os.Create(d.parcel)
	if err != nil {
		return err
	}
	return errors.Join(source.Parcel(ctx, file, all), file.Close())
}

func (d *delegation) readRefs(ctx context.Context) (refs trees, unresolved map[string]string) {
	refs, unresolved, d.record.Environment.Refs = trees{}, map[string]string{}, map[string]record.Source{}
	for _, c := range d.criteria {
		if ref := c.From.Value; c.needsRef() && refs[ref] == nil {
			if tree, err := d.readRef(ctx, ref); err != nil {
				unresolved[ref] = err.Error()
			} else {
				refs[ref], d.record.Environment.Refs[ref] = tree, describe(tree, ref)
			}
		}
	}
	return refs, unresolved
}

func (d *delegation) talk(ctx context.Context, shard int, conn io.ReadWriter) error {
	l, own := newLine(conn, maxFromWorker), d.order
	own.Shard = shard
	for _, c := range d.shards[shard] {
		assigned := assignment{ID: c.ID.Value, Fingerprint: c.Fingerprint, Proposed: c.proposed}
		for _, draw := range c.draws {
			assigned.Draws = append(assigned.Draws, assignedDraw{draw.index, draw.seed})
		}
		own.Criteria = append(own.Criteria, assigned)
	}
	if shard == 0 {
		d.lead.Do(func() { close(d.led) })
		defer d.release(nil) // if it is lost, the others make their own
	}
	if err := d.sendOrder(l, &own); err != nil {
		return err
	}
	if shard > 0 && d.Spread.Store != nil {
		if err := d.awaitFirst(ctx); err != nil {
			return err
		}
		if err := l.send(message{Fetch: d.published}); err != nil {
			return err
		}
	}
	if err := l.send(message{Go: true}); err != nil {
		return err
	}
	return d.listen(l, shard)
}

func (d *delegation) awaitFirst(ctx context.Context) error {
	select {
	case <-d.led:
	case <-time.After(30 * time.Second):
		d.release(nil) // it may be waiting for the room that this one takes
	case <-ctx.Done():
	}
	select {
	case <-d.prepared:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *delegation) release(published []cache.Shared) {
	d.prepare.Do(func() {
		d.published = published
		close(d.prepared)
	})
}

func (d *delegation) sendOrder(l *line, own *order) error {
	file, err := os.Open(d.parcel)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = l.send(message{Order: own}); err == nil {
		_, err = io.Copy(l, file)
	}
	if err != nil {
		return err
	}
	return l.send(message{Fetch: d.earlier})
}

// listen keeps nothing of a worker until it has its whole result.
func (d *delegation) listen(l *line, shard int) error {
	var artifacts []*artifact
	running, room := map[Event]bool{}, maxArtifactBytes
	defer func() {
		for event := range maps.Keys(running) {
			event.Outcome = record.Blocked
			d.emit(event)
		}
	}()
	for {
		m, err := l.receive()
		switch {
		case err != nil:
			return err
		case m.Event != nil && (shard == 0 || m.Event.Attempt):
			began := Event{Revision: m.Event.Revision, What: m.Event.What, Attempt: m.Event.Attempt}
			if running[began] = true; m.Event.Outcome != "" {
				delete(running, began)
			}
			d.emit(*m.Event)
		case m.Artifact != nil:
			if artifacts, room = append(artifacts, m.Artifact), room-len(m.Artifact.Data); room < 0 {
				return fmt.Errorf("it sent over %d GiB of evidence", maxArtifactBytes>>30)
			}
		case m.Published != nil && shard == 0:
			d.release(*m.Published)
			d.remember(*m.Published)
		case m.Result != nil:
			d.results[shard], d.artifacts[shard] = m.Result, artifacts
			_ = l.send(message{Done: true}) // the result is whole, whether or not the worker learns so
			return nil
		}
	}
}

// remember keeps, for the next run, which digests are which builds. The store is not asked
// that, so whoever else can write to it cannot choose what a run builds on.
func (d *delegation) remember(published []cache.Shared) {
	lasting := slices.DeleteFunc(slices.Clone(published), func(entry cache.Shared) bool { return entry.Kind() == snapshotKind })
	d.tidy(d.history.RememberShared(d.project.ID, d.Spread.Store.Name, lasting))
}
