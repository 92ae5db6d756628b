package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	js "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"proofrig/internal/browser/device"
)

// errClosed is a refusal, as the work can go on in the page that is left.
var errClosed = &refusal{"the page has closed"}

var errApart = errors.New("a frame of the page runs in a process of its own, where it cannot be watched")

// maxOrigins bounds the origins whose storage is kept.
const maxOrigins = 100

// A page is one window of a tab. The tab's lock guards its state.
type page struct {
	session
	tab   *Tab
	main  cdp.FrameID
	stop  context.CancelCauseFunc
	touch atomic.Bool

	watched bool
	// quiet says that what it shows is ours, and so is left out of the journal.
	quiet  bool
	url    string
	status int
	// unreachable says that the page is Chromium's own account of a failure.
	unreachable bool
	// leaving is set from when the page asks for another until that starts to load.
	leaving, loading bool
	// document is the latest request for the page itself.
	document *request
	requests traffic
	frames   map[cdp.FrameID]bool
	worlds   map[js.ExecutionContextID]*world
	chooser  *cdppage.EventFileChooserOpened
}

func (t *Tab) newPage(e target.EventAttachedToTarget) *page {
	c := t.browser.session.connection
	open, stop := context.WithCancelCause(c.alive)
	p := &page{
		session: session{c, e.SessionID, open, new(atomic.Int64)}, tab: t, main: cdp.FrameID(e.TargetInfo.TargetID), stop: stop,
		url: "about:blank", leaving: e.TargetInfo.OpenerID != "", requests: traffic{}, worlds: map[js.ExecutionContextID]*world{},
	}
	p.frames = map[cdp.FrameID]bool{p.main: true}
	c.listen(e.SessionID, func(m message) { t.take(m, func() { p.handle(m) }) })
	return p
}

// take is update for an event of a page or a worker.
func (t *Tab) take(m message, handle func()) {
	t.update(func() {
		if m.tooLong {
			t.crash = fmt.Errorf("the page logged, showed or asked for more than %d MiB at once", maxMessage>>20)
		}
		handle()
	})
}

// end is called with the tab's lock held.
func (p *page) end(cause error) {
	p.tab.forgetWorkers(p.id)
	p.listen(p.id, nil)
	p.stop(cause)
}

// watch asks for the page's events, and then lets it run.
func (p *page) watch(ctx context.Context, d device.Device) error {
	none := cdp.Empty{}
	return await(ctx, slices.Concat([]pending{
		post(p.session, inspector.Enable, none),
		post(p.session, cdppage.Enable, cdppage.EnableParams{}),
		post(p.session, js.Enable, none),
		post(p.session, cdplog.Enable, none),
		watchTraffic(p.session),
		holdChildren(p.session),
		// This keeps the tree that roles and names come from, which is otherwise built anew for each.
		post(p.session, accessibility.Enable, none),
		post(p.session, cdppage.SetInterceptFileChooserDialog, cdppage.SetInterceptFileChooserDialogParams{Enabled: true}),
		post(p.session, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}),
	}, p.emulate(d), []pending{post(p.session, js.RunIfWaitingForDebugger, none)})...)
}

func (p *page) handle(m message) {
	t := p.tab
	switch domain, _, _ := strings.Cut(m.Method, "."); domain {
	case "Page":
		p.follow(m)
		on(m, cdppage.JavascriptDialogOpening, p.answer)
		on(m, cdppage.FileChooserOpened, func(e cdppage.EventFileChooserOpened) { p.chooser = &e })
		on(m, cdppage.WindowOpen, func(cdppage.EventWindowOpen) { t.opening++ })
	case "Network":
		if p.quiet {
			break
		}
		if r := t.noteTraffic(m, p.requests); r != nil && r.navigates == p.main {
			p.document = r
		}
	case "Runtime", "Log":
		p.followWorlds(m)
		t.journal.noteConsole(m)
	case "Target":
		t.followChildren(p.session, m)
	case "Fetch":
		on(m, fetch.RequestPaused, p.serveBlank)
	case "Inspector":
		if m.Method == inspector.TargetCrashed.Method {
			t.crash = errors.New("the browser's process for the page has crashed")
			p.end(t.crash)
		}
	}
}

// follow keeps track of where the page is, and whether it is on its way elsewhere.
func (p *page) follow(m message) {
	on(m, cdppage.FrameAttached, func(e cdppage.EventFrameAttached) { p.frames[e.FrameID] = true })
	// A download may yet begin from a frame that has gone, so they are forgotten only for want of room.
	on(m, cdppage.FrameDetached, func(e cdppage.EventFrameDetached) {
		if len(p.frames) > maxEntries {
			delete(p.frames, e.FrameID)
		}
	})
	on(m, cdppage.FrameRequestedNavigation, func(e cdppage.EventFrameRequestedNavigation) {
		p.leaving = p.leaving || e.FrameID == p.main && e.Disposition == "currentTab"
	})
	on(m, cdppage.FrameStartedLoading, func(e cdppage.EventFrameStartedLoading) {
		if e.FrameID == p.main {
			p.leaving, p.loading = false, true
		}
	})
	on(m, cdppage.FrameStoppedLoading, func(e cdppage.EventFrameStoppedLoading) { p.loading = p.loading && e.FrameID != p.main })
	on(m, cdppage.NavigatedWithinDocument, func(e cdppage.EventNavigatedWithinDocument) {
		if e.FrameID == p.main {
			// A script that changes the history does not call off the navigation that it has asked for.
			p.url, p.leaving = e.URL, p.leaving && e.NavigationType == "historyApi"
		}
	})
	on(m, cdppage.FrameNavigated, func(e cdppage.EventFrameNavigated) {
		t, f := p.tab, e.Frame
		if strings.HasPrefix(f.SecurityOrigin, "http") && !slices.Contains(t.origins, f.SecurityOrigin) && len(t.origins) < maxOrigins {
			t.origins = append(t.origins, f.SecurityOrigin)
		}
		if f.ID == p.main {
			p.arrive(f)
		}
	})
}

// arrive takes in a new document. It is the page's process that tells of that,
// and the browser's that tells of navigations, so the next may have begun already.
func (p *page) arrive(f *cdp.Frame) {
	p.tab.shown++
	if p.url, p.status, p.leaving, p.unreachable = f.URL+f.URLFragment, 0, false, f.UnreachableURL != ""; p.unreachable {
		p.url = f.UnreachableURL
	}
	// A document's request has its loader's id.
	if r := cmp.Or(p.requests[network.RequestID(f.LoaderID)], p.document); r != nil && r.loader == f.LoaderID {
		p.status = r.Status
	}
	// The last page's requests end with it, and nothing more is heard of them.
	maps.DeleteFunc(p.requests, func(_ network.RequestID, r *request) bool {
		return r.loader != f.LoaderID && (r.navigates == "" || r.Status != 0)
	})
	if len(p.frames) > maxEntries {
		p.frames = map[cdp.FrameID]bool{p.main: true}
	}
}

// A Dialog is an alert, confirm, prompt or beforeunload that a page opened.
type Dialog struct {
	Type, Message string
	Accepted      bool
}

// An Answer is what to do with a dialog.
type Answer struct {
	Accept bool
	// Text is typed into a prompt, in place of what it suggests.
	Text *string
}

// AnswerNext says what to do with the next dialog that has no answer yet. One
// with none is dismissed, except that leaving a page is always confirmed.
func (t *Tab) AnswerNext(answer Answer) { t.update(func() { t.answers = append(t.answers, answer) }) }

func (p *page) answer(e cdppage.EventJavascriptDialogOpening) {
	t, answer := p.tab, Answer{Accept: e.Type == "beforeunload"}
	if len(t.answers) > 0 && !answer.Accept {
		answer, t.answers = t.answers[0], t.answers[1:]
	}
	if answer.Text == nil {
		answer.Text = &e.DefaultPrompt
	}
	t.journal.noteDialog(Dialog{string(e.Type), e.Message, answer.Accept})
	t.browser.chore(func(ctx context.Context) {
		// It fails only if the dialog has gone with its page.
		_ = await(ctx, post(p.session, cdppage.HandleJavaScriptDialog, cdppage.HandleJavaScriptDialogParams{Accept: answer.Accept, PromptText: *answer.Text}))
	})
}
