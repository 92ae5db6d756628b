package environment

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"proofrig/internal/backing"
	"proofrig/internal/record"
	"proofrig/internal/runtime"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
)

const (
	maxMigrationBytes = 512 << 20
	// loadTime bounds the migration files and seeds of one database.
	loadTime = 30 * time.Minute
)

// inOrder does the work of every service, each as soon as its prerequisites'
// is done. The first failure ends the rest.
func (e *Env) inOrder(ctx context.Context, manifest *spec.Manifest, work func(context.Context, spec.Entry[spec.Service]) error) error {
	services, after := manifest.Services, manifest.Prerequisites()
	done := map[string]chan struct{}{}
	for _, entry := range services {
		done[entry.Name] = make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, entry := range services {
		group.Go(func() error {
			for _, earlier := range after[entry.Name] {
				select {
				case <-done[earlier]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			err := work(ctx, entry)
			if err == nil {
				close(done[entry.Name])
			}
			return err
		})
	}
	return group.Wait()
}

// Start starts every service of a fork.
func (e *Env) Start(ctx context.Context) error {
	return e.inOrder(ctx, e.Proof.Manifest, func(ctx context.Context, entry spec.Entry[spec.Service]) error {
		if entry.Value.Kind() == spec.Job || e.hasFinished(entry.Name) {
			return nil // what it did is in the snapshot
		}
		if e.leftOut(entry.Name) != nil {
			return nil
		}
		return e.StartService(ctx, entry.Name)
	})
}

// Boot starts a first environment, with the migrations, the seeds and the jobs.
// It returns the migration files that each database was given.
func (e *Env) Boot(ctx context.Context, journal *stage.Journal) (map[string][]string, error) {
	err := e.inOrder(ctx, e.Proof.Manifest, func(ctx context.Context, entry spec.Entry[spec.Service]) error {
		if entry.Value.Kind() == spec.Job {
			return e.runTask(ctx, e.Plan, journal, stage.Job, entry, entry.Value.Job.Command)
		}
		if err := e.StartService(ctx, entry.Name); err != nil {
			return err
		}
		if !entry.Value.Kind().Database() {
			return e.awaitEnd(ctx, entry)
		}
		files, err := e.load(ctx, journal, entry)
		e.deploying.Lock()
		defer e.deploying.Unlock()
		e.applied[entry.Name] = files
		return err
	})
	return maps.Clone(e.applied), err
}

// restore reads a database's dump, and applies it at once if it has a schema. It
// returns the dump if that is still to be applied.
func (e *Env) restore(ctx context.Context, entry spec.Entry[spec.Service]) (*backing.Dump, error) {
	if entry.Value.Restore.File.Value == "" {
		return nil, nil
	}
	database, file := e.databases[entry.Name], e.Proof.Path(entry.Value.Restore.File.Value)
	dump, err := database.ReadDump(ctx, e.services[entry.Name].box, backing.Script{Path: file, Data: e.Proof.Files[file].Data})
	if err != nil || dump.DataOnly {
		return dump, err
	}
	return nil, database.Restore(ctx, e.Dialer(entry.Name), dump)
}

func (e *Env) load(ctx context.Context, journal *stage.Journal, entry spec.Entry[spec.Service]) (applied []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTime)
	defer cancel()
	if err := e.initialise(ctx, entry); err != nil {
		return nil, err
	}
	database, dial, includes := e.databases[entry.Name], e.Dialer(entry.Name), entry.Value.Restore.Includes
	migrations, err := e.migrations(ctx, entry.Value)
	if err != nil {
		return nil, err
	}
	last := slices.IndexFunc(migrations, func(s backing.Script) bool { return strings.HasSuffix("/"+s.Path, "/"+includes.Value) })
	if includes.Value != "" && last < 0 {
		return nil, &stage.Error{Stage: stage.Seed, Failure: record.Failure{
			Step: "restore " + entry.Name, Where: includes.Pos.String(), Expected: "a migration called " + includes.Value, Observed: "the revision has none",
		}}
	}
	rows, err := e.restore(ctx, entry)
	if err != nil {
		return nil, err
	}
	for i, migration := range migrations {
		if i > last || rows != nil {
			if err := database.Migrate(ctx, dial, migration); err != nil {
				return applied, err
			}
		}
		// Rows go into the schema that they were dumped from.
		if applied = append(applied, migration.Path); i == last && rows != nil {
			if err := database.Restore(ctx, dial, rows); err != nil {
				return applied, err
			}
			rows = nil
		}
	}
	if entry.Value.Migrate.Set() {
		if err := e.runTask(ctx, e.Plan, journal, stage.Migrate, entry, entry.Value.Migrate); err != nil {
			return applied, err
		}
	}
	if rows != nil {
		if err := database.Restore(ctx, dial, rows); err != nil {
			return applied, err
		}
	}
	for _, seed := range entry.Value.Seed {
		name := e.Proof.Path(seed.Value)
		if err := database.Seed(ctx, dial, backing.Script{Path: name, Data: e.Proof.Files[name].Data}); err != nil {
			return applied, err
		}
	}
	return applied, nil
}

// migrations reads the *.sql files of a folder, and those that Prisma and Diesel
// keep in a subfolder each.
func (p Plan) migrations(ctx context.Context, service spec.Service) ([]backing.Script, error) {
	tree, folder, top := p.CodeOf(service).Tree, service.Migrations, p.Proof.Dir
	if service.Has("source") {
		top = "."
	}
	if folder.Value == "" {
		return nil, nil
	}
	broken := func(reason string) error {
		return &stage.Error{Stage: stage.Migrate, Failure: record.Failure{
			Step: "migrate " + folder.Value, Where: folder.Pos.String(), Expected: "a folder of *.sql files in the revision", Observed: reason,
		}}
	}
	dir, err := tree.Follow(ctx, path.Join(top, folder.Value))
	if err != nil {
		return nil, broken(err.Error())
	}
	if len(tree.Under(dir)) == 0 {
		return nil, broken("there is no such folder, or git ignores it")
	}
	var scripts []backing.Script
	var entries []source.Entry
	for _, entry := range tree.Under(dir) {
		nested := path.Dir(path.Dir(entry.Path)) == dir && slices.Contains([]string{"migration.sql", "up.sql"}, path.Base(entry.Path))
		if !backing.IsMigration(entry.Path) || path.Dir(entry.Path) != dir && !nested {
			continue
		}
		target, err := tree.Follow(ctx, entry.Path)
		file, found := tree.Find(target)
		if err != nil || !found {
			return nil, broken(entry.Path + " is a link to no file of the revision")
		}
		scripts, entries = append(scripts, backing.Script{Path: entry.Path}), append(entries, file)
	}
	contents, err := tree.Read(ctx, entries, maxMigrationBytes)
	if err != nil {
		return nil, err
	}
	for i := range scripts {
		scripts[i].Data = contents[i]
	}
	slices.SortStableFunc(scripts, func(a, b backing.Script) int { return backing.CompareNames(a.Path, b.Path) })
	return scripts, nil
}

// runTask runs a job or a migration command in a sandbox that ends with it.
func (e *Env) runTask(ctx context.Context, plan Plan, journal *stage.Journal, in stage.Name, entry spec.Entry[spec.Service], command spec.Command) (err error) {
	task := stage.Task{Stage: in, Name: string(in) + " " + entry.Name, Where: command.Pos.String()}
	sandbox := runtime.Spec{Hostname: entry.Name, Mounts: e.trust.Mounts}
	if in == stage.Migrate {
		sandbox.Hostname = e.guestName("migrate") // a database's files and mounts are its server's
	} else if sandbox, err = e.furnish(ctx, sandbox, plan, entry.Name, entry.Value, true); err != nil {
		return err
	}
	release, err := plan.jobMounts(&sandbox, entry.Value)
	defer func() { err = errors.Join(err, release()) }()
	if err != nil {
		return err
	}
	if task.Command, err = plan.mainCommand(ctx, entry.Name, command); err != nil {
		return err
	}
	var box runtime.Sandbox
	if box, err = e.guest(ctx, plan.CodeOf(entry.Value), sandbox); err != nil {
		return err
	}
	_, err = journal.Run(ctx, box, task)
	return errors.Join(plan.excuse(entry.Value, err), box.Close())
}
