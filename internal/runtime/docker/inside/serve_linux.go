package inside

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

func init() {
	if os.Args[0] != link.Program {
		return
	}
	var err error
	if len(os.Args) == 2 && os.Args[1] == link.Try {
		_, err = net.DialTimeout("tcp", link.Canary, 5*time.Second)
	} else if os.Getpid() == 1 {
		err = serve()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

type server struct {
	tree    *tree
	account runtime.Account
	// named says that the user is the image's, and not proofrig's own.
	named bool
	// box is nil until OpBegin.
	box atomic.Pointer[box]
}

func serve() error {
	// Children may have this process's uid; this keeps them out of its memory and
	// its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	unix.Umask(0o022)
	// A script's "kill 0" or "pkill" must not end the sandbox.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	reserveThreads()
	input, badInput := takeOver(unix.Stdin)
	output, badOutput := takeOver(unix.Stdout)
	if err := errors.Join(badInput, badOutput); err != nil {
		return err
	}
	session, err := link.NewSession(struct {
		io.ReadCloser
		io.Writer
	}{input, output}, false)
	if err != nil {
		return err
	}
	s := new(server)
	if s.tree, err = openTree(); err != nil {
		return err
	}
	for {
		conn, err := session.Accept()
		if err != nil {
			return nil //nolint:nilerr // the supervisor has hung up, which is how this ends
		}
		go s.converse(conn)
	}
}

// takeOver moves a standard stream, and leaves /dev/null in its place. Scripts log to
// /proc/1/fd/1, which gVisor lets their root open.
func takeOver(standard int) (*os.File, error) {
	moved, err := unix.FcntlInt(uintptr(standard), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return nil, err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(moved), "stream"), errors.Join(unix.Dup3(null, standard, 0), unix.Close(null))
}

// reserveThreads leaves idle threads behind. Go ends a program that cannot have
// a new one, and a fork bomb could take the last that the container may have.
func reserveThreads() {
	const spare = 8
	var locked sync.WaitGroup
	locked.Add(spare)
	for range spare {
		go func() {
			goruntime.LockOSThread()
			defer goruntime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// A sequel is the rest of a conversation, after its reply.
type sequel func(conn *link.Conn) error

func (s *server) converse(conn *link.Conn) {
	request, err := link.Receive[link.Request](conn)
	if err != nil {
		conn.Finish(err)
		return
	}
	var reply link.Reply
	rest, err := s.furnish(request, &reply, conn)
	if b := s.box.Load(); b != nil {
		reply.Exceeded = b.warden.exceeded()
	}
	reply.Fail(err)
	// A sequel runs even if no one is listening, as it has things to close.
	sendErr := link.Send(conn, reply)
	if err == nil && rest != nil {
		sendErr = rest(conn)
	}
	conn.Finish(sendErr)
}

func (s *server) furnish(r link.Request, reply *link.Reply, conn *link.Conn) (rest sequel, err error) {
	switch r.Op {
	case link.OpHello:
		for _, path := range r.Claims {
			err = errors.Join(err, s.tree.place(link.Request{Path: path}, s.account))
		}
	case link.OpPlace:
		err = s.tree.place(r, s.account)
	case link.OpApply:
		err = s.tree.apply(r, conn)
		_, _ = io.Copy(io.Discard, conn) // the supervisor reads no reply until it has written all
	case link.OpSurvey:
		err = s.tree.survey("/")
	case link.OpSeal:
		err = s.tree.seal()
	case link.OpDiff:
		rest = func(conn *link.Conn) error { return s.tree.diff(r, conn) }
	case link.OpPack:
		rest = func(conn *link.Conn) error { return s.tree.pack(r, conn) }
	case link.OpOpen:
		rest, err = s.tree.open(r.Path)
	case link.OpRemove:
		err = unix.Unlink(r.Path)
	case link.OpUser:
		s.account, err = settle(r.User)
		s.named, reply.Account = r.User != "", &s.account
	case link.OpBegin:
		var b *box
		if b, err = s.begin(*r.Rules); err == nil {
			s.box.Store(b)
			reply.Facts = &b.facts
		}
	default:
		if b := s.box.Load(); b != nil {
			return b.serve(r, reply)
		}
		err = fmt.Errorf("unexpected request %q", r.Op)
	}
	return rest, err
}

// settle finds a user in the image, and makes the folders that any program expects.
func settle(user string) (runtime.Account, error) {
	var errs []error
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if _, err := os.Lstat(dir); err != nil && os.MkdirAll(dir, 0o755) == nil {
			errs = append(errs, unix.Chmod(dir, 0o1777))
		}
	}
	passwd, group := readTable("/etc/passwd"), readTable("/etc/group")
	account, err := runtime.LookUp(user, passwd, group)
	if err != nil || user != "" {
		return account, errors.Join(append(errs, err)...)
	}
	errs = append(errs, os.MkdirAll("/etc", 0o755), os.MkdirAll(runtime.Home, 0o755), os.Chown(runtime.Home, account.UID, account.GID))
	if newPasswd, newGroup := runtime.WithAppAccount(passwd, group); newPasswd != passwd || newGroup != group {
		for name, text := range map[string]string{"/etc/passwd": newPasswd, "/etc/group": newGroup} {
			errs = append(errs, os.RemoveAll(name), os.WriteFile(name, []byte(text), 0o644))
		}
	}
	return account, errors.Join(errs...)
}

func readTable(path string) string {
	const most = 4 << 20
	file, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return string(data)
}
