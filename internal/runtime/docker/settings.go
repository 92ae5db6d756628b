package docker

import (
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// A container's control group has this much room beyond the limits, for the first
// process, and for the kernel of an OCI runtime that brings one.
const (
	ownRoom    = 32 << 20
	kernelRoom = 256 << 20
	ownThreads = 32
)

// helperSettings are those of a container that only moves files, and runs no
// program but the first process. Another kernel might keep its files from the engine.
func (r *Runtime) helperSettings(image string) client.ContainerCreateOptions {
	options := client.ContainerCreateOptions{
		Config: &api.Config{
			Image: image, Entrypoint: []string{link.Program}, User: "0:0", WorkingDir: "/", Env: []string{"GOMAXPROCS=1"}, Labels: r.ledger.labels(),
			// The first process ends with its input, and so with us.
			OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		},
		HostConfig: &api.HostConfig{
			NetworkMode: "none", IpcMode: "private", AutoRemove: true, Init: new(false),
			LogConfig:   api.LogConfig{Type: "none"}, // the stream carries secrets
			SecurityOpt: []string{"no-new-privileges"},
			CapDrop:     []string{"ALL"}, CapAdd: []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"},
		},
	}
	if _, offered := r.info.Runtimes["runc"]; offered && !sharesKernel(r.info.DefaultRuntime) {
		options.HostConfig.Runtime = "runc"
	}
	return options
}

// sandboxSettings add what the first process needs to start processes as other
// users, and to redirect and watch on the container's own loopback.
func (r *Runtime) sandboxSettings(image string, spec runtime.Spec, volumes []mount.Mount) client.ContainerCreateOptions {
	options := r.helperSettings(image)
	host, limits, plain := options.HostConfig, spec.Limits, sharesKernel(r.oci)
	if options.Config.Hostname, host.Mounts, host.Runtime = spec.Hostname, volumes, r.oci; r.oci == r.info.DefaultRuntime {
		host.Runtime = ""
	}
	host.CapAdd = append(host.CapAdd, "KILL", "SETGID", "SETUID", "SETPCAP", "NET_BIND_SERVICE", "NET_RAW", "NET_ADMIN")
	if spec.Programs != nil || !plain {
		host.CapAdd = append(host.CapAdd, "SYS_PTRACE")
	}
	host.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	if r.info.CgroupVersion == "2" { // or an engine that is set otherwise would show the first process the host's group
		host.CgroupnsMode = api.CgroupnsModePrivate
	}
	if spec.Nested { // which the engine's filter forbids; the first process loads ours
		host.SecurityOpt = append(host.SecurityOpt, "seccomp=unconfined")
	}
	const unlimitedShared = 1 << 30
	if host.ShmSize = unlimitedShared; limits.Memory > 0 {
		host.ShmSize = limits.Memory + 1<<20 // so that to fill it is to go past the limit
	}
	if limits.Memory > 0 && r.info.MemoryLimit {
		if host.Memory = limits.Memory + ownRoom; !plain {
			host.Memory = limits.Memory + kernelRoom
		}
		if r.info.SwapLimit {
			host.MemorySwap = host.Memory
		}
	}
	// Under another kernel, the group would count that kernel's threads.
	if host.PidsLimit = new(int64(-1)); limits.Pids > 0 && plain {
		host.PidsLimit = new(int64(limits.Pids + ownThreads))
	}
	if !r.info.PidsLimit {
		host.PidsLimit = nil
	}
	if limits.CPUs > 0 && r.info.CPUCfsQuota {
		const period, least = 100_000, 1000 // in microseconds
		host.CPUPeriod, host.CPUQuota = period, max(int64(limits.CPUs*period), least)
	}
	return options
}
