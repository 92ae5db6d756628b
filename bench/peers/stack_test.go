package peers

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	tclog "github.com/testcontainers/testcontainers-go/log"
)

const (
	// programs has the shop's api and worker, which scripts/bench-peers has built.
	programs   = "../../bin/peers"
	migrations = "../../examples/shop/db/migrations"
	accounts   = "../../examples/shop/proof/fixtures/accounts.sql"
	orders     = "testdata/orders.sql"

	// nobody runs PostgreSQL, which refuses to be root.
	nobody = 65534
)

// A stack is what the contenders have in common.
type stack struct {
	// postgres is the folder of the server's programs.
	postgres string
	// memory is a folder on a tmpfs, and seeded a migrated and seeded data folder in it.
	memory, seeded string
	// mail is where a worker outside proofrig sends its receipts.
	mail string
}

// newStack also points every client at the jailed engine, and away from the user's own settings.
func newStack(b *testing.B) *stack {
	engines := os.Getenv("PROOFRIG_TEST_ENGINES")
	if engines == "" || os.Getuid() != 0 {
		b.Fatal("run this through scripts/bench-peers")
	}
	for name, value := range map[string]string{
		"DOCKER_HOST": "unix://" + engines + "/docker/engine.sock", "HOME": b.TempDir(), "DOCKER_CONFIG": b.TempDir(), "PROOFRIG_HOME": b.TempDir(),
		"TESTCONTAINERS_RYUK_DISABLED": "true", "TESTCONTAINERS_HOST_OVERRIDE": "127.0.0.1",
	} {
		b.Setenv(name, value)
	}
	tclog.SetDefault(log.New(io.Discard, "", 0))
	servers, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/postgres")
	if len(servers) == 0 {
		b.Fatal("no PostgreSQL is installed; on Debian or Ubuntu, run: sudo apt-get install postgresql")
	}
	s := &stack{postgres: filepath.Dir(slices.Max(servers)), mail: receiveMail(b)}
	b.Setenv("PATH", s.postgres+":"+os.Getenv("PATH")) // so that proofrig takes the same one

	var err error
	s.memory, err = os.MkdirTemp("/dev/shm", "peers")
	must(b, err)
	b.Cleanup(func() { must(b, os.RemoveAll(s.memory)) })
	must(b, os.Chown(s.memory, nobody, nobody))
	s.seeded = filepath.Join(s.memory, "seeded")
	return s
}

// seedDatabase sets a cluster up as proofrig does. The other databases and the old log
// then go, as they would only lengthen each copy.
func (s *stack) seedDatabase(b *testing.B, settings string) {
	password := filepath.Join(s.memory, "password")
	must(b, os.WriteFile(password, []byte("app"), 0o644))
	must(b, run(asNobody(b.Context(), "initdb", "-D", s.seeded, "-U", "app", "--pwfile", password,
		"--auth=md5", "--encoding=UTF8", "--locale=C.UTF-8", "--wal-segsize=1", "--no-sync")))
	must(b, os.WriteFile(filepath.Join(s.seeded, "pg_hba.conf"), []byte("host all all all md5\n"), 0o600))
	must(b, os.WriteFile(filepath.Join(s.seeded, "postgresql.auto.conf"), []byte(settings+"\nlisten_addresses = '*'\n"), 0o600))

	// With -j, a blank line after a semicolon ends a command.
	execute := func(database string, sql []byte) {
		cmd := asNobody(b.Context(), "postgres", "--single", "-j", "-D", s.seeded, "-c", "exit_on_error=on", database)
		cmd.Stdin = bytes.NewReader(sql)
		must(b, run(cmd))
	}
	execute("postgres", []byte("create database app"))
	execute("app", []byte(strings.Join([]string{
		"update pg_database set datistemplate = false", "drop database template0", "drop database template1", "drop database postgres",
	}, ";\n\n")))
	files, _ := filepath.Glob(migrations + "/*.sql")
	for _, file := range append(files, accounts, orders) {
		sql, err := os.ReadFile(file)
		must(b, err)
		execute("app", sql)
	}
	must(b, run(asNobody(b.Context(), "pg_resetwal", s.seeded)))
}

// environment is that of the API and the worker, given the addresses of PostgreSQL and Redis.
func (s *stack) environment(db, queue string) map[string]string {
	return map[string]string{
		"DATABASE_URL": "postgres://app:app@" + db + "/app?sslmode=disable", "REDIS_URL": "redis://" + queue, "SMTP_ADDRESS": s.mail,
	}
}

func pairs(environment map[string]string) (list []string) {
	for name, value := range environment {
		list = append(list, name+"="+value)
	}
	return list
}

func asNobody(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = "/", []string{"LANG=C.UTF-8", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

func run(cmd *exec.Cmd) error {
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, said)
	}
	return nil
}
