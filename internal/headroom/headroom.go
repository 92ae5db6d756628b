// Package headroom says what this machine has to spare, for work that is done ahead
// of need. Where that cannot be read, as off Linux, it has nothing.
package headroom

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
)

// A Machine is read from the files of /proc and /sys.
type Machine struct {
	Root  fs.FS
	Cores int
}

// Host returns the machine that this process runs on.
func Host() Machine { return Machine{os.DirFS("/"), runtime.GOMAXPROCS(0)} }

func (m Machine) read(name string) string {
	data, _ := fs.ReadFile(m.Root, name) // what is missing gives no number
	return string(data)
}

func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil
}

// IdleCore reports whether, at this moment, a core has nothing to run but the caller.
func (m Machine) IdleCore() bool {
	fields := strings.Fields(m.read("proc/loadavg"))
	if len(fields) < 4 {
		return false
	}
	text, _, _ := strings.Cut(fields[3], "/")
	runnable, known := number(text)
	// The caller is one of them, unless the kernel only pretends to count, as gVisor does.
	return known && runnable >= 1 && runnable <= int64(m.Cores)
}

// Memory returns the bytes that can be had without swapping, and without going past
// the limit of any control group that this process is in.
func (m Machine) Memory() int64 {
	_, rest, _ := strings.Cut(m.read("proc/meminfo"), "MemAvailable:")
	text, _, _ := strings.Cut(rest, "kB")
	kB, _ := number(text)
	free := kB << 10
	for line := range strings.Lines(m.read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			free = m.within(free, "sys/fs/cgroup", fields[2], "memory.max", "memory.current")
		case fields[1] == "memory":
			free = m.within(free, "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes", "memory.usage_in_bytes")
		}
	}
	return max(free, 0)
}

// within lowers free to what is left in a group, and in each group above it.
func (m Machine) within(free int64, mount, group, limitFile, usedFile string) int64 {
	for group = path.Join("/", group); ; group = path.Dir(group) {
		if limit, limited := number(m.read(path.Join(mount, group, limitFile))); limited {
			used, _ := number(m.read(path.Join(mount, group, usedFile)))
			free = min(free, limit-used)
		}
		if group == "/" {
			return free
		}
	}
}
