package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"proofrig/internal/environment"
	"proofrig/internal/probe"
	"proofrig/internal/record"
	"proofrig/internal/review"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/trust"
)

// upgradeName is what the check is called that proofrig adds for a change with migrations.
const upgradeName = "migrations on the base's data"

// An upgrade is the head, deployed onto the base's seeded data.
type upgrade struct {
	record.Check
	err  error
	logs []string
	// edited lists the migration files that have run, and that the change edits.
	edited []string
	// empty lists the tables that its migrations alter, and that had no rows to try them on.
	empty []string
}

// changedMigrations lists the changed files that are, by their place or their name, migrations.
func (r *run) changedMigrations() []string {
	return slices.DeleteFunc(changedFiles(r.trust.Base, r.head.tree), func(file string) bool {
		named := strings.Contains(strings.ToLower(file), "migrat") || strings.Contains(file, "alembic/")
		return review.IsTest(file) || probe.IsProse(file) || !slices.ContainsFunc(r.proof.Manifest.Services, func(entry spec.Entry[spec.Service]) bool {
			if folder := entry.Value.Migrations.Value; folder != "" {
				return strings.HasPrefix(file, r.proof.Path(folder)+"/")
			}
			return entry.Value.Kind().Database() && named
		})
	})
}

// editedMigrations lists the files that the base has applied, and in which the head
// has other statements or none.
func (r *run) editedMigrations(ctx context.Context) (edited []string) {
	read := func(tree *source.Tree, file string) string {
		entry, found := tree.Find(file)
		if contents, err := tree.Read(ctx, []source.Entry{entry}, 512<<20); found && err == nil {
			return string(contents[0])
		}
		return ""
	}
	for database, files := range r.base.applied() {
		service, _ := r.proof.Manifest.Services.Get(database)
		base, head := r.base.plan(r.base.services).CodeOf(service).Tree, r.head.plan(r.head.services).CodeOf(service).Tree
		for _, file := range files {
			was, _ := base.Find(file)
			if is, _ := head.Find(file); is.Object != was.Object && !service.Kind().Dialect().Same(read(base, file), read(head, file)) {
				edited = append(edited, file)
			}
		}
	}
	return slices.Sorted(slices.Values(edited))
}

// migrates reports whether the head has other migrations than the base, however it applies them.
func (r *run) migrates() bool {
	return len(r.changedMigrations()) > 0 || !maps.EqualFunc(r.base.applied(), r.head.applied(), slices.Equal) || len(r.head.schema.Since(r.base.schema)) > 0
}

// applied lists the migration files that each of a revision's databases has had.
func (v *revision) applied() map[string][]string {
	if v.start.snapshot == nil {
		return v.Migrations
	}
	return v.start.snapshot.Applied
}

// tryUpgrade applies a change's migrations as production will: to tables that have rows.
func (r *run) tryUpgrade(ctx context.Context) {
	edited := r.editedMigrations(ctx)
	if !r.migrates() && len(edited) == 0 {
		return
	}
	u, start := &upgrade{Check: record.Check{Command: record.Command{Name: upgradeName, Argv: []string{}}}, edited: edited}, time.Now()
	r.upgrade, u.err = u, errors.New("it was never run")
	u.err = r.work("head", upgradeName, func() error {
		base, err := r.base.started()
		if err != nil {
			return err
		}
		u.Deployment, u.logs, err = r.deployOnto(ctx, base, r.head)
		broke, ok := errors.AsType[*stage.Error](err)
		if !ok || broke.Stage != stage.Job && broke.Stage != stage.Start {
			return err
		}
		// A job that cannot run twice says nothing of the change.
		if _, _, again := r.deployOnto(ctx, base, base.aside("base")); outcomeOf(again) == record.Failed {
			return fmt.Errorf("%s; the base fails so too when it is deployed again. If a job is only for a first start, give it once: true", broke.Error())
		}
		return err
	})
	u.MS = time.Since(start).Milliseconds()
}

func (r *run) deployOnto(ctx context.Context, base, v *revision) (account *record.Deployment, logs []string, err error) {
	env, err := base.start.snapshot.Fork(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		r.tidy(env.Close())
		r.noteDenials(v, env.Denied())
		logs = storeLogs(env, r.store(v, "upgrade"))
	}()
	if err := env.Start(ctx); err != nil {
		return nil, nil, fmt.Errorf("the base did not start again: %s", err.Error())
	}
	account, err = r.deployer(v, env, r.store(v, "upgrade"))(ctx, spec.HeadRevision, nil)
	if err = blame(env, err); err != nil || v != r.head {
		return account, nil, err
	}
	if r.upgrade.empty, err = r.emptyTables(ctx, base, account); err != nil {
		return account, nil, err
	}
	return account, nil, r.checkDrift(ctx, env)
}

// emptyTables lists the tables that a deployment has locked, and in which the base has no row.
func (r *run) emptyTables(ctx context.Context, base *revision, account *record.Deployment) (empty []string, err error) {
	if !slices.ContainsFunc(account.Migrations, func(m record.Migration) bool { return len(m.Locks) > 0 }) {
		return nil, nil
	}
	before, err := base.start.snapshot.Fork(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { r.tidy(before.Close()) }()
	if err := before.StartBacking(ctx); err != nil {
		return nil, err
	}
	for _, migration := range account.Migrations {
		for _, lock := range migration.Locks {
			if name := migration.Service + "." + lock.Table; !slices.Contains(empty, name) && before.IsEmpty(ctx, migration.Service, lock.Table) {
				empty = append(empty, name)
			}
		}
	}
	return empty, nil
}

// checkDrift catches an edit to a migration that has already run, and so will never reach production.
func (r *run) checkDrift(ctx context.Context, env *environment.Env) error {
	// Which files a migrate command has run is not known, so any that was there counts.
	edited := slices.DeleteFunc(r.changedMigrations(), func(file string) bool {
		_, existed := r.trust.Base.Find(file)
		return !existed
	})
	if edited = slices.Compact(slices.Sorted(slices.Values(append(edited, r.upgrade.edited...)))); len(edited) == 0 {
		return nil
	}
	upgraded, err := env.Schema(ctx)
	var differing []string
	for _, change := range r.head.schema.Since(upgraded) {
		differing = append(differing, change.Kind+" "+change.Name)
	}
	if err != nil || len(differing) == 0 {
		return err
	}
	return &stage.Error{Stage: stage.Migrate, Failure: record.Failure{
		Step: "migrate", Where: edited[0], Expected: "the same schema as a new database gets",
		Observed: fmt.Sprintf("they differ in %s. The change edits %s, which will not run again; add a new migration instead", list(differing), list(edited)),
	}}
}

func (r *run) concludeUpgrade() {
	u := r.upgrade
	if u == nil {
		if r.base != nil && r.base.err != nil && r.head.err == nil && r.trouble == nil && len(r.changedMigrations()) > 0 {
			// Only a note, as trouble on the base is never held against the change.
			r.flag(record.KindSkipped, "", "The change's migrations were not tried on the base's data, as the base did not start.", upgradeName)
		}
		return
	}
	if u.err == nil && len(u.edited) > 0 {
		r.flag(record.Partial, u.edited[0], "The change edits "+list(u.edited)+", which has already run. The schema is the same, "+
			"but whatever else the edit does will reach only new databases.", u.edited...)
	}
	if u.err == nil && len(u.empty) > 0 {
		r.flag(record.KindSkipped, "", "The change's migrations alter "+list(u.empty)+", where the base has no rows, so they may still fail on real data. "+
			"Add rows to a seed.", append([]string{upgradeName}, u.empty...)...)
	}
	if _, unlike := errors.AsType[*environment.UnlikeError](u.err); unlike {
		u.Outcome = record.Skipped
		r.flag(record.Partial, "", "The change's migrations were not tried on the base's data: "+u.err.Error()+".", upgradeName)
	} else if u.Outcome = outcomeOf(u.err); u.Outcome == record.Failed || u.Outcome == record.Blocked && r.trouble == nil {
		finding := r.finding(nil, r.Seed)
		finding.Outcome, finding.Failure, finding.Evidence = u.Outcome, *failureOf(u.err), append([]string{}, u.logs...)
		finding.Requirement = "The change's migrations apply to the base's data, and the app then starts."
		r.record.Findings = append(r.record.Findings, finding)
	}
	r.record.Checks = append(r.record.Checks, u.Check)
}

// provisions lists what the head's manifest and schema have that the base's do not, and the reverse.
func (r *run) provisions() (all []record.Provision) {
	if len(trust.Changes(r.trust.BaseFiles, r.trust.HeadFiles)) > 0 {
		base, baseErr := spec.Load(r.project.Dir, r.trust.BaseFiles)
		if head, err := spec.Load(r.project.Dir, r.trust.HeadFiles); err == nil && baseErr == nil {
			all = declared(head.Manifest).Since(declared(base.Manifest))
		}
	}
	if r.base != nil && r.base.err == nil && r.head.err == nil {
		all = append(all, r.head.schema.Since(r.base.schema)...)
	}
	return all
}

func declared(manifest *spec.Manifest) (all environment.Schema) {
	hosts := func(list []spec.Text, how string) {
		for _, host := range list {
			if !slices.ContainsFunc(all, func(o environment.Object) bool { return o.Kind == "host" && o.Name == host.Value }) {
				all = append(all, environment.Object{Kind: "host", Name: host.Value, Definition: how})
			}
		}
	}
	for _, entry := range manifest.Services {
		all = append(all, environment.Object{Kind: "service", Name: entry.Name, Definition: string(entry.Value.Kind())})
		hosts(entry.Value.Hosts, "simulated by "+entry.Name)
	}
	for _, secret := range manifest.Secrets {
		hosts(secret.Value.Hosts, "reached with the secret "+secret.Name)
	}
	hosts(manifest.Egress.Run, "reached")
	return all
}
