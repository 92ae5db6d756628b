package test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"proofrig/internal/record"
)

// A shopChange adds the discount to a base that lacks it, and makes one edit more.
type shopChange struct {
	name, file, old, text string
	fails                 []string
}

func shopChanges() []shopChange {
	const declined = "w.WriteHeader(http.StatusPaymentRequired)"
	right := shopChange{name: "right"}
	return []shopChange{
		right, right, right, right,
		{"a wrong amount", "internal/web/web.go", "return rule.Total(amount), err", "if rule.Percent == 20 {\n\t\trule.Percent = 15\n\t}\n\treturn rule.Total(amount), err", []string{"enterprise-discount"}},
		{"a wrong payload", "internal/web/web.go", "Total: total}", "Total: amount}", []string{"enterprise-discount", "paid-checkout", "worker-payload"}},
		{"an order on a declined card", "internal/web/checkout.go", declined, "_, _ = s.Store.AddOrder(ctx, account.ID, amount, total)\n\t\t" + declined, []string{"expired-card"}},
		{
			"a page clipped on a phone", "internal/web/pages/checkout.html", "<p>We will", `<p style="white-space: nowrap; overflow: hidden; letter-spacing: .2em">We will`,
			[]string{"checkout-on-a-phone"},
		},
	}
}

// A soak is many runs of the shop, in worktrees of one repository and with one home.
type soak struct {
	*repo
	home, temporary string
	criteria        []string
	seed, each      int

	mu          sync.Mutex
	supervisors []int
	counts      map[string]int
	// descriptors are those of the one mcp server, after each of its runs.
	descriptors []int
}

// BenchmarkSoak takes its settings from PROOFRIG_STRESS_RUNS, _AT_ONCE, _SEED, _MINUTES, after
// which no run starts, and _CRITERIA, which is how many each run chooses, in place of all
// of them and the checks.
func BenchmarkSoak(b *testing.B) {
	if goneApart(b) {
		return
	}
	runs, atOnce, minutes := stressSetting(b, "RUNS", 16), max(1, stressSetting(b, "AT_ONCE", 8)), stressSetting(b, "MINUTES", 0)
	s := newSoak(b)
	before, diskBefore, start := s.countRemains(s.home, s.temporary, s.supervisors), s.disk(), time.Now()
	numbers := make(chan int)
	var wg sync.WaitGroup
	for i := range atOnce {
		s.sh(fmt.Sprintf("git worktree add -q -b change-%d ../%[1]d change", i))
		wg.Go(func() { s.work(s.in(fmt.Sprint("../", i)), i == 0, numbers) })
	}
	stopped := make(chan struct{})
	go func() { wg.Wait(); close(stopped) }()
	for n := 0; n < runs && (minutes == 0 || time.Since(start) < time.Duration(minutes)*time.Minute); n++ {
		select {
		case numbers <- n:
		case <-stopped:
		}
	}
	close(numbers)
	<-stopped
	took, after, diskAfter := time.Since(start), s.countRemains(s.home, s.temporary, s.supervisors), s.disk()
	var listed []struct{ ID string }
	all, _ := s.proofrig(0, "runs", "--json", "--limit=0")
	s.must(json.Unmarshal([]byte(all), &listed))
	s.proofrig(0, "gc", "--max-age=0")
	collected := s.disk()

	fmt.Printf("\n%d of %d runs in %s, %d at a time, each with %d of %d criteria; seed %d, as user %d\n%s\n",
		s.counts["runs"], runs, took.Round(time.Second), atOnce, s.each, len(s.criteria), s.seed, os.Getuid(), strings.ReplaceAll(tallied(s.counts), "; ", "\n"))
	fmt.Printf("before    %+v, KiB %+v\nafter     %+v, KiB %+v\nafter gc  KiB %+v\n", before, diskBefore, after, diskAfter, collected)
	if n := len(s.descriptors); n > 0 {
		fmt.Printf("descriptors of mcp: %d after its first run, and %d after the last of its %d\n", s.descriptors[0], s.descriptors[n-1], n)
		if s.descriptors[n-1] > s.descriptors[0] {
			b.Errorf("mcp gathers descriptors: %v", s.descriptors)
		}
	}
	// What is left is the key, the note of a failed run, and the files by which the home ignores itself.
	if after != before || collected.History+collected.Cache+collected.Other > 8 || len(listed) != s.counts["runs"]+1 {
		b.Errorf("something has leaked, or is missing from the %d runs of the history", len(listed))
	}
}

// newSoak ends with a first run, which compiles the shop's dependencies.
func newSoak(b *testing.B) *soak {
	s := &soak{repo: example(b, "shop"), temporary: b.TempDir(), seed: stressSetting(b, "SEED", 1), counts: map[string]int{"wrong runs": 0}}
	s.home = s.ownHome()
	s.env = append(s.env, "TMPDIR="+s.temporary)
	patch, err := filepath.Abs("../examples/demo/before.patch")
	s.must(err)
	if stressSetting(b, "CRITERIA", 0) > 0 {
		s.sh("sed -i '/^checks:/,/unit-tests/d' proofrig.yaml") // they would be most of such a run
	}
	s.sh("git apply '" + patch + "'; git commit -qam before; git switch -qc change; git apply --reverse '" + patch + "'; git commit -qam discount")
	for _, c := range s.verify("verified").Criteria {
		s.criteria = append(s.criteria, c.ID)
	}
	s.each = min(cmp.Or(stressSetting(b, "CRITERIA", 0), len(s.criteria)), len(s.criteria))
	return s
}

// work makes runs until there are no more: each as a command, or all through one mcp server.
func (s *soak) work(tree *repo, overMCP bool, numbers <-chan int) {
	verify := func(only []string) (id string, pid int) {
		var stderr bytes.Buffer
		cmd := tree.command("proofrig", "verify", "--json")
		if cmd.Stderr = &stderr; only != nil {
			cmd.Args = append(cmd.Args, "--only", strings.Join(only, ","))
		}
		stdout, _ := cmd.Output()
		rec, err := record.Parse(stdout)
		if err != nil || cmd.ProcessState.ExitCode() != slices.Index([]record.Verdict{"verified", "failed", "", "blocked", "needs_review"}, rec.Verdict) {
			s.Errorf("%v: %s", cmd.ProcessState, &stderr)
			return "", cmd.Process.Pid
		}
		return rec.ID, cmd.Process.Pid
	}
	if overMCP {
		server := tree.command("proofrig", "mcp")
		client := tree.connectMCP(&sdk.CommandTransport{Command: server, TerminateDuration: time.Minute}, sdk.ClientOptions{})
		defer client.Close()
		verify = func(only []string) (id string, pid int) {
			arguments, _ := json.Marshal(struct {
				Only []string `json:"only,omitempty"`
			}{only})
			result, err := client.try(s.Context(), "verify", string(arguments))
			if id, pid = result.at("run"), server.Process.Pid; id == "" {
				s.Errorf("%v: %s", err, result.text)
			}
			s.descriptors = append(s.descriptors, descriptorsOf(pid))
			return id, pid
		}
	}
	for n := range numbers {
		change, only := s.choose(tree, n)
		id, pid := verify(only)
		s.check(n, id, pid, change, only)
	}
}

// descriptorsOf takes the least of a few counts, as some are closed in the background.
func descriptorsOf(pid int) (least int) {
	for try := range 10 {
		time.Sleep(100 * time.Millisecond)
		if open, _ := os.ReadDir(fmt.Sprint("/proc/", pid, "/fd")); try == 0 || len(open) < least {
			least = len(open)
		}
	}
	return least
}

// choose makes the change of run n, which depends only on n and the seed. One in four
// is of a tree that no run has built. A choice of criteria has one that must fail, if any must.
func (s *soak) choose(tree *repo, n int) (change shopChange, only []string) {
	random, changes := rand.New(rand.NewPCG(uint64(s.seed), uint64(n))), shopChanges()
	tree.sh("git checkout -q .")
	if change = changes[random.IntN(len(changes))]; change.file != "" {
		tree.replace(change.file, change.old, change.text)
	}
	if random.IntN(4) == 0 {
		tree.write(files{"cmd/worker/main.go": fmt.Sprintf("%s\n// Run %d.\n", tree.read("cmd/worker/main.go"), n)})
	}
	if s.each == len(s.criteria) {
		return change, nil
	}
	if len(change.fails) > 0 {
		only = append(only, change.fails[random.IntN(len(change.fails))])
	}
	for _, i := range random.Perm(len(s.criteria)) {
		if len(only) < s.each && !slices.Contains(only, s.criteria[i]) {
			only = append(only, s.criteria[i])
		}
	}
	return change, only
}

// check reads a run from the history, and counts it.
func (s *soak) check(n int, id string, pid int, change shopChange, only []string) {
	dir := s.home + "/state/runs/" + id
	data, _ := os.ReadFile(dir + "/record.json")
	rec, err := record.Parse(data)
	faults := []string{fmt.Sprint("no record: ", err)}
	if err == nil {
		faults = shopFaults(rec, change, only, s.each)
		if said, err := s.command("proofrig", "audit", dir).CombinedOutput(); err != nil {
			faults = append(faults, string(said))
		}
	} else {
		rec = &record.Record{Verdict: "missing"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.supervisors = append(s.supervisors, pid)
	for _, what := range []string{"runs", "change: " + change.name, "verdict: " + string(rec.Verdict)} {
		s.counts[what]++
	}
	for _, c := range rec.Criteria {
		s.counts["criteria: "+string(c.Outcome)]++
	}
	s.counts["sandboxes"] += rec.Cleanup.Started
	if fmt.Printf("run %d, %s: %s\n", n, change.name, rec.Verdict); len(faults) > 0 {
		s.counts["wrong runs"]++
		s.Errorf("run %d, %s: %s\n%s\n%.3000s", n, change.name, strings.Join(faults, "; "), rec.Summary, asJSON(rec.Findings))
	}
}

func shopFaults(rec *record.Record, change shopChange, only []string, criteria int) (faults []string) {
	expect := func(what, got, want string) {
		if got != want {
			faults = append(faults, fmt.Sprintf("%s is %s, and not %s", what, got, want))
		}
	}
	outcome, verdict := map[bool]string{false: "passed", true: "failed"}, "verified"
	if len(change.fails) > 0 {
		verdict = "failed"
	} else if only != nil {
		verdict = "needs_review"
	}
	expect("the verdict", string(rec.Verdict), verdict)
	expect("the number of criteria", fmt.Sprint(len(rec.Criteria)), fmt.Sprint(criteria))
	expect("the cleanup", fmt.Sprint(rec.Cleanup.OK, rec.Cleanup.Errors), "true []")
	for _, check := range rec.Checks {
		expect("check "+check.Name, string(check.Outcome), "passed")
	}
	for _, c := range rec.Criteria {
		expect(c.ID, string(c.Outcome), outcome[slices.Contains(change.fails, c.ID)])
		expect(c.ID+" on the base", string(c.Base), outcome[c.ID == "enterprise-discount"])
	}
	return faults
}

// A diskUse is the KiB in a home's files, and in the temporary folder's.
type diskUse struct{ History, Cache, Other int64 }

func (s *soak) disk() (use diskUse) {
	for _, top := range []string{s.home, s.temporary} {
		_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return nil //nolint:nilerr // an ordinary user cannot enter an overlay's work folder
			}
			part := &use.Other
			if strings.HasPrefix(name, s.home+"/state/guard/") {
				return nil // the log of mcp's calls, which is kept for 90 days
			} else if strings.HasPrefix(name, s.home+"/state/runs/") {
				part = &use.History
			} else if strings.HasPrefix(name, s.home+"/cache/layers/") {
				part = &use.Cache
			}
			if info, err := entry.Info(); err == nil {
				*part += info.Size()
			}
			return nil
		})
	}
	return diskUse{use.History >> 10, use.Cache >> 10, use.Other >> 10}
}
