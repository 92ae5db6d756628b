package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	js "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

// A worker runs a page's script on a thread of its own. Its errors and its
// requests are told in its own session, and not in the page's.
type worker struct {
	session
	stop context.CancelCauseFunc
	// parent is the session that it was attached through.
	parent   target.SessionID
	requests traffic
}

// holdChildren has whatever a page or a worker starts wait until it is being watched.
func holdChildren(s session) pending {
	return post(s, target.SetAutoAttach, target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)})
}

// followChildren takes in the Target events of a page's session or a worker's. The caller holds the lock.
func (t *Tab) followChildren(parent session, m message) {
	on(m, target.AttachedToTarget, func(e target.EventAttachedToTarget) {
		switch e.TargetInfo.Type {
		case "worker":
			t.adoptWorker(parent.id, e)
			return
		case "iframe":
			// Nothing that it shows or does would be seen, and so "there is none" would hold.
			t.crash = errApart
		}
		// A service worker is watched through the browser's session, as it outlives the page.
		t.browser.chore(func(ctx context.Context) {
			child := session{connection: parent.connection, id: e.SessionID, open: parent.open}
			// Either fails only if it has gone.
			_ = await(ctx, post(child, js.RunIfWaitingForDebugger, cdp.Empty{}), post(parent, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: e.SessionID}))
		})
	})
	on(m, target.DetachedFromTarget, func(e target.EventDetachedFromTarget) { t.forgetWorkers(e.SessionID) })
}

func (t *Tab) adoptWorker(parent target.SessionID, e target.EventAttachedToTarget) {
	c := t.browser.session.connection
	open, stop := context.WithCancelCause(c.alive)
	w := &worker{session: session{connection: c, id: e.SessionID, open: open}, stop: stop, parent: parent, requests: traffic{}}
	t.workers = append(t.workers, w)
	watch := func() {
		t.browser.chore(func(ctx context.Context) {
			commands := []pending{post(w.session, js.Enable, cdp.Empty{}), holdChildren(w.session)}
			// What a service worker fetches is for the most part the page's requests over again.
			if e.TargetInfo.Type != "service_worker" {
				commands = append(commands, watchTraffic(w.session))
			}
			// A worker may end at any time.
			_ = await(ctx, append(commands, post(w.session, js.RunIfWaitingForDebugger, cdp.Empty{}))...)
		})
	}
	c.listen(w.id, func(m message) {
		t.take(m, func() {
			t.journal.noteConsole(m)
			t.noteTraffic(m, w.requests)
			t.followChildren(w.session, m)
			if m.Method == inspector.TargetReloadedAfterCrash.Method {
				watch() // a service worker that starts again waits again
			}
		})
	})
	// The request for its script begins in its parent's session, and ends in its own.
	script := network.RequestID(e.TargetInfo.TargetID)
	for _, open := range t.allTraffic() {
		if r := open[script]; r != nil {
			delete(open, script)
			w.requests[script] = r
		}
	}
	watch()
}

// forgetWorkers is for a session that has ended, with those attached through it.
func (t *Tab) forgetWorkers(ended target.SessionID) {
	for {
		i := slices.IndexFunc(t.workers, func(w *worker) bool { return w.id == ended || w.parent == ended })
		if i < 0 {
			return
		}
		w := t.workers[i]
		t.workers = slices.Delete(t.workers, i, i+1)
		w.listen(w.id, nil)
		w.stop(errClosed)
		t.forgetWorkers(w.id)
	}
}
