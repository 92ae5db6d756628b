package inside

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
	"proofrig/internal/runtime/native"
)

// everyProcess is kill(2)'s name for all processes but the first.
const everyProcess = -1

// A box is a container in which processes can start.
type box struct {
	facts   link.Facts
	account runtime.Account
	network *network
	parent  *parent
	warden  *warden
	// terminals has the *os.File of each process that has one, by its id.
	terminals sync.Map
}

func (s *server) begin(rules link.Rules) (b *box, err error) {
	b = &box{account: s.account}
	if b.network, err = openNetwork(); err != nil {
		return nil, err
	}
	if b.parent, err = startParent(rules, s.named, b.network.tracer); err != nil {
		return nil, err
	}
	if b.warden, err = startWarden(rules, s.account, s.tree.unmetered(), b.parent.end); err != nil {
		return nil, err
	}
	var name unix.Utsname
	_ = unix.Uname(&name) // fails only for a bad pointer
	users, _ := os.ReadFile("/proc/self/uid_map")
	status, _ := os.ReadFile("/proc/self/status")
	b.facts = link.Facts{
		Kernel: unix.ByteSliceToString(name.Release[:]), Seccomp: b.parent.filtered,
		OwnUsers: len(users) > 0 && !strings.Contains(string(users), "4294967295"), CountsMemory: strings.Contains(string(status), "RssAnon"),
		Bounded: bounded(),
	}
	return b, nil
}

func (b *box) serve(r link.Request, reply *link.Reply) (rest sequel, err error) {
	switch r.Op {
	case link.OpExec:
		return b.exec(r, reply)
	case link.OpKill:
		err = unix.Kill(-r.ID, unix.SIGKILL)
	case link.OpResize:
		if master, ok := b.terminals.Load(r.ID); ok {
			resize(master.(*os.File), *r.Terminal)
		}
	case link.OpBusy:
		reply.Yes = unix.Kill(everyProcess, 0) == nil
	case link.OpWorking:
		reply.Yes = b.warden.meter.AnyThread(func(state byte) bool { return state == 'R' || state == 'D' || state == 't' })
	case link.OpStop:
		b.warden.inspect(true) // while there is still something to measure
		err = stop(r.Grace)
	case link.OpFreeze:
		reply.Yes = b.freeze()
	case link.OpThaw:
		b.thaw()
	case link.OpStrain:
		b.warden.inspect(true)
		reply.Throttled = throttled()
	case link.OpEnd:
		b.warden.end()
		reply.Throttled, err = throttled(), b.parent.end()
	case link.OpPrograms:
		return b.programs, nil
	default:
		return b.network.serve(r, reply)
	}
	return nil, err
}

// stop returns when no process is left.
func stop(grace time.Duration) error {
	const killTime = 30 * time.Second
	start, signal := time.Now(), unix.SIGTERM
	if grace < 0 {
		signal = unix.SIGKILL
	}
	for {
		if err := unix.Kill(everyProcess, signal); errors.Is(err, unix.ESRCH) {
			return nil
		} else if err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
		switch waited := time.Since(start); {
		case waited < grace:
			signal = 0
		case waited < grace+killTime:
			signal = unix.SIGKILL
		default:
			return errors.New("some processes did not end when killed")
		}
	}
}

// freeze makes one try, with signals: the engine's pause would stop this process
// too, which is what copies the files. If it fails, the processes are running.
func (b *box) freeze() bool {
	b.parent.hold(true)
	for began := time.Now(); time.Since(began) < 500*time.Millisecond; time.Sleep(time.Millisecond) {
		_ = unix.Kill(everyProcess, unix.SIGSTOP) // fails only if there is none
		if !b.warden.meter.AnyThread(func(state byte) bool { return !strings.ContainsRune("TtZX", rune(state)) }) {
			return true
		}
	}
	b.thaw() // a parent in vfork cannot stop while it waits for a child that has
	return false
}

func (b *box) thaw() {
	_ = unix.Kill(everyProcess, unix.SIGCONT) // fails only if there is none
	b.parent.hold(false)
}

// programs has the supervisor look at each program as it starts.
func (b *box) programs(conn *link.Conn) error {
	if b.parent.notices == nil {
		return errors.New("programs are not being watched")
	}
	native.ObservePrograms(b.parent.notices, func(program runtime.Program) {
		started := link.Started{Path: program.Path, Env: program.Env, Mapped: program.Mapped}
		if program.Err != nil {
			started.Error = program.Err.Error()
		}
		if err := show(conn, started, program.File); err != nil {
			_ = b.parent.end() // nothing may run unseen
		}
	})
	return nil
}

func show(conn *link.Conn, started link.Started, file io.ReaderAt) error {
	err := link.Send(conn, started)
	for err == nil {
		var read link.Read
		if read, err = link.Receive[link.Read](conn); err != nil || read.Size == 0 {
			break
		}
		data := make([]byte, read.Size)
		n, _ := file.ReadAt(data, read.Offset) // the supervisor sees that it is short
		err = link.WriteFrame(conn, link.Data, data[:n])
	}
	if err != nil {
		return fmt.Errorf("show %s: %w", started.Path, err)
	}
	return nil
}
