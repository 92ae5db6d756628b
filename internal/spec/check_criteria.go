package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/expr"
)

// Limits on one criterion.
const (
	maxCases = 1000
	// maxAttempts bounds its cases times its repeat, each of which is a fork.
	maxAttempts = 10_000
	// maxVariables bounds how often it sets one, with setup.
	maxVariables = 2000
)

func (c *checker) checkCriteria() {
	setup := walk{checker: c}
	saved := setup.steps(c.proof.Manifest.Setup, nil)
	c.proof.noteUses(setup.needs, false)
	firstAt := map[string]Pos{}
	for i := range c.proof.Criteria {
		criterion := &c.proof.Criteria[i]
		id := criterion.ID
		if first, taken := firstAt[id.Value]; taken && id.Value != "" {
			c.problems.add(id.Pos, fmt.Sprintf("duplicate id %s; the first is at %s", id.Value, first), "give each criterion its own id")
		} else {
			firstAt[id.Value] = id.Pos
		}
		c.checkCriterion(criterion, saved)
	}
	// A flow that no one calls has no variables to be checked against.
	for name, flow := range c.proof.Flows {
		unused := walk{checker: c, calling: []string{name}, anyVariable: true}
		unused.steps(flow.Steps, nil)
	}
}

func (c *checker) checkCriterion(criterion *Criterion, names []string) {
	if id := criterion.ID; id.Value != "" && !isName(id.Value, "._-", 100) {
		c.problems.add(id.Pos, fmt.Sprintf("%q cannot be an id", id.Value), "use up to 100 letters, digits, dots, dashes and underscores")
	}
	exactlyOne(&c.problems, criterion.Place, true, "skip", "pending")
	for _, reason := range []Text{criterion.Skip, criterion.Pending} {
		if slices.Contains([]string{"true", "false", "yes", "no"}, strings.ToLower(reason.Value)) {
			c.problems.add(reason.Pos, "this takes a reason, not "+reason.Value, "say why, or remove the key")
		}
	}
	c.checkReach(criterion)
	draws := c.draws
	names = slices.Concat(names, c.checkCases(criterion, names))
	for _, variable := range criterion.Vars {
		if c.crowded(names, variable.Pos) {
			return
		}
		c.checkUses(variable.Value.uses, inputs(names))
		names = append(names, c.define(variable.Name, variable.Pos))
	}
	w := walk{checker: c, inCriterion: true}
	for _, stub := range criterion.Routes {
		if service, _ := c.proof.Manifest.Services.Get(stub.Name); service.Kind() != Stub && !c.proof.Manifest.damaged {
			c.problems.add(stub.Pos, "there is no stub "+stub.Name, "name a service of the manifest that has use: stub")
		}
		w.depends = append(w.depends, c.checkRoutes(stub.Value, names)...)
	}
	names = w.steps(criterion.Given, names)
	w.judges = false
	w.steps(criterion.Steps, names)
	if !w.judges && !criterion.damaged && criterion.Has("steps") {
		c.problems.add(criterion.at("steps"), fmt.Sprintf("criterion %s has no expectation, so it would show nothing", criterion.ID.Value),
			"add expect: to one of its steps")
	}
	criterion.Browses, criterion.Draws, criterion.NeedsBase = len(w.tabs) > 0, c.draws > draws, w.needsBase || criterion.From.Value == BaseRevision
	c.noteCriterionUses(criterion, w.needs)
	sum := sha256.Sum256([]byte(criterion.Fingerprint + strings.Join(w.depends, "\n")))
	criterion.Fingerprint, criterion.Races = hex.EncodeToString(sum[:]), w.races || criterion.Repeat > 1
}

// checkCases returns the variables that every case has.
func (c *checker) checkCases(criterion *Criterion, outer []string) []string {
	if criterion.Has("cases") && len(criterion.Cases) == 0 || len(criterion.Cases) > maxCases {
		c.problems.add(criterion.at("cases"), fmt.Sprintf("cases needs 1 to %d rows", maxCases), "add or remove rows, or remove the key")
	}
	if attempts := len(criterion.Cases) * criterion.Repeat; attempts > maxAttempts {
		c.problems.add(criterion.at("repeat"), fmt.Sprintf("cases times repeat is %d, and may be %d", attempts, maxAttempts), "repeat fewer cases, in a criterion of their own")
	}
	var common []string
	for i, row := range criterion.Cases {
		var names []string
		for _, variable := range row {
			if c.crowded(names, variable.Pos) {
				return names
			}
			c.checkUses(variable.Value.uses, inputs(slices.Concat(outer, names)))
			names = append(names, c.define(variable.Name, variable.Pos))
		}
		if i == 0 {
			common = names
		}
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(names, name) })
	}
	return common
}

// crowded reports too many variables. Each use looks through them all.
func (c *checker) crowded(names []string, at Pos) bool {
	if len(names) >= maxVariables && !c.overcrowded {
		c.overcrowded = true
		c.problems.add(at, fmt.Sprintf("a criterion may set variables fewer than %d times", maxVariables), "keep the values in one map or list, or split the criterion")
	}
	return len(names) >= maxVariables
}

// inputs is the scope of a template: the variables, and what is always there.
func inputs(names []string) []string {
	return append(slices.Clip(names), "services", "secrets", "random")
}

// define checks the name of a new variable, and returns it.
func (c *checker) define(name string, at Pos) string {
	if c.variables[name] {
		return name
	}
	builtIn := expr.IsObservation(name) || slices.Contains([]string{"services", "random", "secrets", "base64"}, name)
	parsed, err := expr.Compile(name)
	switch {
	case builtIn:
		c.problems.add(at, fmt.Sprintf("the variable %s would hide the built-in name", name), "rename it, for example to my_"+name)
	case err != nil || len(parsed.Names()) != 1 || parsed.Names()[0].Path[0] != name:
		c.problems.add(at, fmt.Sprintf("%q cannot be the name of a variable", name), "use letters, digits and underscores, and no reserved word of CEL")
	default:
		c.variables[name] = true
	}
	return name
}

func (c *checker) checkUses(uses []use, names []string) {
	for _, u := range uses {
		switch name := u.path[0]; {
		case slices.Contains(names, name):
			switch name {
			case "services":
				c.checkServicePath(u)
			case "random":
				c.draws++
			case "secrets":
				c.checkSecretPath(u)
			case "seen":
				c.checkSeenPath(u)
			case "page":
				c.checkPagePath(u)
			}
		case name == "page":
			c.problems.add(u.pos, "page can be used only in the expect and save of a browser step", "to look at the tab again, write browser: []")
		case name == "seen":
			c.problems.add(u.pos, "seen can be used only in expect and save", "save what you need of it, and use that by name")
		case name == "secrets":
			c.problems.add(u.pos, "install, build and checks get no secrets", "their results are cached; a registry's credentials come from the host's own tool settings")
		case name == "random":
			c.problems.add(u.pos, "random cannot be used here", "draw the value in cases or vars, and use it by name")
		case name == "env":
			c.problems.add(u.pos, "unknown variable env", "the host's environment is never read; write the value itself")
		default:
			c.problems.add(u.pos, "unknown variable "+name, Suggest(name, slices.Compact(slices.Sorted(slices.Values(names)))))
		}
	}
}

func (c *checker) checkServicePath(u use) {
	services := c.proof.Manifest.Services
	if len(u.path) < 2 || c.proof.Manifest.damaged {
		return
	}
	service, found := services.Get(u.path[1])
	if !found {
		hint := Suggest(u.path[1], services.Names())
		if i := slices.IndexFunc(services, func(e Entry[Service]) bool { return strings.HasPrefix(e.Name, u.path[1]+"-") }); i >= 0 {
			hint = fmt.Sprintf("a name with a dash needs brackets: services[%q]", services[i].Name)
		}
		c.problems.add(u.pos, "there is no service "+u.path[1], hint)
	} else if len(u.path) > 2 && !service.damaged && !slices.Contains(service.Attributes(), u.path[2]) {
		c.problems.add(u.pos, fmt.Sprintf("services.%s has no %s", u.path[1], u.path[2]), Suggest(u.path[2], service.Attributes()))
	}
}
