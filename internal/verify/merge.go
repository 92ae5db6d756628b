package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"proofrig/internal/probe"
	"proofrig/internal/record"
	"proofrig/internal/seen"
	"proofrig/internal/stage"
	"proofrig/internal/toolchain"
)

// merge leaves the run as execute would have. Whatever is missing, or does not fit the
// order, is the run's trouble.
func (d *delegation) merge(report WorkerReport, failure error) {
	workers := &record.Workers{Cluster: report.Cluster}
	if d.record.Workers = workers; d.Spread.Store != nil {
		workers.Store = d.Spread.Store.Name
	}
	for _, left := range report.Left {
		d.tidy(errors.New(left))
	}
	for i, criteria := range d.shards {
		shard := record.Shard{Criteria: []string{}, Tries: []record.ShardTry{}}
		for _, c := range criteria {
			shard.Criteria = append(shard.Criteria, c.ID.Value)
		}
		if i < len(report.Tries) {
			shard.Tries = append(shard.Tries, report.Tries[i]...)
		}
		if found := d.results[i]; found == nil {
			d.fail(fmt.Errorf("shard %d of %d gave no result: %w", i+1, len(d.shards), cmp.Or(failure, errors.New("no worker was given it"))))
		} else {
			shard.Shared, shard.Unshared = found.Shared, found.Unshared
			d.fail(d.take(i, found))
		}
		workers.Shards = append(workers.Shards, shard)
	}
	// A head that does not always start does not work, unless that may be the worker's doing.
	if d.headVaried && len(d.sick) > 0 {
		d.unlike = cmp.Or(d.unlike, fmt.Errorf("the change started on other workers, but not on that of shard %d, where %s; run it again", d.sick[0]+1, d.head.err.Error()))
	}
	if d.unlike != nil {
		// There is no telling which of them ran what was meant, so nothing counts.
		d.head.err, d.checks, d.upgrade, d.hunks = d.unlike, nil, nil, nil
		clear(d.head.attempts)
		d.fail(d.unlike)
	}
	if d.baseVaried && d.upgrade == nil && d.head.err == nil && len(d.changedMigrations()) > 0 {
		d.fail(errors.New("the migrations were not tried on the base's data, as the base started only on some workers; run it again"))
	}
	if isolation := d.record.Environment.Isolation; isolation != nil {
		isolation.Runtime = report.Runtime
	}
	for _, v := range []*revision{d.head, d.base} {
		if v != nil {
			v.Ready, v.Failure = v.err == nil, failureOf(v.err)
			d.record.Revisions = append(d.record.Revisions, v.Revision)
		}
	}
}

func (d *delegation) take(shard int, found *result) error {
	for _, value := range found.Learnt {
		d.redactor.Learn(value)
	}
	for _, a := range d.artifacts[shard] {
		if err := d.bundle.Adopt(shardFolder(shard), a.Name, a.Data); err != nil {
			return err
		}
	}
	cleanup := &d.record.Cleanup
	cleanup.Started, cleanup.Stopped = cleanup.Started+found.Cleanup.Started, cleanup.Stopped+found.Cleanup.Stopped
	cleanup.Errors = append(cleanup.Errors, found.Cleanup.Errors...)
	for stage, ms := range found.Timings {
		d.record.Timings[stage] = max(d.record.Timings[stage], ms)
	}
	if found.Head == nil {
		return cmp.Or(found.Trouble.err(), errors.New("a worker ran nothing"))
	}
	hasBase := d.trust.Base != nil && !d.NoBase && !d.sameCode
	if len(found.Criteria) != len(d.shards[shard]) || hasBase != (found.Base != nil) {
		return fmt.Errorf("shard %d did not run what it was given", shard+1)
	}
	d.unlike = cmp.Or(d.unlike, d.takeIdentity(found))
	d.takeRevisions(found)
	if failed := found.Head.Err; failed != nil && (found.Base != nil && found.Base.Err != nil || failed.Stage != nil && failed.Stage.Stage == stage.Install) {
		d.sick = append(d.sick, shard)
	}
	for i, c := range d.shards[shard] {
		outcome := found.Criteria[i]
		// A case that is missing counts as blocked.
		d.head.attempts[c], c.differences = padded(outcome.Head, len(c.draws)), outcome.Differences
		if hasBase {
			d.base.attempts[c] = padded(outcome.Base, len(c.draws))
		}
	}
	if shard == 0 {
		d.takeOnce(found)
	}
	return found.Trouble.err()
}

func padded(cases [][]record.Attempt, count int) [][]record.Attempt {
	if cases == nil {
		return nil
	}
	return append(cases, make([][]record.Attempt, max(count-len(cases), 0))...)
}

// takeIdentity refuses workers that differ in what the record would say of them all.
func (d *delegation) takeIdentity(found *result) error {
	ours, theirs := &d.record.Environment, found.Environment
	if ours.Browser == nil {
		ours.Browser = theirs.Browser
	} else if theirs.Browser != nil {
		ours.Browser.Confined = ours.Browser.Confined && theirs.Browser.Confined
		maps.Copy(ours.Browser.Devices, theirs.Browser.Devices)
	}
	if d.head == nil {
		ours.Platform, ours.Tools, ours.Images, ours.Services, ours.Isolation = theirs.Platform, theirs.Tools, theirs.Images, theirs.Services, theirs.Isolation
		return nil
	}
	ours.Isolation.SharedProc = ours.Isolation.SharedProc || theirs.Isolation.SharedProc
	for _, weakness := range theirs.Isolation.Weak {
		if !slices.Contains(ours.Isolation.Weak, weakness) {
			ours.Isolation.Weak = append(ours.Isolation.Weak, weakness)
		}
	}
	for name, digest := range theirs.Images {
		if known, pulled := ours.Images[name]; pulled && known != digest {
			return fmt.Errorf("the workers got different images for %s; name it by its digest", name)
		} else if ours.Images == nil {
			ours.Images = map[string]string{}
		}
		ours.Images[name] = digest
	}
	if ours.Platform != theirs.Platform || !maps.Equal(ours.Tools, theirs.Tools) {
		return errors.New("the workers have different tools or platforms; name their image by its digest, and select nodes of one architecture")
	}
	return nil
}

func (d *delegation) takeRevisions(found *result) {
	if d.head == nil {
		tools := &provision{tools: &toolchain.Set{Identity: found.ToolsID}}
		d.head, d.base = found.Head.revision(tools), found.Base.revision(tools)
		if d.head.tree = d.diff.built; d.base != nil {
			d.base.tree, d.base.files = d.trust.Base, d.trust.BaseFiles
		}
		return
	}
	d.head.absorb(found.Head)
	if (d.head.err == nil) != (found.Head.Err == nil) {
		d.headVaried = true
	}
	if d.head.err == nil && found.Head.Err != nil {
		d.head.err, d.head.Revision, d.head.journal = found.Head.Err.err(), found.Head.Revision, found.Head.revision(nil).journal
	}
	if d.base == nil {
		return
	}
	// A base that failed by chance would make every criterion seem new.
	if d.base.absorb(found.Base); outcomeOf(d.base.err) != outcomeOf(found.Base.Err.err()) || d.base.OwnManifest != found.Base.OwnManifest {
		d.base.err = errors.New("the base started on some workers, and not on others")
		d.base.trustedErr, d.baseVaried = d.base.err, true
	}
}

func (found *revisionResult) revision(tools *provision) *revision {
	if found == nil {
		return nil
	}
	v := &revision{
		Revision: found.Revision, provision: tools, err: found.Err.err(), trustedErr: found.TrustedErr.err(), journal: new(stage.Journal),
		attempts: map[*criterion][][]record.Attempt{}, denied: map[string]seen.Egress{}, schema: found.Schema,
	}
	for _, command := range found.Commands {
		v.journal.Add(stage.Result{Command: command})
	}
	v.absorb(found)
	return v
}

func (v *revision) absorb(found *revisionResult) {
	for host, attempt := range found.Denied {
		if _, known := v.denied[host]; !known {
			v.denied[host] = attempt
		}
	}
}

// takeOnce takes what only the first shard does.
func (d *delegation) takeOnce(found *result) {
	for _, entry := range d.proof.Manifest.Checks {
		if outcome, ran := found.Checks[entry.Name]; ran {
			d.checks = append(d.checks, &check{entry, outcome.err()})
		} else if d.head.err == nil {
			d.checks = append(d.checks, &check{entry, errors.New("it was never run")})
		}
	}
	if u := found.Upgrade; u != nil {
		d.upgrade = &upgrade{Check: u.Check, err: u.Err.err(), logs: u.Logs, edited: u.Edited, empty: u.Empty}
	}
	for _, h := range found.Hunks {
		d.hunks = append(d.hunks, &probe.Hunk{Hunk: h})
	}
	d.unprobed = found.Unprobed.err()
}
