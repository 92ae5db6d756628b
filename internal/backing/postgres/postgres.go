// Package postgres runs PostgreSQL, and migrates, seeds and queries it.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"proofrig/internal/backing"
	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/stage"
	"proofrig/internal/toolchain"
)

const (
	dataDir = runtime.Home + "/data"
	// superuser is the rig's own role. The app never learns its password.
	superuser = "rig"
	// appPassword guards nothing: only the app's own environment has a wire here.
	appPassword = "app"
)

// settings trade durability, which a fork has no use for, for a quick start.
func settings() []string {
	return []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "synchronous_commit=off", "full_page_writes=off",
		"autovacuum=off", "jit=off", "shared_buffers=32MB", "huge_pages=off", "max_logical_replication_workers=0",
		"min_wal_size=2MB", "log_checkpoints=off", "log_line_prefix=",
	}
}

// A Database is a server with the one database that the app uses.
type Database struct {
	backing.Server
	password string
	// restorer is the pg_restore of the server's own version.
	restorer string
}

// New prepares a database, running initdb unless its result is cached.
func New(ctx context.Context, finder *toolchain.Finder, options backing.Options) (*Database, error) {
	user, name := cmp.Or(options.User, "app"), cmp.Or(options.Database, "app")
	if user == superuser {
		return nil, fmt.Errorf("the role %s is proofrig's own; choose another user", superuser)
	}
	if options.Image != "" {
		return inImage(ctx, finder, options)
	}
	found, err := backing.Official{Repository: "postgres", Program: "postgres"}.Find(ctx, finder, options.Version,
		func() (backing.Installation, error) { return find(ctx, finder, options.Version) })
	if err != nil {
		return nil, err
	}
	tools := found.Tools
	cluster, _, err := cache.Fill(finder.Cache, finder.Cache.Key("initdb", tools.Identity, user, name), func(dir string) (cluster, error) {
		return initialise(ctx, finder.Runtime, tools, user, name, dir)
	})
	if err != nil {
		return nil, err
	}
	argv := []string{"postgres", "-D", dataDir}
	for _, setting := range settings() {
		argv = append(argv, "-c", setting)
	}
	options.Password = "" // initialise has set the usual one
	d := &Database{password: cluster.Password, restorer: filepath.Join(filepath.Dir(found.Program), "pg_restore"), Server: backing.Server{
		Version: found.Version, Data: cluster.Layer, Blank: tools.Root(), Sandbox: tools.Spec(options.Host),
		// No entrypoint starts a passing server first, so this needs no session to confirm it.
		Banner:  "database system is ready to accept connections",
		Command: runtime.Command{Argv: argv, Dir: runtime.Home, Env: tools.Env()},
		Address: address(options),
	}}
	d.Flush, d.Stale, d.Folder, d.Secret, d.Rekey = d.flush, []string{dataDir + "/postmaster.pid"}, dataDir, d.password, d.rekey
	return d, nil
}

func address(options backing.Options) backing.Address {
	a := backing.Address{User: cmp.Or(options.User, "app"), Password: cmp.Or(options.Password, appPassword), Database: cmp.Or(options.Database, "app")}
	a.URL = (&url.URL{
		Scheme: "postgres", User: url.UserPassword(a.User, a.Password), Host: options.Host + ":5432", Path: "/" + a.Database, RawQuery: "sslmode=disable",
	}).String()
	return a
}

func (d *Database) ping(ctx context.Context, dial backing.Dial) error {
	return d.session(ctx, dial, true, func(conn *pgconn.PgConn) error { return conn.Ping(ctx) })
}

// Serving implements backing.Database.
func (d *Database) Serving() *backing.Server { return &d.Server }

// Watcher implements backing.Database. All that it notes is in the database itself.
func (d *Database) Watcher(context.Context) backing.Watcher { return d }

// Environ implements backing.Database.
func (d *Database) Environ() []string {
	a := d.Address
	return []string{"DATABASE_URL=" + a.URL, "PGHOST=" + d.Sandbox.Hostname, "PGUSER=" + a.User, "PGPASSWORD=" + a.Password, "PGDATABASE=" + a.Database}
}

// find takes the installation on PATH, or else the newest of the system's.
func find(ctx context.Context, finder *toolchain.Finder, wanted string) (found backing.Installation, err error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	redHat, _ := filepath.Glob("/usr/pgsql-*/bin/postgres")
	major := func(program string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(filepath.Dir(filepath.Dir(program))), "pgsql-"))
		return n
	}
	candidates := slices.SortedFunc(slices.Values(append(debian, redHat...)), func(a, b string) int { return major(b) - major(a) })
	if program, err := exec.LookPath("postgres"); err == nil {
		candidates = slices.Insert(candidates, 0, program)
	}
	err = errors.New("no PostgreSQL server is installed; on Debian or Ubuntu, run: sudo apt-get install postgresql")
	for _, program := range candidates {
		if resolved, err := filepath.EvalSymlinks(program); err == nil {
			program = resolved
		}
		if found.Tools, err = finder.Find(ctx, program, filepath.Join(filepath.Dir(program), "initdb")); err != nil {
			continue
		}
		if found.Version, err = backing.Version("PostgreSQL", found.Tools.Versions["postgres"], wanted); err == nil {
			found.Program = program
			return found, nil
		}
	}
	return found, err
}

// A cluster is a data folder with the app's role and an empty database.
type cluster struct {
	Layer    runtime.Layer
	Password string
}

func initialise(ctx context.Context, rt runtime.Runtime, tools *toolchain.Set, user, database, dir string) (c cluster, err error) {
	disk, err := rt.NewDisk(tools.Root())
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, disk.Remove()) }()
	sandbox := tools.Spec("initdb")
	sandbox.Root = disk
	box, err := rt.Start(ctx, sandbox)
	if err != nil {
		return c, err
	}
	defer box.Close()
	c.Password = rand.Text()
	role, name := pgx.Identifier{user}.Sanitize(), pgx.Identifier{database}.Sanitize()
	create := "create database " + name
	if database == "postgres" {
		create = "select"
	}
	single := func(in string, statements ...string) runtime.Command {
		return runtime.Command{
			Argv:  []string{"postgres", "--single", "-F", "-D", dataDir, "-c", "exit_on_error=on", in},
			Stdin: []byte(strings.Join(statements, "\n") + "\n"),
		}
	}
	journal := &stage.Journal{Store: func(string, []byte) string { return "" }}
	for _, command := range []runtime.Command{
		// md5, as SCRAM is made to be slow and every fork connects afresh.
		{Stdin: []byte(c.Password), Argv: []string{"initdb", "-D", dataDir, "-U", superuser, "--pwfile=/dev/stdin", "--auth=md5",
			"--encoding=UTF8", "--locale=C.UTF-8", "--wal-segsize=1", "--no-sync"}},
		single("template1", "create role "+role+" login createdb password '"+appPassword+"'", create, "alter database "+name+" owner to "+role),
		// What a seed or a step creates as the superuser, the app may use.
		single(database, "alter default privileges grant all on tables to "+role, "alter default privileges grant all on sequences to "+role,
			"alter default privileges grant all on schemas to "+role),
	} {
		command.Dir, command.Env = runtime.Home, tools.Env()
		if _, err := journal.Run(ctx, box, stage.Task{Stage: stage.Backing, Name: "initdb", Command: command}); err != nil {
			return c, err
		}
	}
	if err := box.Close(); err != nil {
		return c, err
	}
	c.Layer, err = disk.Save(filepath.Join(dir, "root"))
	return c, err
}

// session runs work on a new connection, as the superuser or else as the app.
func (d *Database) session(ctx context.Context, dial backing.Dial, super bool, work func(*pgconn.PgConn) error) error {
	config, err := pgconn.ParseConfig("host=127.0.0.1 port=5432 user=none password=none sslmode=disable channel_binding=disable")
	if err != nil {
		return fmt.Errorf("unset the PG variables in your environment: %w", err)
	}
	// The host's PG variables have been read into config, and must not count.
	config.User, config.Password, config.Database = d.Address.User, d.Address.Password, d.Address.Database
	if super {
		config.User, config.Password = superuser, d.password
	}
	config.RuntimeParams = map[string]string{"client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC"}
	config.Fallbacks, config.ValidateConnect, config.ConnectTimeout = nil, nil, 0
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return work(conn)
}
