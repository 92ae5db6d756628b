// Package runtime defines what proofrig needs from a sandbox technology: start
// a confined process, dial in, listen inside, and save or restore files.
//
// Nothing above this package may know which runtime it has. Every
// implementation must pass the suite in runtimetest.
package runtime

import (
	"context"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"time"
)

// The account that sandboxed processes run as, unless Spec.User names another.
const (
	User = "app"
	UID  = 1000
	Home = "/home/app"
)

// SystemPath lists the folders of the programs that every sandbox has.
const SystemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

// ToolSettings lists the files in which tools keep settings, and so passwords,
// within the folder that they are installed in. No sandbox may read those.
func ToolSettings() []string {
	return []string{"etc/npmrc", ".condarc", "pip.conf", "conf/settings.xml"}
}

// A Runtime makes disks and sandboxes. It is safe for concurrent use.
type Runtime interface {
	Images
	// NewDisk returns a private, writable copy of from, as cheaply as it can.
	// At most one sandbox may use it at a time.
	NewDisk(from Layer) (Disk, error)
	// NewVolume is NewDisk for a copy that several sandboxes can use at once.
	// Its source must be empty or saved from another volume, and what it saves
	// depends on no other layer.
	NewVolume(from Layer) (Disk, error)
	// Pack writes one folder of a layer as a tar archive that Unpack takes, with
	// the names that the files have in the layer. A missing folder is an empty one.
	Pack(from Layer, folder string, archive io.Writer) error
	// Start returns a sandbox with no process in it yet.
	Start(ctx context.Context, spec Spec) (Sandbox, error)
	// Isolation says what the runtime enforces on this machine.
	Isolation() Isolation
}

// A Layer is a saved disk, which nothing may change. The zero Layer is empty.
type Layer struct {
	// Dirs are the host folders that hold it, newest first.
	Dirs []string `json:"dirs"`
	// Small says that the newest folder is better copied than built upon.
	Small bool `json:"small"`
	// Image is the runtime's own name for the image beneath it, if there is one.
	Image string `json:"image,omitempty"`
	// Owners says that its files may belong to the users of an image.
	Owners bool `json:"owners,omitempty"`
}

// A Disk is a writable tree of files. But for Copy, call its methods only while
// no sandbox is using it.
type Disk interface {
	// Unpack adds the folders, files and links of a tar archive. They belong to
	// User, but for those that are marked with KeepOwner.
	Unpack(archive io.Reader) error
	// Save moves the contents to the new host folder dir and ends the disk.
	// The result may depend on the layer that the disk was made from.
	Save(dir string) (Layer, error)
	// Copy is Save that leaves the disk as it is. The result is of one instant if
	// every sandbox that uses the disk is frozen.
	Copy(dir string) (Layer, error)
	// Remove discards the disk. It does nothing after Save.
	Remove() error
}

// A Spec describes one sandbox.
type Spec struct {
	Hostname string
	// Root is the file system, under the host's read-only system programs unless
	// it descends from an image.
	Root Disk
	// User, on an image, is who every process starts as and who owns Files: a
	// name or a number, and perhaps a group after a colon. A process whose Env
	// has no HOME is given that user's. Root may change user and own any file.
	// "" is the account User, for which the image is given a name and Home.
	User   string
	Mounts []Mount
	// Files are written once everything is mounted.
	Files []File
	// Hosts are names that resolve at once, besides localhost and Hostname.
	// Others are asked of whoever listens at Nameserver.
	Hosts  map[string]netip.Addr
	Limits Limits
	// Nested lets processes make namespaces and change their root, as a browser
	// does to confine its pages. It is never for code under test.
	Nested bool
	// Programs, if set, is told of each program that any process starts, at
	// least once, from one goroutine. The program waits until it returns.
	Programs func(Program)
}

// A Program is what one process is running, once its libraries are loaded.
type Program struct {
	// Path is its file inside the sandbox, and File reads that during the call.
	Path string
	File io.ReaderAt
	Env  []string
	// Mapped lists the files in its memory, such as its libraries.
	Mapped []string
	// Err is why the rest could not be found out.
	Err error
}

// Nameserver is the address inside a sandbox to which it sends DNS queries.
const Nameserver = "127.0.0.53"

// A Mount shows a disk, or a host file or folder, at Target.
// Host paths are always read-only; /dev/null covers up what is at Target.
type Mount struct {
	Target   string
	Disk     Disk
	Host     string
	ReadOnly bool
	// Seeded gives an empty Disk what the root's image has at Target, owners
	// and modes included, as Docker does for a new volume.
	Seeded bool
}

// A File is content for a path inside a sandbox, or else a link to make there.
type File struct {
	Path string
	Link string
	Data []byte
	Mode fs.FileMode
}

// A Sandbox is a confined place whose only network is its own loopback.
// It is safe for concurrent use.
type Sandbox interface {
	// Exec starts a process. A program that cannot be started is an *ExecError.
	Exec(cmd Command) (Process, error)
	// Busy reports whether any process is running, orphans included.
	Busy() bool
	// Working reports whether any of their threads is, at this moment, using or
	// waiting for a CPU or a disk. One that waits for anything else is at rest.
	Working() bool
	// Memory returns the bytes that its processes hold, or 0 if that is not known. It is slow.
	Memory() int64
	// Stop asks every process to end, kills those left after grace, and
	// returns when none remains. The sandbox and its files stay.
	Stop(grace time.Duration) error
	// Freeze returns once no process runs. Their connections stay open, and they
	// go on at Thaw. If it fails, they are running.
	Freeze(ctx context.Context) error
	Thaw() error
	// Dial connects to a port on the sandbox's loopback.
	Dial(ctx context.Context, port int) (net.Conn, error)
	// Listen accepts the connections that processes inside make to addr, which
	// may be any IPv4 address. With shared, they can still listen on that port
	// of every other address.
	Listen(addr netip.AddrPort, shared bool) (net.Listener, error)
	// ListenPacket receives the datagrams that they send to addr.
	ListenPacket(addr netip.AddrPort) (net.PacketConn, error)
	// Attempts reports each TCP connection that is begun, and each datagram that
	// is sent, to an address outside 127.0.0.0/16, Wires and ::1, whether or not
	// anyone listens there. It may be called once. Calls to report come from one
	// goroutine, and must not block for long. Closing the result, or the sandbox,
	// returns once every attempt made so far has been reported.
	Attempts(report func(Attempt)) (io.Closer, error)
	// Open opens a regular file, resolving links inside the sandbox only.
	Open(path string) (io.ReadCloser, error)
	// Remove deletes a file if it exists.
	Remove(path string) error
	// Strain says how the sandbox has met its limits so far, or before Close.
	Strain() Strain
	// Close kills every process and returns once they are gone.
	Close() error
}

// Wires is the range of the addresses at which a sandbox finds its peers.
const Wires = "127.77.0.0/16"

// An Attempt is a try at reaching an address outside the sandbox.
type Attempt struct {
	To       netip.AddrPort
	Datagram bool
	// Lost stands for one or more attempts that came too fast to be read.
	// Nothing else is known of them.
	Lost bool
}

// A Command is a process to start. Env is its whole environment.
type Command struct {
	Argv []string
	Env  []string
	Dir  string
	// Stdin is all of its input.
	Stdin []byte
	// Input, if set, takes the place of Stdin, and is passed on as it comes. The
	// process does not wait for it, so a Read may outlast the process.
	Input io.Reader
	// Terminal, if set, gives it a terminal, all of whose output goes to Stdout.
	Terminal *Terminal
	// Stdout and Stderr may be the same writer, which keeps their order.
	// A nil writer discards.
	Stdout, Stderr io.Writer
}

// A Terminal has a size, which each value from Resized replaces.
type Terminal struct {
	Size    WindowSize
	Resized <-chan WindowSize
}

// A WindowSize is counted in characters.
type WindowSize struct{ Rows, Columns uint16 }

// A Process is a started Command.
type Process interface {
	// Done is closed once the process has ended and its output is written.
	Done() <-chan struct{}
	// ExitCode is valid after Done. A signal gives 128 plus its number.
	ExitCode() int
	// Kill ends the process and its group.
	Kill()
}

// An ExecError says that the sandbox works but the program could not start.
type ExecError struct{ Reason string }

func (e *ExecError) Error() string { return e.Reason }

// An UnavailableError says that this machine cannot confine processes.
type UnavailableError struct {
	Cause error
	Fix   string
}

func (e *UnavailableError) Error() string {
	return "cannot start a sandbox: " + e.Cause.Error() + "\n" + e.Fix
}

func (e *UnavailableError) Unwrap() error { return e.Cause }

// Isolation is what a runtime enforces.
type Isolation struct {
	Runtime string
	// Engine and OCIRuntime name what runs containers, where something does.
	Engine, OCIRuntime string
	// Weak lists what should confine processes, and could not be applied.
	Weak       []string
	Kernel     string
	Namespaces []string
	Seccomp    bool
	// HostUser says who sandboxed processes are to the host's kernel.
	HostUser string
	// Storage says how disks are copied.
	Storage string
	// Limits says by what means each resource is bounded.
	Limits map[Resource]Means
	// HostPrograms says that a sandbox can run the host's programs. Where it
	// cannot, every root descends from an image, and Mount.Host is for data.
	HostPrograms bool
	// SharedProc says that /proc lists the processes of other sandboxes too, with their
	// command lines, and numbers them all as the supervisor does.
	SharedProc bool
}

// LayerFormat is the same for two runtimes that can use each other's layers.
func (i Isolation) LayerFormat() string { return i.Runtime + "/" + i.Storage + "/" + i.HostUser }

// Run starts cmd and waits for its exit code. If ctx ends first, it kills the
// process and returns the context's error. If the sandbox has gone past a limit,
// the error is a *LimitError, whatever became of the process.
func Run(ctx context.Context, box Sandbox, cmd Command) (int, error) {
	process, err := box.Exec(cmd)
	if err != nil {
		return 0, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Kill()
		<-process.Done()
		err = ctx.Err()
	}
	if strain := box.Strain(); strain.Exceeded != nil {
		err = strain.Exceeded
	} else if strain.Lost != nil {
		err = strain.Lost
	}
	return process.ExitCode(), err
}
