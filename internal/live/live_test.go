package live_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/environment"
	"proofrig/internal/home"
	"proofrig/internal/live"
	"proofrig/internal/step"
	"proofrig/internal/verify"
)

const manifest = `version: 1
services:
  db: {use: postgres, migrations: db}
  cache: {use: redis}
  mail: {use: mail}
  web: {run: [/usr/bin/python3, -m, http.server, "8080"], port: 8080, volumes: {files: /files}}
  other: {run: [/usr/bin/python3, -m, http.server, "9090"], port: 9090}
limits: {output: 1MiB}
`

const page = `<body><script>
if (location.search) { localStorage.a = sessionStorage.b = location.search.slice(1); document.cookie = "c" + location.port + "=" + localStorage.a }
document.write([localStorage.a, sessionStorage.b, document.cookie].join(" ") + " end")
</script><button onclick="this.textContent = 'pressed'">press</button>`

// The tests run these criteria's steps in live environments.
const contract = `version: 1
criteria:
  - id: store
    steps:
      - {service: other, browser: [{goto: "/?far"}]}
      - {service: web, browser: [{goto: "/?near"}, {click: {role: button}}], expect: 'page.text.contains("near near")'}
  - id: undisturbed
    steps:
      - {service: web, browser: [{click: {role: button, name: pressed}}], expect: 'page.url.endsWith("?near")'}
      - {service: web, browser: [{goto: "/?later"}], expect: 'page.text.contains("later later")'}
  - id: carried
    steps:
      - {service: web, browser: [{goto: /}], expect: ['page.text.contains("near near")', 'page.text.contains("c8080=near")']}
      - {service: other, browser: [{goto: /}], expect: 'page.text.startsWith("far")'}
`

type rig struct {
	*testing.T
	dir string
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRig(t *testing.T) rig {
	r := rig{t, t.TempDir()}
	r.commit(map[string]string{"proofrig.yaml": manifest, "index.html": page, "proof/all.yaml": contract, "db/1.sql": "create unlogged table notes (text text);"})
	return r
}

func (r rig) commit(files map[string]string) {
	for name, text := range files {
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o755))
		r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
	}
	git := exec.Command("sh", "-ec", "git init -qb main; git add -A; git -c user.name=test -c user.email=test@example.test commit -qm change")
	git.Dir, git.Env = r.dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := git.CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
}

// open uses a new home, so that nothing but an export passes from one host to another.
func (r rig) open() (*live.Host, home.Dirs) {
	dirs := home.At(r.TempDir())
	host, err := live.Open(r.Context(), live.Options{Options: verify.Options{Dir: r.dir, Home: dirs}, Most: 2})
	r.must(err)
	r.Cleanup(func() { r.must(host.Close()) })
	return host, dirs
}

func (r rig) inside(env *live.Env, service, script, want string) {
	r.Helper()
	var stdout, stderr bytes.Buffer
	code, err := env.Exec(r.Context(), live.Exec{Service: service, Argv: []string{"sh", "-ec", script}, Stdout: &stdout, Stderr: &stderr})
	if r.must(err); code != 0 || strings.TrimSpace(stdout.String()) != want {
		r.Errorf("%s: exit %d with %q, want %q\n%s", script, code, &stdout, want, &stderr)
	}
}

func TestDataLastsThroughSleepALimitAndAnExport(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host, dirs := r.open()
	env, err := host.Up(t.Context(), "first", live.Start{})
	r.must(err)
	r.inside(env, "db", `psql -qc "insert into notes values ('note')"`, "")
	r.inside(env, "cache", "redis-cli set key value", "OK")
	r.inside(env, "web", `echo a >/files/a; echo b >made; /usr/bin/python3 -c 'import smtplib; smtplib.SMTP("mail").sendmail("a@example.test", "b@example.test", "Subject: hello\n\ntext")'`, "")
	whole := func(env *live.Env) {
		t.Helper()
		r.inside(env, "db", "psql -Atc 'select text from notes'", "note")
		r.inside(env, "cache", "redis-cli get key", "value")
		r.inside(env, "web", "cat /files/a made", "a\nb")
		if mail := env.Mail(); len(mail) != 1 || mail[0].Subject != "hello" {
			t.Errorf("the mail is %+v", mail)
		}
	}
	fork, err := env.Fork(t.Context(), "fork", live.Start{})
	r.must(err)
	r.must(fork.Reset(t.Context()))
	whole(fork)
	r.must(fork.Down())

	r.must(env.Sleep(t.Context()))
	if _, err := env.Dial(t.Context(), "web", 8080); err == nil || !env.Info().Asleep {
		t.Error("it answers in its sleep")
	}
	r.must(env.Wake(t.Context()))
	whole(env)

	flood := live.Exec{Service: "web", Argv: []string{"yes"}, Stdout: new(bytes.Buffer), Stderr: new(bytes.Buffer)}
	if _, err := env.Exec(t.Context(), flood); err == nil || !strings.Contains(env.Info().Services["web"].Why, "output") {
		t.Errorf("past its limit: %v, %+v", err, env.Info().Services["web"])
	}
	_, err = env.Update(t.Context(), live.Start{})
	r.must(err)
	whole(env)

	export := filepath.Join(t.TempDir(), "export")
	r.must(env.Export(t.Context(), export))
	r.must(env.Export(t.Context(), export))
	whole(env)
	r.must(env.Down())
	if left, _ := filepath.Glob(dirs.Cache + "/scratch/*/states/*"); len(left) > 0 {
		t.Errorf("states outlast their environment: %v", left)
	}

	r.commit(map[string]string{"db/2.sql": "alter table notes add pinned boolean default true;"})
	host, _ = r.open()
	env, err = host.Up(t.Context(), "second", live.Start{From: export})
	r.must(err)
	whole(env)
	r.inside(env, "db", "psql -Atc 'select pinned from notes'", "t")
	r.must(env.Reset(t.Context()))
	r.inside(env, "db", "psql -Atc 'select count(pinned) from notes'", "0")

	r.must(os.WriteFile(filepath.Join(export, "export.json"), []byte(`{"version": 99}`), 0o600))
	if _, err := host.Up(t.Context(), "third", live.Start{From: export}); !strings.Contains(fmt.Sprint(err), "version 99") || len(host.List()) != 1 {
		t.Errorf("an export of a later version gives %v", err)
	}
}

func TestAForkHasTheBrowsersStateAndLeavesTheParentsPageAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host, _ := r.open()
	run := func(env *live.Env, criterion int) {
		t.Helper()
		r.must(env.Use(t.Context(), func(ctx context.Context, _ *environment.Env, runner *step.Runner) error {
			_, err := runner.Run(ctx, "steps", host.Proof.Criteria[criterion].Steps)
			return err
		}))
	}
	parent, err := host.Up(t.Context(), "parent", live.Start{})
	r.must(err)
	run(parent, 0)
	fork, err := parent.Fork(t.Context(), "fork", live.Start{})
	r.must(err)
	run(parent, 1)
	run(fork, 2)
	if _, err := parent.Fork(t.Context(), "another", live.Start{}); !strings.Contains(fmt.Sprint(err), "already 2 environments") {
		t.Errorf("one too many gives %v", err)
	}
}

func TestEveryResetGivesTheSeedAndNothingOfWhatWentBefore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	host, _ := r.open()
	env, err := host.Up(t.Context(), "reset", live.Start{})
	r.must(err)
	const mail = `/usr/bin/python3 -c 'import smtplib; smtplib.SMTP("mail").sendmail("a@example.test", "b@example.test", "text")'`
	for round := range 4 {
		r.inside(env, "db", `psql -qAtc "insert into notes values ('note')" -c 'select count(*) from notes'`, "1")
		r.inside(env, "cache", "redis-cli incr key", "1")
		r.inside(env, "web", "echo a >>/files/a; echo b >>made; cat /files/a made; "+mail, "a\nb")
		conn, err := env.Dial(t.Context(), "cache", 6379)
		r.must(err)
		// Each start is in the logs once, and only when it has become the environment's.
		lines, _ := env.Logs(live.LogQuery{Services: []string{"cache"}})
		if starts := strings.Count(fmt.Sprint(lines), "Ready to accept"); starts != round+1 || len(env.Mail()) != 1 {
			t.Errorf("round %d has %d starts and %d mails", round, starts, len(env.Mail()))
		}
		r.must(env.Reset(t.Context()))
		_, _ = conn.Write([]byte("GET key\r\n"))
		if n, _ := conn.Read(make([]byte, 9)); n > 0 {
			t.Errorf("round %d: an old connection is answered", round)
		}
		_ = conn.Close()
	}
	r.commit(map[string]string{"index.html": "newer"})
	_, err = env.Update(t.Context(), live.Start{})
	r.must(err)
	r.must(env.Reset(t.Context()))
	r.inside(env, "web", "cat index.html", "newer")
}
