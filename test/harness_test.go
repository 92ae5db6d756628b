// Package test drives the built binary, as a user would, against real services.
package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"proofrig/internal/dirtree"
	"proofrig/internal/record"
)

// TestMain builds the programs, unless PROOFRIG_TEST_BIN says where they are.
// All tests share one home, and so its caches.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "proofrig-test")
	if err != nil {
		log.Fatal(err)
	}
	if os.Getenv("PROOFRIG_TEST_BIN") == "" {
		build := exec.Command("go", "build", "-o", dir+"/programs/", "../cmd/proofrig", "./fixture")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			log.Fatal(err)
		}
		_ = os.Setenv("PROOFRIG_TEST_BIN", dir+"/programs")
	}
	for name, value := range map[string]string{
		"PATH": os.Getenv("PROOFRIG_TEST_BIN") + ":" + os.Getenv("PATH"), "PROOFRIG_HOME": dir + "/home",
		"PROOFRIG_MIRRORS": emptyMirror(), "DOCKER_CONFIG": dir + "/docker",
		"DOCKER_HOST": "unix://" + dir + "/no-engine", "PROOFRIG_RUNTIME": "", "PROOFRIG_OCI_RUNTIME": "",
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.test", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.test",
	} {
		_ = os.Setenv(name, value)
	}
	code := m.Run()
	if err := dirtree.Remove(dir); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

type files = map[string]string

// A repo is a scratch repository.
type repo struct {
	testing.TB
	dir string
	env []string
}

func emptyRepo(t testing.TB) *repo {
	r := &repo{TB: t, dir: filepath.Join(t.TempDir(), "a repo, é:1")}
	r.must(os.Mkdir(r.dir, 0o755))
	r.sh("git init -q -b main")
	return r
}

// newRepo commits the files on main, and starts a change on a branch.
func newRepo(t testing.TB, sets ...files) *repo {
	r := emptyRepo(t)
	for _, set := range sets {
		r.write(set)
	}
	r.sh("git add -A && git commit -qm base && git switch -qc change && echo change >CHANGE")
	return r
}

// ownHome gives the repository's runs a home, and so caches, that no other test shares.
func (r *repo) ownHome() string {
	dir := r.TempDir()
	r.Cleanup(func() { r.must(dirtree.Remove(dir)) }) // Go's module cache is read-only
	r.env = append(r.env, "PROOFRIG_HOME="+dir)
	return dir
}

func (r *repo) home() string { return r.sh(`echo "$PROOFRIG_HOME"`) }

func (r *repo) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *repo) write(set files) {
	for name, text := range set {
		name = filepath.Join(r.dir, name)
		r.must(os.MkdirAll(filepath.Dir(name), 0o755))
		r.must(os.WriteFile(name, []byte(text), 0o644))
	}
}

func (r *repo) read(name string) string {
	r.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.dir, name)
	}
	data, err := os.ReadFile(name)
	r.must(err)
	return string(data)
}

func (r *repo) replace(name, old, text string) {
	r.Helper()
	contains(r, r.read(name), old)
	r.write(files{name: strings.ReplaceAll(r.read(name), old, text)})
}

func (r *repo) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), r.env...)
	return cmd
}

func (r *repo) sh(script string) string {
	r.Helper()
	out, err := r.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// in returns the repository as seen from another folder.
func (r *repo) in(dir string) *repo { return &repo{r.TB, filepath.Join(r.dir, dir), r.env} }

// proofrig requires an exit code, and returns standard output and standard error.
func (r *repo) proofrig(exit int, args ...string) (string, string) {
	r.Helper()
	var stdout, stderr bytes.Buffer
	cmd := r.command("proofrig", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != exit {
		shown := stdout.Bytes()
		if rec, err := record.Parse(shown); err == nil {
			shown, _ = r.command("proofrig", "show", rec.ID).Output()
		}
		r.Fatalf("proofrig %s: %v, want exit %d\n%s\n%s", strings.Join(args, " "), cmd.ProcessState, exit, shown, &stderr)
	}
	return stdout.String(), stderr.String()
}

// refuses requires exit 2 with this text.
func (r *repo) refuses(text string, args ...string) {
	r.Helper()
	_, stderr := r.proofrig(2, args...)
	contains(r, stderr, text)
}

// A result is a record, with ways to check it.
type result struct {
	*record.Record
	t testing.TB
}

func (r *repo) verify(verdict record.Verdict, args ...string) result {
	r.Helper()
	exit := slices.Index([]record.Verdict{"verified", "failed", "", "blocked", "needs_review"}, verdict)
	stdout, _ := r.proofrig(exit, append([]string{"verify", "--json"}, args...)...)
	rec, err := record.Parse([]byte(stdout))
	r.must(err)
	if rec.Verdict != verdict || !rec.Cleanup.OK {
		r.Fatalf("the verdict is %s, and the cleanup %+v", rec.Verdict, rec.Cleanup)
	}
	return result{rec, r.TB}
}

// criteria requires each criterion's "id outcome effect", with ? after an untrusted id.
func (r result) criteria(want ...string) result {
	r.t.Helper()
	var got []string
	for _, c := range r.Criteria {
		got = append(got, fmt.Sprint(c.ID+map[bool]string{false: "?"}[c.Trusted], " ", c.Outcome, " ", c.Effect))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the criteria are %q, want %q\n%s", got, want, asJSON(r.Findings))
	}
	return r
}

// review requires the kinds of the items that are open.
func (r result) review(want ...record.ReviewKind) result {
	r.t.Helper()
	var got []record.ReviewKind
	for _, item := range r.Review {
		if item.Open() {
			got = append(got, item.Kind)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the open items are %q, want %q\n%s", got, want, asJSON(r.Review))
	}
	return r
}

func (r result) ids() string {
	var ids []string
	for _, item := range r.Review {
		ids = append(ids, item.ID)
	}
	return strings.Join(ids, ",")
}

// finding requires a finding for a criterion, or "" for the run, with these texts.
func (r result) finding(criterion string, texts ...string) result {
	r.t.Helper()
	for _, f := range r.Findings {
		if f.Criterion == criterion {
			contains(r.t, fmt.Sprintf("%v", f), texts...)
			return r
		}
	}
	r.t.Errorf("no finding for %q in %s", criterion, asJSON(r.Findings))
	return r
}

func asJSON(value any) string {
	data, _ := json.MarshalIndent(value, "", " ")
	return string(data)
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

const api = `version: 1
tools: [fixture]
services:
  api: {run: [fixture], port: 8080}
`

const priceContract = `version: 1
criteria:
  - id: price
    title: It costs 400
    steps:
      - http: GET /price
        expect: json == 400
`

// priced is an app whose contract asks for a price of 400.
func priced(price int) files {
	return files{"proofrig.yaml": api, "proof/price.yaml": priceContract, "price.sh": fmt.Sprint("echo ", price, "\n")}
}

// contract writes criteria, each given as its steps and then any other keys.
func contract(criteria map[string]string) string {
	text := "version: 1\ncriteria:\n"
	for id, steps := range criteria {
		text += "- id: " + id + "\n  steps:\n  " + strings.ReplaceAll(strings.TrimSpace(steps), "\n", "\n  ") + "\n"
	}
	return text
}

// judged runs criteria on an unchanged app. Each must pass, unless it has a line
// "# fails: TEXT", and then it must fail with that text in its finding.
func judged(t *testing.T, app files, criteria map[string]string) result {
	t.Helper()
	r := newRepo(t, app, files{"proof/all.yaml": contract(criteria)})
	r.sh("rm CHANGE")
	return r.judge(criteria)
}

func (r *repo) judge(criteria map[string]string, args ...string) result {
	r.Helper()
	verdict := record.Verified
	if strings.Contains(contract(criteria), "# fails: ") {
		verdict = record.VerdictFailed
	}
	res := r.verify(verdict, append([]string{"--base=HEAD", "--retries=0"}, args...)...)
	for _, c := range res.Criteria {
		_, reason, fails := strings.Cut(criteria[c.ID], "# fails: ")
		if fails && c.Outcome == record.Failed {
			res.finding(c.ID, strings.SplitN(reason, "\n", 2)[0])
		} else if fails || c.Outcome != record.Passed {
			r.Errorf("%s is %s: %s", c.ID, c.Outcome, asJSON(append(c.Attempts, record.Attempt{Failure: &res.Findings[0].Failure})[0].Failure))
		}
	}
	if len(res.Criteria) != len(criteria) {
		r.Errorf("%d of %d criteria ran", len(res.Criteria), len(criteria))
	}
	return res
}
