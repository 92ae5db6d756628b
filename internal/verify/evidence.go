package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"proofrig/internal/environment"
	"proofrig/internal/expr"
	"proofrig/internal/logbuf"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/seen"
)

// How much of an attempt the record holds.
const (
	recordedEvents = 300
	recordedRows   = 50
	recordedValue  = 1 << 10
)

// keepChanges records the rows that an attempt's steps have changed.
func keepChanges(ctx context.Context, env *environment.Env, a *record.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	changed := env.Changed(ctx)
	for _, service := range slices.Sorted(maps.Keys(changed)) {
		for _, table := range changed[service] {
			if changes, some := describeChanges(service, table); some {
				a.Changes = append(a.Changes, changes)
			}
		}
	}
}

func describeChanges(service string, table *seen.Table) (changes record.TableChanges, some bool) {
	net := table.Net()
	changes = record.TableChanges{Service: service, Table: table.Name, Columns: table.Columns}
	if changes.Omitted = len(net.Inserted) + len(net.Updated) + len(net.Deleted); changes.Omitted == 0 || table.Gap != "" {
		return changes, changes.Omitted > 0
	}
	for _, row := range net.Inserted[:min(len(net.Inserted), recordedRows)] {
		changes.Inserted = append(changes.Inserted, describeRow(row))
	}
	for _, update := range net.Updated[:min(len(net.Updated), recordedRows)] {
		changes.Updated = append(changes.Updated, record.RowUpdate{Before: describeRow(update.Before), After: describeRow(update.After)})
	}
	for _, row := range net.Deleted[:min(len(net.Deleted), recordedRows)] {
		changes.Deleted = append(changes.Deleted, describeRow(row))
	}
	changes.Omitted -= len(changes.Inserted) + len(changes.Updated) + len(changes.Deleted)
	return changes, true
}

func describeRow(row *expr.Map) record.Values {
	values := record.Values{}
	for column, value := range row.All() {
		if text := expr.Text(value); len(text) > recordedValue {
			value = expr.String(expr.Cut(text, recordedValue))
		}
		values[column] = json.RawMessage(expr.JSON(value))
	}
	return values
}

// keepTimeline records an attempt's timeline, and quotes it in the failure. One
// too long for the record is stored whole with store.
func (r *run) keepTimeline(env *environment.Env, a *record.Attempt, store storer) {
	events := env.Timeline()
	a.Totals = map[record.EventKind]int{}
	for _, event := range events {
		a.Totals[event.Kind]++
	}
	if a.Trace, a.Timeline = env.Trace(), events; a.Failure != nil {
		a.Failure.Timeline = seen.Quote(events, a.Failure.Expression)
	}
	if len(events) <= recordedEvents {
		return
	}
	a.Timeline, a.Omitted = nil, 0
	for i, event := range events {
		if i < recordedEvents/3 || i >= len(events)-2*recordedEvents/3 || event.Kind == record.EventStep && len(a.Timeline) < recordedEvents {
			a.Timeline = append(a.Timeline, event)
		} else {
			a.Omitted++
		}
	}
	// Redaction is slow, and no one reads further than this.
	const stored = 5000
	var text strings.Builder
	for i, event := range events {
		if i < stored/2 || i >= len(events)-stored/2 {
			redact.Statement(r.redactor, &event)
			fmt.Fprintf(&text, "%10.2f ms  %-8s %s\n", event.At, event.Kind, strings.ReplaceAll(event.String(), "\n", `\n`))
		} else if i == stored/2 {
			fmt.Fprintf(&text, "[%d events left out]\n", len(events)-stored)
		}
	}
	a.TimelineFile = store([]byte(text.String()), ".txt", "timeline")
}

// A storer keeps a file in the bundle, and returns its path there.
type storer func(data []byte, extension, name string) string

// store returns the storer for a folder of a revision's.
func (r *run) store(v *revision, folder ...string) storer {
	return func(data []byte, extension, name string) string {
		if v.unrecorded {
			return ""
		}
		return r.bundle.Artifact(data, extension, slices.Concat([]string{v.Name}, folder, []string{name})...)
	}
}

func storeLogs(env *environment.Env, store storer) (paths []string) {
	logs := env.Logs()
	for _, service := range slices.Sorted(maps.Keys(logs)) {
		if data, _ := logs[service].Bytes(); len(data) > 0 {
			paths = append(paths, store(data, ".log", service))
		}
	}
	return paths
}

// lastLines quotes what each service has written since its offset.
func lastLines(env *environment.Env, offsets map[string]int64) (lines []string) {
	const each, searched = 8, 300
	time.Sleep(30 * time.Millisecond) // a service often logs just after it answers
	logs := env.Logs()
	for _, service := range slices.Sorted(maps.Keys(logs)) {
		for _, line := range excerpt(logbuf.Last(logs[service].Since(offsets[service]), searched), each) {
			lines = append(lines, service+" | "+line)
		}
	}
	return lines
}

// excerpt gives the last lines. A stack trace may have pushed out the line that says
// what went wrong, so the latest like that comes first.
func excerpt(lines []string, most int) []string {
	start := max(0, len(lines)-most)
	trouble := regexp.MustCompile(`^\S.*(\w(Error|Exception)\b|\b(panic|FATAL|ERROR)\b)|^(panic|Error|FATAL|ERROR)\b`)
	if slices.ContainsFunc(lines[start:], trouble.MatchString) {
		return lines[start:]
	}
	for i := start - 1; i >= 0; i-- {
		if trouble.MatchString(lines[i]) {
			rest := start + 3
			return slices.Concat(lines[i:i+2], []string{fmt.Sprintf("[%d lines left out]", rest-i-2)}, lines[rest:])
		}
	}
	return lines[start:]
}
