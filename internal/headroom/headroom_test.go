package headroom

import (
	"testing"
	"testing/fstest"
)

func machine(files map[string]string) Machine {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return Machine{root, 2}
}

func TestACoreIsIdleOnlyIfTheKernelSaysSo(t *testing.T) {
	for text, want := range map[string]bool{
		"9.1 9.1 9.1 1/300 77\n": true, "0.0 0.0 0.0 2/300 77\n": true, "0.0 0.0 0.0 3/300 77\n": false, "0.00 0.00 0.00 0/0 0\n": false, "": false, "a b c d": false,
	} {
		if got := machine(map[string]string{"proc/loadavg": text}).IdleCore(); got != want {
			t.Errorf("%q: %v", text, got)
		}
	}
}

func TestTheTightestLimitBoundsMemory(t *testing.T) {
	const meminfo = "MemTotal: 9000 kB\nMemAvailable:    8000 kB\nBuffers: 1 kB\n"
	for want, files := range map[int64]map[string]string{
		0:          {},
		8000 << 10: {"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"},
		700: {
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "5000\n",
			"sys/fs/cgroup/a/memory.max": "1000\n", "sys/fs/cgroup/a/memory.current": "300\n",
		},
		// A container is shown its own group at the top, under its name on the host.
		50: {
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "60\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "10\n",
		},
	} {
		if got := machine(files).Memory(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
