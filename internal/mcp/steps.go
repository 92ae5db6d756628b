package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"proofrig/internal/browser"
	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/spec"
	"proofrig/internal/sqltext"
	"proofrig/internal/step"
)

// settleTime is how long the wires must be quiet for the app to count as done.
const settleTime = 100 * time.Millisecond

// catchUpTime bounds the reading of changed rows, which a lock of the app's could hold up.
const catchUpTime = 10 * time.Second

// maxPicture is about the most that clients pass on to a model.
const maxPicture = 1 << 20

// A target is where a step goes.
type target struct {
	Env     string `json:"env,omitempty"`
	Service string `json:"service,omitempty" jsonschema:"needed only if several could be meant"`
}

// An outcome is a step that has been run.
type outcome struct {
	record record.Step
	seen   *expr.Map
	// err is a step's failure, such as a refused connection.
	err error
}

func (o outcome) get(name string) expr.Value {
	value, _ := o.seen.Get(name)
	return value
}

// wentWell reports whether it was a request, and was answered with no fault of the server's.
func (o outcome) wentWell() bool {
	status := expr.Text(o.get("status"))
	return len(status) == 3 && status < "500"
}

// trouble finds a limit that was hit, or a service that has died, which explains more
// than what followed from it. Reading the limits is too slow for a request that went well.
func (o outcome) trouble(v visit) error {
	crashed := v.env.Crashed()
	if crashed == nil && o.wentWell() {
		return nil
	}
	return cmp.Or(v.env.OutOfBounds(nil), crashed)
}

// A presenter adds to a result what its kind of step saw.
type presenter func(v visit, done outcome, result fields) (reply, error)

// step runs a call as the step of a contract that says the same, so that a
// criterion which is made of it does the same too.
func (c *call) step(ctx context.Context, to target, written fields, settle bool, present presenter) (answer reply, err error) {
	parsed, err := parseStep(c.proof.Manifest, written.text("service", to.Service).Map)
	if err != nil {
		return answer, err
	}
	err = c.visit(ctx, to.Env, func(ctx context.Context, v visit) (err error) {
		e := v.journal.begin()
		var done outcome
		done.record, done.seen, done.err = v.runner.Call(ctx, parsed)
		if _, failed := errors.AsType[*step.Failure](done.err); done.err != nil && !failed {
			return done.err
		}
		if e.title = done.record.Name; done.err == nil {
			e.step, e.got = written.Map, smallParts(done.seen)
		}
		result := fields{new(expr.Map).Set("call", expr.Int(int64(e.number)))}
		if done.err != nil {
			for key, value := range describeError(done.err).All() {
				result.Set(key, value)
			}
		}
		if answer, err = present(v, done, result); err != nil {
			return err
		}
		// An app often says why it failed only after it has.
		if settle || parsed.Kind() == spec.HTTP && !done.wentWell() {
			v.env.Settle(ctx, settleTime)
		}
		v.catchUp(ctx)
		if len(e.events)+len(e.changes)+len(e.gaps) > 0 || parsed.Kind() == spec.HTTP {
			result.Set("trace", e.trace(c.redactor.Load()))
		}
		if trouble := done.trouble(v); trouble != nil {
			result.Set("trouble", describeError(trouble))
		}
		answer.data, answer.failed = result.Map, answer.failed || done.err != nil
		return nil
	})
	return answer, err
}

func smallParts(seen *expr.Map) *expr.Map {
	const most = 4 << 10
	small := new(expr.Map)
	for name, value := range seen.All() {
		if rows, ok := value.(expr.List); ok && name == "rows" {
			small.Set("count", expr.Int(int64(len(rows))))
		}
		if size(value, most) <= most {
			small.Set(name, value)
		}
	}
	return small
}

// show adds what a step saw under a name. Bytes that are no text would only fill the result.
func (f fields) show(name string, value expr.Value) {
	switch v := value.(type) {
	case nil, expr.Blank:
	case expr.Absent:
		f.text(name+"_missing", v.Reason)
	case expr.String:
		if !utf8.ValidString(string(v)) && strings.ContainsRune(string(v), 0) {
			f.text(name+"_missing", fmt.Sprintf("it is %d bytes that are not text", len(v)))
		} else {
			f.text(name, string(v))
		}
	default:
		f.Set(name, v)
	}
}

func seconds(timeout int) string {
	if timeout == 0 {
		return ""
	}
	return fmt.Sprint(timeout, "s")
}

type httpInput struct {
	Method  string     `json:"method,omitempty" jsonschema:"GET by default"`
	Path    string     `json:"path" jsonschema:"such as /orders?page=2"`
	Headers jsonObject `json:"headers,omitzero"`
	JSON    anyJSON    `json:"json,omitzero" jsonschema:"a JSON body"`
	Form    jsonObject `json:"form,omitzero" jsonschema:"a URL-encoded body"`
	Body    string     `json:"body,omitempty" jsonschema:"a body as it is"`
	As      string     `json:"as,omitempty" jsonschema:"a user from services, or any name for a cookie jar of its own"`
	Follow  bool       `json:"follow,omitempty" jsonschema:"follow redirects"`
	Settle  bool       `json:"settle,omitempty" jsonschema:"wait until the app is quiet, so that the trace has the workers' part too"`
	Timeout int        `json:"timeout,omitempty" jsonschema:"seconds; 30 by default"`
	target
}

func (c *call) http(ctx context.Context, in httpInput) (reply, error) {
	method := strings.ToUpper(cmp.Or(in.Method, "GET"))
	written := newFields().text("http", method+" "+in.Path).text("as", in.As).json("headers", in.Headers.RawMessage).
		json("json", in.JSON.RawMessage).json("form", in.Form.RawMessage).text("body", in.Body).flag("follow", in.Follow).text("timeout", seconds(in.Timeout))
	return c.step(ctx, in.target, written, in.Settle, func(v visit, done outcome, result fields) (reply, error) {
		if done.err == nil {
			v.journal.saw(done.record.Service, method, in.Path, expr.Text(done.get("status")))
		}
		body := "json"
		if _, notJSON := done.get(body).(expr.Absent); notJSON {
			body = "body"
		}
		for _, name := range []string{"status", "ms", "headers", body} {
			result.show(name, done.get(name))
		}
		return reply{advice: "Ask the app for less, or pick out a part with run."}, nil
	})
}

type sqlInput struct {
	SQL     string     `json:"sql"`
	Args    jsonValues `json:"args,omitzero" jsonschema:"the values of $1, $2 and so on"`
	Timeout int        `json:"timeout,omitempty" jsonschema:"seconds; 30 by default"`
	target
}

func (c *call) sql(ctx context.Context, in sqlInput) (reply, error) {
	written := newFields().text("sql", in.SQL).json("args", in.Args.RawMessage).text("timeout", seconds(in.Timeout))
	if in.SQL == "" {
		return reply{}, errors.New("sql is empty; write a statement")
	}
	return c.step(ctx, in.target, written, false, func(v visit, done outcome, result fields) (reply, error) {
		if refusal, refused := done.get("error").(expr.String); refused {
			result.Set("error", refusal)
			return reply{failed: true}, nil
		}
		rows, whole := done.get("rows").(expr.List)
		if absent, tooMany := done.get("rows").(expr.Absent); tooMany {
			result.text("rows_missing", absent.Reason)
			rows = v.firstRows(ctx, done.record.Service, in)
		} else if whole {
			result.Set("count", expr.Int(int64(len(rows))))
		}
		if kept := keepRows(rows); kept < len(rows) || !whole && kept > 0 {
			rows = rows[:kept]
			result.text("dropped", fmt.Sprintf("Only the first %d rows are kept. For the rest, add ORDER BY with LIMIT %[1]d OFFSET %[1]d.", kept))
		}
		result.show("affected", done.get("affected"))
		if whole || len(rows) > 0 {
			result.Set("rows", rows)
		}
		return reply{advice: "Select fewer columns, or a part of a long one."}, nil
	})
}

// keptRows bounds the rows of one result, over all of its pages.
const keptRows = 10_000

func keepRows(rows expr.List) (kept int) {
	for left := maxKept * 9 / 10; kept < min(len(rows), keptRows); kept++ {
		if left -= size(rows[kept], left) + len(","); left < 0 {
			return max(kept, 1)
		}
	}
	return kept
}

// firstRows asks again, read-only, for the start of a result that was too large for a step.
func (v visit) firstRows(ctx context.Context, service string, in sqlInput) expr.List {
	statements := sqltext.Split(in.SQL)
	if len(statements) != 1 || sqltext.Writes(in.SQL) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(in.Timeout, 30))*time.Second)
	defer cancel()
	args, _ := expr.JSONOf("args", in.Args.RawMessage).(expr.List)
	query := fmt.Sprintf("select * from (%s\n) as first_rows limit %d", strings.TrimRight(statements[0].Text, "; \t\r\n"), keptRows)
	result, _ := v.env.Database(service).Query(ctx, v.env.Dialer(service), query, args, true) // the first answer stands
	rows, _ := result.Rows.(expr.List)
	return rows
}

type redisInput struct {
	Command []string `json:"command" jsonschema:"such as [\"XRANGE\",\"orders\",\"-\",\"+\"]"`
	target
}

func (c *call) redis(ctx context.Context, in redisInput) (reply, error) {
	written := fields{new(expr.Map).Set("redis", expr.Strings(in.Command))}
	return c.step(ctx, in.target, written, false, func(_ visit, done outcome, result fields) (reply, error) {
		if refusal, refused := done.get("error").(expr.String); refused {
			result.Set("error", refusal)
			return reply{failed: true}, nil
		}
		if value := done.get("reply"); value != nil {
			result.Set("reply", value)
		}
		return reply{advice: "Ask for a range, or use SCAN."}, nil
	})
}

type runInput struct {
	Command string `json:"command"`
	Stdin   string `json:"stdin,omitempty"`
	Timeout int    `json:"timeout,omitempty" jsonschema:"seconds; 600 by default"`
	Env     string `json:"env,omitempty"`
	Service string `json:"service,omitempty"`
}

func (c *call) run(ctx context.Context, in runInput) (reply, error) {
	written := fields{new(expr.Map).Set("run", expr.String(in.Command))}.text("stdin", in.Stdin).text("timeout", seconds(in.Timeout))
	return c.step(ctx, target{in.Env, in.Service}, written, false, func(_ visit, done outcome, result fields) (reply, error) {
		for _, name := range []string{"exit", "stdout", "stderr"} {
			result.show(name, done.get(name))
		}
		return reply{advice: "Filter the output, as with grep or tail."}, nil
	})
}

type browserInput struct {
	Actions    jsonMaps `json:"actions,omitzero" jsonschema:"in order, such as {\"goto\":\"/cart\"}, {\"fill\":{\"label\":\"Name\",\"value\":\"Ada\"}}, {\"click\":{\"role\":\"button\",\"name\":\"Pay\"}}, {\"press\":\"Enter\"}. Also select (with value), check, uncheck, hover, dblclick, wait, upload (with content), dialog, reload, back. A locator has role and name, or label, text, placeholder, testid or css; and may have exact and nth. None: just look"`
	Screenshot string   `json:"screenshot,omitempty" enum:"window full"`
	As         string   `json:"as,omitempty" jsonschema:"the user, as in http"`
	Device     string   `json:"device,omitempty" enum:"desktop tablet phone"`
	target
}

func (c *call) browser(ctx context.Context, in browserInput) (reply, error) {
	actions, _ := expr.JSONOf("actions", in.Actions.RawMessage).(expr.List)
	written := fields{new(expr.Map).Set("browser", actions)}.text("as", in.As).text("device", in.Device)
	var shot *browser.Shot
	if in.Screenshot != "" || slices.ContainsFunc(actions, func(action expr.Value) bool { return maps.Collect(asMap(action).All())["screenshot"] != nil }) {
		shot = &browser.Shot{Full: in.Screenshot == "full"}
	}
	return c.step(ctx, in.target, written, false, func(v visit, done outcome, result fields) (answer reply, err error) {
		answer.advice = "Go to a smaller page."
		view, err := v.runner.View(ctx, in.As, shot)
		if err != nil {
			result.text("page_missing", err.Error())
		}
		if err != nil || view == nil {
			return answer, context.Cause(ctx)
		}
		result.text("url", view.URL).text("title", view.Title).Set("status", expr.Int(int64(view.Status)))
		result.list("errors", expr.Strings(view.Errors)).text("tree", view.Tree)
		result.text("errors_missing", view.Lacks.Errors)
		if len(view.Dialogs) > 0 {
			result.Set("dialogs", plain(view.Dialogs))
		}
		if answer.picture = view.Picture; len(view.Picture) > maxPicture {
			answer.picture = nil
			result.text("screenshot_missing", "it is over 1 MiB; take the window only, or use the phone device")
		}
		if e := v.journal.last(); done.err == nil {
			e.got = newFields().text("url", view.URL).text("title", view.Title).Set("errors", expr.Int(int64(len(view.Errors))))
		}
		return answer, nil
	})
}
