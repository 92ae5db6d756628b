package link

import (
	"errors"
	"io/fs"
	"net/netip"
	"syscall"
	"time"

	"proofrig/internal/runtime"
)

// The files that proofrig adds to an image. They are at the top, and are not
// folders, so that no link of the image's can lead a mount over them.
const (
	Program = "/.proofrig-init"
	Index   = "/.proofrig-index"
)

// Try is the argument with which Program, run as a command, tries to connect to
// Canary. That address is reserved for documentation.
const (
	Try    = "try"
	Canary = "192.0.2.1:9"
)

// An Op names a request.
type Op string

// The requests that furnish a container, and read its files back.
const (
	OpHello  Op = "hello"  // Claims are the folders that already hold other disks
	OpPlace  Op = "place"  // makes Path the place of a disk
	OpApply  Op = "apply"  // is followed by an archive for Path, and only then has its reply
	OpSurvey Op = "survey" // has OpSeal give a new time to each file that is then replaced by one of its size and time
	OpSeal   Op = "seal"   // writes Index, for the container to become an image
	OpDiff   Op = "diff"   // the reply is followed by an archive of what Path has that Index does not
	OpPack   Op = "pack"   // the reply is followed by an archive of the file or folder that Path leads to, as "."
	OpUser   Op = "user"   // replies with the Account
	OpBegin  Op = "begin"  // applies Rules, after which processes can start
)

// The requests of a sandbox.
const (
	OpExec     Op = "exec" // input follows; Data, Stderr and a Reply with the Code come back
	OpKill     Op = "kill"
	OpResize   Op = "resize"
	OpBusy     Op = "busy"
	OpWorking  Op = "working"
	OpStop     Op = "stop"
	OpFreeze   Op = "freeze"
	OpThaw     Op = "thaw"
	OpStrain   Op = "strain"
	OpEnd      Op = "end"  // kills every process for good, and replies with the Strain
	OpOpen     Op = "open" // the reply is followed by the file
	OpRemove   Op = "remove"
	OpDial     Op = "dial"   // the reply is followed by the connection
	OpListen   Op = "listen" // replies with an ID
	OpAccept   Op = "accept" // as OpDial
	OpUnlisten Op = "unlisten"
	OpPackets  Op = "packets"  // Datagram messages follow, both ways
	OpAttempts Op = "attempts" // runtime.Attempt messages follow, until the supervisor's side ends
	OpPrograms Op = "programs" // Started messages follow, and each is answered with Read messages
)

// A Request begins a conversation.
type Request struct {
	Op     Op
	Path   string   `json:",omitempty"`
	Claims []string `json:",omitempty"`
	// Clear empties the place, File says that it is a file's, and Own gives it to
	// the user if it is empty. What is written in a Borrowed one counts for no limit.
	Clear, File, Own, Borrowed bool `json:",omitempty"`
	// Through lets an archive write into the places of other disks.
	Through bool `json:",omitempty"`
	// Whole leaves Index out of account.
	Whole bool `json:",omitempty"`
	// Rooted says that the image's folders cannot have been moved.
	Rooted bool `json:",omitempty"`

	User  string `json:",omitempty"`
	Rules *Rules `json:",omitempty"`

	Argv     []string            `json:",omitempty"`
	Env      []string            `json:",omitempty"`
	Terminal *runtime.WindowSize `json:",omitempty"`
	// Joined gives standard output and standard error one pipe.
	Joined bool          `json:",omitempty"`
	ID     int           `json:",omitempty"`
	Grace  time.Duration `json:",omitempty"`

	Addr   netip.AddrPort `json:",omitzero"`
	Shared bool           `json:",omitempty"`
}

// Rules are what binds the processes of a sandbox.
type Rules struct {
	Limits           runtime.Limits
	Nested, Programs bool
	// Slow says that the kernel is costly to ask, so the limits are looked at less often.
	Slow bool
}

// A Reply answers a Request.
type Reply struct {
	Error string `json:",omitempty"`
	Cause Cause  `json:",omitempty"`

	Facts   *Facts           `json:",omitempty"`
	Account *runtime.Account `json:",omitempty"`
	ID      int              `json:",omitempty"`
	Code    int              `json:",omitempty"`
	Yes     bool             `json:",omitempty"`
	Local   netip.AddrPort   `json:",omitzero"`
	Remote  netip.AddrPort   `json:",omitzero"`
	// Exceeded comes with any reply, once a limit has ended the sandbox.
	Exceeded  runtime.Resource `json:",omitempty"`
	Throttled time.Duration    `json:",omitempty"`
}

// Facts are what the first process found that it could do. They answer OpBegin.
type Facts struct {
	Kernel  string
	Seccomp bool
	// OwnUsers says that the container has a user namespace.
	OwnUsers bool
	// CountsMemory says that /proc tells the memory of a process from its files'.
	CountsMemory bool
	// Bounded is what its control group has a limit on.
	Bounded []runtime.Resource
}

// A Datagram is a packet from or to a peer.
type Datagram struct {
	Peer netip.AddrPort
	Data []byte
}

// Started is a runtime.Program that is waiting to be looked at.
type Started struct {
	Path, Error string
	Env, Mapped []string
}

// A Read asks for part of a program's file, which comes as Data. One of no Size
// lets the program go on.
type Read struct{ Offset, Size int64 }

// A Cause stands for an error that callers test for. The numbers of the
// container's kernel need not be the supervisor's.
type Cause string

// CannotStart is the Cause of a runtime.ExecError.
const CannotStart Cause = "cannot start"

func causes() map[Cause]error {
	return map[Cause]error{"missing": fs.ErrNotExist, "refused": syscall.ECONNREFUSED, "taken": syscall.EADDRINUSE, "full": syscall.ENOSPC, "io": syscall.EIO}
}

// Fail makes the reply carry an error, if there is one.
func (r *Reply) Fail(err error) {
	if err == nil {
		return
	}
	r.Error = err.Error()
	for cause, known := range causes() {
		if errors.Is(err, known) {
			r.Cause = cause
		}
	}
	if _, ok := errors.AsType[*runtime.ExecError](err); ok {
		r.Cause = CannotStart
	}
}

// Err undoes Fail.
func (r *Reply) Err() error {
	switch {
	case r.Error == "":
		return nil
	case r.Cause == CannotStart:
		return &runtime.ExecError{Reason: r.Error}
	}
	return &Refusal{r.Error, causes()[r.Cause]}
}

// A Refusal is an error from a container that is still working.
type Refusal struct {
	text  string
	cause error
}

func (e *Refusal) Error() string { return e.text }
func (e *Refusal) Unwrap() error { return e.cause }
