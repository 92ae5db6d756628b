package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func uncommented(yaml string) string {
	return regexp.MustCompile(`(?m)^#.*\n|  # .*`).ReplaceAllString(yaml, "")
}

// Each example has the manifest that init drafts for it, and a contract that catches a wrong change.
func TestInitExamples(t *testing.T) {
	t.Parallel()
	for name, e := range map[string]struct {
		file, right, wrong, finding string
		criteria                    []string
	}{
		"node": {"server.js", "visits + 1", "1", `"visits": 1`,
			[]string{"it-answers passed held", "visits-are-counted failed broken", "only-web-addresses passed held"}},
		"python": {"server.py", "do nothing", "do update set guest = excluded.guest", "status is 201",
			[]string{"first-guest-keeps-the-seat failed broken", "one-wins-a-race failed broken", "it-answers passed held"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := example(t, name)
			r.servePackages()
			committed := r.read("proofrig.yaml")
			r.sh("git rm -qr proofrig.yaml proof")
			r.proofrig(0, "init")
			if drafted := uncommented(r.read("proofrig.yaml")); drafted != committed {
				t.Errorf("init drafts:\n%s", drafted)
			}
			r.sh("git checkout HEAD -- proof; git add -A; git commit -qm init; git switch -qc change")
			r.write(files{"CHANGE": ""})
			r.verify("needs_review", "--no-base").review("partial")
			r.replace(e.file, e.right, e.wrong)
			result := r.verify("failed", "--retries=0").criteria(e.criteria...)
			result.finding(result.Findings[0].Criterion, e.finding)
		})
	}
}

func TestInit(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	r.write(files{"api/Procfile": "web: fixture\n", "api/.proofrig/contract.schema.json": "mine", ".gitignore": "compose.yaml\n", "api/compose.yaml": "ignored"})
	r.refuses("there is no Compose file", "-C", "api", "init", "--from=compose")
	r.refuses("--from takes", "init", "--from=air")
	r.refuses("proofrig init", "lint")
	if out, _ := r.proofrig(0, "-C", "api", "init", "--dry-run"); r.sh("ls api") != "Procfile\ncompose.yaml" {
		t.Errorf("a dry run wrote files, and said:\n%s", out)
	}
	out, _ := r.proofrig(0, "-C", "api", "init")
	contains(t, out, "web runs `fixture`, from Procfile", "Wrote proofrig.yaml", "Wrote proof/first.yaml", "Kept  .proofrig/contract.schema.json", "proofrig -C api approve", "proofrig -C api verify")
	r.proofrig(0, "-C", "api", "lint")
	for file, kind := range map[string]string{"api/proofrig.yaml": "manifest", "api/proof/first.yaml": "contract"} {
		r.must(r.validate(kind, r.read(file)))
		schema := regexp.MustCompile(`^# yaml-language-server: \$schema=(.*)`).FindStringSubmatch(r.read(file))[1]
		want := map[string]string{"manifest": `"title": "proofrig manifest"`, "contract": "mine"}[kind]
		contains(t, r.read(filepath.Join(filepath.Dir(file), schema)), want)
	}

	r.write(files{"api/proofrig.yaml": "mine"})
	r.refuses("already exists", "-C", "api", "init")
	r.sh("test $(cat api/proofrig.yaml) = mine; rm api/proofrig.yaml; mv api/proof/first.yaml api/proof/own.yaml")
	var result struct {
		OK      bool
		Written []string
	}
	out, _ = r.proofrig(0, "-C", "api", "init", "--json")
	if r.must(json.Unmarshal([]byte(out), &result)); !result.OK || !slices.Equal(result.Written, []string{"proofrig.yaml"}) {
		t.Errorf("beside a contract, init gives %s", out)
	}
}

func TestInitsNextStepsEndInVerified(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	r.write(files{"server.py": "from http.server import *\nHTTPServer(('', 8000), SimpleHTTPRequestHandler).serve_forever()\n"})
	out, _ := r.proofrig(0, "init")
	contains(t, out, "Commit them, and run proofrig approve", "Change the app, and run proofrig verify")
	r.sh("git add -A; git commit -qm init")
	r.proofrig(0, "approve", "--yes")
	r.write(files{"README.md": "A change.\n"})
	r.verify("verified")
}

func TestInitOutsideARepository(t *testing.T) {
	t.Parallel()
	r := emptyRepo(t)
	elsewhere := t.TempDir()
	r.write(files{"compose.yaml": "services:\n  proxy:\n    image: proxy\n    volumes: [/var/run/docker.sock:/s]\n  web: {image: web, ports: [80], mem_limit: 1g}\n"})
	r.sh("rm -r .git; ln -s " + elsewhere + " proof")
	r.refuses("proof", "init")
	if written, _ := os.ReadDir(elsewhere); len(written) > 0 {
		t.Errorf("init wrote through a link: %v", written)
	}
	r.sh("rm proof")
	r.refuses("compose.yaml:4:15: proxy mounts the Docker socket", "init")
	r.replace("proofrig.yaml", "# without:", "without:")
	out, _ := r.proofrig(0, "lint")
	contains(t, out, "compose.yaml:5:34: note: mem_limit of web", "services: 1")
}
