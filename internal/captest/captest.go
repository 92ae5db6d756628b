// Package captest shows that work on a huge input stays small, by doing it in a
// process whose memory and CPU time the kernel caps. CPU time, unlike a deadline,
// does not depend on what else the machine is doing.
package captest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The caps. That on memory is RLIMIT_DATA, which only Linux applies to a Go heap.
const (
	memoryKiB  = 768 << 10
	cpuSeconds = 30
)

const inChild = "PROOFRIG_TEST_CAPPED"

// Shell is the start of a shell script whose commands are capped.
func Shell() string { return fmt.Sprintf("ulimit -d %d && ulimit -t %d && ", memoryKiB, cpuSeconds) }

// Run runs the calling test again in a capped process, and only there calls work.
func Run(t *testing.T, work func()) {
	t.Helper()
	if os.Getenv(inChild) != "" {
		work()
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), "sh", "-c", Shell()+`exec "$@"`, "sh", self, "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("under the caps: %v\n%.3000s", err, out)
	}
}
