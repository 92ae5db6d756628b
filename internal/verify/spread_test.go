package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/blob"
	"proofrig/internal/home"
	"proofrig/internal/oci/ocitest"
	"proofrig/internal/record"
	"proofrig/internal/stage"
)

// inProcess runs workers one after another, each with a new cache at the same path.
type inProcess struct {
	home string
	// version is the workers', and cut says after how many bytes a try loses its worker.
	version string
	unsound error
	// edit changes a shard's result on its way.
	edit func(shard int, found *result)
	cut  func(shard, try int) int64
}

func (p inProcess) Run(ctx context.Context, job WorkerJob, talk Talk) (WorkerReport, error) {
	report := WorkerReport{Runtime: "test", Tries: make([][]record.ShardTry, job.Shards)}
	var errs []error
	for shard := range job.Shards {
		var err error
		for try := 0; try == 0 || err != nil && try < 2; try++ {
			near, far := net.Pipe()
			var wg sync.WaitGroup
			wg.Go(func() {
				_ = Work(ctx, far, Station{Home: home.At(p.home), Version: p.version, Sound: func() error { return p.unsound }})
				_ = far.Close()
			})
			var from io.Reader = near
			if p.cut != nil && p.cut(shard, try) > 0 {
				from = io.LimitReader(near, p.cut(shard, try))
			}
			if p.edit != nil {
				from = edited(near, func(found *result) { p.edit(shard, found) })
			}
			err = talk(ctx, shard, struct {
				io.Reader
				io.Writer
			}{from, near})
			_ = near.Close()
			wg.Wait()
			errs = append(errs, os.RemoveAll(p.home))
			report.Tries[shard] = append(report.Tries[shard], record.ShardTry{Lost: strings.TrimPrefix(fmt.Sprint(err), "<nil>")})
		}
		errs = append(errs, err)
	}
	return report, errors.Join(errs...)
}

func edited(from io.ReadWriter, edit func(*result)) io.Reader {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for in, out := newLine(from, maxFromRun), newLine(far, maxFromRun); ; {
			m, err := in.receive()
			if m.Result != nil {
				edit(m.Result)
			}
			if err != nil || out.send(m) != nil {
				return
			}
		}
	}()
	return near
}

const spreadManifest = `version: 1
build: cp price built && rm deleted
checks: {lint: test -s built}
services:
  db: {use: postgres, migrations: db}
  web:
    run: [/usr/bin/python3, -m, http.server, "8080"]
    port: 8080
    files: {key: "${{ secrets.KEY }}"}
secrets:
  KEY: {env: SPREAD_KEY, hosts: [pay.example]}
setup:
  - {run: 'rm gone; echo "Cookie: made-up-setup-token" >note', service: web}
  - {sql: "insert into marks values (random()) returning mark", expect: size(rows) == 1, save: {mark: "rows[0].mark"}}
`

const spreadContract = `version: 1
criteria:
  - {id: price, steps: [{http: GET /built, expect: json == 400}]}
  - {id: broken, steps: [{http: GET /other, expect: json == 1}]}
  - {id: hidden, holdout: true, steps: [{http: GET /built, expect: json == 31337}]}
  - {id: tagged, from: v1, steps: [{http: GET /built, expect: json == 425}, {deploy: head}, {http: GET /built, expect: json == 400}]}
  - id: state
    steps:
      - {sql: select mark from marks, expect: "rows == [{'mark': mark}]"}
      - {http: GET /gone, expect: status == 404}
      - {http: GET /deleted, expect: status == 404}
      - {http: GET /key, expect: body == secrets.KEY}
  - {id: later, skip: not yet, steps: [{http: GET /, expect: status == 200}]}
`

func spreadProject(t *testing.T) Options {
	dir := t.TempDir()
	t.Setenv("SPREAD_KEY", "made-up-spread-key")
	for name, text := range map[string]string{
		"proofrig.yaml": spreadManifest, "proof/all.yaml": spreadContract, "db/1.sql": "create table marks (mark numeric);",
		"price": "425", "other": "1", "gone": "", "deleted": "", "large": strings.Repeat("so that the tree is overlaid, and not copied\n", 60_000),
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	git := exec.Command("sh", "-ec", `git init -qb main; git add -A; git -c user.name=test -c user.email=test@example.test commit -qm base; git tag v1
		git switch -qc change; echo 400 >price; echo 2 >other; echo 'alter table marks add note text;' >db/2.sql`)
	git.Dir, git.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return Options{Dir: dir, Home: home.At(t.TempDir()), Allow: []string{"KEY"}, Version: "1", Seed: "seed"}
}

func runOrFail(t *testing.T, o Options) (*record.Record, string) {
	t.Helper()
	r, dir, err := Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return r, dir
}

func conclusions(r *record.Record) string {
	lines := []string{string(r.Verdict), r.Summary, fmt.Sprint(r.Provisions), fmt.Sprint(r.Cleanup.OK)}
	for _, c := range r.Criteria {
		lines = append(lines, fmt.Sprint(c.ID, " ", c.Outcome, " ", c.Base, " ", c.Effect, len(c.Attempts), len(c.BaseAttempts)))
	}
	for _, c := range r.Checks {
		lines = append(lines, c.Name+" "+string(c.Outcome))
	}
	for _, item := range r.Review {
		lines = append(lines, string(item.Kind)+" "+item.ID)
	}
	for _, f := range r.Findings {
		lines = append(lines, f.Criterion+" "+f.Observed)
	}
	return strings.Join(lines, "\n")
}

func TestShardsConcludeAsOneMachineDoes(t *testing.T) {
	o := spreadProject(t)
	o.NoSecrets = true
	local, _ := runOrFail(t, o)
	if want := "broken and hidden did not pass"; local.Summary != want {
		t.Fatalf("on one machine:\n%s", conclusions(local))
	}
	registry := ocitest.Public(t)
	store, err := blob.Locate(t.Context(), "oci+http://"+registry.Host+"/team/cache", os.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	workers := inProcess{home: filepath.Join(t.TempDir(), "worker"), version: "1", cut: func(shard, try int) int64 {
		return map[[2]int]int64{{1, 0}: 600}[[2]int{shard, try}]
	}}
	o.Spread = &Spread{Workers: workers, Shards: 3, Store: store}
	spread, dir := runOrFail(t, o)
	if got, want := conclusions(spread), conclusions(local); got != want {
		t.Errorf("over shards:\n%s\n\non one machine:\n%s", got, want)
	}
	shards := spread.Workers.Shards
	if len(shards) != 3 || shards[0].Shared || !shards[1].Shared || !shards[2].Shared || len(shards[1].Tries) != 2 || shards[1].Tries[0].Lost == "" {
		t.Errorf("the shards were %+v", shards)
	}
	for _, f := range spread.Findings {
		for _, file := range f.Evidence {
			if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
				t.Error(err)
			}
		}
	}
	if text, _ := os.ReadFile(filepath.Join(dir, "record.json")); strings.Contains(string(text), "31337") {
		t.Error("the record gives a holdout away")
	}

	o.NoSecrets, o.Only = false, []string{"price", "state"}
	if secret, _ := runOrFail(t, o); secret.Workers.Shards[1].Shared || secret.Criteria[1].Outcome != record.Passed {
		t.Errorf("with a secret:\n%s\n%+v", conclusions(secret), secret.Workers)
	}

	// A later run builds on the store, and on nothing else of the last one.
	o.Only, o.Spread.Shards = []string{"state"}, 1
	again, _ := runOrFail(t, o)
	if again.Criteria[0].Outcome != record.Passed || !again.Revisions[0].Commands[0].Cached {
		t.Errorf("again:\n%s\n%+v", conclusions(again), again.Revisions[0].Commands)
	}
	registry.Stop()
	if alone, _ := runOrFail(t, o); alone.Criteria[0].Outcome != record.Passed || alone.Workers.Shards[0].Unshared == "" {
		t.Errorf("without the store:\n%s\n%+v", conclusions(alone), alone.Workers)
	}
}

func TestAShardWithNoResultBlocksTheRun(t *testing.T) {
	o := spreadProject(t)
	o.Only, o.NoBase = []string{"price", "state"}, true
	for reason, workers := range map[string]inProcess{
		"shard 2 of 2 gave no result":            {version: "1", cut: func(shard, _ int) int64 { return int64(shard) }},
		"shard 1 of 2 gave no result":            {version: "1", unsound: errors.New("it ran out of memory")},
		"use a worker image of the same version": {version: "0"},
	} {
		workers.home = filepath.Join(t.TempDir(), "worker")
		o.Spread = &Spread{Workers: workers, Shards: 2}
		r, _ := runOrFail(t, o)
		if r.Verdict != record.VerdictBlocked || !strings.Contains(r.Summary, reason) || r.Criteria[1].Outcome != record.Blocked {
			t.Errorf("want %s:\n%s", reason, conclusions(r))
		}
	}
}

func TestWorkersThatDisagree(t *testing.T) {
	o := spreadProject(t)
	o.Only = []string{"price", "state"}
	broke := func(at stage.Name) *fault {
		return faultOf(&stage.Error{Stage: at, Failure: record.Failure{Step: string(at), Observed: "it broke"}})
	}
	for _, c := range []struct {
		shard   int
		edit    func(*result)
		verdict record.Verdict
		summary string
	}{
		{0, func(r *result) {
			r.Base.Err, r.Base.TrustedErr, r.Upgrade = broke(stage.Start), broke(stage.Start), nil
		}, record.VerdictBlocked, "migrations were not tried"},
		{1, func(r *result) { r.Environment.Platform, r.Head.Err = "linux/other", broke(stage.Start) }, record.VerdictBlocked, "different tools or platforms"},
		{1, func(r *result) { r.Head.Err = broke(stage.Install) }, record.VerdictBlocked, "not on that of shard 2"},
		{1, func(r *result) { r.Head.Err = broke(stage.Start) }, record.VerdictFailed, ""},
	} {
		o.Spread = &Spread{Shards: 2, Workers: inProcess{home: filepath.Join(t.TempDir(), "worker"), version: "1", edit: func(shard int, found *result) {
			if shard == c.shard {
				c.edit(found)
			}
		}}}
		if r, _ := runOrFail(t, o); r.Verdict != c.verdict || !strings.Contains(r.Summary, c.summary) {
			t.Errorf("want %s, %s:\n%s", c.verdict, c.summary, conclusions(r))
		}
	}
}

func TestBalanceLeavesNoShardMoreThanOneCriterionBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		costs := rapid.SliceOfN(rapid.Int64Range(1, 100_000), 1, 60).Draw(t, "costs")
		loads := make([]int64, rapid.IntRange(1, len(costs)).Draw(t, "shards"))
		for i, shard := range balance(costs, len(loads), 0) {
			loads[shard] += costs[i]
		}
		if slices.Min(loads) == 0 || slices.Max(loads)-slices.Min(loads) > slices.Max(costs) {
			t.Fatalf("the loads are %v", loads)
		}
	})
}
