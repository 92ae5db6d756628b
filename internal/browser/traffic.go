package browser

import (
	"cmp"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
)

// An Exchange is a request that a page made.
type Exchange struct {
	At          time.Time
	Took        time.Duration
	Method, URL string
	// Status is 0 if there was no response, and Failure then says why.
	Status  int
	Failure string
}

type request struct {
	Exchange
	loader cdp.LoaderID
	// navigates is the frame that it is to be the document of, if any.
	navigates cdp.FrameID
	// lasting marks one that no action waits for: a stream, or a poll that is held open.
	lasting bool
}

// traffic is the requests of one session that have not ended.
type traffic map[network.RequestID]*request

// watchTraffic asks for no bodies.
func watchTraffic(s session) pending {
	return post(s, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(0)), MaxPostDataSize: new(int64(1))})
}

func (open traffic) awaited() bool {
	for _, r := range open {
		if !r.lasting {
			return true
		}
	}
	return false
}

// allTraffic is that of every window and worker. The caller holds the lock.
func (t *Tab) allTraffic() (all []traffic) {
	for _, p := range t.pages {
		all = append(all, p.requests)
	}
	for _, w := range t.workers {
		all = append(all, w.requests)
	}
	return all
}

// noteTraffic returns the request that an event begins, if it begins one.
func (t *Tab) noteTraffic(m message, open traffic) (begun *request) {
	finish := func(id network.RequestID, failure string) {
		if r := open[id]; r != nil {
			if r.Took = time.Since(r.At); r.Status == 0 {
				r.Failure = t.proxy.explain(r.URL, failure)
			}
			delete(open, id)
		}
	}
	on(m, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		if r := open[e.RequestID]; r != nil && e.RedirectResponse != nil {
			r.Status = int(e.RedirectResponse.Status)
			finish(e.RequestID, "")
		}
		if !strings.HasPrefix(e.Request.URL, "http") {
			return
		}
		begun = &request{Exchange: Exchange{At: time.Now(), Method: shorten(e.Request.Method), URL: shorten(e.Request.URL)}, loader: e.LoaderID}
		begun.lasting = e.Type == "EventSource" || e.Type == "Media"
		// A worker's script has no loader, and its end may be told before anyone listens.
		if e.LoaderID == "" && e.Type != "Fetch" && e.Type != "XHR" {
			begun.lasting, begun.Failure = true, "only the worker saw the answer"
		}
		if e.Type == "Document" {
			begun.navigates = e.FrameID
		}
		if len(open) < maxEntries || begun.navigates != "" && len(open) < 2*maxEntries {
			open[e.RequestID] = begun
		}
		j := &t.journal
		j.requests, j.begun = keep(j.requests, begun), j.begun+1
		j.first.add(begun)
	})
	on(m, network.ResponseReceived, func(e network.EventResponseReceived) {
		if r := open[e.RequestID]; r != nil {
			r.Status, r.Failure, r.Took = int(e.Response.Status), "", time.Since(r.At)
		}
	})
	on(m, network.LoadingFinished, func(e network.EventLoadingFinished) { finish(e.RequestID, "") })
	on(m, network.LoadingFailed, func(e network.EventLoadingFailed) {
		if e.CorsErrorStatus != nil {
			e.ErrorText = "refused by CORS: " + string(e.CorsErrorStatus.CorsError)
		}
		finish(e.RequestID, cmp.Or(e.ErrorText, "blocked: "+string(e.BlockedReason)))
	})
	return begun
}
