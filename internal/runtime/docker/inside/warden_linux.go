package inside

import (
	"fmt"
	"os"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
	"proofrig/internal/runtime/native"
)

// cgroup is where the container sees its own control group.
const cgroup = "/sys/fs/cgroup/"

// A warden holds the processes to their limits. The engine's control group is the
// hard bound, and has room for this process too. So the warden both measures, and
// notices that the group was hit; either way it then kills every process.
type warden struct {
	limits runtime.Limits
	user   runtime.Account
	meter  *native.Meter
	kill   func() error
	passed atomic.Pointer[runtime.Resource]

	mu    sync.Mutex
	ended bool
}

func startWarden(rules link.Rules, user runtime.Account, unmetered []string, kill func() error) (*warden, error) {
	meter, err := native.NewMeter(rules.Limits.Disk, unmetered)
	w := &warden{limits: rules.Limits, user: user, meter: meter, kill: kill}
	w.ended = w.limits.Memory == 0 && w.limits.Pids == 0 && w.limits.Disk == 0
	interval := native.Interval(w.limits)
	if rules.Slow {
		interval *= 10
	}
	go func() {
		for time.Sleep(interval); w.inspect(false); {
			time.Sleep(interval)
		}
	}()
	return w, err
}

func (w *warden) exceeded() runtime.Resource {
	if resource := w.passed.Load(); resource != nil {
		return *resource
	}
	return ""
}

// inspect reports whether there is still something to watch. Unless it must be
// sure, it may put off what is slow.
func (w *warden) inspect(sure bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return false
	}
	var resource runtime.Resource
	switch {
	case w.limits.Pids > 0 && counted("max", "pids.events", "pids/pids.events") > 0:
		resource = runtime.Pids
	case w.limits.Memory > 0 && outOfMemory():
		resource = runtime.Memory
	default:
		asOwner(w.user, func() { resource = w.meter.Overused(w.limits, sure) })
	}
	if w.ended = resource != ""; w.ended {
		w.passed.Store(&resource)
		_ = w.kill() // the container's removal takes what this cannot
	}
	return !w.ended
}

// end takes a last look.
func (w *warden) end() {
	w.inspect(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
}

// asOwner lets work read what /proc shows only to a process's own user, which
// would otherwise take CAP_SYS_PTRACE.
func asOwner(user runtime.Account, work func()) {
	goruntime.LockOSThread()
	defer goruntime.UnlockOSThread()
	become := func(uid, gid int) {
		// Without these, work sees less, and the control group still bounds.
		_, _ = unix.Setfsgid(gid), unix.Setfsuid(uid)
		_ = changeCapabilities(func(set *unix.CapUserData) { set.Effective = set.Permitted })
	}
	become(user.UID, user.GID)
	defer become(0, 0)
	work()
}

// outOfMemory reports a kill for the container's limit, and not for the machine's.
func outOfMemory() bool {
	const largestCharge = 4 << 20
	if counted("oom_kill", "memory/memory.oom_control") == 0 {
		return counted("oom", "memory.events") > 0
	}
	peak := max(counted("", "memory/memory.max_usage_in_bytes"), counted("", "memory/memory.memsw.max_usage_in_bytes"))
	return peak+largestCharge >= counted("", "memory/memory.limit_in_bytes")
}

func throttled() time.Duration {
	return time.Duration(counted("throttled_usec", "cpu.stat"))*time.Microsecond + time.Duration(counted("throttled_time", "cpu/cpu.stat"))
}

// bounded lists what the container's control group has a limit on.
func bounded() (resources []runtime.Resource) {
	const none = 1 << 62 // cgroup v1 gives a larger number for no limit on memory
	for resource, files := range map[runtime.Resource][]string{
		runtime.Memory: {"memory.max", "memory/memory.limit_in_bytes"},
		runtime.Pids:   {"pids.max", "pids/pids.max"},
		runtime.CPUs:   {"cpu.max", "cpu/cpu.cfs_quota_us"},
	} {
		for _, file := range files {
			var limit int64
			data, _ := os.ReadFile(cgroup + file)
			if _, _ = fmt.Sscan(string(data), &limit); limit > 0 && limit < none {
				resources = append(resources, resource)
			}
		}
	}
	return resources
}

// counted reads the number after a key, or with none the only number, from the
// first of some files of the container's control group that has one.
func counted(key string, files ...string) int64 {
	for _, file := range files {
		data, _ := os.ReadFile(cgroup + file)
		for line := range strings.Lines(string(data)) {
			if fields := strings.Fields(line); len(fields) == 1 && key == "" || len(fields) == 2 && fields[0] == key {
				n, _ := strconv.ParseInt(fields[len(fields)-1], 10, 64)
				return n
			}
		}
	}
	return 0
}
