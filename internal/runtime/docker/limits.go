package docker

import (
	"context"
	"fmt"
	"slices"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// tryLimits probes the engine, and leaves r.info saying which limits it really applies.
func (r *Runtime) tryLimits(ctx context.Context) error {
	// Podman looks only for the files of cgroup v1, and so denies limits that it has.
	if told := r.info; r.podman() && told.CgroupVersion == "2" && !told.CPUCfsQuota && sharesKernel(r.oci) {
		if r.info.MemoryLimit, r.info.CPUCfsQuota = true, true; r.probe(ctx) == nil {
			return nil
		}
		r.info = told // a user's may not have been given those controllers
	}
	return r.probe(ctx)
}

// learn takes in the facts of a sandbox that was asked to have every limit. An engine
// may offer one and then drop it, with no more than a warning.
func (r *Runtime) learn(facts link.Facts) {
	if r.facts = facts; sharesKernel(r.oci) { // another kernel hides the control group
		r.info.MemoryLimit = r.info.MemoryLimit && slices.Contains(facts.Bounded, runtime.Memory)
		r.info.PidsLimit = r.info.PidsLimit && slices.Contains(facts.Bounded, runtime.Pids)
		r.info.CPUCfsQuota = r.info.CPUCfsQuota && slices.Contains(facts.Bounded, runtime.CPUs)
	}
}

// Isolation says what this engine enforces.
func (r *Runtime) Isolation() runtime.Isolation {
	isolation := runtime.Isolation{
		Runtime: "docker", Engine: r.product() + " " + r.version.Version, OCIRuntime: r.oci, Kernel: r.facts.Kernel,
		Namespaces: []string{"mount", "pid", "ipc", "uts", "network"}, Seccomp: r.facts.Seccomp,
		HostUser: "the container's ids", Storage: "images for " + r.version.Arch,
		Limits: map[runtime.Resource]runtime.Means{
			runtime.Space: {How: "a watchdog, which can miss a brief peak"}, runtime.Output: {How: "a count of every byte"},
		},
	}
	if r.facts.OwnUsers {
		isolation.Namespaces = slices.Insert(isolation.Namespaces, 0, "user")
	}
	if !r.facts.Seccomp {
		isolation.Weak = append(isolation.Weak, "proofrig's seccomp filter could not be applied")
	}
	const fix = "give the engine its cgroup controllers; for a rootless one, that takes cgroup v2 and delegation"
	watchdog, engine := runtime.Means{How: "a watchdog, which can miss a brief peak", Fix: fix}, runtime.Means{How: "the engine's cgroup"}
	switch {
	case r.info.MemoryLimit && r.facts.CountsMemory:
		isolation.Limits[runtime.Memory] = engine
	case r.info.MemoryLimit:
		isolation.Limits[runtime.Memory] = runtime.Means{How: fmt.Sprintf("the engine's cgroup, with %d MiB more for %s", kernelRoom>>20, r.oci)}
	case r.facts.CountsMemory:
		isolation.Limits[runtime.Memory] = watchdog
	default:
		isolation.Weak = append(isolation.Weak, "the engine cannot limit memory")
	}
	if isolation.Limits[runtime.Pids] = watchdog; !sharesKernel(r.oci) {
		isolation.Limits[runtime.Pids] = runtime.Means{How: watchdog.How}
	} else if r.info.PidsLimit {
		isolation.Limits[runtime.Pids] = engine
	}
	if r.info.CPUCfsQuota {
		isolation.Limits[runtime.CPUs] = engine
	} else {
		isolation.Weak = append(isolation.Weak, "the engine cannot limit the use of CPUs")
	}
	return isolation
}
