package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"proofrig/internal/sqltext"
)

const (
	// maxSteps bounds all steps together, with each call of a flow expanded.
	maxSteps = 500_000
	// maxCalls bounds a chain of flows that call one another.
	maxCalls = 100
)

// A walk checks steps in the order in which they run, into the flows that they
// call, and keeps what it learns of them.
type walk struct {
	*checker
	calling     []string
	anyVariable bool
	inCriterion bool
	// service and user are those named by the flow or parallel step being walked.
	service, user string

	judges    bool
	races     bool
	needsBase bool
	writes    int
	depends   []string
	// needs lists the files and flows that the steps use.
	needs []string
	// tabs has the user of each browser step.
	tabs []string
}

// steps returns names, with those that the steps save.
func (w *walk) steps(steps []Step, names []string) []string {
	for _, step := range steps {
		names = w.step(step, slices.Clip(names))
	}
	return names
}

func (w *walk) uses(uses []use, names []string) {
	if !w.anyVariable {
		w.checkUses(uses, names)
	}
}

func (w *walk) step(s Step, names []string) []string {
	if w.visited++; w.visited > maxSteps {
		if w.judges = true; w.visited == maxSteps+1 {
			w.problems.add(s.Pos, fmt.Sprintf("flows expand to more than %d steps", maxSteps), "call fewer flows from flows")
		}
		return names
	}
	if w.crowded(names, s.Pos) || len(w.problems) > 100*maxProblems {
		w.judges = true
		return names
	}
	if s.damaged || s.Pos.Line == 0 {
		// What it is cannot be known, so neither can what its names should be.
		w.judges = true
		return append(names, s.Save.Names()...)
	}
	kind := s.Kind()
	if exactlyOne(&w.problems, s.Place, true, actionKeys()...); kind == ExpectOnly && !s.Has("expect") && !s.Has("save") {
		w.problems.add(s.Pos, "this step does nothing", "add one of "+strings.Join(actionKeys(), ", ")+" or expect")
	}
	refuseMisplaced[Step](&w.problems, s.Place, string(kind), "step")
	w.uses(append(w.templates(s), w.matches(s)...), inputs(names))
	w.target(s)

	writesBefore := w.writes
	if s.writes(w.dialect(s)) {
		w.writes++
	}
	service, user := w.service, w.user
	if w.service = cmp.Or(s.Service.Value, service); s.As.Set() {
		w.user = s.As.String()
	}
	names = w.action(s, names)
	w.service, w.user = service, user
	for _, key := range []string{"within", "throughout"} {
		// A browser step repeats only its expectations.
		if s.Has(key) && w.writes > writesBefore && kind != Browser {
			w.problems.add(s.at(key), key+" would repeat a step that writes", "write once, then wait in a second step that only reads")
		}
	}

	seen := slices.Concat(names, kind.Observations(), []string{"services", "secrets", "seen"})
	if s.Has("settle") && len(s.Sees()) == 0 {
		w.problems.add(s.at("settle"), "settle is for a step that looks at seen", "remove it; to wait for something else, use within")
	}
	for _, expectation := range s.Expect {
		w.uses(expectation.uses, seen)
	}
	w.judges = w.judges || s.Has("expect") || s.Has("junit") || s.Has("matches")
	for _, saved := range s.Save {
		w.uses(saved.Value.uses, append(seen, "random"))
		names = append(names, w.define(saved.Name, saved.Pos))
	}
	return names
}

// templates lists the variables that a step needs before it acts.
func (w *walk) templates(s Step) []use {
	uses := slices.Concat(s.Run.uses, w.checkEnv(s.Env))
	templates := slices.Concat([]Template{s.HTTP, s.SQL, s.As, s.Body, s.Stdin}, s.Redis)
	credentials := []User{{Basic: s.Basic, Headers: s.Headers}}
	if s.As.Set() {
		user, _ := w.proof.Manifest.Users.Get(s.As.String())
		credentials = append(credentials, user)
	}
	for _, user := range credentials {
		if user.Basic != nil {
			templates = append(templates, user.Basic.User, user.Basic.Password)
		}
		for _, header := range user.Headers {
			templates = append(templates, header.Value)
		}
	}
	for _, part := range s.Multipart {
		templates = append(templates, part.Value.Value, part.Value.Content, part.Value.Filename)
	}
	for _, template := range templates {
		uses = append(uses, template.uses...)
	}
	for _, entry := range slices.Concat(s.Query, s.Form, s.With) {
		uses = append(uses, entry.Value.uses...)
	}
	for _, arg := range s.Args {
		uses = append(uses, arg.uses...)
	}
	if s.JSON != nil {
		uses = append(uses, s.JSON.uses...)
	}
	return uses
}

func (w *walk) target(s Step) {
	kind, subject := s.Kind(), s.Subject()
	needed := kind == HTTP || kind == Browser || kind == SQL || kind == RedisCommand
	if w.proof.Manifest.damaged || subject.Value == "" && (!needed || w.anyVariable) {
		return
	}
	if _, err := w.proof.Manifest.Target(kind, subject.Value, w.service); err != nil {
		at := s.at(string(kind))
		if subject.Value != "" {
			at = subject.Pos
		}
		w.problems.add(at, err.Error(), "name one of the manifest's services with service:")
	}
}

func (w *walk) action(s Step, names []string) []string {
	switch s.Kind() {
	case HTTP:
		w.http(s)
	case SQL:
		w.sql(s)
	case RedisCommand:
		if len(s.Redis) == 0 || s.Redis[0].Set() && strings.Contains(s.Redis[0].Literals()[0], " ") {
			w.problems.add(s.at("redis"), "redis takes a list", "write the command and each argument apart: [GET, key]")
		}
	case Run:
		w.run(s)
	case Browser:
		w.uses(w.browser(s), inputs(names))
	case Deploy:
		w.deploy(s)
	case CallFlow:
		return w.flow(s, names)
	case Parallel:
		if w.races = true; len(s.Parallel) == 0 {
			w.problems.add(s.at("parallel"), "parallel has no steps", "list the steps to run at once")
		}
		after := names
		var tabs [][]string
		for _, branch := range s.Parallel {
			before := len(w.tabs)
			after = slices.Concat(after, w.step(branch, names)[len(names):])
			tabs = append(tabs, w.tabs[before:])
		}
		w.shareNoTab(s, tabs)
		return after
	}
	return names
}

func (w *walk) http(s Step) {
	exactlyOne(&w.problems, s.Place, true, "json", "form", "multipart", "body")
	for _, part := range s.Multipart {
		if w.checkFile(part.Value.File) {
			w.dependOn(part.Value.File.Value)
		}
	}
	if !s.HTTP.Set() {
		return
	}
	method, target, _ := strings.Cut(strings.TrimSpace(strings.Join(s.HTTP.Literals(), "\x00")), " ")
	target = strings.TrimSpace(target)
	if method != "\x00" && !isASCIIName(method, "-") || !slices.ContainsFunc([]string{"/", "\x00", "http://"}, func(start string) bool {
		return strings.HasPrefix(target, start)
	}) {
		w.problems.add(s.HTTP.Pos, "http takes a method and a path", "write it as GET /orders")
	}
}

func (w *walk) sql(s Step) {
	if !s.SQL.Set() {
		return
	}
	literals, dialect := s.SQL.Literals(), w.dialect(s)
	for i := 1; i < len(literals); i++ {
		if dialect.ContextAfter(strings.Join(literals[:i], "0")) == sqltext.Elsewhere {
			w.problems.add(s.SQL.Pos, "a ${{ }} here could change the meaning of the SQL", "write $1 in its place, and pass the value in args")
		}
	}
	sql := strings.Join(literals, "0")
	if len(dialect.Split(sql)) == 0 {
		w.problems.add(s.SQL.Pos, "sql has no statement", "write one")
	}
	used := dialect.Parameters(sql)
	if len(used) != len(s.Args) || len(used) > 0 && (slices.Min(used) != 0 || slices.Max(used) != len(used)-1) {
		w.problems.add(s.SQL.Pos, fmt.Sprintf("the SQL's parameters do not match its %d args", len(s.Args)), "use each of $1 to $N, and give N args")
	}
}

func (w *walk) run(s Step) {
	if s.Has("mount") && s.Has("service") {
		w.problems.add(s.at("mount"), "a service never sees proof files", "remove service: to run in a sandbox of its own, or pass the text in stdin")
	}
	for _, mount := range s.Mount {
		if !strings.HasPrefix(w.proof.Path(mount.Value)+"/", w.proof.Path(ProofDir)+"/") || len(under(w.paths, w.proof.Path(mount.Value))) == 0 {
			w.problems.add(mount.Pos, "there is no proof file at "+mount.Value, "write a path under proof/, such as proof/scripts")
		}
		w.dependOn(mount.Value)
	}
}

func (w *walk) dependOn(relative string) {
	for _, name := range under(w.paths, w.proof.Path(relative)) {
		w.depends, w.needs = append(w.depends, name, w.digest(name)), append(w.needs, name)
	}
}

func (c *checker) digest(name string) string {
	if c.digests[name] == "" {
		c.digests[name] = c.proof.Files[name].Digest()
	}
	return c.digests[name]
}

func (w *walk) flow(s Step, names []string) []string {
	name := s.Flow.Value
	flow, found := w.proof.Flows[name]
	switch {
	case slices.Contains(w.calling, name):
		w.problems.add(s.Flow.Pos, "the flow "+name+" ends up calling itself", "remove the call")
		return names
	case len(w.calling) == maxCalls:
		w.judges = true
		w.problems.add(s.Flow.Pos, fmt.Sprintf("flows call one another more than %d deep", maxCalls), "call fewer flows from flows")
		return names
	case !found:
		if w.judges = true; name != "" && !w.incomplete {
			w.problems.add(s.Flow.Pos, "there is no flow "+name, Suggest(name, slices.Collect(maps.Keys(w.proof.Flows))))
		}
		return names
	}
	inner := names
	for _, argument := range s.With {
		inner = append(inner, w.define(argument.Name, argument.Pos))
	}
	w.calling, w.depends = append(w.calling, name), append(w.depends, flow.fingerprint)
	w.needs = append(w.needs, flowUse+name)
	saved := w.steps(flow.Steps, inner)[len(inner):]
	w.calling = w.calling[:len(w.calling)-1]
	return slices.Concat(names, saved)
}
