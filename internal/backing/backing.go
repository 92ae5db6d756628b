// Package backing defines the services that proofrig provides for an app, such
// as its database. Each lives in a package of its own below this one.
package backing

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"proofrig/internal/runtime"
)

// Dial connects the rig itself to a service's main port.
type Dial func(ctx context.Context) (net.Conn, error)

// A Server is a backing service that is ready to be started any number of times.
// Sent SIGTERM, it must leave all of its state on its disk.
type Server struct {
	Version string
	// Data is the root of its sandbox, before any migration.
	Data    runtime.Layer
	Sandbox runtime.Spec
	Command runtime.Command
	// Stopped is an exit code, besides 0, with which it may answer SIGTERM.
	Stopped int
	// Banner is what it prints when it is worth calling Ping.
	Banner string
	// Ping succeeds once it really answers over TCP. It is nil if Banner is proof of that.
	Ping func(ctx context.Context, dial Dial) error
	// SignIn, if set, readies each of the rig's own connections.
	SignIn func(ctx context.Context, conn net.Conn) error
	// Address is what the app is told about it.
	Address Address

	// Flush has the running server put every write that it has acknowledged on its
	// disk, where a server that starts on a copy will find it. It may be nil, and so
	// may its result, which that other server needs once it is ready.
	Flush func(ctx context.Context, dial Dial) (Resume, error)
	// Stale lists the files that a running server keeps, and that would mislead another.
	Stale []string

	// Folder holds all of its state, and Blank is Data without that folder.
	Folder string
	Blank  runtime.Layer
	// Secret is the rig's own password, if the state holds one. Rekey is then called
	// on state that was made with an older one, before Ping and until it succeeds.
	Secret string
	Rekey  func(ctx context.Context, dial Dial, older string) error
}

// ErrLocked is how Flush says that a client holds a lock, and must be let go on for a while.
var ErrLocked = errors.New("a client holds a lock on a table that must be read")

// Resume gives a server what a copy of its disk lacks.
type Resume func(ctx context.Context, dial Dial) error

// An Address is the value of services.NAME, less the host and port.
type Address struct{ URL, User, Password, Database string }

// Version picks the version out of what a program says of itself, and checks it
// against the leading numbers that the manifest asks for, if any.
func Version(program, said, wanted string) (string, error) {
	version := regexp.MustCompile(`\d+(\.\d+)*`).FindString(said)
	if !strings.HasPrefix(version+".", wanted+".") && wanted != "" {
		return version, fmt.Errorf("the manifest asks for %s %s, and this machine has %s; install that version, or ask for this one", program, wanted, version)
	}
	return version, nil
}
