package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"proofrig/internal/dirtree"
)

const (
	tinyManifest = "version: 1\nservices:\n  db: {use: redis}\n"
	tinyContract = "version: 1\ncriteria:\n  - id: price\n    steps:\n      - run: cat price\n        expect: stdout.contains(\"400\")\n"
)

// tinyApp commits a tiny app among other files, twenty to a folder, and then a change to it on a branch.
func tinyApp(dir string, files int) {
	write := func(name, text string) {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	write("proofrig.yaml", tinyManifest)
	write("proof/price.yaml", tinyContract)
	write("price", "500\n")
	for i := range files - 3 {
		write(fmt.Sprintf("packages/p%d/src/m%d/file%d.txt", i/1000, i/20, i), fmt.Sprintln("file", i))
	}
	// The objects go straight into a pack, as in a clone.
	commit := exec.Command("sh", "-ec", `git init -qb main; git config user.name a; git config user.email a@example.test; git config gc.auto 0
		git -c core.bigFileThreshold=1 add -A; git commit -qm base; git switch -qc change; echo 400 >price; git commit -qam change`)
	commit.Dir = dir
	check(commit.Run())
}

// BenchmarkRepository times a warm verify, as a whole process, of one app in a repository
// of 10 files and in one of 50,000. They take turns with git status in the large one.
func BenchmarkRepository(b *testing.B) {
	top := b.TempDir()
	b.Cleanup(func() { check(dirtree.Remove(top + "/home")) })
	program := filepath.Join(top, "proofrig")
	check(exec.Command("go", "build", "-o", program, "../cmd/proofrig").Run())
	tinyApp(top+"/small", 10)
	tinyApp(top+"/large", 50_000)
	times := map[string][]time.Duration{}
	run := func(name, dir string, words ...string) {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env = filepath.Join(top, dir), append(os.Environ(), "PROOFRIG_HOME="+top+"/home")
		start := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", name, err, out)
		}
		times[name] = append(times[name], time.Since(start))
	}
	round := func() {
		run("10-files", "small", program, "verify")
		run("50000-files", "large", program, "verify")
		run("git-status", "large", "git", "status", "--porcelain")
	}
	round()
	clear(times)
	for b.Loop() {
		round()
	}
	b.ReportMetric(0, "ns/op")
	for name, taken := range times {
		b.ReportMetric(medianMS(taken), "ms/"+name)
	}
	small, large := medianMS(times["10-files"]), medianMS(times["50000-files"])
	b.ReportMetric(large-small, "ms/overhead")
	b.ReportMetric(large/small, "large/small")
	b.ReportMetric((large-small)/medianMS(times["git-status"]), "overhead/git-status")
}
