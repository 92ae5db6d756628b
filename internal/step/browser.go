package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"path"
	"strings"
	"time"

	"proofrig/internal/browser"
	"proofrig/internal/browser/locator"
	"proofrig/internal/expr"
	"proofrig/internal/record"
	"proofrig/internal/spec"
)

// How long an action may take, and expectations to hold, unless the step says.
const (
	actionTime = 10 * time.Second
	expectTime = 5 * time.Second
)

// browse runs a browser step: its actions once, and its expectations until they hold.
func (r *Runner) browse(ctx context.Context, f frame, s spec.Step) (result, error) {
	t := newTry(f, s)
	err := r.begin(ctx, t)
	if err != nil {
		return t.result, err
	}
	if t.record.Service, err = r.Env.Proof.Manifest.Target(spec.Browser, s.Service.Value, f.service); err != nil {
		return t.result, failed("the service exists", err.Error())
	}
	b := r.tabOf(t.as)
	b.turn.Lock()
	defer b.turn.Unlock()
	defer r.Env.Stir()
	if err := b.enter(ctx, t); err != nil {
		return t.result, err
	}
	t.record.As, t.record.Device, t.record.Tries = t.as, b.device, 1
	for _, action := range s.Browser {
		if err := b.perform(ctx, t, action); err != nil {
			return t.result, err
		}
	}
	if len(s.Expect)+len(s.Save) == 0 && s.Matches == nil {
		return t.result, nil
	}
	r.Env.Stir()
	waiting := s
	if !s.Polls() {
		waiting.Within = spec.Duration(expectTime)
	}
	last, err := repeat(ctx, waiting, callTime, func(ctx context.Context) (result, error) { return b.judge(ctx, *t) })
	// The last picture must be of the page that was judged.
	if actions := last.record.Actions; last.record.Tries > 1 || len(actions) == 0 || err != nil {
		look := record.Action{Name: "expect", Passed: err == nil}
		err = cmp.Or(b.witness(ctx, f, &look, nil), err)
		last.record.Actions = append(actions, look)
	} else {
		b.noteActivity(&actions[len(actions)-1])
	}
	return last, err
}

// pageFailure turns the page's fault into a step's failure, and leaves any other error.
func pageFailure(expected string, err error) error {
	if fault, is := errors.AsType[*browser.PageError](err); is {
		return failed(expected, fault.Reason)
	}
	return err
}

// A deed is an action with its templates filled in.
type deed struct {
	spec.Action
	// name is what reports call it.
	name   string
	target locator.Locator
	// text is its address, key or answer; values are what it types or chooses.
	text   string
	values []string
	shot   browser.Shot
}

func (b *tab) perform(ctx context.Context, t *try, action spec.Action) error {
	d, err := b.prepare(ctx, t, action)
	if err != nil {
		return &Failure{record.Failure{Where: action.Pos.String(), Expected: "every ${{ }} has a value", Observed: err.Error()}}
	}
	limit := t.Timeout.Or(actionTime)
	if d.target == (locator.Locator{}) {
		limit = t.Timeout.Or(callTime) + d.Pause()
	}
	start := time.Now()
	acting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	picture, err := b.do(acting, t, &d)
	done := record.Action{Name: d.name, Passed: err == nil, MS: time.Since(start).Milliseconds()}
	b.runner.Env.Note(record.Event{Kind: record.EventStep, Text: d.name}, start)
	if err = pageFailure(d.name, err); acting.Err() != nil && ctx.Err() == nil {
		if failure, is := errors.AsType[*Failure](err); is {
			failure.Observed += fmt.Sprintf(" (still, after %s)", limit)
		}
	}
	if failure, is := errors.AsType[*Failure](err); is {
		failure.Where = action.Pos.String()
	}
	if d.Kind() != "dialog" {
		err = cmp.Or(b.witness(ctx, t.frame, &done, picture), err)
	}
	t.record.Actions = append(t.record.Actions, done)
	return err
}

func (b *tab) prepare(ctx context.Context, t *try, action spec.Action) (d deed, err error) {
	d = deed{Action: action, name: action.Kind()}
	switch target := action.Target(); {
	case d.Kind() == "goto":
		d.text, err = action.Goto.Render(ctx, t.scope, func(before string, value expr.Value) string { return escapeInTarget("GET "+before, value) })
		if d.name += " " + d.text; strings.HasPrefix(d.text, "/") {
			d.text = b.site.origin() + d.text
		}
	case d.Kind() == "dialog":
		d.text, err = optional(ctx, action.Dialog.Accept, t.scope)
		d.name += map[bool]string{true: " dismiss", false: " accept"}[action.Dialog.Dismiss]
	case d.Kind() == "screenshot":
		if d.text, err = optional(ctx, action.Screenshot.Name, t.scope); err == nil {
			d.shot, err = fillShot(ctx, action.Screenshot, t.scope)
		}
		d.name = strings.TrimSpace(d.name + " " + d.text)
	case d.Pause() > 0:
		d.name += " " + d.Pause().String()
	case target != nil:
		err = d.aim(ctx, target, t.scope)
	}
	return d, err
}

func (d *deed) aim(ctx context.Context, target *spec.Locator, scope expr.Scope) (err error) {
	if d.Kind() == "press" {
		key := target.Key
		if target.Bare.Set() {
			key = target.Bare
		}
		if d.text, err = key.Text(ctx, scope); err != nil || !target.Points() {
			d.name += " " + d.text
			return err
		}
		d.name += " " + d.text + " in"
	}
	for _, value := range target.Value {
		text, err := value.Text(ctx, scope)
		if err != nil {
			return err
		}
		d.values = append(d.values, text)
	}
	d.target, err = target.Eval(ctx, scope)
	d.name += " " + d.target.String()
	return err
}

func fillShot(ctx context.Context, asked *spec.Shot, scope expr.Scope) (shot browser.Shot, err error) {
	shot.Full = asked.Full
	for _, mask := range asked.Mask {
		filled, err := mask.Eval(ctx, scope)
		if err != nil {
			return shot, err
		}
		shot.Masks = append(shot.Masks, filled)
	}
	if asked.Of != nil {
		shot.Of = new(locator.Locator)
		*shot.Of, err = asked.Of.Eval(ctx, scope)
	}
	return shot, err
}

// do returns a picture if that is what the action is for.
func (b *tab) do(ctx context.Context, t *try, d *deed) (picture []byte, err error) {
	switch kind := d.Kind(); kind {
	case "goto":
		err = b.Goto(ctx, d.text)
	case "reload":
		err = b.Reload(ctx)
	case "back":
		err = b.Back(ctx)
	case "click", "dblclick":
		err = b.Click(ctx, d.target, map[string]int{"click": 1, "dblclick": 2}[kind])
	case "hover":
		err = b.Hover(ctx, d.target)
	case "check", "uncheck":
		err = b.Check(ctx, d.target, kind == "check")
	case "download":
		err = b.Download(ctx, d.target)
	case "screenshot":
		picture, err = b.Screenshot(ctx, d.shot)
	case "select":
		d.name += " " + expr.Show(expr.Strings(d.values))
		err = b.Select(ctx, d.target, d.values)
	case "fill":
		// Only the field can tell whether the value may be shown.
		var confidential bool
		if confidential, err = b.Fill(ctx, d.target, d.values[0]); err == nil && !confidential && !t.private {
			d.name += " with " + expr.Show(expr.String(d.values[0]))
		}
	case "press":
		err = b.Press(ctx, map[bool]*locator.Locator{true: &d.target}[d.Press.Points()], d.text)
	case "upload":
		err = b.upload(ctx, t, d)
	case "dialog":
		b.AnswerNext(browser.Answer{Accept: !d.Dialog.Dismiss, Text: map[bool]*string{true: &d.text}[d.Dialog.Accept.Set()]})
	case "wait":
		err = b.wait(ctx, d)
	}
	return picture, err
}

func (b *tab) wait(ctx context.Context, d *deed) error {
	if d.Pause() > 0 {
		return pause(ctx, d.Pause())
	}
	hidden := d.Wait.State.Value == "hidden"
	if hidden {
		d.name += " to go"
	}
	return b.Wait(ctx, d.target, !hidden)
}

func (b *tab) upload(ctx context.Context, t *try, d *deed) error {
	content, contentErr := optional(ctx, d.Upload.Content, t.scope)
	filename, nameErr := optional(ctx, d.Upload.Filename, t.scope)
	if err := cmp.Or(contentErr, nameErr); err != nil {
		return unfilled(err)
	}
	var files []browser.File
	add := func(name string, data []byte) {
		kind, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
		files, d.name = append(files, browser.File{Name: name, Type: kind, Data: data}), d.name+" "+name
	}
	for _, file := range d.Upload.File {
		add(cmp.Or(filename, path.Base(file.Value)), b.runner.Proof.Files[b.runner.Proof.Path(file.Value)].Data)
	}
	if d.Upload.Content.Set() {
		add(cmp.Or(filename, "upload.txt"), []byte(content))
	}
	return b.Upload(ctx, d.target, files)
}

// outline is what reports call a browser step that has no name.
func outline(actions []spec.Action) string {
	var parts []string
	for _, action := range actions {
		part := action.Kind()
		if part == "goto" {
			part += " " + action.Goto.String()
		}
		parts = append(parts, part)
	}
	return strings.TrimSuffix("browser: "+strings.Join(parts, ", "), ": ")
}
