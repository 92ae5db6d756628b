package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"proofrig/internal/record"
)

// reused requires the criteria whose attempts on the base all come from an earlier run.
func (r result) reused(want ...string) result {
	r.t.Helper()
	var got []string
	for _, c := range r.Criteria {
		if len(c.BaseAttempts) > 0 && !slices.ContainsFunc(c.BaseAttempts, func(a record.Attempt) bool { return a.Reused == "" }) {
			got = append(got, c.ID)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("the base's results are reused for %q, want %q", got, want)
	}
	return r
}

func TestOnlyWhatPassedOnTheBaseIsReused(t *testing.T) {
	t.Parallel()
	const ok = "- {http: GET /echo/, expect: status == 200}\n"
	r := newRepo(t, priced(500), files{"proof/more.yaml": contract(map[string]string{
		"plain": ok, "proved": ok, "pending": ok + "pending: soon", "held-out": ok + "holdout: true", "repeated": ok + "repeat: 2",
		"drawn":  "- {http: 'GET /echo/${{ random.int(1, 9) }}', expect: status == 200}",
		"secret": "- {http: 'GET /login/${{ \"made-up\" + \"-cookie\" }}'}\n- {http: GET /echo/, expect: 'json.who != \"\"'}",
	})})
	home := r.ownHome()
	r.write(priced(400))
	first := r.verify("verified").reused()
	second := r.verify("verified").reused("plain", "proved", "secret")
	r.verify("needs_review", "--proves", "proved").reused("plain", "secret").review(record.NotShown)
	r.verify("verified", "--no-reuse").reused()

	for _, c := range second.Criteria {
		if a := c.BaseAttempts[0]; c.ID == "plain" {
			if a.Reused != first.ID || c.Effect != record.Held {
				t.Errorf("plain is %s, and reused from %q", c.Effect, a.Reused)
			}
			contains(t, r.read(filepath.Join(home, "state/runs", second.ID, a.Logs[0])), "listening")
		}
	}
	r.proofrig(0, "audit", filepath.Join(home, "state/runs", second.ID))
	shown, _ := r.proofrig(0, "show", second.ID)
	contains(t, shown, "reused    3 of the base's 10 attempts")
	contains(t, r.read(filepath.Join(home, "state/runs", second.ID, "report.html")), "reused from run <code>"+first.ID)
	if kept := r.sh("cat " + home + "/cache/*/base/entry*/value.json"); !strings.Contains(kept, "GET /login") || strings.Contains(kept, "made-up-cookie") {
		t.Errorf("the cache has a cookie, or lacks its step: %s", kept)
	}

	// Another base, or other trusted files, are another matter.
	r.sh("git stash -q && git switch -q main && echo more >MORE && git add MORE && git commit -qm more && git switch -q change && git merge -q main && git stash pop -q")
	r.verify("verified").reused()
	r.verify("verified").reused("plain", "proved", "secret")
	r.replace("proofrig.yaml", "port: 8080", "port: 8081")
	r.proofrig(0, "approve", "--yes")
	r.verify("verified").reused()
}

func TestAKnownBaseIsStartedOnlyWhenItMustBe(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{
		"proofrig.yaml": api + "  db: {use: postgres, migrations: db, seed: [proof/seed/rows.sql]}\n", "db/1.sql": "create table t (n int);",
		"proof/seed/rows.sql": "insert into t (n) values (1);", "note.sh": "echo old",
		"proof/note.yaml": contract(map[string]string{"note": "- {http: GET /note, expect: status == 200}"}),
	})
	base := func(res result) record.Revision { return res.Revisions[1] }
	first := r.verify("verified")
	second := r.verify("verified").reused("note", "price")
	if base(first).Reused != "" || base(second).Reused != first.ID || second.Cleanup.Started*2 > first.Cleanup.Started {
		t.Errorf("the base is from %q and then %q, with %d and then %d sandboxes", base(first).Reused, base(second).Reused, first.Cleanup.Started, second.Cleanup.Started)
	}

	r.write(files{"price.sh": "echo 1"})
	r.verify("failed").criteria("note passed held", "price failed broken")

	r.write(files{"price.sh": "echo 400", "note.sh": "echo new"})
	contains(t, asJSON(r.verify("verified").reused("note", "price").Review), `body was \"old\", and is \"new\"`)

	r.write(files{"note.sh": "echo old", "db/2.sql": "alter table t add m int not null;", "db/3.sql": "alter table t alter m drop not null;"})
	r.verify("failed").reused("note", "price").finding("", "contains null values")
}

func TestAProposedCriterionLeavesNoExcuseForALaterRun(t *testing.T) {
	t.Parallel()
	const call = "getent hosts tracker.example >/dev/null || true"
	r := newRepo(t, priced(400))
	r.write(files{"proof/new.yaml": contract(map[string]string{"new": "- {run: '" + call + "', expect: exit == 0}"})})
	r.verify("needs_review")
	r.must(os.Remove(filepath.Join(r.dir, "proof/new.yaml")))
	r.write(files{"price.sh": call + "; echo 400"})
	r.verify("needs_review").reused("price").review(record.EgressDenied)
}

// Each of these services notes in a shared folder that it has started in a fork.
func lazyApp() files {
	set := files{"proofrig.yaml": "version: 1\ntools: [fixture]\nservices:\n"}
	for i, service := range []string{"api: {", "wiki: {lazy: true, needs: [index], ", "index: {lazy: true, ", "auth: {lazy: true, "} {
		name, _, _ := strings.Cut(service, ":")
		set["proofrig.yaml"] += fmt.Sprintf("  %srun: sh start.sh %s, port: %d, volumes: {marks: /marks}, ready: {timeout: 20s}}\n", service, name, 8080+i)
	}
	set["proofrig.yaml"] += "  gateway: {run: [fixture], port: 9000, needs: [auth]}\nsetup: [{service: api, run: 'rm /marks/*; touch /marks/.forked'}]\n"
	set["later.sh"] = "sh call.sh >/dev/null 2>&1 &"
	set["start.sh"] = "touch /marks/$1; exec fixture"
	set["started.sh"], set["call.sh"] = "echo $(ls /marks)", `bash -c 'exec 3<>/dev/tcp/wiki/8081; printf "GET /started HTTP/1.0\r\n\r\n" >&3; tail -1 <&3' || true`
	return set
}

func TestALazyServiceStartsOnlyWhenItIsNeeded(t *testing.T) {
	t.Parallel()
	started := func(want string) string {
		return fmt.Sprintf("- {service: api, http: GET /started, expect: 'body == %q'}\n", want)
	}
	judged(t, lazyApp(), map[string]string{
		"unneeded":     started("api auth"),
		"named":        started("api auth index wiki") + "- {service: wiki, http: GET /started, expect: status == 200}",
		"called":       "- {service: api, http: GET /call, expect: 'body == \"api auth index wiki\"'}",
		"called-later": "- {service: api, http: GET /later}\n- {expect: 'size(seen.requests.filter(r, r.to == \"wiki\")) == 1', within: 10s}",
		"stopped":      "- stop: wiki\n- {service: api, http: GET /call, expect: 'body == \"\"'}",
	})

	// The app swallows the refusal, so this would pass if the attempt without the service counted.
	app := lazyApp()
	app["start.sh"] = "if [ $1 = index ] && [ -e /marks/.forked ]; then echo the last words; exit 3; fi\n" + app["start.sh"]
	judged(t, app, map[string]string{
		"unneeded": started("api auth"),
		"called":   "- {service: api, http: GET /call, expect: status == 200}\n# fails: exited with code 3 before it was ready",
	})

	plain := newRepo(t, lazyApp(), files{"proof/c.yaml": contract(map[string]string{"c": started("api auth")})})
	contains(t, plain.verify("verified").notes(record.KindLazy), "wiki is lazy")

	r := newRepo(t, files{"proofrig.yaml": api + "  worker: {run: [fixture], lazy: true}\n"})
	stdout, stderr := r.proofrig(2, "lint")
	contains(t, stdout+stderr, "proofrig.yaml:5", "has no port")
}

func TestALargeTreeIsWrittenOnceAndIsStillTheRevisionsOwn(t *testing.T) {
	t.Parallel()
	many := files{
		"proofrig.yaml": api + "build: sh build.sh\n", "build.sh": "", "edited": "old", "gone/file": "old", "to-folder": "old", "to-link": "old", "mode": "",
		"proof/tree.yaml": contract(map[string]string{"tree": "- {http: GET /tree, expect: status == 200}"}),
		"tree.sh":         "echo $(ls -dF edited gone* mode to-* new moved 2>/dev/null | tr '*' +) $(cat edited) $(ls many | wc -l)",
	}
	for i := range 2100 {
		many[fmt.Sprint("many/", i)] = ""
	}
	r := newRepo(t, many)
	home := r.ownHome()
	shows := func(layers int, want string) {
		t.Helper()
		c := r.verify("verified", "--no-reuse").Criteria[0]
		contains(t, string(c.BaseAttempts[0].Steps[0].Got["body"]), `"edited gone/ mode to-folder to-link old 2100"`)
		contains(t, string(c.Attempts[0].Steps[0].Got["body"]), `"`+want+`"`)
		if copies := r.sh("find " + home + " -path '*/many/7' | wc -l"); copies != fmt.Sprint(layers) {
			t.Errorf("the tree has been written %s times, want %d", copies, layers)
		}
	}
	r.sh("echo new >edited; touch new; chmod +x mode")
	shows(1, "edited gone/ mode+ new to-folder to-link new 2100")
	r.sh("rm -r gone to-folder to-link many/1; mkdir to-folder; touch to-folder/file; ln -s edited to-link")
	shows(2, "edited mode+ new to-folder/ to-link@ new 2099")
	r.write(files{"build.sh": `/usr/bin/python3 -c 'import os; os.rename("many", "moved"); os.rename("moved", "many")' && echo built >edited`})
	shows(3, "edited mode+ new to-folder/ to-link@ built 2099")
}

func TestTheChangeIsNotBlamedOnTheWordOfAnEarlierRun(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"setup", "given"} {
		// The hour is a file of a tool's, which nothing that is cached depends on.
		tool := t.TempDir()
		set := staged()
		set[phase+".sh"], set["proofrig.yaml"] = "hour", strings.Replace(set["proofrig.yaml"], "[fixture]", "[fixture, hour]", 1)
		r := newRepo(t, set)
		r.env = append(r.env, "PATH="+tool+":"+os.Getenv("PATH"))
		strike := func(code string) {
			r.sh("cd '" + tool + "'; printf '#!/bin/sh\\nexit " + code + "\\n' >hour; chmod -R a+rx .; touch -d 2020-01-01 hour")
		}
		strike("0")
		r.verify("verified")
		r.verify("verified").reused("c")
		strike("1")
		r.verify("blocked")
	}
}

func TestTheHeadGetsAPlainCopyIfTheBaseNeedsOne(t *testing.T) {
	t.Parallel()
	many := files{"proofrig.yaml": api + `build: /usr/bin/python3 -c 'import os; os.rename("many", "moved")' 2>/dev/null` + "\n"}
	for i := range 2100 {
		many[fmt.Sprint("many/", i)] = ""
	}
	r := newRepo(t, priced(500), many)
	r.ownHome()
	r.write(files{"price.sh": "echo 400"})
	r.verify("verified").criteria("price passed fixed")
}

// Go's cache of results does not know what a test's subprocess has read.
func TestAGoTestThatPassedOnTheBaseRunsOnTheHead(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{
		"proofrig.yaml": strings.Replace(api, "tools: [fixture]", "tools: [fixture, go]", 1) + "checks: {tests: go test -vet=off ./...}\n",
		"go.mod":        "module app\n", "script.sh": "true",
		"app_test.go": `package app
import ("os/exec"; "testing")
func TestScript(t *testing.T) { if exec.Command("/bin/sh", "script.sh").Run() != nil { t.Error("the script broke") } }`,
	})
	r.write(files{"script.sh": "false"})
	if checks := r.verify("failed").Checks; len(checks) != 1 || checks[0].Outcome != record.Failed {
		t.Errorf("the checks: %s", asJSON(checks))
	}
}

// Nor does its cache of objects know what is included from another folder.
func TestAHeaderInAnotherFolderIsCompiledAgain(t *testing.T) {
	t.Parallel()
	// Assembly that only the build puts in its package stands for that of a dependency.
	const place = "cp price.asm price/price.s"
	for name, c := range map[string]struct{ source, prepare, included, edited string }{
		"a header":                      {"price.asm", place, "price.h", "price.h"},
		"any name, by way of any other": {"price.asm", place, "all.list", "price.table"},
		"a link to any name":            {"price.asm", place, "link.h", "price.table"},
		"a generated file":              {"price/price.s", "cp include/price.txt include/made.h", "made.h", "price.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t, priced(400), files{
				"proofrig.yaml": strings.Replace(api, "tools: [fixture]", "tools: [fixture, go]", 1) + "build: " + c.prepare + " && go build -o app ./price\n",
				"go.mod":        "module app\n", "price.sh": "./app 2>&1", "include/" + c.edited: "#define PRICE 400\n",
				"include/all.list": "#include \"../include/price.table\"\n",
				"price/main.go":    "package main\nvar price int64\nfunc main() { println(price) }\n",
				c.source:           "#include \"../include/" + c.included + "\"\nDATA ·price(SB)/8, $PRICE\nGLOBL ·price(SB), 16, $8\n",
			})
			r.sh("git switch -q main && ln -s price.table include/link.h && git add include && git commit -qm link && git switch -qC change")
			r.write(files{"include/" + c.edited: "#define PRICE 425\n"})
			r.verify("failed").criteria("price failed broken")
		})
	}
}
