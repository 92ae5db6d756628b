//go:build engines

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"proofrig/internal/record"
)

const onCluster = "--runtime=kubernetes"

// TestKubernetes must run on the cluster's network; see scripts/engines/in-cluster.
func TestKubernetes(t *testing.T) {
	k := newKube(t)
	// This pulls the image, and the last two count pods or change the node.
	t.Run("Doctor", k.doctor)
	t.Run("Together", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"Shop": k.shop, "LostWorker": k.lostWorker, "NoPod": k.noPod, "Boundary": k.boundary, "Interrupted": k.interrupted,
			"VanishedClient": k.vanishedClient, "Rights": k.rights, "Preview": k.preview, "OutOfMemory": k.outOfMemory,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("EnforcedNetwork", k.enforcedNetwork)
	t.Run("NothingIsLeft", func(t *testing.T) { awaitNothing(t, "proofrig-") })
}

func (k *kube) doctor(t *testing.T) {
	r := k.repo(t, priced(400))
	out, _ := r.proofrig(0, "doctor", onCluster)
	t.Log(out)
	contains(t, out, "uid 1000, with no capabilities", "no service account token is mounted", "copy-on-write", "fixture",
		"pods run as a user of their node (FailedCreatePodSandBox", "the NetworkPolicy does not keep a pod from the API server", "share the pod's /proc")
	out, _ = r.proofrig(1, "doctor", onCluster, "--namespace=default")
	contains(t, out, "the namespace default is not set up", "Apply deploy/kubernetes/workers")
	r.refuses("--shards goes with --runtime kubernetes", "verify", "--shards=2")
	r.refuses("is for verify, serve and doctor", "up", onCluster)
	r.refuses(`context "other" does not exist`, "verify", onCluster, "--context=other")
}

// The cluster has no plugin that enforces policies, so its node is given the rule that one would make.
func (k *kube) enforcedNetwork(t *testing.T) {
	r := k.repo(t, priced(400))
	const rule = " INPUT -i pods -p tcp --dport 6443 -j DROP"
	r.sh("iptables -I" + rule)
	defer r.sh("iptables -D" + rule)
	if got := r.verify("verified", onCluster).Workers.Cluster["pod network"]; got != "got no answer from the API server in a second" {
		t.Errorf("the record says that the pod %s", got)
	}
}

func (k *kube) shop(t *testing.T) {
	r := k.wrongShop(t)
	local := r.verify("failed", "--seed=1")
	res := r.verify("failed", "--seed=1", onCluster, "--shards=3", "--store="+k.store, "--out=../bundle").criteria(outcomes(local)...).review()
	contains(t, strings.Join(outcomes(res), "\n"), "failed", "paid-checkout passed")
	res.finding("enterprise-discount", "json.total is 425")
	if fmt.Sprint(len(res.Checks), res.Summary) != fmt.Sprint(len(local.Checks), local.Summary) {
		t.Errorf("on the cluster: %s\non one machine: %s", res.Summary, local.Summary)
	}
	for i, shard := range res.Workers.Shards {
		if len(shard.Criteria) == 0 || len(shard.Tries) != 1 || shard.Shared != (i > 0) || shard.Unshared != "" {
			t.Errorf("shard %d is %+v", i+1, shard)
		}
	}
	if isolation := res.Environment.Isolation; len(res.Workers.Shards) != 3 || isolation.Runtime != "kubernetes" || !isolation.SharedProc {
		t.Errorf("%d shards ran on %+v", len(res.Workers.Shards), isolation)
	}
	contains(t, asJSON(res.Workers.Cluster), `"service account token": "none"`, `"user namespace": "the node's"`, "sha256:", "can reach the API server")
	r.proofrig(0, "audit", "../bundle")
	r.proofrig(0, "replay", "../bundle")
}

// slowApp has a quick criterion, and one that lasts some seconds.
func slowApp(seconds int) files {
	return files{"proofrig.yaml": api, "price.sh": "echo 400\n", "proof/price.yaml": priceContract + fmt.Sprintf(`  - id: slow
    steps: [{run: sleep %d, timeout: 10m, expect: exit == 0}]
`, seconds)}
}

func (k *kube) lostWorker(t *testing.T) {
	r := k.repo(t, slowApp(20))
	r.ownHome()
	run := r.spread("--shards=2", "--jobs=2")
	job := run.job("head price: passed")
	patiently(t, "one pod is at work", func() bool {
		return len(strings.Fields(kubectl(t, "get", "pods", "--selector=job-name="+job, "--field-selector=status.phase=Running", "--output=name"))) == 1
	})
	kubectl(t, "delete", "pods", "--selector=job-name="+job, "--field-selector=status.phase=Running", "--wait=false")
	res := run.result("verified").criteria("price passed held", "slow passed held")
	slow := res.Workers.Shards[slices.IndexFunc(res.Workers.Shards, func(s record.Shard) bool { return s.Criteria[0] == "slow" })]
	if len(slow.Tries) != 2 || !strings.Contains(slow.Tries[0].Lost, "the pod was deleted") || slow.Tries[1].Lost != "" || len(res.Criteria[1].Attempts) != 1 {
		t.Errorf("the tries were %+v", slow.Tries)
	}
}

// ownNamespace returns the flags for a namespace whose template has been patched, as its administrator.
func (k *kube) ownNamespace(t *testing.T, name, patch string) []string {
	r := &repo{TB: t, dir: k.folder}
	r.write(files{name + "/kustomization.yaml": "resources: [../ours]\nnamespace: " + name + "\npatches: [{target: {kind: PodTemplate}, patch: '- " + patch + "'}]\n"})
	r.sh("kubectl apply -k " + name)
	return []string{onCluster, "--kubeconfig", os.Getenv("KUBECONFIG"), "--namespace", name}
}

func (k *kube) noPod(t *testing.T) {
	r := k.repo(t, priced(400))
	for reason, args := range map[string][]string{
		"Unschedulable: 0/1 nodes are available": append(k.ownNamespace(t, "no-node", `{op: add, path: /template/spec/nodeSelector, value: {pool: none}}`), "--worker-wait=5s"),
		"team/missing:1":                         {onCluster, "--worker-image=" + strings.Replace(k.image, "worker", "missing", 1), "--worker-wait=20s"},
		`RuntimeClass "kata" not found`:          {onCluster, "--runtime-class=kata"},
	} {
		res := r.verify("blocked", args...).criteria("price blocked unknown")
		contains(t, res.Summary, "shard 1 of 1 gave no result", reason)
	}
}

// The kernel kills the step, which is within the manifest's limit. That is not the change's failure.
func (k *kube) outOfMemory(t *testing.T) {
	args := k.ownNamespace(t, "small", `{op: add, path: /template/spec/containers/0/resources/limits/memory, value: 256Mi}`)
	r := k.repo(t, priced(400), files{"proof/large.yaml": contract(map[string]string{"large": `- {run: "dd if=/dev/zero of=/dev/null bs=600M count=1", expect: exit == 0}`})})
	res := r.verify("blocked", append(args, "--retries=0", "--no-base")...)
	if tries := res.Workers.Shards[0].Tries; len(tries) != 3 || !strings.Contains(res.Summary, "OOMKilled") && !strings.Contains(res.Summary, "ran out of memory") {
		t.Errorf("%s\n%+v", res.Summary, tries)
	}
}

func (k *kube) boundary(t *testing.T) {
	kubectl(t, "run", "neighbour", "--namespace=default", "--image="+k.image, "--command", "--", "httpd", "-f", "-p", "8080", "-h", "/etc")
	kubectl(t, "wait", "--namespace=default", "--for=condition=Ready", "--timeout=5m", "pod/neighbour")
	neighbour := "http://" + kubectl(t, "get", "--namespace=default", "pod/neighbour", "--output=jsonpath={.status.podIP}") + ":8080/passwd"
	// A pod can reach both. That the app cannot is then the sandbox's doing.
	contains(t, kubectl(t, "exec", "--namespace=default", "neighbour", "--", "curl", "-sk", "https://10.217.0.1/version", neighbour), "gitVersion", "root:")
	step := func(script, expect string) string {
		return fmt.Sprintf("- {run: %q, expect: %q}", script, expect)
	}
	criteria := map[string]string{
		"api-server": step("curl -skm5 https://10.217.0.1/version https://"+nodeAddress+":6443/version; echo tried", `!stdout.contains("gitVersion") && stdout.contains("tried")`),
		"other-pod":  step("curl -sm5 "+neighbour+"; echo tried", `!stdout.contains("root:") && stdout.contains("tried")`),
		"token":      step("ls /var/run/secrets /work /run/secrets; env | grep KUBERNETES; true", `stdout == ""`),
		"socket":     step("grep -c proofrig-worker /proc/1/net/unix /proc/self/net/unix; true", `stdout.matches("1/net/unix:[1-9]") && stdout.contains("self/net/unix:0")`),
		"channel": step(`for p in $(grep -al 'proofrig.worker' /proc/[0-9]*/cmdline | cut -d/ -f3); do [ -d /proc/$p ] || continue
			grep -aq grep /proc/$p/cmdline && continue; echo tried
			cat /proc/$p/environ; ls /proc/$p/root/ /proc/$p/cwd/; readlink /proc/$p/fd/1; echo x >/proc/$p/fd/1 && echo wrote; echo 500 >/proc/$p/oom_score_adj && echo wrote; done; true`,
			`stdout == "tried\ntried\n"`),
		"low-port": step("httpd -p 81 -h /etc && curl -s localhost:81/hosts", `stdout.contains("localhost")`),
		"pids":     step("for i in $(seq 200); do sleep 30 & done; sleep 20", "exit == 0") + "\n# fails: past its pids limit",
	}
	r := k.repo(t, files{"proofrig.yaml": api + "limits: {pids: 100}\n", "proof/all.yaml": contract(criteria)})
	r.sh("rm CHANGE")
	r.judge(criteria, onCluster, "--shards=2")

	r = k.repo(t, priced(400), files{"proof/held.yaml": strings.Replace(priceContract, "id: price", "id: held\n    holdout: true", 1)})
	r.verify("needs_review", onCluster).review(record.WeakIsolation)
}

func (k *kube) interrupted(t *testing.T) {
	r := k.repo(t, slowApp(600))
	r.ownHome()
	run := r.spread("--shards=2")
	job := run.job("head price: passed")
	r.must(run.cmd.Process.Signal(syscall.SIGINT))
	contains(t, run.result("blocked").Summary, "interrupted")
	if jobs := kubectl(t, "get", "jobs", "--output=name"); strings.Contains(jobs, job) {
		t.Errorf("%s is among %s", job, jobs)
	}
	awaitNothing(t, job)
}

func (k *kube) vanishedClient(t *testing.T) {
	r := k.repo(t, slowApp(600))
	r.ownHome()
	run := r.spread("--shards=1")
	job := run.job("head price: passed")
	var pod struct {
		Spec struct {
			AutomountServiceAccountToken *bool
			Containers                   []struct {
				Resources struct{ Requests, Limits map[string]string }
			}
		}
	}
	r.must(json.Unmarshal([]byte(kubectl(t, "get", "job/"+job, "--output=jsonpath={.spec.template}")), &pod))
	if resources := pod.Spec.Containers[0].Resources; *pod.Spec.AutomountServiceAccountToken || len(resources.Requests) != 3 || len(resources.Limits) != 3 {
		t.Errorf("the pod is %s", asJSON(pod))
	}
	r.must(run.cmd.Process.Kill())
	awaitNothing(t, job)
}

// The shipped account can start workers, and no more than that.
func (k *kube) rights(t *testing.T) {
	r := k.repo(t, priced(400))
	for _, action := range []string{"get secrets", "create pods", "get pods/log", "create networkpolicies", "update podtemplates", "create jobs --namespace=default", "list nodes"} {
		if said := r.sh("kubectl auth can-i " + strings.Replace(action, "/log", " --subresource=log", 1) + " 2>/dev/null || true"); said != "no" {
			t.Errorf("may it %s? %s", action, said)
		}
	}
	const harmless = `"securityContext": {"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}`
	for refusal, parts := range map[string][2]string{
		"created":                  {`"automountServiceAccountToken": false`, harmless},
		"no service account token": {`"automountServiceAccountToken": true`, harmless},
		"shares no namespace":      {`"automountServiceAccountToken": false, "hostPID": true`, harmless},
		"emptyDir or configMap":    {`"automountServiceAccountToken": false, "volumes": [{"name": "node", "hostPath": {"path": "/"}}]`, harmless},
		"reads no Secret":          {`"automountServiceAccountToken": false`, harmless + `, "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "pull", "key": "a"}}}]`},
		"SELinux type":             {`"automountServiceAccountToken": false, "securityContext": {"seLinuxOptions": {"type": "spc_t"}}`, harmless},
		"no SELinux user or role":  {`"automountServiceAccountToken": false, "securityContext": {"seLinuxOptions": {"role": "sysadm_r"}}`, harmless},
		"name no host":             {`"automountServiceAccountToken": false`, harmless + `, "readinessProbe": {"httpGet": {"host": "other.example", "port": 80}}`},
		"hooks name no host":       {`"automountServiceAccountToken": false`, harmless + `, "lifecycle": {"preStop": {"httpGet": {"host": "other.example", "port": 80}}}`},
		"pod/tried created":        {`"automountServiceAccountToken": false`, harmless + `, "readinessProbe": {"tcpSocket": {"port": 80}}`},
		"is not root":              {`"automountServiceAccountToken": false`, strings.Replace(harmless, `"drop"`, `"add": ["SYS_ADMIN"], "drop"`, 1)},
	} {
		create := exec.Command("kubectl", "create", "--namespace=proofrig-workers", "--dry-run=server", "--filename=-")
		create.Stdin = strings.NewReader(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tried"}, "spec": {` + parts[0] +
			`, "containers": [{"name": "c", "image": "none.example/image", ` + parts[1] + `}]}}`)
		said, _ := create.CombinedOutput()
		contains(t, string(said), refusal)
	}
	// The server's own pod meets the restricted level, or there would be a warning.
	r.env = nil
	r.sh("kubectl create namespace proofrig; kubectl label namespace proofrig pod-security.kubernetes.io/warn=restricted")
	r.sh("kubectl apply --dry-run=server -k " + k.folder + "/base/server 2>&1 | grep -v last-applied >applied; kubectl delete namespace proofrig --wait=false")
	if applied := r.read("applied"); !strings.Contains(applied, "deployment.apps/proofrig created") || strings.Contains(applied, "violate") {
		t.Errorf("the server's manifests gave:\n%s", applied)
	}
}

func (k *kube) preview(t *testing.T) {
	r := emptyRepo(t)
	r.env = slices.Clone(k.env)
	app := servedApp()
	app["proofrig.yaml"] = strings.Replace(app["proofrig.yaml"], "PAY_KEY}}", "PAY_KEY, hosts: [pay.example]}}", 1)
	s := newServed(r, "cluster", append(plainRemote(r, app), "--poll=1s", "--idle=10s", "--allow=pay.example", onCluster)...)
	commit := r.commitTo("change", files{"db/2.sql": "insert into notes values ('migrated');\n"})
	r.sh("git push -q origin change")
	s.start()
	patiently(t, "it is verified", func() bool { return s.pull("change").Standing == "verified" })
	pull := s.pull("change")
	pods := func() []string {
		return strings.Fields(kubectl(t, "get", "pods", "--selector=proofrig/task=preview", "--output=name"))
	}
	v := s.signedIn("owner").enter(pull.Preview)
	v.get(pull.Preview.URL + "/add").is(200)
	v.get(pull.Preview.URL + "/send").is(200)
	v.get(pull.Preview.URL + "/key").is(200).lacks(servedSecret)
	first := pods()
	if len(first) == 0 || len(sandboxes(s.cmd.Process.Pid)) > 0 {
		t.Errorf("the pods are %v, and the server has %d sandboxes of its own", first, len(sandboxes(s.cmd.Process.Pid)))
	}

	patiently(t, "it sleeps", func() bool { return s.pull("change").Preview.State == "asleep" && len(pods()) == 0 })
	v.get(s.url+pull.path()+"/mail").is(200, "buyer@shop.example")
	v.get(s.url+pull.path()+"/logs").is(200, "the key is")
	began := time.Now()
	v.get(pull.Preview.URL+"/count").is(200, "2")
	t.Logf("it woke in %s", time.Since(began))

	// A pod that is lost is replaced, with the data of its last sleep.
	kubectl(t, "delete", "pods", "--selector=proofrig/task=preview")
	patiently(t, "it answers again", func() bool { return v.get(pull.Preview.URL+"/count").text == "2" })

	r.sh("git switch -q main; git merge -q " + commit + "; git push -q origin main")
	patiently(t, "it is gone", func() bool { return s.pull("change").Preview.State == "down" })
	awaitNothing(t, "proofrig-preview")
}
