package browser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	js "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

// A page can write without end, so this many of each kind of entry are kept, each
// cut to this length.
const (
	maxEntries = 1000
	maxLine    = 2000
)

// A Line is something that a page wrote to its console, or an error that it threw.
type Line struct {
	At time.Time
	// Level is log, info, warning, error and so on.
	Level, Text string
	// ScriptError marks an uncaught error, an unhandled rejection, console.error
	// and a failed console.assert.
	ScriptError bool

	exception exception
}

// An exception's number is its own only within a session.
type exception struct {
	session target.SessionID
	id      int64
}

// Activity is what a tab's pages have done.
type Activity struct {
	Console []Line
	Network []Exchange
}

// A ledger is the first entries of one kind since a tab was opened.
type ledger[T any] struct {
	entries []T
	// lacks says why there are entries that it does not have, or is "".
	lacks string
}

func (l *ledger[T]) add(entry T) {
	if len(l.entries) >= maxEntries {
		l.lacks = fmt.Sprintf("there were more than the %d that are kept", maxEntries)
	}
	l.entries = keep(l.entries, entry)
}

// A journal is what has happened in a tab. The tab's lock guards it.
type journal struct {
	// console and requests are since the last call of Activity.
	console   []Line
	requests  []*request
	errors    ledger[Line]
	dialogs   ledger[Dialog]
	downloads ledger[*download]
	// begun counts every request so far, and first holds those that there is room for.
	begun int
	first ledger[*request]
}

// Activity returns what has happened since it was last called.
func (t *Tab) Activity() Activity {
	t.mu.Lock()
	defer t.mu.Unlock()
	activity := Activity{Console: t.journal.console}
	for _, r := range t.journal.requests {
		exchange := r.Exchange
		if exchange.Status == 0 && exchange.Failure == "" {
			exchange.Failure, exchange.Took = "no answer yet", time.Since(r.At)
		}
		activity.Network = append(activity.Network, exchange)
	}
	t.journal.console, t.journal.requests = nil, nil
	return activity
}

func keep[T any](list []T, entry T) []T {
	if len(list) >= maxEntries {
		return list
	}
	return append(list, entry)
}

// shorten marks its cut with …, by which redaction knows to look for the start of a secret.
func shorten(text string) string {
	if len(text) <= maxLine {
		return text
	}
	return strings.ToValidUTF8(text[:maxLine], "") + "…"
}

func (j *journal) note(line Line) {
	line.At, line.Text = time.Now(), shorten(line.Text)
	if j.console = keep(j.console, line); line.ScriptError {
		j.errors.add(line)
	}
}

func (j *journal) noteDialog(d Dialog) {
	d.Message = shorten(d.Message)
	j.dialogs.add(d)
	j.note(Line{Level: d.Type, Text: d.Message + map[bool]string{true: " (accepted)", false: " (dismissed)"}[d.Accepted]})
}

func (j *journal) noteConsole(m message) {
	on(m, js.ConsoleAPICalled, func(e js.EventConsoleAPICalled) {
		words := make([]string, len(e.Args))
		for i, arg := range e.Args {
			words[i] = show(arg)
		}
		j.note(Line{Level: string(e.Type), Text: strings.Join(words, " "), ScriptError: e.Type == "error" || e.Type == "assert"})
	})
	on(m, js.ExceptionThrown, func(e js.EventExceptionThrown) {
		j.note(Line{Level: "error", Text: thrown(e.ExceptionDetails), ScriptError: true, exception: exception{m.Session, e.ExceptionDetails.ExceptionID}})
	})
	// A rejection is reported at once, and taken back if it is handled later.
	on(m, js.ExceptionRevoked, func(e js.EventExceptionRevoked) {
		for i, line := range slices.Backward(j.errors.entries) {
			if line.exception == (exception{m.Session, e.ExceptionID}) {
				j.errors.entries = slices.Delete(j.errors.entries, i, i+1)
				break
			}
		}
	})
	on(m, cdplog.EntryAdded, func(e cdplog.EventEntryAdded) {
		// A worker's own session tells of its lines.
		if entry := e.Entry; entry.Source != "network" && entry.Source != "worker" && entry.Level != "verbose" {
			j.note(Line{Level: string(entry.Level), Text: entry.Text})
		}
	})
}

func thrown(details *js.ExceptionDetails) string {
	text := details.Text
	if details.Exception != nil {
		first, _, _ := strings.Cut(show(details.Exception), "\n    at ")
		text += " " + first
	}
	if details.URL != "" {
		text += fmt.Sprintf(" (%s:%d)", details.URL, details.LineNumber+1)
	}
	return text
}

// show writes a value much as the console does.
func show(value *js.RemoteObject) string {
	var text string
	if value.Type == "string" && decode(value.Value, &text) == nil {
		return text
	}
	if value.Preview == nil || value.Subtype != "" && value.Subtype != "array" {
		return cmp.Or(value.Description, string(value.Value), string(value.Type))
	}
	var parts []string
	for _, property := range value.Preview.Properties {
		part := property.Value
		if property.Type == "string" {
			part = string(encode(part))
		}
		if value.Subtype == "" {
			part = string(encode(property.Name)) + ": " + part // as JSON, in which redaction finds a password
		}
		parts = append(parts, part)
	}
	if value.Subtype == "array" {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
