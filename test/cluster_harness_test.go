//go:build engines

package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"proofrig/internal/logbuf"
	"proofrig/internal/oci/ocitest"
	"proofrig/internal/record"
	"proofrig/internal/runtime/docker/enginetest"
)

// nodeAddress is where pods can reach the tests' own servers.
const nodeAddress = "10.215.0.1"

// A kube is the cluster on whose network the tests run, with deploy/kubernetes applied as the manual says.
type kube struct {
	// env has proofrig use the shipped account, and nothing more.
	env             []string
	image, store    string
	modules, folder string
}

func onNode(t testing.TB, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	listener, err := net.Listen("tcp", nodeAddress+":0")
	if err != nil {
		t.Fatalf("%v; run make test-engines", err)
	}
	_, server.Listener = server.Listener.Close(), listener
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String()
}

func workerImage(t testing.TB) *ocitest.Image {
	own := slices.Concat(
		ocitest.Programs(t, "/usr/bin/git", "curl", "redis-server"),
		ocitest.Copy(t, ocitest.Find(t, "proofrig"), "usr/local/bin/proofrig"), ocitest.Copy(t, ocitest.Find(t, "fixture"), "usr/local/bin/fixture"),
		[]ocitest.Entry{ocitest.Link("usr/bin/psql", "/usr/lib/postgresql/"+ocitest.PostgresVersion(t)+"/bin/psql"), ocitest.Link("usr/bin/chromium-headless-shell", "/usr/lib/chromium/chromium-headless-shell")},
	)
	return enginetest.Golang(t).With(enginetest.Browser(t), enginetest.Postgres(t)).Add(t, own...)
}

func newKube(t testing.TB) *kube {
	cache := strings.TrimSpace(os.Getenv("GOMODCACHE"))
	registry := ocitest.Public(t)
	k := &kube{
		modules: "http://" + onNode(t, http.FileServer(http.Dir(cache+"/cache/download"))), folder: t.TempDir(),
		store: "oci+http://" + onNode(t, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})) + "/team/builds",
		image: registry.Host + "/team/worker:1",
	}
	registry.Push("team/worker:1", workerImage(t))
	r := &repo{TB: t, dir: k.folder}
	r.must(os.CopyFS(k.folder+"/base", os.DirFS("../deploy/kubernetes")))
	r.write(files{"ours/kustomization.yaml": `resources: [../base/workers]
images: [{name: registry.example/proofrig-worker, newName: ` + k.image + `}]
patches:
  - target: {kind: PodTemplate}
    patch: |
      - {op: add, path: /template/spec/containers/0/env, value: [{name: GOPROXY, value: "` + k.modules + `"}]}
      - {op: add, path: /template/spec/containers/0/resources/requests/cpu, value: 100m}
      - {op: add, path: /template/spec/containers/0/resources/requests/memory, value: 256Mi}
`})
	r.sh(`kubectl apply -k ours
		cp "$KUBECONFIG" client.yaml
		token=$(kubectl -n proofrig-workers create token proofrig-client --duration 3h)
		export KUBECONFIG=client.yaml
		kubectl config set-credentials client --token "$token"
		kubectl config set-context client --cluster jail --user client --namespace proofrig-workers
		kubectl config use-context client
		kubectl config delete-user admin`)
	k.env = []string{"KUBECONFIG=" + k.folder + "/client.yaml", "GOPROXY=" + k.modules}
	return k
}

// kubectl is the administrator's, in the workers' namespace.
func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := exec.Command("kubectl", append([]string{"--namespace=proofrig-workers"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

func (k *kube) repo(t testing.TB, sets ...files) *repo {
	r := newRepo(t, sets...)
	r.env = slices.Clone(k.env)
	return r
}

// patiently is eventually for what takes a cluster minutes, and is costly to ask.
func patiently(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// awaitNothing waits until no Job and no pod has a name that begins so.
func awaitNothing(t testing.TB, prefix string) {
	t.Helper()
	patiently(t, prefix+" is gone", func() bool { return !strings.Contains(kubectl(t, "get", "jobs,pods", "--output=name"), "/"+prefix) })
}

// A spreading is a run on the cluster that is under way.
type spreading struct {
	*repo
	cmd            *exec.Cmd
	stdout, stderr *logbuf.Buffer
}

func (r *repo) spread(args ...string) *spreading {
	s := &spreading{repo: r, stdout: logbuf.New(16 << 20), stderr: logbuf.New(1 << 20)}
	s.cmd = r.command("proofrig", append([]string{"verify", "--json", "--runtime=kubernetes"}, args...)...)
	s.cmd.Stdout, s.cmd.Stderr = s.stdout, s.stderr
	r.must(s.cmd.Start())
	r.Cleanup(func() { _, _ = s.cmd.Process.Signal(syscall.SIGKILL), s.cmd.Wait() })
	return s
}

// job waits for a line of progress, and returns the name of the run's Job.
func (s *spreading) job(progress string) (name string) {
	s.Helper()
	patiently(s, "the run says "+progress, func() bool {
		said, _ := s.stderr.Bytes()
		return strings.Contains(string(said), progress)
	})
	var jobs struct {
		Items []struct {
			Metadata struct {
				Name        string
				Annotations map[string]string
			}
		}
	}
	s.must(json.Unmarshal([]byte(kubectl(s, "get", "jobs", "--output=json")), &jobs))
	runs, _ := filepath.Glob(s.home() + "/state/runs/*")
	for _, job := range jobs.Items {
		if slices.Contains(runs, s.home()+"/state/runs/"+job.Metadata.Annotations["proofrig/run"]) {
			return job.Metadata.Name
		}
	}
	s.Fatalf("none of %v is the Job of %v", jobs, runs)
	return ""
}

func (s *spreading) result(verdict record.Verdict) result {
	s.Helper()
	_ = s.cmd.Wait()
	stdout, _ := s.stdout.Bytes()
	stderr, _ := s.stderr.Bytes()
	rec, err := record.Parse(stdout)
	if err != nil || rec.Verdict != verdict {
		s.Fatalf("it is not %s: %v\n%s", verdict, err, stderr)
	}
	return result{rec, s.TB}
}

func outcomes(res result) (lines []string) {
	for _, c := range res.Criteria {
		lines = append(lines, fmt.Sprint(c.ID, " ", c.Outcome, " ", c.Effect))
	}
	return lines
}

// wrongShop has the demo's base, and its wrong change in the working tree, uncommitted.
func (k *kube) wrongShop(t testing.TB) *repo {
	r := example(t, "shop")
	r.env = slices.Clone(k.env)
	r.ownHome()
	demo, err := filepath.Abs("../examples/demo")
	r.must(err)
	r.sh("git apply '" + demo + "/before.patch'; git commit -qam before; git switch -qc change; git apply --reverse '" + demo + "/before.patch'; git apply '" + demo + "/wrong.patch'")
	return r
}
