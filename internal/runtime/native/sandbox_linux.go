package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/native/pid1"
)

// everyProcess is kill(2)'s name for all processes but the first.
const everyProcess = -1

type sandbox struct {
	*client
	first     *exec.Cmd
	who       identity
	netfilter netfilter
	capture   capture
	warden    *warden
	// observed is closed once Spec.Programs will not be called again.
	observed chan struct{}
	closing  sync.Once
}

func (r *nativeRuntime) Start(ctx context.Context, spec runtime.Spec) (runtime.Sandbox, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	setup, who, err := r.layout(spec)
	if err != nil {
		return nil, err
	}
	w, err := r.newWarden(spec, setup)
	if err != nil {
		return nil, fmt.Errorf("prepare the limits: %w", err)
	}
	s, err := r.spawn(w, who)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create namespaces: %w", err), w.group.Remove())
	}
	if err := s.setUp(setup, spec.Programs); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	// A kernel that cannot do this lets a process reach itself, and nothing more.
	if !r.cannotRefuse.Load() && s.netfilter.refuseStrays() != nil {
		r.cannotRefuse.Store(true)
	}
	return s, nil
}

func (s *sandbox) setUp(setup *pid1.Setup, observe func(runtime.Program)) error {
	doors, err := s.warden.group.Doors()
	defer pid1.CloseAll(doors)
	if err != nil {
		return err
	}
	answer, err := s.call(pid1.Request{Op: pid1.OpSetup, Setup: setup}, doors...)
	if err != nil {
		return err
	}
	if len(answer.fds) != len(answer.Handles) {
		pid1.CloseAll(answer.fds)
		return errNoDescriptors
	}
	handles := map[pid1.Handle]*os.File{}
	for i, name := range answer.Handles {
		handles[name] = os.NewFile(uintptr(answer.fds[i]), string(name))
	}
	s.netfilter.socket, s.capture.socket = handles[pid1.Netfilter], handles[pid1.Packets]
	if notices := handles[pid1.Notices]; notices != nil {
		s.observed = make(chan struct{})
		go func() {
			defer close(s.observed)
			observePrograms(notices, observe)
		}()
	}
	c := census{proc: handles[pid1.Processes], shm: handles[pid1.SharedMemory]}
	if setup.Proc != nil {
		c.first = strconv.Itoa(s.first.Process.Pid)
	}
	return s.warden.begin(c, s.first.Process)
}

// call names the limit, if that is why the sandbox cannot do as it is asked.
func (s *sandbox) call(request pid1.Request, fds ...int) (answer, error) {
	if exceeded := s.warden.exceeded.Load(); exceeded != nil {
		return answer{}, exceeded
	}
	a, err := s.client.call(request, fds...)
	if errors.Is(err, errEnded) || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
		if exceeded := s.Strain().Exceeded; exceeded != nil {
			return a, exceeded
		}
	}
	return a, err
}

func (s *sandbox) Strain() runtime.Strain { return s.warden.inspect(true) }

func (r *nativeRuntime) spawn(w *warden, who identity) (*sandbox, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "control")
	defer theirs.Close()
	channel, err := pid1.NewChannel[pid1.Request, pid1.Reply](pair[0])
	if err != nil {
		return nil, errors.Join(err, unix.Close(pair[0]))
	}
	// There is no Pdeathsig: it fires when the spawning thread ends, not the
	// process. The first process watches its socket instead.
	first := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{pid1.Name}, Env: []string{"GOMAXPROCS=1"}, Dir: "/",
		ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: namespaceFlags,
			// A uid other than 0 would lose these at exec. They go after set-up.
			AmbientCaps: append(runtime.RootCapabilities(), unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_DAC_READ_SEARCH),
			Setsid:      true, // away from the caller's terminal and its Ctrl-C
		},
	}
	first.SysProcAttr.CgroupFD, first.SysProcAttr.UseCgroupFD = w.group.Birthplace()
	mapLater := who.mapUsers(first.SysProcAttr, r.account)
	if err := first.Start(); err != nil {
		return nil, errors.Join(err, channel.Close())
	}
	// It does nothing before it is sent its setup.
	if mapLater {
		if err := who.ids.Map(first.Process.Pid); err != nil {
			_ = first.Process.Kill()
			_ = first.Wait()
			return nil, errors.Join(err, channel.Close())
		}
	}
	return &sandbox{client: newClient(channel), first: first, who: who, warden: w}, nil
}

func (s *sandbox) Close() (err error) {
	s.closing.Do(func() {
		s.warden.end()
		// The kernel lets the first process be reaped only after all the others,
		// so once Wait returns nothing is left. Its error just reports our kill.
		_ = s.first.Process.Kill()
		_ = s.first.Wait()
		s.hangUp()
		_ = s.capture.Close()
		s.netfilter.close()
		if s.observed != nil {
			<-s.observed
		}
		err = s.warden.group.Remove()
	})
	return err
}

func (s *sandbox) signal(pid int, signal unix.Signal) error {
	_, err := s.call(pid1.Request{Op: pid1.OpSignal, PID: pid, Signal: int(signal)})
	return err
}

func (s *sandbox) Busy() bool { return s.signal(everyProcess, 0) == nil }

func (s *sandbox) Working() bool {
	s.warden.mu.Lock()
	defer s.warden.mu.Unlock()
	return s.warden.watching && s.warden.census.working()
}

func (s *sandbox) Memory() int64 {
	s.warden.mu.Lock()
	defer s.warden.mu.Unlock()
	if !s.warden.watching {
		return 0
	}
	return s.warden.census.memory()
}

func (s *sandbox) Stop(grace time.Duration) error {
	const killTime = 10 * time.Second
	s.Strain() // while there is still something to measure
	start := time.Now()
	err := s.signal(everyProcess, unix.SIGTERM)
	for err == nil {
		time.Sleep(time.Millisecond)
		switch waited := time.Since(start); {
		case waited < grace:
			err = s.signal(everyProcess, 0)
		case waited < grace+killTime:
			err = s.signal(everyProcess, unix.SIGKILL)
		default:
			return errors.New("some processes did not end when killed")
		}
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	answer, err := s.call(pid1.Request{Op: pid1.OpOpen, Path: path})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	fd, err := answer.descriptor()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", path), file.Close())
	}
	return file, nil
}

func (s *sandbox) Remove(path string) error {
	_, err := s.call(pid1.Request{Op: pid1.OpRemove, Path: path})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}
