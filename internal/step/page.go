package step

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"unicode/utf8"

	"proofrig/internal/browser"
	"proofrig/internal/browser/locator"
	"proofrig/internal/expr"
	"proofrig/internal/redact"
)

// judge checks the step's expectations against one document. If another takes its
// place meanwhile it begins again, since each might have met some and neither all.
func (b *tab) judge(ctx context.Context, acted try) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, acted.Timeout.Or(callTime))
	defer cancel()
	for {
		t, shown := acted, b.Shown()
		t.saved, t.seen = expr.Scope{}, new(expr.Map)
		err := b.judgeOnce(ctx, &t)
		if err != nil || b.Shown() == shown {
			return t.result, err
		} else if ctx.Err() != nil {
			return t.result, failed("the page can be read", "it kept loading other pages")
		}
	}
}

func (b *tab) judgeOnce(ctx context.Context, t *try) error {
	if b.URL() == "about:blank" {
		return errors.New("the browser has no page to judge; begin with goto")
	}
	// The page is read after seen, so that it has had as long to go wrong.
	if err := b.runner.look(ctx, t); err != nil {
		return err
	}
	page, err := b.observe(ctx, t)
	if err != nil {
		return pageFailure("the page can be read", err)
	}
	t.record.Got = evidence(page)
	delete(t.record.Got, "requests") // each action has its own
	var broken error
	t.seen.Set("page", page.Set("find", expr.Func(func(args []expr.Value) (expr.Value, error) {
		l, err := locatorOf(args[0])
		if err != nil {
			return nil, err
		}
		found, err := b.Find(ctx, l)
		if _, pages := errors.AsType[*browser.PageError](err); !pages {
			broken = cmp.Or(broken, err)
		}
		return listOf(found, describeElement), err
	})))
	t.tab = b
	err = b.runner.judge(ctx, t)
	return cmp.Or(broken, err)
}

func listOf[T any](items []T, describe func(T) *expr.Map) expr.List {
	list := make(expr.List, len(items))
	for i, item := range items {
		list[i] = describe(item)
	}
	return list
}

// ifWhole has no value for a list that lacks entries, of which "there is none that…" might hold wrongly.
func ifWhole(name, lacks string, list expr.Value) expr.Value {
	if lacks != "" {
		return expr.Absent{Reason: fmt.Sprintf("the tab's %s are not all known: %s", name, lacks)}
	}
	return list
}

// observe works out the slow parts of page only if the step reads them.
func (b *tab) observe(ctx context.Context, t *try) (*expr.Map, error) {
	state, err := b.State(ctx)
	if err != nil {
		return nil, err
	}
	page := new(expr.Map).Set("url", expr.String(state.URL)).Set("path", expr.String(pathOf(state.URL))).Set("title", expr.String(state.Title)).
		Set("status", expr.Int(int64(state.Status))).Set("text", expr.String(state.Text)).Set("focus", describeElement(state.Focus)).
		Set("errors", ifWhole("errors", state.Lacks.Errors, expr.Strings(state.Errors)))
	if t.Reads("dialogs") {
		page.Set("dialogs", ifWhole("dialogs", state.Lacks.Dialogs, listOf(state.Dialogs, func(d browser.Dialog) *expr.Map {
			return new(expr.Map).Set("type", expr.String(d.Type)).Set("message", expr.String(d.Message)).Set("accepted", expr.Bool(d.Accepted))
		})))
	}
	if t.Reads("downloads") {
		page.Set("downloads", ifWhole("downloads", state.Lacks.Downloads, listOf(state.Downloads, describeDownload)))
	}
	if t.Reads("requests") {
		page.Set("requests", ifWhole("requests", state.Lacks.Requests, listOf(state.Requests, describeRequest)))
	}
	if t.Reads("overflows") {
		found, err := b.Overflows(ctx)
		if err != nil {
			return nil, err
		}
		page.Set("overflows", expr.Symptoms(expr.Strings(found)))
	}
	if t.Reads("violations") {
		found, err := b.Violations(ctx)
		if err != nil {
			return nil, err
		}
		page.Set("violations", listOf(found, func(v browser.Violation) *expr.Map {
			return new(expr.Map).Set("id", expr.String(v.ID)).Set("impact", expr.String(v.Impact)).Set("help", expr.String(v.Help)).Set("targets", expr.Strings(v.Targets))
		}))
	}
	return page, nil
}

func pathOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Path
	}
	return address
}

func describeRequest(e browser.Exchange) *expr.Map {
	return new(expr.Map).Set("method", expr.String(e.Method)).Set("url", expr.String(e.URL)).Set("path", expr.String(pathOf(e.URL))).Set("status", expr.Int(int64(e.Status)))
}

func describeDownload(d browser.Download) *expr.Map {
	described := new(expr.Map).Set("name", expr.String(d.Name)).Set("size", expr.Int(int64(len(d.Data)))).Set("sha256", expr.String(fmt.Sprintf("%x", sha256.Sum256(d.Data))))
	if !utf8.Valid(d.Data) {
		return described.Set("text", expr.Absent{Reason: d.Name + " is not text"})
	}
	return described.Set("text", expr.String(d.Data))
}

func describeElement(e browser.Element) *expr.Map {
	if e.Confidential && e.Value != "" {
		e.Value = redact.Mask
	}
	attrs := new(expr.Map)
	for _, name := range slices.Sorted(maps.Keys(e.Attrs)) {
		if attrs.Set(name, expr.String(e.Attrs[name])); name == "value" && e.Confidential {
			attrs.Set(name, expr.String(e.Value))
		}
	}
	return new(expr.Map).Set("role", expr.String(e.Role)).Set("name", expr.String(e.Name)).Set("text", expr.String(e.Text)).
		Set("visible", expr.Bool(e.Visible)).Set("focused", expr.Bool(e.Focused)).Set("enabled", expr.Bool(e.Enabled)).Set("checked", expr.Bool(e.Checked)).
		Set("value", expr.String(e.Value)).Set("attrs", attrs)
}

// locatorOf reads the argument of page.find. Text alone is refused, since a
// selector taken for text would match nothing, and so pass "there is none".
func locatorOf(value expr.Value) (l locator.Locator, err error) {
	written, ok := value.(*expr.Map)
	if !ok {
		return l, fmt.Errorf(`page.find takes a locator such as {"role": "alert"} or {"css": ".error"}, not %s`, expr.Show(value))
	}
	for key, value := range written.All() {
		i := slices.IndexFunc(l.Parts(), func(part locator.Part) bool { return part.Key == key })
		exact, isBool := value.(expr.Bool)
		number, isNumber := value.(*expr.Number)
		switch {
		case i >= 0 && (isNumber || value.Kind() == "a string") && expr.Text(value) != "":
			*l.Parts()[i].Value = expr.Text(value)
		case key == "exact" && isBool:
			l.Exact = bool(exact)
		case key == "nth" && isNumber:
			n, whole := number.Int64()
			if l.Nth = new(int(n)); !whole {
				err = errors.New("nth takes a whole number")
			}
		case key == "inside":
			l.Inside = new(locator.Locator)
			*l.Inside, err = locatorOf(value)
		default:
			err = fmt.Errorf("a locator cannot have %s: %s", key, expr.Show(value))
		}
		if err != nil {
			return l, err
		}
	}
	return l, l.Check()
}
