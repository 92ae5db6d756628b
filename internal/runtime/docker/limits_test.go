package docker

import (
	"strings"
	"testing"

	"github.com/moby/moby/api/types/system"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

func TestALimitThatTheEngineDroppedIsNotClaimed(t *testing.T) {
	for oci, want := range map[string]string{"runc": "the engine cannot limit the use of CPUs", "runsc": ""} {
		r := &Runtime{oci: oci, info: system.Info{MemoryLimit: true, PidsLimit: true, CPUCfsQuota: true}}
		r.learn(link.Facts{Seccomp: true, CountsMemory: true, Bounded: []runtime.Resource{runtime.Pids}})
		isolation := r.Isolation()
		if got := strings.Join(isolation.Weak, "; "); got != want || strings.Contains(isolation.Limits[runtime.Memory].How, "watchdog") != (oci == "runc") {
			t.Errorf("under %s, the weaknesses are %q and the limits %v", oci, got, isolation.Limits)
		}
	}
}

func TestWhichStorageCommitsByGlance(t *testing.T) {
	for status, want := range map[[2]string]bool{
		{"Native Overlay Diff", "true"}: false, {"driver-type", "io.containerd.snapshotter.v1"}: false,
		{"Native Overlay Diff", "false"}: true, {"Zpool", "tank"}: true,
	} {
		if commitsByGlance(system.Info{DriverStatus: [][2]string{status}}) != want {
			t.Errorf("%v does not give %v", status, want)
		}
	}
}
