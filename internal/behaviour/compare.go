package behaviour

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/expr"
	"proofrig/internal/record"
)

// A Difference is one way in which the head's behaviour is not the base's.
type Difference struct {
	// Place is a step, or the attempt's effects.
	Place string
	Text  string
	// Unconfirmed is for the caller to set, if it had too few runs to tell this from noise.
	Unconfirmed bool
}

// Compare takes one or more runs of each revision. Whatever differs between two
// runs of one revision is noise. hidden says which paths' values must not be shown.
func Compare(base, head []*Facts, hidden func(path string) bool) (found []Difference) {
	b, h := base[0], head[0]
	all := slices.Concat(base, head)
	// Effects can be compared only if both got as far, and values only if both were right.
	sameLength := !slices.ContainsFunc(all, func(f *Facts) bool { return f.steps != h.steps })
	bothRight := !slices.ContainsFunc(all, func(f *Facts) bool { return !f.passed })
	index, told := regexp.MustCompile(`\[\d+\]`), map[Difference]bool{}
	for _, key := range slices.Concat(h.order, b.order) {
		was, is := b.values[key], h.values[key]
		switch {
		case was == is, !steady(base, key), !steady(head, key), judged(all, key, was != "" && is != ""):
			continue
		case key.place == effects && !sameLength:
			continue
		case key.place != effects && slices.ContainsFunc(all, func(f *Facts) bool { return !f.reached[key.place] }):
			continue
		case !bothRight && (was != "" && is != "" || was == present || is == present && key.place != effects):
			continue // it follows from the fix
		case inNewItem(b, h, key):
			continue
		}
		// What is so of every item of a list is said once.
		if once := (Difference{Place: key.place, Text: index.ReplaceAllString(cmp.Or(key.name, key.path), "[]")}); !told[once] {
			told[once], found = true, append(found, Difference{Place: key.place, Text: describe(key, was, is, hidden(index.ReplaceAllString(key.path, "")))})
		}
	}
	if sameLength {
		found = append(found, surges(base, head)...)
	}
	return found
}

func steady(runs []*Facts, key fact) bool {
	return !slices.ContainsFunc(runs, func(f *Facts) bool { return f.values[key] != runs[0].values[key] })
}

// judged reports whether an expectation names a value, or failed over anything that holds it.
func judged(runs []*Facts, key fact, inBoth bool) bool {
	return slices.ContainsFunc(runs, func(f *Facts) bool {
		return (inBoth || key.name != "") && slices.Contains(f.looked[key.place], key.path) || slices.ContainsFunc(f.unmet[key.place], func(path string) bool {
			rest, holds := strings.CutPrefix(key.path, path)
			return holds && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
	})
}

// inNewItem reports a part of a list's item that only one side has. The list's size tells of it.
func inNewItem(b, h *Facts, key fact) bool {
	end := strings.LastIndexByte(key.path, ']')
	if end < 0 {
		return false
	}
	has := func(f *Facts) bool {
		return slices.ContainsFunc(f.order, func(other fact) bool {
			return other.place == key.place && strings.HasPrefix(other.path, key.path[:end+1])
		})
	}
	return !has(b) || !has(h)
}

func describe(key fact, was, is string, hidden bool) string {
	name := strings.TrimPrefix(cmp.Or(key.name, key.path), "seen.changes.")
	was, is = excerpts(was, is)
	switch {
	case hidden && was != "" && is != "":
		return key.path + " has changed"
	case hidden && is != "":
		return key.path + " is new"
	case hidden:
		return key.path + " is gone"
	case is == present:
		return name + " is new"
	case was == present:
		return name + " is gone"
	case key.name != "":
		return fmt.Sprintf("%s: %s on the base, %s now", name, cmp.Or(was, "none"), cmp.Or(is, "none"))
	case was == "":
		return fmt.Sprintf("%s is new: %s", name, is)
	case is == "":
		return fmt.Sprintf("%s is gone; it was %s", name, was)
	default:
		return fmt.Sprintf("%s was %s, and is %s", name, was, is)
	}
}

// excerpts shortens two long values to where they begin to differ.
func excerpts(was, is string) (string, string) {
	const context = 20
	a, b := []rune(was), []rune(is)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same > context && max(len(a), len(b)) > shortText {
		was, is = "…"+string(a[same-context:]), "…"+string(b[same-context:])
	}
	return expr.Cut(was, shortText), expr.Cut(is, shortText)
}

// surges reports several times as many queries or commands. Smaller differences
// come from pools and polls.
func surges(base, head []*Facts) (found []Difference) {
	const factor, least = 3, 10
	for _, kind := range []record.EventKind{record.EventQuery, record.EventCommand} {
		byTotal := func(a, b *Facts) int { return a.totals[kind] - b.totals[kind] }
		was, is := slices.MaxFunc(base, byTotal).totals[kind], slices.MinFunc(head, byTotal).totals[kind]
		if is >= was*factor && is >= was+least {
			name := map[record.EventKind]string{record.EventQuery: "queries", record.EventCommand: "Redis commands"}[kind]
			found = append(found, Difference{Place: effects, Text: fmt.Sprintf("%s: %d on the base, %d now", name, was, is)})
		}
	}
	return found
}
