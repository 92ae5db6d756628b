package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"proofrig/internal/expr"
)

// An Edit is one difference in what a manifest or a contract says.
type Edit struct {
	// Criterion is the id of the one that it is about, if any.
	Criterion string
	Text      string
}

// Revised is two sets of proof files, whose edits it explains.
type Revised struct {
	dir           string
	before, after Files
	// old and now hold every contract's criteria, by id.
	old, now map[string]placed
}

type placed struct {
	*outline
	file string
}

// Revise prepares to explain the edits to the manifest in dir and to its contracts.
func Revise(dir string, before, after Files) *Revised {
	criteria := func(files Files) map[string]placed {
		all := map[string]placed{}
		for _, contract := range parseContracts(dir, files, new(Problems)) {
			if contract.root != nil {
				for _, criterion := range contract.outline(contract.root, ".").get("criteria").items {
					all[criterion.get("id").text] = placed{criterion, contract.file}
				}
			}
		}
		return all
	}
	return &Revised{dir, before, after, criteria(before), criteria(after)}
}

// Edits lists what a file now says otherwise. It is not ok for a file that is
// neither the manifest nor a contract, or that is not valid YAML.
func (c *Revised) Edits(name string) (edits []Edit, ok bool) {
	if !IsContract(c.dir, name) && name != path.Join(c.dir, ManifestName) {
		return nil, false
	}
	old, oldOK := readOutline(c.before, name)
	now, nowOK := readOutline(c.after, name)
	if !oldOK || !nowOK {
		return nil, false
	}
	e := new(editor)
	if IsContract(c.dir, name) {
		c.criteria(e, name, old.get("criteria").items, now.get("criteria").items)
		for _, key := range []string{"criteria", "version"} {
			delete(old.fields, key)
			delete(now.fields, key)
		}
	}
	e.criterion = ""
	e.fields("", old, now)
	return e.edits, true
}

func (c *Revised) criteria(e *editor, name string, old, now []*outline) {
	body := func(criterion *outline) string {
		var parts []string
		for _, key := range slices.Sorted(slices.Values(criterion.keys)) {
			if key != "id" {
				parts = append(parts, key, criterion.fields[key].text)
			}
		}
		return strings.Join(parts, "\x00")
	}
	fresh := map[string]string{}
	for _, criterion := range now {
		if id := criterion.get("id").text; c.old[id].outline == nil {
			fresh[body(criterion)] = id
		}
	}
	told := map[string]bool{}
	for _, criterion := range old {
		e.criterion = criterion.get("id").text
		kept := c.now[e.criterion]
		if renamed := fresh[body(criterion)]; kept.outline == nil && renamed != "" && !told[renamed] {
			told[renamed] = true
			e.say("", "renamed to %s", renamed)
		} else if kept.outline == nil {
			e.say("", "removed%s", titleOf(criterion))
		} else if kept.file != name {
			e.say("", "moved to %s", kept.file)
		}
	}
	for _, criterion := range now {
		e.criterion = criterion.get("id").text
		was := c.old[e.criterion]
		if was.outline == nil && !told[e.criterion] {
			e.say("", "added%s", titleOf(criterion))
		} else if was.outline != nil {
			if was.file != name {
				e.say("", "moved from %s", was.file)
			}
			e.fields("", was.outline, criterion)
		}
	}
}

func titleOf(criterion *outline) string {
	if title := criterion.get("title").text; title != "" {
		return " (" + expr.Cut(title, 200) + ")"
	}
	return ""
}

// An editor gathers edits.
type editor struct {
	criterion string
	edits     []Edit
}

// say adds an edit at a place, which may be "".
func (e *editor) say(place, format string, args ...any) {
	text := strings.TrimSpace(place + " " + fmt.Sprintf(format, args...))
	if e.criterion != "" && place != "" {
		text = "criterion " + e.criterion + ": " + text
	} else if e.criterion != "" {
		text = "criterion " + e.criterion + " " + text
	}
	e.edits = append(e.edits, Edit{e.criterion, text})
}

func (e *editor) fields(place string, old, now *outline) {
	keys := slices.Clone(old.keys)
	for _, key := range now.keys {
		if old.fields[key] == nil {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		was, is := old.fields[key], now.fields[key]
		switch {
		case was == nil && is == nil, was != nil && is != nil && was.text == is.text:
		case slices.Contains([]string{"expect", "steps", "given", "setup", "cases"}, key) && (was == nil || was.isList) && (is == nil || is.isList):
			noun := map[string]string{"expect": "expectation", "steps": "step", "given": "given step", "setup": "setup step", "cases": "case"}[key]
			e.list(place, noun, old.get(key).items, now.get(key).items)
		case was == nil:
			e.say(place+key, "added: %s", is.short())
		case is == nil:
			e.say(place+key, "removed: %s", was.short())
		case was.fields != nil && is.fields != nil:
			e.fields(place+key+".", was, is)
		case place == "flows." && was.isList && is.isList:
			e.list("flow "+key+", ", "step", was.items, is.items)
		default:
			e.say(place+key, "changed from %s to %s", was.short(), is.short())
		}
	}
}

// list sets aside the items that are in both lists, and pairs the rest by their subjects.
func (e *editor) list(place, noun string, old, now []*outline) {
	before := len(e.edits)
	gone, fresh := lacking(old, now), lacking(now, old)
	for len(gone) > 0 {
		was := old[gone[0]]
		j := slices.IndexFunc(fresh[:min(len(fresh), 50)], func(j int) bool { return now[j].subject() == was.subject() })
		if j < 0 && len(fresh) >= len(gone) {
			j = 0
		}
		if gone = gone[1:]; j < 0 {
			e.say(place+noun, "removed: %s", was.short())
			continue
		}
		if is := now[fresh[j]]; was.fields != nil && is.fields != nil && noun != "case" {
			e.fields(fmt.Sprintf("%s%s %d (%s), ", place, noun, fresh[j]+1, expr.Cut(is.subject(), 60)), was, is)
		} else {
			e.say(place+noun, "changed from %s to %s", was.short(), is.short())
		}
		fresh = slices.Delete(fresh, j, j+1)
	}
	for _, j := range fresh {
		e.say(place+noun, "added: %s", now[j].short())
	}
	if len(e.edits) == before {
		e.say(place+noun+"s", "reordered")
	}
}
