// Package browser drives Chromium in a sandbox.
//
// One Browser serves many Tabs. Each tab has its own cookies, storage and proxy,
// and reaches only what its Network gives it. Everything that is read from a page
// is read in an isolated world, which the page's scripts cannot touch.
//
// Errors follow one rule. A *PageError means that the page did not do what was
// asked of it. Any other error is the browser's, and says nothing about the page.
package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"proofrig/internal/logbuf"
	"proofrig/internal/runtime"
)

// patience is how long the browser may take over work that no page has a part in.
const patience = time.Minute

// maxMemory keeps a page that runs away from taking the machine with it.
const maxMemory = 8 << 30

// maxSpares bounds the tabs that are made ahead.
const maxSpares = 8

// A PageError is an action that could not be done, or a page that could not be read.
type PageError struct{ Reason string }

func (e *PageError) Error() string { return e.Reason }

func pageErrorf(format string, args ...any) error { return &PageError{fmt.Sprintf(format, args...)} }

// Options say how to start a browser.
type Options struct {
	Runtime runtime.Runtime
	// Pull, if set, takes the place of the runtime's own, where the browser comes from an image.
	Pull func(ctx context.Context, name string) (*runtime.Image, error)
	// Pins are authorities to trust besides the browser's own, each as the
	// base64 of the SHA-256 of its public key. A server must send its certificate.
	Pins []string
}

// A Browser is safe for concurrent use.
type Browser struct {
	// Version is what it says of itself, such as HeadlessChrome/156.0.8078.159.
	Version string
	// Confined says that Chromium's own sandbox, inside ours, keeps each page from the browser.
	Confined bool

	box       runtime.Sandbox
	session   session
	userAgent string
	// chores are the making and the disposal of tabs that no one is waiting for.
	chores sync.WaitGroup
	spares chan chan *Tab

	mu     sync.Mutex
	tabs   map[cdp.BrowserContextID]*Tab
	closed bool
}

// Launch starts the browser that Locate finds, or on a runtime that cannot show
// the host's programs, the one in an image.
func Launch(ctx context.Context, options Options) (*Browser, error) {
	found, err := find(ctx, options)
	if err != nil {
		return nil, err
	}
	b, err := found.launch(ctx, options, true)
	if err != nil && ctx.Err() == nil {
		// Some machines allow one level of namespaces, and no more.
		b, err = found.launch(ctx, options, false)
	}
	return b, err
}

func (p program) launch(ctx context.Context, options Options, confined bool) (*Browser, error) {
	box, err := runtime.StartScratch(ctx, options.Runtime, p.root, runtime.Spec{
		Hostname: "browser", Mounts: p.mounts, Nested: confined, Limits: runtime.Limits{Memory: maxMemory, Disk: maxMemory},
	})
	if err != nil {
		return nil, err
	}
	b := &Browser{Confined: confined, box: box, tabs: map[cdp.BrowserContextID]*Tab{}, spares: make(chan chan *Tab, maxSpares)}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := b.start(ctx, append([]string{p.path}, flags(options, confined)...)); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", p.path, err), box.Close())
	}
	return b, nil
}

// start has a shell connect the browser's debugging pipe to us. Unlike a
// debugging port, that leaves nothing in the sandbox for a page to connect to.
func (b *Browser) start(ctx context.Context, argv []string) error {
	const script = `exec "$@" 3<&0 4>&1 1>&2 </dev/null`
	// Commands go by standard input, as under gVisor a read of an empty socket can
	// fail where it should wait, which the browser takes for the end.
	stdin, commands := net.Pipe()
	output := logbuf.NewLog()
	replies, stdout := io.Pipe()
	process, err := b.box.Exec(runtime.Command{
		Argv: append([]string{"bash", "-c", script, "browser"}, argv...), Dir: "/", Input: stdin, Stdout: stdout, Stderr: output,
		Env: []string{"PATH=" + runtime.SystemPath, "HOME=" + runtime.Home, "LANG=C.UTF-8", "TZ=UTC"},
	})
	if err != nil {
		return errors.Join(err, commands.Close())
	}
	go func() {
		<-process.Done()
		_ = stdin.Close() // so that no command waits to be read
		_ = stdout.CloseWithError(fmt.Errorf("exit code %d", process.ExitCode()))
	}()
	c := connect(commands, replies, func(cause error) error {
		if exceeded := b.box.Strain().Exceeded; exceeded != nil {
			cause = exceeded
		}
		said, _ := output.Bytes()
		return errors.New(strings.Join(append([]string{"the browser has stopped: " + cause.Error()}, logbuf.Last(said, 3)...), "\n"))
	})
	b.session = session{connection: c, open: c.alive}
	c.listen("", b.handle)
	version, err := call(ctx, b.session, chrome.GetVersion, cdp.Empty{})
	if err != nil {
		return err
	}
	b.Version, b.userAgent = version.Product, strings.Replace(version.UserAgent, "HeadlessChrome", "Chrome", 1)
	// Every new page, and every worker that is no one page's, then waits until it is being watched.
	return await(ctx, post(b.session, target.SetAutoAttach, target.SetAutoAttachParams{
		AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: target.Filter{{Type: "page"}, {Type: "shared_worker"}, {Type: "service_worker"}},
	}))
}

func (b *Browser) listen() (net.Listener, error) {
	return b.box.Listen(netip.MustParseAddrPort("127.0.0.1:0"), false)
}

// handle passes the browser's own events to the tab that they are about.
func (b *Browser) handle(m message) {
	b.mu.Lock()
	tabs := make([]*Tab, 0, len(b.tabs))
	for _, tab := range b.tabs {
		tabs = append(tabs, tab)
	}
	b.mu.Unlock()
	for _, tab := range tabs {
		tab.handle(m)
	}
}

// Err says why the browser can no longer be used, or is nil.
func (b *Browser) Err() error { return context.Cause(b.session.open) }

// responsive tells a page that hangs from a browser that does.
func (b *Browser) responsive() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err := await(ctx, post(b.session, chrome.GetVersion, cdp.Empty{}))
	if errors.Is(err, context.DeadlineExceeded) {
		_ = b.box.Close() // which Close reports
		return errors.New("the browser has stopped answering")
	}
	return err
}

// chore runs work in the background, unless the browser is closing.
func (b *Browser) chore(work func(context.Context)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.chores.Go(func() {
			ctx, cancel := context.WithTimeout(b.session.open, patience)
			defer cancel()
			work(ctx)
		})
	}
}

// Prepare has a tab made ahead of a NewTab, which is then quick.
func (b *Browser) Prepare() {
	spare := make(chan *Tab, 1)
	select {
	case b.spares <- spare:
		b.chore(func(ctx context.Context) {
			tab, _ := b.blankTab(ctx) // NewTab tries again, and reports it
			spare <- tab
		})
	default:
	}
}

func (b *Browser) takeTab(ctx context.Context) (*Tab, error) {
	select {
	default:
	case spare := <-b.spares:
		select {
		case tab := <-spare:
			if tab != nil {
				return tab, nil
			}
		case <-b.session.open.Done():
		case <-ctx.Done():
		}
	}
	return b.blankTab(ctx)
}

// Close ends the browser and every tab.
func (b *Browser) Close() error {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	err := b.box.Close()
	<-b.session.open.Done()
	b.chores.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tab := range b.tabs {
		tab.proxy.close()
	}
	return err
}
