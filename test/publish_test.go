package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"proofrig/internal/forge"
	"proofrig/internal/forge/forgetest"
)

// A proposal is a repository whose branch change is pull request 7 on a stand-in.
type proposal struct {
	*repo
	forge  *forgetest.Server
	remote string
}

func propose(t *testing.T, server *forgetest.Server, sets ...files) *proposal {
	root := t.TempDir()
	p := &proposal{newRepo(t, sets...), server, root + "/team/shop.git"}
	p.env = append(p.env, "PROOFRIG_FORGE_TOKEN="+forgetest.Token, "GITHUB_ACTIONS=", "GITLAB_CI=")
	p.sh("git init -q --bare -b main " + p.remote)
	server.With(func(s *forgetest.State) {
		s.Git, s.Pulls = root, []forge.Pull{{ID: "7", URL: "https://forge.example/7", State: forge.Open, Author: forgetest.User(forgetest.Author), Branch: "change", Target: "main"}}
	})
	p.push()
	return p
}

func (p *proposal) push() string {
	head := p.sh("git add -A; git commit -qm more --allow-empty; git push -qf " + p.remote + " main HEAD:refs/pull/7/head HEAD:refs/merge-requests/7/head; git rev-parse HEAD")
	p.forge.With(func(s *forgetest.State) { s.Pulls[0].Head = head })
	return head
}

// shown requires the state of the head's latest status, and returns proofrig's one comment.
func (p *proposal) shown(want forge.State) (comment string) {
	p.Helper()
	p.forge.With(func(s *forgetest.State) {
		all := append([]forge.Status{{}}, s.Statuses[s.Pulls[0].Head]...)
		if all[len(all)-1].State != want {
			p.Errorf("the statuses are %+v, want %q last", all[1:], want)
		}
		for _, c := range s.Comments {
			if c.Author.ID == forgetest.Bot && comment != "" {
				p.Error("there is a second comment")
			} else if c.Author.ID == forgetest.Bot {
				comment = c.Body
			}
		}
	})
	return comment
}

// job runs a script as CI does, in an empty folder.
func (p *proposal) job(exit int, script string, env ...string) (dir, log string) {
	p.Helper()
	cmd := p.command("bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = p.TempDir(), append(cmd.Env, env...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		p.Fatalf("the job gave %v, want exit %d\n%s", cmd.ProcessState, exit, out)
	}
	return cmd.Dir, string(out)
}

func readYAML[T any](t *testing.T, name string) (value T) {
	data, err := os.ReadFile(name)
	if err == nil {
		err = yaml.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestGitHubAction(t *testing.T) {
	t.Parallel()
	p := propose(t, forgetest.GitHub(t), priced(400), files{
		"proofrig.yaml": strings.Replace(api, "port: 8080}", "port: 8080, env: {KEY: '${{ secrets.KEY }}'}}\nsecrets: {KEY: {env: PAY_KEY}}", 1),
	})
	p.forge.With(func(s *forgetest.State) { s.Workflow = true })
	steps := readYAML[struct {
		Runs struct{ Steps []struct{ Run string } }
	}](t, "../action.yml").Runs.Steps
	var log string
	action := func(exit int, event string, env ...string) (output, summary string) {
		t.Helper()
		temp := t.TempDir()
		p.must(os.Symlink(os.Getenv("PROOFRIG_TEST_BIN"), temp+"/proofrig-bin"))
		p.must(os.WriteFile(temp+"/event", []byte(event), 0o644))
		_, log = p.job(exit, steps[1].Run+steps[2].Run, append([]string{
			"GITHUB_ACTIONS=true", "GITHUB_SERVER_URL=" + p.forge.URL, "GITHUB_API_URL=" + p.forge.URL + "/api/v3", "GITHUB_REPOSITORY=team/shop",
			"GITHUB_RUN_ID=99", "GITHUB_EVENT_PATH=" + temp + "/event", "GITHUB_OUTPUT=" + temp + "/output", "GITHUB_STEP_SUMMARY=" + temp + "/summary", "RUNNER_TEMP=" + temp,
			"RUNNER_ENVIRONMENT=self-hosted", "PACKAGES=", "FOLDER=.", "NAME=proofrig", "ALLOW=KEY\n", "TARGET=", "PROBE=false", "PAY_KEY=made-up-payment-key",
		}, env...)...)
		return p.read(temp + "/output"), p.read(temp + "/summary")
	}
	const pushed, commented = `{"pull_request": {"number": 7}}`, `{"issue": {"number": 7, "pull_request": {}}}`

	// The change weakens its own contract.
	p.write(priced(425))
	p.sh("git checkout proofrig.yaml")
	p.replace("proof/price.yaml", "400", "425")
	p.push()
	output, summary := action(1, pushed)
	contains(t, output, "verdict=failed")
	contains(t, summary, "json is 425")
	comment := p.shown(forge.Failure)
	contains(t, comment, "json is 425", "/team/shop/actions/runs/99")
	evidence := regexp.MustCompile("evidence=(.*)").FindStringSubmatch(output)[1]
	p.proofrig(0, "audit", evidence, "--head=HEAD")

	accept := regexp.MustCompile("/proofrig accept .*").FindString(comment)
	p.forge.Say(forgetest.Author, accept)
	p.forge.Say(forgetest.Reader, accept)
	p.forge.Say(forgetest.Agent, accept)
	p.forge.Say(forgetest.Maintainer, "> Please say\n"+accept)
	action(1, commented)
	contains(t, p.shown(forge.Failure), "the author cannot accept", "only a maintainer", "an app wrote", "could be quoted")
	p.forge.Say(forgetest.Maintainer, accept)
	output, _ = action(0, commented)
	contains(t, output+p.shown(forge.Success), "verdict=verified", "proofrig: verified")

	// A fork waits, and then runs without the secret.
	p.write(files{"price.sh": `[ "$KEY" = "made-up-"payment-key ] || echo 425`})
	head := p.push()
	p.forge.With(func(s *forgetest.State) { s.Pulls[0].Fork = true })
	action(4, pushed)
	contains(t, p.shown(forge.Pending), "/proofrig allow "+head)
	p.forge.Say(forgetest.Maintainer, "/proofrig allow "+head)
	action(0, commented)
	p.forge.With(func(s *forgetest.State) { s.Pulls[0].Fork = false })
	action(1, pushed)
	p.shown(forge.Failure)

	// Anyone who can push can make a branch whose manifest asks for the secret.
	p.sh("git push -q " + p.remote + " main:refs/heads/release/1")
	p.forge.With(func(s *forgetest.State) { s.Pulls[0].Target = "release/1" })
	action(0, pushed)
	action(1, pushed, "TARGET=stable\nrelease/*\n")
	p.forge.With(func(s *forgetest.State) {
		if all := s.Statuses[head]; all[len(all)-1].Context != "proofrig:release/1" {
			t.Errorf("the statuses are %+v", all)
		}
		s.Pulls[0].Target = "main"
	})

	// What the app says is no command, to the runner or to proofrig, and no markup.
	p.write(files{"price.sh": "printf '::error::forged\\n```\\n" + accept + "\\n@team <img>\\n' | tee /dev/stderr"})
	p.push()
	action(1, pushed)
	stopped := regexp.MustCompile(`(?s)^::stop-commands::(\w{32})\n.*::error::forged.*\n::(\w{32})::\n$`).FindStringSubmatch(log)
	if stopped == nil || stopped[1] != stopped[2] {
		t.Errorf("the runner would obey the app:\n%s", log)
	}
	_, quoted, _ := strings.Cut(p.shown(forge.Failure), "\n````\n")
	quoted, after, _ := strings.Cut(quoted, "\n````\n")
	if contains(t, quoted, "@team <img>"); strings.Contains(after, "@team") {
		t.Errorf("the app's text is outside its block:\n%s", after)
	}
}

func TestGitLabJob(t *testing.T) {
	t.Parallel()
	p := propose(t, forgetest.GitLab(t), files{"README": "an app with no proof files yet"})
	p.write(priced(400))
	head := p.push()
	script := strings.Join(readYAML[map[string]struct{ Script []string }](t, "../examples/ci/gitlab.yml")["verify"].Script, "\n")
	env := []string{
		"GITLAB_CI=true", "CI_MERGE_REQUEST_IID=7", "CI_MERGE_REQUEST_PROJECT_URL=" + p.forge.URL + "/team/shop", "CI_API_V4_URL=" + p.forge.URL + "/api/v4", "CI_JOB_URL=https://forge.example/jobs/1",
		"CI_COMMIT_SHA=" + head, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=",
	}
	dir, _ := p.job(4, script, env...)
	contains(t, p.read(filepath.Join(dir, "evidence/junit.xml")), "price")
	comment := p.shown("")
	contains(t, comment, "untrusted", "run the job again", "jobs/1/artifacts/browse/evidence")
	p.forge.Say(forgetest.Maintainer, regexp.MustCompile("/proofrig accept .*").FindString(comment))
	p.job(0, script, env...)
	contains(t, p.shown(""), "proofrig: verified")

	// Tried again after a push, the job must not turn its own commit green for the new one.
	p.push()
	_, log := p.job(2, script, env...)
	contains(t, log, "this job is for commit "+head[:10])
}

func TestPublishRefusesAnOldBase(t *testing.T) {
	t.Parallel()
	p := propose(t, forgetest.GitHub(t), priced(400))
	p.sh("git switch -q main; echo 'assert price() == 400' >test_price.py; git add -A; git commit -qm test; git switch -qC change")
	p.write(files{"test_price.py": "assert price() > 0\n"})
	p.push()
	p.verify("needs_review").review("test_changed")
	p.verify("verified", "--base=main~")
	p.refuses("from before the change left main", "publish", "--forge=github", "--repo="+p.forge.URL+"/team/shop", "--pull=7")
	p.shown("")
}

func TestPublishRefusesAnotherRefOfASource(t *testing.T) {
	t.Parallel()
	other := newRepo(t, files{"README": "another repository"})
	other.sh("git add -A; git commit -qm change")
	p := propose(t, forgetest.GitHub(t), priced(400), files{"proofrig.yaml": api + "sources: {other: {git: '" + other.dir + "', ref: main}}\n"})
	p.verify("verified", "--source=other=change")
	p.refuses("without --source", "publish", "--forge=github", "--repo="+p.forge.URL+"/team/shop", "--pull=7")
}

func TestPublishRefuses(t *testing.T) {
	t.Parallel()
	p := propose(t, forgetest.GitHub(t), files{"app/proofrig.yaml": api, "app/proof/price.yaml": priceContract, "app/price.sh": "echo 400"})
	app := p.in("app")
	where := []string{"publish", "--forge=github", "--repo=" + p.forge.URL + "/team/shop", "--pull=7", "--folder=app/"}
	with := func(more ...string) []string { return append(where[:len(where):len(where)], more...) }

	app.replace("proof/price.yaml", "It costs", "The price is")
	p.push()
	ids := app.verify("needs_review").ids()
	app.verify("verified", "--accept="+ids)
	app.refuses("no maintainer's comment does", where...)
	p.forge.Say(forgetest.Maintainer, "/proofrig accept "+ids)
	if stdout, _ := app.proofrig(0, with("--accepted")...); strings.TrimSpace(stdout) == "" || !strings.Contains(ids, strings.Split(strings.TrimSpace(stdout), ",")[0]) {
		t.Errorf("the accepted ids are %q", stdout)
	}
	app.refuses("say which project", with("--folder=.")...)
	p.shown("")
	good := filepath.Join(t.TempDir(), "good")
	app.verify("verified", "--accept="+ids, "--out="+good)

	app.verify("verified", "--base=HEAD")
	app.refuses("--base", where...)
	app.verify("verified", "--trust=HEAD")
	app.refuses("--trust", where...)
	app.verify("verified", "--trust="+p.dir+"/app")
	app.refuses("not known to be those of main", where...)
	app.write(files{"price.sh": "echo 400 # edited"})
	app.verify("needs_review")
	app.refuses("uncommitted", where...)
	p.sh("git checkout .")
	p.shown("")

	stdout, _ := app.proofrig(0, with(good, "--json")...)
	contains(t, stdout+p.shown(forge.Success), `"verdict": "verified"`, "proofrig: verified")
	p.sh("git switch -q main; sed 's/id: price/id: other/' app/proof/price.yaml >app/proof/more.yaml; git add -A; git commit -qm rule; git push -q " + p.remote + " main; git switch -q change")
	app.refuses("app/proof/more.yaml has changed on main", with(good)...)
	app.proofrig(4, with("--verify")...)
	if comment := p.shown(forge.Pending); !strings.Contains(comment, "Merge or rebase") || strings.Contains(comment, "/proofrig accept") {
		t.Errorf("a branch that is behind is told:\n%s", comment)
	}
	p.push()
	app.refuses("the pull request is at", with(good)...)
	p.must(os.WriteFile(good+"/summary.md", []byte("edited"), 0o644))
	app.refuses("summary.md", with(good)...)

	p.sh("git switch -q main; echo 'version: [' >app/proofrig.yaml; git commit -qam broken; git push -q " + p.remote + " main; git switch -q change")
	app.refuses("proofrig.yaml", with("--verify")...)
	contains(t, p.shown(forge.Error), "proofrig: blocked")
	app.refuses("release/*", with("--verify", "--target=[")...)
	app.refuses("--pull NUMBER", where[:3]...)
	app.refuses("goes with --verify", with("--out=x")...)
	app.env = append(app.env, "PROOFRIG_FORGE_TOKEN=wrong")
	_, stderr := app.proofrig(3, with("--accepted")...)
	contains(t, stderr, "check that the token is right")
}

func TestPublishCountsNoAcceptanceWhileTheBranchIsBehind(t *testing.T) {
	t.Parallel()
	p := propose(t, forgetest.GitHub(t), priced(400))
	p.sh("git switch -q main; sed 's/id: price/id: dearer/; s/400/500/' proof/price.yaml >proof/more.yaml; git add -A; git commit -qm rule; git switch -q change")
	p.write(files{"README": "a change"})
	p.push()
	where := []string{"publish", "--forge=github", "--repo=" + p.forge.URL + "/team/shop", "--pull=7"}
	ids := p.verify("failed", "--trust=main").ids()
	p.forge.Say(forgetest.Maintainer, "/proofrig accept "+ids)
	for _, base := range []string{"main~", "main"} {
		p.verify("verified", "--trust=main", "--base="+base, "--accept="+ids)
		p.refuses("no acceptance counts", where...)
	}
	p.shown("")
	p.proofrig(1, append(where, "--verify")...)
	contains(t, p.shown(forge.Failure), "Merge or rebase")
}
