package seen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/sqltext"
)

// Quote picks the events that best explain why an expression did not hold: those
// of the kind that it looked at, then trouble and the steps, then what the failing step
// set off, then the latest. It
// returns nothing if the steps are all that happened.
func Quote(timeline []record.Event, expression string) []record.Event {
	const most = 14
	wanted := map[record.EventKind]bool{}
	for kind, event := range map[Kind]record.EventKind{
		Logs: record.EventLog, Requests: record.EventRequest, Queries: record.EventQuery, Commands: record.EventCommand, Mails: record.EventMail,
		Egresses: record.EventEgress, Spans: record.EventSpan, Locks: record.EventLock, Unread: record.EventTraffic,
	} {
		wanted[event] = strings.Contains(expression, "seen."+string(kind))
	}
	// A finding quotes the logs by themselves, and a client's greetings explain nothing.
	events := fold(slices.DeleteFunc(slices.Clone(timeline), func(e record.Event) bool {
		name, _, _ := strings.Cut(e.Text, " ")
		greeting := e.Kind == record.EventCommand && slices.Contains([]string{"HELLO", "CLIENT", "INFO", "PING", "COMMAND"}, name)
		return (e.Kind == record.EventLog || greeting) && !wanted[e.Kind]
	}))
	if !slices.ContainsFunc(events, func(e record.Event) bool { return e.Kind != record.EventStep }) {
		return nil
	}
	failing := slices.IndexFunc(events, func(e record.Event) bool { return e.Kind == record.EventStep && e.Trouble })
	rank := func(i int, e record.Event) int {
		writes := e.Kind == record.EventQuery && sqltext.Writes(e.Text)
		switch {
		case e.Kind == record.EventStep && e.Trouble:
			return 5
		case wanted[e.Kind], writes && strings.Contains(expression, "seen.changes"):
			return 4
		case e.Trouble, e.Kind == record.EventStep:
			return 3
		case failing >= 0 && i > failing:
			return 2
		case writes, e.Kind == record.EventRequest, e.Kind == record.EventMail:
			return 1
		default:
			return 0
		}
	}
	order, ranks := make([]int, len(events)), make([]int, len(events))
	for i, event := range events {
		order[i], ranks[i] = i, rank(i, event)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(ranks[b]-ranks[a], b-a) })
	var quoted []record.Event
	chosen := append(slices.Sorted(slices.Values(order[:min(most, len(order))])), len(events))
	for n, i := range chosen[:len(chosen)-1] {
		if quoted = append(quoted, events[i]); chosen[n+1] > i+1 {
			quoted[n].Result = strings.TrimSpace(fmt.Sprintf("%s (then %d more events)", quoted[n].Result, chosen[n+1]-i-1))
		}
	}
	return quoted
}

// fold shows the first two of what recurs within a step, and counts the rest.
func fold(events []record.Event) (folded []record.Event) {
	const shown = 2
	type key struct {
		kind           record.EventKind
		from, to, text string
		trouble        bool
	}
	places, more := map[key][]int{}, map[int]int{}
	for _, e := range events {
		k := key{e.Kind, e.From, e.To, e.Text, e.Trouble}
		switch e.Kind {
		case record.EventStep:
			clear(places)
		case record.EventQuery, record.EventCommand:
			k.text, _, _ = strings.Cut(e.Text, record.Parameters)
			k.text = sqltext.Shape(k.text)
		}
		if len(places[k]) == shown {
			more[places[k][shown-1]]++
			continue
		}
		places[k], folded = append(places[k], len(folded)), append(folded, e)
	}
	for i, count := range more {
		folded[i].Result = strings.TrimSpace(fmt.Sprintf("%s (and %d more like it)", folded[i].Result, count))
	}
	return folded
}
