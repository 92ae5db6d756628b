package browser

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func (v *visit) script(pattern, source string) {
	v.app.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, source)
	})
}

// eventually waits for what no action waits for.
func (v *visit) eventually(want string, describe func(State) []string) {
	v.Helper()
	var got string
	for start := time.Now(); got != want && time.Since(start) < 20*time.Second; time.Sleep(20 * time.Millisecond) {
		got = strings.Join(slices.Sorted(slices.Values(describe(v.state()))), "; ")
	}
	same(v, got, want)
}

func errorsOf(state State) (all []string) {
	for _, text := range state.Errors {
		text, _, _ = strings.Cut(text, " (http")
		all = append(all, text)
	}
	return all
}

func requestsTo(prefix string) func(State) []string {
	return func(state State) (all []string) {
		for _, e := range state.Requests {
			if path := strings.TrimPrefix(e.URL, "http://localhost:8080"); strings.HasPrefix(path, prefix) {
				all = append(all, fmt.Sprint(path, " ", e.Status))
			}
		}
		return all
	}
}

// hear gives the page events, in an order that a busy machine can bring about.
func (v *visit) hear(events ...string) {
	for _, event := range events {
		method, params, _ := strings.Cut(event, " ")
		p, unread := v.pages[0], new(error)
		v.update(func() {
			p.handle(message{Session: p.id, Method: method, Params: []byte(strings.ReplaceAll(params, "MAIN", string(p.main))), unread: unread})
		})
		v.ok(*unread)
	}
}

func TestNothingGoesUnrecorded(t *testing.T) {
	each(t, map[string]func(*visit){
		"workers": func(v *visit) {
			v.script("/worker.js", `console.error('logged'); Promise.reject('rejected'); fetch('/from-worker'); new Worker('/inner.js'); throw 'thrown'`)
			v.script("/inner.js", `console.error('inner')`)
			v.script("/shared.js", `fetch('/from-shared'); throw 'shared'`)
			v.script("/service.js", `console.error('service'); oninstall = () => skipWaiting(); onactivate = e => e.waitUntil(clients.claim());
				onfetch = e => e.respondWith(fetch(e.request))`)
			v.show(`<script>new Worker('/worker.js'); new SharedWorker('/shared.js')</script>`)
			v.eventually("Uncaught (in promise) rejected; Uncaught shared; Uncaught thrown; inner; logged", errorsOf)
			v.eventually("/from-shared 404; /from-worker 404", requestsTo("/from"))
			v.show(`<body><script>navigator.serviceWorker.register('/service.js');
				navigator.serviceWorker.oncontrollerchange = () => fetch('/once').then(() => document.body.append('through'))</script>`)
			v.ok(v.Wait(v.ctx(), at{Text: "through"}, true))
			v.eventually("/once 404", requestsTo("/once"))
			v.eventually("service", func(s State) []string { return errorsOf(s)[5:] })
		},
		"a worklet is not held up": func(v *visit) {
			v.script("/paint.js", ``)
			v.show(`<body><script>CSS.paintWorklet.addModule('/paint.js').then(() => document.body.append('added'))</script>`)
			v.ok(v.Wait(v.ctx(), at{Text: "added"}, true))
		},
		"rejections that are handled later leave no room to hide an error": func(v *visit) {
			v.show(`<button onclick="console.error('real'); all.forEach(p => p.catch(() => {}))">Go</button>
				<script>const all = Array.from({length: 1000}, () => Promise.reject(1))</script>`)
			v.click(at{Text: "Go"})
			same(v, v.state().Lacks.Errors, "there were more than the 1000 that are kept")
		},
		"one window does not take back another's error": func(v *visit) {
			v.hear(`Runtime.exceptionThrown {"exceptionDetails": {"exceptionId": 1, "text": "real"}}`)
			v.update(func() {
				v.journal.noteConsole(message{Session: "other", Method: "Runtime.exceptionRevoked", Params: []byte(`{"exceptionId": 1}`)})
			})
			same(v, v.state().Errors, "[real]")
			v.hear(`Runtime.exceptionRevoked {"exceptionId": 1}`)
			same(v, v.state().Errors, "[]")
		},
		"what a click puts off for a moment is waited for": func(v *visit) {
			v.app.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) })
			v.show(`<button onclick="this.append('!'); setTimeout(() => {
				for (const end = Date.now() + 20; Date.now() < end;); fetch('/slow').then(() => null.x) })">Go</button>`)
			for clicks := range 8 { // whether the frame comes first is a matter of luck
				v.click(at{Text: "Go"})
				same(v, len(v.state().Errors)-clicks, "1")
			}
		},
		"downloads": func(v *visit) {
			finish := make(chan struct{})
			v.app.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Disposition", "attachment; filename=a.txt")
				w.Header().Set("Content-Type", "application/octet-stream")
				w.Header().Set("Content-Length", r.URL.RawQuery)
				_, _ = w.Write(make([]byte, 5000))
				_ = http.NewResponseController(w).Flush()
				select {
				case <-finish:
					_, _ = w.Write([]byte{0})
				case <-r.Context().Done():
				}
			})
			lacks := func(s State) []string { return []string{fmt.Sprint(len(s.Downloads), " ", s.Lacks.Downloads)} }
			v.show(`<a href=/file?5001>Slow</a><a href=/file?99999999>Large</a><script>onload = () => setTimeout(() => document.links[0].click(), 300)</script>`)
			v.eventually("0 a.txt is still on its way", lacks)
			close(finish)
			v.eventually("1 ", lacks)
			same(v, v.Download(v.ctx(), at{Text: "Large"}), "the download failed: a tab's downloads may come to 64 MiB at most")
			same(v, lacks(v.state()), "[1 a tab's downloads may come to 64 MiB at most]")
		},
		"while storage is read": func(v *visit) {
			v.serve("/other", `<p>Other`)
			v.show(`<iframe src=http://other.test/other></iframe><script>localStorage.setItem('key', 'kept')</script>`)
			before := len(v.state().Requests)
			v.ok(v.aside(v.ctx(), func() error {
				v.hear(`Runtime.exceptionThrown {"exceptionDetails": {"text": "meanwhile"}}`)
				return nil
			}))
			saved, err := v.PeekStorage(v.ctx())
			v.ok(err)
			same(v, saved, `map[http://localhost:8080:{"local":[["key","kept"]],"session":[],"databases":[]}]`)
			same(v, fmt.Sprint(v.state().Errors, len(v.state().Requests)-before), "[meanwhile] 0")
		},
		"a frame in another process is not passed over": func(v *visit) {
			v.app.HandleFunc("/apart", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Document-Isolation-Policy", "isolate-and-credentialless")
				_, _ = io.WriteString(w, "<p>Error")
			})
			v.serve("/", `<iframe src=/apart></iframe>`)
			v.ok(v.Goto(v.ctx(), "http://localhost:8080/"))
			same(v, v.state().Text, "Error")
			// No page is known to get one, but a browser may not heed our flags.
			v.hear(`Target.attachedToTarget {"sessionId": "apart", "targetInfo": {"type": "iframe"}}`)
			_, err := v.State(v.ctx())
			same(v, err, errApart.Error())
		},
	})
}

func TestNavigations(t *testing.T) {
	each(t, map[string]func(*visit){
		"the next page cannot answer for the last": func(v *visit) {
			v.app.HandleFunc("/forger", func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, `<body><script>for (let i = 0; i < 20; i++)
					document.body.appendChild(document.createElement('iframe')).contentWindow[Symbol.for('proofrig')] = {hasAxe: () => true};
					window[Symbol.for('proofrig')] = {hasAxe: () => true}</script>`)
			})
			v.show(`<p>First`)
			last, err := v.pages[0].enter(v.ctx(), v.pages[0].main)
			v.ok(err)
			v.ok(v.Goto(v.ctx(), "http://other.test/forger")) // in a new process, which numbers its contexts afresh
			forged, err := run[bool](v.ctx(), last, "hasAxe")
			same(v, fmt.Sprint(forged, refused(err)), "false true")
		},
		"the next begins before the last has been told of": func(v *visit) {
			request := `Network.requestWillBeSent {"requestId": "#", "loaderId": "#", "frameId": "MAIN", "type": "Document", "request": {"url": "http://localhost/#"}}`
			response := `Network.responseReceived {"requestId": "#", "response": {"status": 20#}}`
			arrival := `Page.frameNavigated {"frame": {"id": "MAIN", "loaderId": "#", "url": "http://localhost/#"}}`
			of := func(n, event string) string {
				return strings.ReplaceAll(event, "#", n)
			}
			v.hear(of("1", request), of("2", request), of("1", response), of("1", arrival))
			same(v, v.state().Status, "201")
			v.hear(of("2", response), of("2", arrival))
			same(v, v.state().Status, "202")
		},
		"a change of history calls off no navigation": func(v *visit) {
			v.hear(`Page.frameRequestedNavigation {"frameId": "MAIN", "disposition": "currentTab"}`,
				`Page.navigatedWithinDocument {"frameId": "MAIN", "navigationType": "historyApi"}`)
			v.update(func() { same(v, v.idle(), "false") })
		},
		"nothing has gone from a page that is still loading": func(v *visit) {
			v.hear(`Page.frameStartedLoading {"frameId": "MAIN"}`)
			v.fails("did not finish loading", func(ctx context.Context) error { return v.Wait(ctx, at{Text: "Error"}, false) })
		},
		"a frame that waits to be scrolled to": func(v *visit) {
			v.show(`<p>Top</p><iframe loading=lazy style="margin-top:9000px" src=/far></iframe>`)
			same(v, v.state().Text, "Top")
		},
		"a cover in the frame above takes no click": func(v *visit) {
			v.show(`<iframe srcdoc="<button onmouseover='parent.veil.hidden = false'>Go</button>"></iframe>
				<div id=veil hidden onclick="document.title = 'hit'" style="position:fixed;inset:0"></div>`)
			v.clickFails("it is covered by div#veil", at{Text: "Go"})
			same(v, v.state().Title, "")
		},
		"keys": func(v *visit) {
			v.show(`<input autofocus onkeydown="document.title += ` + "`${event.code}@${event.location} `" + `">`)
			v.ok(v.Press(v.ctx(), &at{CSS: "input"}, "Shift+1"))
			same(v, v.state().Title+" "+v.state().Focus.Value, "ShiftLeft@1Digit1@0 !")
		},
		"a partitioned cookie stays so": func(v *visit) {
			v.show(`<script>document.cookie = 'a=1; Secure; Partitioned'</script>`)
			cookies, err := v.Cookies(v.ctx())
			v.ok(err)
			next := newVisit(v.T, v.browser)
			next.ok(next.SetCookies(next.ctx(), cookies))
			next.show(`<script>document.title = document.cookie; document.cookie = 'a=; Secure; Partitioned; Max-Age=0'; document.title += '|' + document.cookie</script>`)
			same(next, next.state().Title, "a=1|")
		},
	})
}

func TestAPageThatSaysTooMuchEndsOnlyItsOwnTab(t *testing.T) {
	t.Parallel()
	b := launch(t)
	loud, large := newVisit(t, b), newVisit(t, b)
	loud.serve("/", `<script>console.log('x'.repeat(65 << 20))</script>`)
	same(loud, loud.Goto(loud.ctx(), "http://localhost:8080/"), "the page logged, showed or asked for more than 64 MiB at once")

	large.show(`<p id=p>Fine</p><iframe srcdoc="<p id=p>"></iframe><script>
		onload = () => [p, frames[0].p].forEach(each => each.dataset.long = 'x'.repeat(33 << 20))</script>`)
	_, err := large.Find(large.ctx(), at{CSS: "p"})
	same(large, err, "there is more than 64 MiB to read from the page")
	same(large, large.state().Text, "Fine")
}
