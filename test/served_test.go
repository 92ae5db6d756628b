package test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"proofrig/internal/logbuf"
	"proofrig/internal/record"
	"proofrig/internal/serve/store"
)

const (
	webhookSecret = "made-up-webhook-secret"
	servedSecret  = "made-up-payment-key"
)

// servedApp has a database, mail and a secret, and costs what its contract asks.
func servedApp() files {
	return files{
		"proofrig.yaml": `version: 1
tools: [fixture]
secrets: {PAY_KEY: {env: MADE_UP_PAY_KEY}}
services:
  db: {use: postgres, migrations: db}
  post: {use: mail}
  api:
    run: [fixture]
    port: 8080
    env: {DB: "${{ services.db.url }}", KEY: "${{ secrets.PAY_KEY }}"}
preview: {open: /page, note: There is no need to sign in., snapshot: demo}
`,
		"proof/price.yaml": priceContract, "price.sh": "echo 400\n", "db/1.sql": "create table notes (text text);\n",
		"page.sh": "echo '<html><h1>As it was</h1>'\n", "key.sh": `echo "$KEY"; echo "the key is $KEY" >&2`,
		"add.sh":   `psql "$DB" -qc "insert into notes values ('one')"`,
		"count.sh": `psql "$DB" -Atc "select count(*) from notes"`,
		"send.sh": `printf 'Subject: Your <b>receipt</b>\r\nContent-Type: text/html\r\n\r\n<h1>Paid</h1><a href="http://localhost:8080/page">Your order</a><script>document.title="ran"</script>\r\n' |
			curl -s smtp://post --mail-from shop@shop.example --mail-rcpt buyer@shop.example -T -`,
	}
}

// A served is a proofrig serve, with a token for each role, under the role's name.
type served struct {
	*repo
	name   string
	args   []string
	tokens map[string]string
	tls    *tls.Config

	cmd         *exec.Cmd
	log         *logbuf.Buffer
	url, listen string
}

// newServed does not start it. name must be the test's own.
func newServed(r *repo, name string, args ...string) *served {
	r.env = append(r.env, "PROOFRIG_WEBHOOK_SECRET="+webhookSecret, "MADE_UP_PAY_KEY="+servedSecret)
	s := &served{repo: r, name: name, args: args, tokens: map[string]string{}, log: logbuf.New(64 << 10), listen: "127.0.0.1:0"}
	for _, role := range []string{"viewer", "owner", "maintainer"} {
		s.addToken(role, "--role", role)
	}
	r.Cleanup(func() {
		if s.cmd != nil {
			s.stop()
		}
		s.explainFailure()
	})
	return s
}

func (s *served) explainFailure() {
	if log, _ := s.log.Bytes(); s.Failed() {
		s.Logf("the end of the server's log:\n%s", strings.Join(logbuf.Last(log, 15), "\n"))
	}
}

func (s *served) addToken(name string, args ...string) {
	token, _ := s.proofrig(0, append([]string{"serve", "--name", s.name, "token", "add", name}, args...)...)
	s.tokens[name] = strings.TrimSpace(token)
}

// start keeps the port that it had.
func (s *served) start(args ...string) *served {
	s.Helper()
	s.cmd = s.command("proofrig", slices.Concat([]string{"serve", "--json", "--name", s.name, "--listen", s.listen, "--allow", "PAY_KEY"}, s.args, args)...)
	s.cmd.Stderr = s.log
	out, err := s.cmd.StdoutPipe()
	s.must(err)
	s.must(s.cmd.Start())
	var ready struct{ URL, Listen, Error string }
	if s.must(json.NewDecoder(out).Decode(&ready)); ready.Error != "" {
		s.Fatal(ready.Error)
	}
	s.url, s.listen = ready.URL, ready.Listen
	return s
}

func (s *served) stop() {
	s.must(s.cmd.Process.Signal(syscall.SIGTERM))
	if err := s.cmd.Wait(); err != nil {
		s.Errorf("it ended with %v", err)
	}
	s.cmd = nil
}

func (s *served) kill() {
	s.must(s.cmd.Process.Kill())
	_ = s.cmd.Wait()
	s.cmd = nil
}

// await waits longer than eventually, as what it waits for takes whole runs.
func (s *served) await(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("never happened: %s", what)
		}
	}
}

// A visitor keeps cookies, and reaches the server whatever host an address names.
type visitor struct {
	s      *served
	client *http.Client
}

type visit struct {
	*http.Response
	t    testing.TB
	text string
}

func (s *served) visitor() visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{s, &http.Client{Jar: jar, Timeout: 4 * time.Minute, Transport: &http.Transport{
		TLSClientConfig: s.tls, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", s.listen)
		},
	}}}
}

func (s *served) signedIn(name string) visitor {
	s.Helper()
	v := s.visitor()
	v.do("POST", s.url+"/sign-in", "token="+s.tokens[name]).is(200, "Sign out")
	return v
}

// do takes headers as pairs of a name and a value.
func (v visitor) do(method, address, form string, headers ...string) visit {
	v.s.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(form))
	v.s.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := v.client.Do(request)
	v.s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.s.must(err)
	return visit{response, v.s.TB, string(body)}
}

func (v visitor) get(address string, headers ...string) visit {
	v.s.Helper()
	return v.do("GET", address, "", headers...)
}

// enter gets a pass for a preview, and waits for it to answer.
func (v visitor) enter(p servedPreview) visitor {
	v.s.Helper()
	v.get(v.s.url + "/open/" + p.Name + "?to=/price").is(200)
	return v
}

// form is what a session's forms must carry.
func (v visitor) form() string {
	return "form=" + regexp.MustCompile(`name="form" value="(\w+)"`).FindStringSubmatch(v.get(v.s.url).text)[1]
}

func (v visit) is(status int, texts ...string) visit {
	v.t.Helper()
	text := regexp.MustCompile(`(?s)<style>.*</style>|<script>// @ts-check.*`).ReplaceAllString(v.text, "")
	if v.StatusCode != status {
		v.t.Fatalf("%s %s gave %d, want %d:\n%s", v.Request.Method, v.Request.URL, v.StatusCode, status, text)
	}
	contains(v.t, text, texts...)
	return v
}

func (v visit) lacks(texts ...string) {
	v.t.Helper()
	for _, text := range texts {
		if strings.Contains(v.text, text) {
			v.t.Errorf("%q is in the answer to %s:\n%.2000s", text, v.Request.URL, v.text)
		}
	}
}

// api posts if there is a form.
func (s *served) api(who, path string, form ...string) visit {
	s.Helper()
	values := url.Values{}
	for pair := range slices.Chunk(form, 2) {
		values.Add(pair[0], pair[1])
	}
	return s.visitor().do(map[bool]string{true: "GET", false: "POST"}[len(form) == 0], s.url+"/api"+path, values.Encode(), "Authorization", "Bearer "+s.tokens[who])
}

type servedPreview struct{ Name, State, Commit, URL, Failure string }

type servedPull struct {
	ID, Name, Head, State, Standing, Summary, Trouble string
	SignOff                                           string `json:"sign_off"`
	Run                                               *store.Run
	Runs                                              []store.Run
	Decisions                                         []store.Decision
	Review                                            []record.ReviewItem
	Preview, Base                                     servedPreview
}

func (p servedPull) path() string { return "/pulls/" + p.Name }

// pull is the zero value if the server does not know it.
func (s *served) pull(id string) (pull servedPull) {
	s.Helper()
	for _, state := range []string{"open", "closed"} {
		var list struct{ Pulls []servedPull }
		s.must(json.Unmarshal([]byte(s.api("viewer", "/pulls?state="+state).is(200).text), &list))
		if i := slices.IndexFunc(list.Pulls, func(p servedPull) bool { return p.ID == id }); i >= 0 {
			s.must(json.Unmarshal([]byte(s.api("viewer", list.Pulls[i].path()).is(200).text), &pull))
			break
		}
	}
	return pull
}

// stands waits for a pull request to be at a commit, with this standing.
func (s *served) stands(id, commit, standing string) (pull servedPull) {
	s.Helper()
	defer func() {
		if pull.Standing != standing {
			s.Logf("it stands so: %+v", pull)
		}
	}()
	s.await(fmt.Sprint(id, " is ", standing), func() bool {
		pull = s.pull(id)
		return pull.Head == commit && pull.Standing == standing
	})
	return pull
}

func (s *served) share(pull servedPull, form ...string) (link struct {
	ID  int
	URL string
},
) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.api("owner", pull.path()+"/share", append(form, "label", "a test")...).is(200).text), &link))
	return link
}

func (s *served) deliver(secret, header, body string) visit {
	s.Helper()
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return s.visitor().do("POST", s.url+"/webhook", body, header, fmt.Sprintf("%x", mac.Sum(nil)))
}

// commitTo commits files to a branch, which starts from main if it is new, and returns the commit.
func (r *repo) commitTo(branch string, set files) string {
	r.Helper()
	r.sh(fmt.Sprintf("git switch -q %s 2>/dev/null || git switch -qc %[1]s main", branch))
	r.write(set)
	return r.sh("git add -A && git commit -q --allow-empty -m 'Change <i>the</i> page' && git rev-parse HEAD")
}

// plainRemote commits an app on main, and returns the flags that serve a bare copy of it.
func plainRemote(r *repo, app files) []string {
	r.write(app)
	r.sh("git add -A; git commit -qm base; git clone -q --bare . ../remote.git; git remote add origin ../remote.git")
	return []string{"--repo", "../remote.git"}
}

func unusedAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func (s *served) stateDir() string { return s.home() + "/state/serve/" + s.name }
