package test

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/logbuf"
	"proofrig/internal/record"
)

// liveEnv is what up, fork and ls say of an environment.
type liveEnv struct {
	Name, Owner, Parent, State string
	Expires                    time.Time
	Services                   map[string]struct{ URL, State string }
}

func (e liveEnv) url(service string) string { return e.Services[service].URL }

func liveRepo(t *testing.T, sets ...files) (r *repo, home string) {
	r = newRepo(t, sets...)
	home = r.ownHome()
	t.Cleanup(func() { r.proofrig(0, "down", "--all") })
	return r, home
}

func (r *repo) live(args ...string) (env liveEnv) {
	r.Helper()
	out, _ := r.proofrig(0, append(args, "--json")...)
	r.must(json.Unmarshal([]byte(out), &env))
	return env
}

func (r *repo) listed() (all []liveEnv) {
	r.Helper()
	out, _ := r.proofrig(0, "ls", "--json")
	r.must(json.Unmarshal([]byte(out), &all))
	return all
}

func (r *repo) inside(env, service, script, want string) {
	r.Helper()
	if got, _ := r.proofrig(0, "exec", env, service, "--", "sh", "-c", script); strings.TrimSpace(got) != want {
		r.Errorf("%s in %s: %q, want %q", script, env, got, want)
	}
}

func fetchText(url string) (string, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (r *repo) answers(url, want string) {
	r.Helper()
	if got, err := fetchText(url); got != want || err != nil {
		r.Errorf("%s: %q, %v; want %q", url, got, err, want)
	}
}

// killHost kills whatever holds the environments of a home. That is one process and,
// for a moment, any child of it that has yet to start its own program.
func (r *repo) killHost(home string) {
	r.Helper()
	killed := false
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); filepath.Dir(target) == filepath.Join(home, "state/live") {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			killed = syscall.Kill(pid, syscall.SIGKILL) == nil || killed
		}
	}
	if !killed {
		r.Fatal("no process holds an environment")
	}
}

// deadIn reads from the JSON of gc how many environments it has removed.
func (r *repo) deadIn(out string) int {
	r.Helper()
	var result struct{ Environments int }
	r.must(json.Unmarshal([]byte(out), &result))
	return result.Environments
}

func isEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) == 0
}

func isGone(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

const notesApp = `version: 1
tools: [fixture]
build: sh -n price.sh && cp price.sh built.sh
services:
  db: {use: postgres, migrations: db, seed: [proof/seed.sql]}
  cache: {use: redis}
  api:
    run: [fixture]
    port: 8080
    volumes: {uploads: /uploads}
    env: {TOKEN: "${{ secrets.TOKEN }}"}
secrets:
  TOKEN: {env: LIVE_TOKEN}
`

// typist runs a command on a terminal, types a line, and prints what the terminal shows.
const typist = `import os, pty, subprocess, sys, termios
ours, theirs = pty.openpty()
termios.tcsetwinsize(ours, (31, 91))
command = subprocess.Popen(sys.argv[1:], stdin=theirs, stdout=theirs, stderr=theirs, env=dict(os.environ, TERM="xterm"))
shown = os.read(ours, 999)
os.write(ours, b"typed\r")
command.wait(60)
print((shown + os.read(ours, 999)).decode())
`

func TestAnEnvironmentTakesEditsAndKeepsItsData(t *testing.T) {
	t.Parallel()
	r, home := liveRepo(t, priced(400), files{"proofrig.yaml": notesApp, "db/1.sql": "create table notes (text text);", "proof/seed.sql": "insert into notes values ('seed');"})
	r.env = append(r.env, "LIVE_TOKEN=made-up-live-token")
	_, stderr := r.proofrig(3, "up", "dev")
	contains(t, stderr, "--allow TOKEN")
	dev := r.live("up", "dev", "--allow", "TOKEN")
	r.answers(dev.url("api")+"/built", "400")
	if got := r.sh("psql -Atc 'select text from notes' '" + dev.url("db") + "'"); got != "seed" {
		t.Errorf("the database's URL gives %q", got)
	}
	r.inside("dev", "db", `psql -qc "insert into notes values ('mine')"`, "")
	r.inside("dev", "cache", "redis-cli set key value", "OK")
	r.inside("dev", "api", `echo a >/uploads/a; echo b >made.txt; echo "echo stale" >>built.sh; echo $TOKEN; ls proof .git 2>/dev/null; :`, "[redacted]")
	if got := r.sh("echo typed | proofrig exec dev api -- sh -c 'cat; test -t 0 || exit 9' || echo $?"); got != "typed\n9" {
		t.Errorf("input and exit code: %q", got)
	}
	r.write(files{".git/terminal.py": typist})
	contains(t, r.sh(`/usr/bin/python3 .git/terminal.py proofrig exec dev api -- sh -c 'stty size; read -r line; echo "got $line"'`), "31 91", "got typed")
	// Its caller goes while it has input that it does not read.
	deaf := r.command("proofrig", "exec", "dev", "api", "--", "sleep", "600")
	deaf.Stdin = strings.NewReader(strings.Repeat("unread\n", 1<<20))
	r.must(deaf.Start())
	sleepers := func(want string) func() bool {
		return func() bool {
			return r.sh("proofrig exec dev api -- sh -c 'cat /proc/*/comm | grep -c sleep || :' 2>/dev/null") == want
		}
	}
	eventually(t, "the command starts", sleepers("1"))
	r.must(deaf.Process.Kill())
	_ = deaf.Wait()
	eventually(t, "the command ends with its caller", sleepers("0"))
	r.proofrig(127, "exec", "dev", "api", "--", "no-such-program")
	r.refuses("did you mean api", "exec", "dev", "apo", "--", "true")
	r.refuses("did you mean dev", "logs", "dew")
	r.refuses("cannot name an environment", "fork", "dev", "../out")
	r.refuses("another --allow", "up", "dev", "--allow", "TOKEN,pay.example")

	const data = `psql -Atc "select string_agg(text, ',') from notes"`
	whole := func(env string) {
		t.Helper()
		r.inside(env, "db", data, "seed,mine")
		r.inside(env, "cache", "redis-cli get key", "value")
		r.inside(env, "api", "cat /uploads/a made.txt", "a\nb")
	}
	r.write(files{"price.sh": "echo 425\n", "db/2.sql": "alter table notes add pinned boolean;"})
	if again := r.live("up", "dev"); again.url("api") != dev.url("api") {
		t.Errorf("the URL moved to %s", again.url("api"))
	}
	r.answers(dev.url("api")+"/built", "425")
	r.inside("dev", "db", `psql -Atc "select count(pinned) from notes"`, "0")
	whole("dev")

	old := r.live("fork", "dev", "old", "--head", "main")
	r.answers(old.url("api")+"/built", "400")
	whole("old")
	r.refuses("already an environment", "fork", "dev", "old")

	r.write(files{"price.sh": "if\n"})
	_, stderr = r.proofrig(1, "up", "dev")
	contains(t, stderr, "build", "yntax error")
	r.answers(dev.url("api")+"/built", "425")

	r.inside("old", "db", `psql -qc "drop table notes"`, "")
	r.live("reset", "old")
	r.answers(old.url("api")+"/built", "400")
	whole("old")
	r.live("reset", "dev")
	r.answers(dev.url("api")+"/built", "425")
	r.inside("dev", "db", data, "seed")
	r.inside("dev", "api", "ls /uploads made.txt 2>/dev/null; :", "/uploads:")

	logs, _ := r.proofrig(0, "logs", "dev")
	contains(t, logs, "api │", "listening", "db │")
	if last, _ := r.proofrig(0, "logs", "dev", "api", "-n", "1"); !strings.HasSuffix(last, "listening\n") || strings.Count(last, "\n") != 1 {
		t.Errorf("the last line is %q", last)
	}

	r.write(files{"price.sh": "echo 425\n", "proofrig.yaml": notesApp + "redact: [pin]\n"})
	_, stderr = r.proofrig(0, "up", "dev")
	contains(t, stderr, "trusted version of proofrig.yaml")
	r.proofrig(0, "approve", "--yes")
	r.refuses("proofrig down dev && proofrig up dev", "up", "dev")

	r.proofrig(0, "down", "dev")
	if all := r.listed(); len(all) != 1 || all[0].Name != "old" || all[0].Parent != "dev" || all[0].State != "up" || all[0].Owner == "" {
		t.Errorf("after down: %+v", all)
	}
	r.live("reset", "old")
	whole("old")
	r.proofrig(0, "down")
	if _, err := fetchText(old.url("api")); err == nil || !isEmpty(home+"/cache/scratch") || !isEmpty(home+"/state/live") {
		t.Errorf("something is left after the last down: %s", r.sh("ls -R "+home+"/cache/scratch "+home+"/state/live"))
	}
}

func TestAnEnvironmentEndsAtItsLifetimeOrAfterACrash(t *testing.T) {
	t.Parallel()
	r, home := liveRepo(t, priced(400))
	r.refuses("such as 30m", "up", "--ttl", "0")
	lasting := r.live("up")
	r.live("up", "--ttl", "7d")
	if left := time.Until(r.live("up").Expires); left < 6*24*time.Hour {
		t.Errorf("a later up has cut its lifetime to %s", left)
	}
	brief := r.live("fork", lasting.Name, "brief", "--ttl", "1s")
	eventually(t, "the fork expires", func() bool { return len(r.listed()) == 1 && isGone(home+"/state/live/brief") })
	if _, err := fetchText(brief.url("api")); err == nil {
		t.Error("an expired environment answers")
	}
	r.answers(lasting.url("api")+"/price", "400")

	r.killHost(home)
	dead := 0
	eventually(t, "gc removes what it has left", func() bool {
		out, _ := r.proofrig(0, "gc", "--json")
		dead += r.deadIn(out)
		return isEmpty(home+"/state/live") && isEmpty(home+"/cache/scratch")
	})
	if dead != 1 {
		t.Errorf("gc has told of %d dead environments", dead)
	}
	if len(r.listed()) > 0 {
		t.Error("a dead environment is still listed")
	}

	r.live("up", "--ttl", "1s")
	eventually(t, "all is removed, with no command", func() bool { return isEmpty(home+"/cache/scratch") && isEmpty(home+"/state/live") })
}

func TestGCTellsOfAnEnvironmentThatDiesWhileItWorks(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	home := r.ownHome()
	// gc starts on the oldest leftover, and the other keeps it busy.
	r.sh(`cd "$PROOFRIG_HOME"; mkdir -p state/live/dying cache/scratch/oldest cache/scratch/large
		touch -t 200001010000 cache/scratch/oldest; cd cache/scratch/large; seq 3000 | xargs touch`)
	hold, err := dirtree.Hold(home + "/state/live/dying")
	r.must(err)
	var out strings.Builder
	gc := r.command("proofrig", "gc", "--json")
	gc.Stdout = &out
	r.must(gc.Start())
	eventually(t, "gc is at work", func() bool { return isGone(home + "/cache/scratch/oldest") })
	r.must(hold.Close())
	r.must(gc.Wait())
	if dead, gone := r.deadIn(out.String()), isEmpty(home+"/state/live"); (dead == 1) != gone {
		t.Errorf("gc has told of %d dead environments, and the folder is gone: %t", dead, gone)
	}
}

func TestOnlyItsOwnerControlsAnEnvironment(t *testing.T) {
	t.Parallel()
	r, home := liveRepo(t, priced(400))
	env := r.live("up", "mine")
	if info, err := os.Stat(home + "/state/live/mine"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("its folder is %v, %v", info, err)
	}
	r.answers(env.url("api")+"/price", "400")
	if os.Geteuid() != 0 {
		return // the suite also runs as root, who alone can be someone else
	}
	// With the folder's permissions out of the way, the socket and the port must still refuse.
	folder, err := os.Open(home + "/state/live/mine")
	r.must(err)
	defer folder.Close()
	r.sh("chmod 777 " + home + "/state/live/mine " + home + "/state/live/mine/socket")
	asOther := func(script string) string {
		cmd := exec.Command("/usr/bin/python3", "-c", script)
		cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", []*os.File{folder}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	contains(t, asOther(`import os, socket
os.fchdir(3); s = socket.socket(socket.AF_UNIX); s.connect("socket")
try: s.send(b'{"op": "down"}\n')
except OSError: pass
print(s.recv(999))`), "only its owner can control it")
	contains(t, asOther(`import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open("`+env.url("api")+`/price").read())`), "Connection reset")
	r.answers(env.url("api")+"/price", "400")
}

func TestWatchBringsInEachSave(t *testing.T) {
	t.Parallel()
	r, _ := liveRepo(t, priced(400), files{"proofrig.yaml": api + "build: sh -n price.sh\n"})
	env := r.live("up")
	r.sh("mkdir empty")
	output := logbuf.NewLog()
	printed := func() string { return string(output.Since(0)) }
	watcher := r.command("proofrig", "up", "--watch")
	watcher.Stdout, watcher.Stderr = output, output
	r.must(watcher.Start())
	t.Cleanup(func() { _ = watcher.Process.Kill() })
	says := func(want string) {
		eventually(t, "it answers "+want, func() bool { got, _ := fetchText(env.url("api") + "/price"); return got == want })
	}
	eventually(t, "it watches", func() bool { return strings.Contains(printed(), "Watching") })
	r.write(files{"price.sh": "cat new/deep/price\n", "new/deep/price": "1"})
	says("1")
	r.write(files{"price.sh": "if\n"})
	eventually(t, "it reports the build", func() bool { return strings.Contains(printed(), "yntax error") })
	says("1")
	r.write(files{"price.sh": "cat new/deep/price\n"})
	r.write(files{"new/deep/price": "2"})
	says("2")
	r.sh("mv new old; mkdir -p new/deep; printf 3 >new/deep/price")
	says("3")
	r.write(files{"price.sh": "cat empty/price 2>/dev/null || echo 4\n"})
	says("4")
	r.write(files{"empty/price": "5"})
	says("5")
	r.must(watcher.Process.Signal(os.Interrupt))
	if err := watcher.Wait(); err != nil {
		t.Errorf("%v\n%s", err, printed())
	}
	contains(t, printed(), "has your edits")
	says("5")
}

func TestKeepLeavesAFailedAttemptToExplore(t *testing.T) {
	t.Parallel()
	fails := func(mark string) string {
		return "- redis: [SET, mark, " + mark + "]\n- run: echo " + mark + " >/tmp/mark\n  service: api\n- http: GET /price\n  expect: json == 400\n"
	}
	r, home := liveRepo(t, priced(400), files{
		"proofrig.yaml":    api + "  cache: {use: redis}\n",
		"proof/price.yaml": contract(map[string]string{"price": fails("open"), "hidden": fails("hidden") + "holdout: true"}),
	})
	r.verify(record.Verified, "--keep")
	if len(r.listed()) > 0 || !isEmpty(home+"/cache/scratch") {
		t.Error("a run that passed has left something")
	}
	r.write(priced(425))
	r.sh("git checkout -q proofrig.yaml proof")
	res := r.verify(record.VerdictFailed, "--keep", "--ttl", "10m")
	r.proofrig(0, "audit", filepath.Join(home, "state/runs", res.ID))
	all := r.listed()
	if len(all) != 1 || all[0].Name != "price" {
		t.Fatalf("kept: %+v", all)
	}
	r.answers(all[0].url("api")+"/price", "425")
	r.inside("price", "cache", "redis-cli get mark", "open")
	r.write(files{"price.sh": "echo 400\n"})
	r.live("up", "price")
	r.answers(all[0].url("api")+"/price", "400")
	r.inside("price", "api", "cat /tmp/mark", "open")
}
