package test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"proofrig/internal/logbuf"
)

const apartVariable = "PROOFRIG_TEST_APART"

// goneApart runs a test again in a process and a mount namespace of its own, and reports
// whether this is the process that has nothing more to do. The other may mount what it
// likes, and adopts every orphan of its commands, so it can count what they leave
// whatever else the machine is doing.
func goneApart(t testing.TB) bool {
	t.Helper()
	if os.Getenv(apartVariable) != "" {
		// Commands must not inherit the right to mount. A program with cgo cannot see to that.
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0); errno != 0 && errno != unix.ENOTSUP {
			t.Fatal(errno)
		}
		if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
			t.Fatal(err)
		}
		return false
	}
	args := []string{"-test.v", "-test.run=^" + t.Name() + "$"}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		args = []string{"-test.v", "-test.run=^$", "-test.benchtime=1x", "-test.bench=^" + t.Name() + "$"}
	}
	cmd, log := exec.Command(os.Args[0], args...), logbuf.NewLog()
	cmd.Env, cmd.Stdout = append(os.Environ(), apartVariable+"=1"), io.Writer(log)
	if testing.Verbose() {
		cmd.Stdout = os.Stdout
	}
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if attr, uid, gid := cmd.SysProcAttr, os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags, attr.AmbientCaps = attr.Cloneflags|unix.CLONE_NEWUSER, []uintptr{unix.CAP_SYS_ADMIN}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	runtime.LockOSThread() // the signal comes when the thread that started it ends
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		said, _ := log.Bytes()
		t.Errorf("%v\n%s", err, said)
	}
	return true
}

// stressSetting reads PROOFRIG_STRESS_NAME.
func stressSetting(t testing.TB, name string, fallback int) int {
	text := os.Getenv("PROOFRIG_STRESS_" + name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("PROOFRIG_STRESS_%s takes a whole number, and not %q", name, text)
	}
	return n
}

// A memoryDisk is a tmpfs, for a test that has gone apart.
type memoryDisk struct {
	testing.TB
	dir string
}

const roomyDisk = "size=4g,nr_inodes=1m"

func mountMemoryDisk(t testing.TB, dir string) memoryDisk {
	// To a tmpfs a size of 0 means no limit, so there is always something in it.
	if err := errors.Join(unix.Mount("tmpfs", dir, "tmpfs", 0, roomyDisk+",mode=755"), os.WriteFile(dir+"/.ballast", []byte{0}, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return memoryDisk{t, dir}
}

func (d memoryDisk) used() (bytes, files int64) {
	var stat unix.Statfs_t
	if err := unix.Statfs(d.dir, &stat); err != nil {
		d.Error(err)
	}
	return int64(stat.Blocks-stat.Bfree) * stat.Bsize, int64(stat.Files - stat.Ffree)
}

// shrink leaves room for so many more bytes, or files. Unlike writing, that takes no time.
func (d memoryDisk) shrink(room int64, ofFiles bool) {
	// The kernel refuses a size that a writer has passed in the meantime.
	err := error(unix.EINVAL)
	for try := 0; errors.Is(err, unix.EINVAL) && try < 10_000; try++ {
		bytes, files := d.used()
		option := map[bool]string{false: fmt.Sprint("size=", bytes+room), true: fmt.Sprint("nr_inodes=", files+room+1)}[ofFiles]
		err = unix.Mount("", d.dir, "", unix.MS_REMOUNT, option)
	}
	if err != nil {
		d.Error(err)
	}
}

func (d memoryDisk) grow() {
	if err := unix.Mount("", d.dir, "", unix.MS_REMOUNT, roomyDisk); err != nil {
		d.Error(err)
	}
}

// Remains are what runs may leave on a machine, besides their history and their caches.
type remains struct{ Processes, Mounts, Cgroups, Folders int }

// countRemains is for a test that has gone apart, while none of its commands is running.
// supervisors are the processes that it has started.
func (r *repo) countRemains(home, temporary string, supervisors []int) (found remains) {
	for pid := 1; pid > 0; {
		pid, _ = unix.Wait4(-1, nil, unix.WNOHANG, nil)
	}
	found.Processes, found.Mounts = len(sandboxes(os.Getpid())), strings.Count(r.read("/proc/self/mountinfo"), "\n")
	for _, pid := range supervisors {
		found.Cgroups += len(cgroupsOf(pid))
	}
	scratch, _ := filepath.Glob(home + "/cache/scratch/*")
	stray, _ := filepath.Glob(temporary + "/*")
	runs, _ := filepath.Glob(home + "/state/runs/*")
	finished, _ := filepath.Glob(home + "/state/runs/*/record.json")
	for _, name := range append(scratch, stray...) {
		if filepath.Base(name) != ".ballast" {
			found.Folders++
		}
	}
	found.Folders += len(runs) - len(finished)
	return found
}
