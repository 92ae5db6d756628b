package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/record"
)

// webPage is a script of the fixture that answers with HTML.
func webPage(html string) string {
	return "cat <<'HTML'\n<!doctype html><html lang=en><meta name=viewport content='width=device-width'><title>Page</title>" + html + "\nHTML\n"
}

const browsed = api + `  pay:
    use: stub
    hosts: [pay.example]
    routes: [{match: GET /frame, headers: {Content-Type: text/html}, body: <button>Hosted</button>}]
  queue: {use: redis}
users:
  admin: {basic: {user: root, password: made-up-password}}
`

func TestBrowserSteps(t *testing.T) {
	t.Parallel()
	const form = `<main><h1>Form</h1><form method=post action=/echo/ enctype=multipart/form-data><label>Name <input name=name></label>
		<label>Size <select name=size><option>S<option>L</select></label><label><input name=ok type=checkbox>Agree</label>
		<label>File <input name=file type=file></label></form><button onclick="this.textContent = prompt('Who?')">Ask</button>
		<a download=a.txt href="data:,saved">Save</a><button onclick="setTimeout(() => this.textContent = 'Later', 300)">Soon</button></main>`
	const visit = "- browser: [goto: /form]\n  "
	res := judged(t, files{
		"proofrig.yaml": browsed, "proof/data/a.txt": "from a file", "form.sh": webPage(form), "count.sh": "echo x >>/tmp/n; wc -l </tmp/n",
		"outside.sh": webPage(`<iframe src=https://pay.example/frame></iframe><img src=http://ads.example/a><script>fetch('http://queue:6379/')</script>`),
		"noisy.sh":   webPage(`<script>for (let i = 0; i <= 1000; i++) console.error(i < 1000 ? 'known' : 'new')</script>`),
		"leaves.sh":  webPage(`<script>if (location.search) document.write('<h1>Other</h1>'); setTimeout(() => location = location.search ? '/leaves' : '/leaves?other', 150)</script>`),
		"wide.sh":    webPage(`<img width=900 height=9 src="data:,">`), "flash.sh": webPage(`<p id=p>Error<script>setTimeout(() => p.remove(), 3000)</script>`),
	}, map[string]string{
		"actions": `- browser:
  - goto: /form
  - dialog: {accept: "${{ 'A' + 'da' }}"}
  - click: Ask
  - download: {role: link, name: Save}
  - click: {role: button, nth: -1}
  expect: |
    page.text.contains("Ada") && page.text.contains("Later") && page.title == "Page" && page.status == 200
    page.dialogs == [{"type": "prompt", "message": "Who?", "accepted": true}] && page.downloads.map(d, [d.name, d.text]) == [["a.txt", "saved"]]
    page.find({"role": "button", "name": "later"})[0].focused && page.violations == [] && !page.overflows
  save: {title: page.title}
- browser:
  - fill: {label: Name, value: "${{ title }}"}
  - select: {label: Size}
    value: L
  - check: {label: Agree}
  - upload: {label: File, file: proof/data/a.txt}
  - screenshot: {name: filled, full: true, mask: [css: h1]}
  - wait: 1ms
  - press: {label: Name, key: Enter}
  expect: |
    page.url == "http://localhost:8080/echo/" && ["Page", "\\nL\\r", "\\non\\r", "from a file"].all(part, page.text.contains(part))
    page.requests.map(r, r.method + " " + r.path) == ["GET /form", "POST /echo/"]
- {browser: [back, reload], expect: page.path == "/form"}`,
		"cookies": `- {http: GET /login/ada, as: a}
- {browser: [goto: /echo/], as: a, expect: 'page.text.contains("\"who\":\"ada\"") && page.text.contains("traceparent\":\"00-")'}
- {browser: [goto: /login/bob, goto: /echo/], as: b, expect: 'page.text.contains("\"who\":\"bob\"")'}
- {http: GET /echo/, as: b, expect: json.who == "bob"}
- {http: GET /login/eve, as: b}
- parallel:
  - {browser: [reload], as: b, expect: 'page.text.contains("eve")'}
  - {browser: [goto: /echo/], as: admin, expect: 'page.text.contains("\"user\":\"root\",\"who\":\"\"")'}
- {http: GET /echo/, as: a, expect: json.who == "ada"}`,
		"own-fork-1": `- {browser: [goto: /count], expect: page.text == "1"}`,
		"own-fork-2": `- {browser: [goto: /count], within: 1s, throughout: 100ms, expect: page.text == "1"}`,
		"outside": `- browser: [goto: /outside, click: {role: button, name: Hosted}]
  expect: |
    seen.egress.filter(e, !e.allowed).map(e, e.from + " " + e.host).distinct().sort() == ["browser ads.example", "browser queue"]
    seen.requests.map(r, [r.from, r.to, r.headers.exists(name, name == "traceparent")]) == [["browser", "pay", false]]`,
		"device": `- {browser: [goto: /wide], expect: page.overflows == false}
- {browser: [], device: phone, expect: 'page.overflows && page.violations.exists(v, v.id == "image-alt" && v.impact == "critical")'}`,
		"overflow":   "- {browser: [goto: /wide], device: {name: phone, width: 320}, within: 1ms, expect: '!page.overflows'}\n# fails: 908px wide on a 320px screen",
		"missing":    visit + "\n- {browser: [click: {role: button, name: Aks}], timeout: 3s, expect: 'true'}\n# fails: the nearest: {role: button, name: \"Ask\"}",
		"selector":   visit + "within: 1ms\n  expect: page.find('.error') == []\n# fails: page.find takes a locator",
		"role":       visit + "within: 1ms\n  expect: 'page.find({\"role\": \"alret\"}) == []'\n# fails: not an ARIA role",
		"throughout": "- {browser: [goto: /flash], throughout: 1s, expect: page.text == ''}\n# fails: Error",
		"noisy":      "- {browser: [goto: /noisy], within: 1ms, expect: 'page.errors.all(e, e == \"known\")'}\n# fails: errors are not all known",
		"two-pages": `- browser: [goto: /leaves]
  within: 3s
  expect: 'page.url.endsWith("/leaves") && "abcdefghijklmnopqrstuvwxyz".split("").exists(c, page.find({"role": "heading"}) != [])'
# fails: still, after 3s`,
		"stopped": "- stop: api\n" + visit + "expect: page.errors == []\n# fails: api refused the connection on port 8080",
	})
	if b := res.Environment.Browser; b == nil || !b.Confined || !strings.Contains(b.Version, "Chrome/") || !strings.HasPrefix(b.Devices["phone"], "390x844") {
		t.Errorf("the browser is %s", asJSON(b))
	}
}

func (r *repo) bundleText(dir string) string {
	var all strings.Builder
	r.must(filepath.WalkDir(filepath.Join(r.dir, dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all.WriteString(r.read(name))
		}
		return err
	}))
	return all.String()
}

func TestASignInCarriesIntoEveryForkAndNoEvidence(t *testing.T) {
	t.Parallel()
	const signIn = `<label>Word <input id=w type=password></label><button onclick="document.cookie = 'who=cookie-' + w.value.length + '0123456789';
		localStorage.token = 'stored-' + w.value.length + '0123456789'">Go</button>`
	const home = `<body><script>console.log(document.cookie, localStorage.token); document.body.append(document.cookie, ' ', localStorage.token); localStorage.clear();
		console.error('oops'); fetch('/status/404')</script>`
	const look = `- {browser: [goto: /home], as: ada, expect: 'page.text.matches("^who=cookie-21\\d+ stored-21\\d+$")'}
- {http: GET /echo/, as: ada, expect: json.who.startsWith("cookie-")}
- {browser: [goto: /home], expect: page.text == "undefined"}`
	criteria := map[string]string{"one": look, "two": look}
	r := newRepo(t, files{"signin.sh": webPage(signIn), "home.sh": webPage(home), "proof/all.yaml": contract(criteria), "proofrig.yaml": api + `setup:
  - {as: ada, browser: [goto: /signin, fill: {label: Word, value: "${{ 'made-up-' + 'password-1234' }}"}, click: Go]}
`})
	r.sh("rm CHANGE")
	res := r.judge(criteria, "--out=../out")
	for _, secret := range []string{"cookie-210123456789", "stored-210123456789", "made-up-password-1234"} {
		if strings.Contains(r.bundleText("../out"), secret) {
			t.Errorf("%s is in the bundle", secret)
		}
	}
	action := res.Criteria[0].Attempts[0].Steps[0].Actions[0]
	contains(t, asJSON(action), "log: who=[redacted] [redacted]", `"oops"`, `/status/404"`, `"status": 404`)
	contains(t, r.read("../out/"+action.Tree), `- text "who=[redacted] [redacted]"`)
	contains(t, r.read("../out/"+action.Screenshot), "PNG")
	contains(t, asJSON(res.Criteria[0].Attempts[0].Timeline), `"from": "browser"`, `"text": "goto /home"`, `"text": "error: oops"`)
	if setup := asJSON(res.Revisions[0].Setup); strings.Contains(setup, "screenshot") {
		t.Errorf("the sign-in was pictured: %s", setup)
	}
}

func TestNoBrowserBlocksOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	r := newRepo(t, priced(400), files{"proof/page.yaml": contract(map[string]string{"page": "- {browser: [goto: /price], expect: page.text == '400'}"})})
	r.env = append(r.env, "PROOFRIG_BROWSER=/nowhere/chrome")
	r.verify("blocked").criteria("page blocked unknown", "price passed held").finding("page", "PROOFRIG_BROWSER is /nowhere/chrome")
	if !r.doctorSays("browser", "PROOFRIG_BROWSER is /nowhere/chrome") {
		t.Error("doctor does not miss the browser")
	}
	if res := r.verify("needs_review", "--only=price"); res.Environment.Browser != nil {
		t.Error("a browser was started for nothing")
	}
}

func TestBaselines(t *testing.T) {
	t.Parallel()
	shown := func(colour string) string {
		return webPage(`<h1 style="color:`+colour+`">Hello</h1><p id=now style="width:99px;overflow:hidden"></p><script>now.append(Math.random())</script>`) + "true\n"
	}
	const steps = `- {http: GET /text, matches: proof/expected/text.txt}
- {http: GET /data, matches: {file: proof/expected/data.json, ignore: [at]}}
- {sql: "select 400.00 as total, random() as at", matches: {file: proof/expected/rows.json, ignore: at}}
- {browser: [goto: /text], within: 1ms, matches: proof/expected/tree.txt}
- {browser: [goto: /home], within: 1ms, matches: {file: proof/expected/home.png, mask: [css: "#now"], tolerance: 0.01%}}`
	r := newRepo(t, files{
		"proofrig.yaml": api + "  db: {use: postgres}\n", "proof/all.yaml": contract(map[string]string{"looks": steps}),
		"text.sh": "echo hello password=made-up", "data.sh": `echo "{\"n\": 1, \"at\": $$}"`, "home.sh": shown("black"),
	})
	r.sh("rm CHANGE")
	verify := func(verdict record.Verdict, args ...string) result {
		t.Helper()
		return r.verify(verdict, append(args, "--base=HEAD", "--retries=0")...)
	}
	verify("blocked").finding("looks", "there is no baseline proof/expected/text.txt")
	if status := r.sh("git status --porcelain"); status != "" {
		t.Errorf("without --update it wrote %s", status)
	}
	r.refuses("cannot be used with --head", "verify", "--update", "--head=HEAD")
	contains(t, verify("blocked", "--update").Summary, "--update proposes proof/expected/data.json")
	contains(t, r.sh("cd proof/expected; ls; cat *.txt *.json"), "home.png", `hello password=[redacted]- text "hello password=[redacted]`, `"total": 400`, `"at": "(ignored)"`)

	// They are proposals until someone vouches for them.
	verify("blocked").criteria("looks blocked unknown", "looks? passed held")
	r.sh("git add -A; git commit -qm baselines")
	verify("verified", "--update")

	r.write(files{"home.sh": shown("red")})
	res := verify("failed", "--update", "--no-base", "--out=../out").finding("looks", "it matches proof/expected/home.png", "pixels differ")
	match := res.Criteria[0].Attempts[0].Steps[4].Match
	if r.read("../out/"+match.Observed) != r.read("proof/expected/home.png") || !strings.Contains(r.read("../out/"+match.Difference), "PNG") {
		t.Errorf("the evidence is %s", asJSON(match))
	}
	res = verify("failed").criteria("looks failed broken", "looks? passed fixed").review("proof_changed")
	verify("verified", "--accept", res.ids())
}

func TestUpdateIsNoWayToPassOrToWriteElsewhere(t *testing.T) {
	t.Parallel()
	criteria := map[string]string{"text": "- {http: GET /price, matches: proof/expected/price.txt}\npending: it is known", "error": "- {http: GET /status/500, matches: proof/expected/error.txt}"}
	r := newRepo(t, priced(400), files{"proof/all.yaml": contract(map[string]string{"text": criteria["text"]}), "proof/expected/price.txt": "1\n"})
	r.verify("verified")
	r.verify("needs_review", "--update")
	contains(t, r.read("proof/expected/price.txt"), "400")

	r.sh("git checkout -q .; rm -r proof/expected; mkdir ../elsewhere; ln -s ../../elsewhere proof/expected")
	r.verify("blocked", "--update").finding("", "proof/expected is not a plain file or folder")

	r.sh("rm proof/expected; git checkout -q .")
	r.write(files{"proof/all.yaml": contract(criteria)})
	r.verify("failed", "--update")
	for _, name := range []string{"../elsewhere/price.txt", "proof/expected/error.txt"} {
		if _, err := os.Stat(filepath.Join(r.dir, name)); err == nil {
			t.Errorf("%s was written", name)
		}
	}
}
