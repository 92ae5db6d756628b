package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"proofrig/internal/behaviour"
	"proofrig/internal/browser"
	"proofrig/internal/cache"
	"proofrig/internal/dirtree"
	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/seen"
	"proofrig/internal/stage"
)

// The base is the same from one edit to the next, so what passed on it need not run again.
//
// Only a pass at the first try is kept. A reused result can therefore give held or broken,
// and never fixed, new or still_failing, which are the effects that can help a verdict.

// baseResults are what runs have found of one base, as the cache keeps it.
type baseResults struct {
	// Dir holds the files of the cases.
	Dir string
	// Run is the latest to have started the base, and the next three are what it found.
	Run     string
	Applied map[string][]string
	Schema  environment.Schema
	Denied  []seen.Egress
	Cases   map[string]passedCase
}

// A passedCase is an attempt, redacted, with its evidence.
type passedCase struct {
	Attempt json.RawMessage
	Files   []storedFile
	// Hidden is as for behaviour.Hidden.
	Hidden string
	// Denied is this attempt's alone. Were it the revision's, a criterion that the change
	// once proposed could vouch in later runs for a host that the head calls.
	Denied []seen.Egress
}

// A storedFile is what a storer was given, and the path that it answered with.
type storedFile struct{ Extension, Name, Path string }

// reuse is a run's use of the base's earlier results. It is nil if it has none for them.
type reuse struct {
	key     cache.Key
	earlier baseResults
	// browser identifies the browser, or is "" if that is not known before it starts.
	browser string

	mu    sync.Mutex
	fresh map[string]attempted
}

// mayReuse reports whether all that the base's results depend on can be named.
func (r *run) mayReuse() bool {
	manifest := r.proof.Manifest
	return !r.NoReuse && !r.Update && r.Replay == nil && r.worker == nil && r.trust.Trusted && len(manifest.Asks()) == 0 &&
		!r.behaviourDecides() && !bytes.Contains(r.trust.Files[r.project.Manifest()].Data, []byte("random"))
}

// openReuse is called once the base is built on the trusted files.
func (r *run) openReuse() *reuse {
	if !r.mayReuse() {
		return nil
	}
	v, isolation := r.base, r.rig.runtime.Isolation()
	program, _ := os.Executable()
	inputs := []string{
		r.project.ID, r.Version, stamp(program), fmt.Sprint(isolation), time.Now().UTC().Format(time.DateOnly),
		v.tree.ID, r.trust.Record.Digest, v.tools.Identity, fmt.Sprint(v.workspace.Root),
	}
	plan := v.plan(v.services)
	for _, entry := range r.proof.Manifest.Services {
		code := plan.CodeOf(entry.Value)
		inputs = append(inputs, plan.Version(entry.Name), plan.Digest(entry.Value), code.Tree.ID, fmt.Sprint(code.Workspace.Root))
	}
	u := &reuse{fresh: map[string]attempted{}}
	if found, err := browser.Locate(); err == nil && isolation.HostPrograms {
		u.browser = stamp(found)
	}
	u.key = r.rig.cache.Key("base", append(inputs, u.browser)...)
	u.earlier, _ = cache.Get[baseResults](r.rig.cache, u.key)
	return u
}

// stamp changes when a program does.
func stamp(program string) string {
	info, err := os.Stat(program)
	if err != nil {
		return ""
	}
	return fmt.Sprint(program, info.Size(), info.ModTime().UnixNano())
}

// caseName names a case among the base's results. It is "" for one that must always run.
func (r *run) caseName(c *criterion, d draw) string {
	decides := c.brought || c.Has("pending") || slices.Contains(r.Proves, c.ID.Value)
	varies := c.Draws || c.Races || c.NeedsBase || c.From.Value != ""
	if r.reuse == nil || decides || varies || c.Holdout || c.Browses && r.reuse.browser == "" {
		return ""
	}
	return fmt.Sprint(c.ID.Value, " ", c.Fingerprint, " ", d.index)
}

// baseIsKnown reports whether earlier results leave nothing to start the base for.
func (r *run) baseIsKnown() bool {
	if r.reuse == nil || r.reuse.earlier.Run == "" || len(r.changedMigrations()) > 0 {
		return false
	}
	for _, c := range r.criteria {
		for _, d := range c.draws {
			if _, known := r.reuse.earlier.Cases[r.caseName(c, d)]; !known && !c.Has("skip") {
				return false
			}
		}
	}
	return true
}

// assumeBase takes the place of bringing the base up.
func (r *run) assumeBase(ctx context.Context) {
	v, earlier := r.base, r.reuse.earlier
	v.err, v.Reused, v.Migrations, v.schema = nil, earlier.Run, earlier.Applied, earlier.Schema
	v.deniedAtStart = earlier.Denied
	r.noteDenials(v, earlier.Denied)
	late := v.aside(v.Name)
	v.started = sync.OnceValues(func() (*revision, error) {
		r.bringUp(ctx, late)
		if late.err != nil {
			return late, errors.New("the base started in run " + earlier.Run + ", and does not now: " + late.err.Error())
		}
		return late, nil
	})
}

// reused returns the base's earlier attempt at a case, with its evidence in this run's bundle.
func (r *run) reused(v *revision, c *criterion, d draw) (a record.Attempt, found bool) {
	if v != r.base || r.reuse == nil || v.OwnManifest {
		return a, false
	}
	earlier := r.reuse.earlier
	kept, found := earlier.Cases[r.caseName(c, d)]
	contents := make([][]byte, len(kept.Files))
	for i, file := range kept.Files {
		var err error
		if contents[i], err = os.ReadFile(filepath.Join(earlier.Dir, file.Path)); err != nil {
			return a, false
		}
	}
	if !found {
		return a, false
	}
	var renames []string
	store := r.store(v, attemptFolder(c, d, 1)...)
	for i, file := range kept.Files {
		renames = append(renames, `"`+file.Path+`"`, `"`+store(contents[i], file.Extension, file.Name)+`"`)
	}
	if json.Unmarshal([]byte(strings.NewReplacer(renames...).Replace(string(kept.Attempt))), &a) != nil || a.Outcome != record.Passed {
		return record.Attempt{}, false
	}
	r.noteDenials(v, kept.Denied)
	return a, true
}

// noting returns a storer that also lists what it stores, once the attempt has ended.
func noting(store storer) (storer, *[]storedFile) {
	var mu sync.Mutex
	var files []storedFile
	return func(data []byte, extension, name string) string {
		path := store(data, extension, name)
		mu.Lock()
		defer mu.Unlock()
		files = append(files, storedFile{extension, name, path})
		return path
	}, &files
}

// offer keeps an attempt for later runs, if it is one to keep.
func (r *run) offer(v *revision, c *criterion, d draw, fresh attempted) {
	if v != r.base || fresh.attempt.Try != 1 || fresh.attempt.Outcome != record.Passed {
		return
	}
	if name := r.caseName(c, d); name != "" {
		r.reuse.mu.Lock()
		defer r.reuse.mu.Unlock()
		r.reuse.fresh[name] = fresh
	}
}

// redacted returns a copy of an attempt as the record will have it.
func (r *run) redacted(a record.Attempt) (copied record.Attempt) {
	data, _ := json.Marshal(a) // our own plain types always encode
	_ = json.Unmarshal(data, &copied)
	redact.Value(r.redactor, &copied)
	return copied
}

// keepBaseResults is called once nothing more will be learnt that must be redacted.
// If it fails, later runs are only slower.
func (r *run) keepBaseResults() {
	u, v := r.reuse, r.base
	if u == nil || len(u.fresh) == 0 || v.err != nil || v.OwnManifest || drew(v.Setup) || r.trouble != nil {
		return
	}
	for host, attempt := range v.denied {
		if r.redactor.Text(host+" "+attempt.Reason) != host+" "+attempt.Reason {
			return // it could be neither stored as it is, nor recognised once redacted
		}
	}
	_, _ = cache.Put(r.rig.cache, u.key, func(dir string) (baseResults, error) {
		all := baseResults{Dir: dir, Run: r.record.ID, Applied: v.Migrations, Schema: v.schema, Denied: v.deniedAtStart, Cases: map[string]passedCase{}}
		maps.Copy(all.Cases, u.earlier.Cases)
		for name, fresh := range u.fresh {
			a := r.redacted(fresh.attempt)
			a.Reused = r.record.ID
			data, _ := json.Marshal(a)
			all.Cases[name] = passedCase{Attempt: data, Files: fresh.files, Denied: fresh.denied, Hidden: behaviour.Hidden(behaviour.Of(fresh.attempt), behaviour.Of(a))}
		}
		return all, r.copyEvidence(all)
	})
}

// confirmBase looks again where the head's preparation has failed, since that is held
// against the change only if it works on the base, and the hour may have broken both.
func (r *run) confirmBase(ctx context.Context) {
	v := r.base
	if v == nil || v.err != nil || r.reuse == nil {
		return
	}
	if broke, ok := errors.AsType[*stage.Error](r.head.err); ok && (broke.Stage == stage.Seed || broke.Stage == stage.Setup) {
		if late, err := v.started(); err != nil {
			v.err, v.trustedErr, v.Reused = late.err, late.err, ""
			clear(v.attempts)
		}
		return
	}
	var wg sync.WaitGroup
	for _, c := range r.criteria {
		for i, head := range r.head.attempts[c] {
			unprepared := slices.ContainsFunc(head, func(a record.Attempt) bool { return a.Outcome == record.Failed && a.Phase == record.PhaseGiven })
			if cases := v.attempts[c]; unprepared && len(cases[i]) > 0 && cases[i][0].Reused != "" {
				r.inSlot(ctx, &wg, func() { cases[i] = r.runCase(ctx, v, c, c.draws[i]) })
			}
		}
	}
	wg.Wait()
}

func (r *run) copyEvidence(all baseResults) error {
	copied := map[string]bool{}
	for name, kept := range all.Cases {
		from := r.reuse.earlier.Dir
		if _, fresh := r.reuse.fresh[name]; fresh {
			from = r.history.Dir(r.record.ID)
		}
		for _, file := range kept.Files {
			data, err := os.ReadFile(filepath.Join(from, file.Path))
			if copied[file.Path] {
				err = errors.New("two runs gave different files one name")
			}
			if copied[file.Path] = true; err == nil {
				err = dirtree.WriteFile(filepath.Join(all.Dir, file.Path), data)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
