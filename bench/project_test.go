package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"proofrig/internal/record"
)

// A project is a repository that the built program verifies, with the caller's cache.
type project struct {
	*testing.B
	dir string
}

func newProject(b *testing.B, example string) project {
	p := project{b, b.TempDir()}
	if example != "" {
		check(os.CopyFS(p.dir, os.DirFS(filepath.Join("../examples", example))))
	}
	return p
}

func (p project) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
	check(os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
}

func (p project) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(p.dir, name))))
}

func (p project) sh(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// branch makes what is there the base.
func (p project) branch() {
	p.sh("git init -qb main; git add -A; git -c user.name=bench -c user.email=bench@shop.example commit -qm base; git switch -qc change")
}

// A verdict is one run, as a whole process.
type verdict struct {
	*record.Record
	seconds float64
	// peak is the supervisor's resident memory, in MB.
	peak float64
}

// verify fails the benchmark unless the change is verified.
func (p project) verify(args ...string) (v verdict) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(must(filepath.Abs("../bin/proofrig")), append([]string{"verify", "--json"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, &stdout, &stderr
	start, ended := time.Now(), make(chan error)
	check(cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if v.seconds = time.Since(start).Seconds(); err != nil {
				p.Fatalf("%v\n%s", err, &stderr)
			}
			v.Record = must(record.Parse(stdout.Bytes()))
			return v
		case <-time.After(20 * time.Millisecond):
			// The usage that Wait gives would be that of the largest sandbox.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			var kB float64
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				must(fmt.Sscan(rest, &kB))
			}
			v.peak = max(v.peak, kB*1024/1e6)
		}
	}
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
