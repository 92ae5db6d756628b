package compose

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"proofrig/internal/textfile"
)

// Limits on variables, which can double at every line.
const (
	maxExpanded   = 16 << 20
	maxReferences = 200
	maxValueLines = 1000
	maxEnvFile    = 1 << 20
)

const giveValue = "give it a value under compose.env in the manifest, or in the file that compose.env_file names; the host's variables are never read"

// variables are what a project's files are filled in with.
type variables struct{ values map[string]string }

// variables reads a project's env files, or else its .env. fixed wins over them.
func (r *reader) variables(dir string, files []Text, fixed map[string]string) *variables {
	// PWD makes the common ${PWD}/folder a path in the project.
	v := &variables{map[string]string{"PWD": ".", "COMPOSE_PROJECT_NAME": "proofrig"}}
	optional := len(files) == 0
	if optional {
		files = []Text{{Value: path.Join(dir, ".env")}}
	}
	maps.Copy(v.values, fixed)
	for _, file := range files {
		data, _, found := r.read(file.Value)
		if !found && !optional {
			r.missing(file, "name a file of test values that is part of the repository")
		}
		for _, variable := range r.dotenv(file.Value, data, fixed, v.values) {
			if variable.Name == "COMPOSE_FILE" && r.Override && r.vars == nil && variable.Value.Value != path.Base(r.Files[0].Value) {
				r.note(variable.Value.Pos, "COMPOSE_FILE has no effect: the manifest says which files are read", "list them there, as compose: [FILE, FILE]")
			}
			if _, isFixed := fixed[variable.Name]; !isFixed {
				v.values[variable.Name] = variable.Value.Value
			}
		}
	}
	return v
}

// A lookup gives the values of variables for one piece of text.
type lookup struct {
	r      *reader
	scopes []map[string]string
	missed []string
}

func (l *lookup) get(name string) (string, bool) {
	for _, scope := range l.scopes {
		if value, ok := scope[name]; ok {
			if l.r.expanded += len(value); l.r.expanded > maxExpanded {
				return "", true
			}
			return value, true
		}
	}
	l.missed = append(l.missed, name)
	return "", false
}

// issues explains what came of filling in text.
func (l *lookup) issues(at Pos, text string, err error) (issues []Issue) {
	if required, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		return []Issue{{Pos: at, Message: required.Error(), Hint: giveValue}}
	}
	if _, ok := errors.AsType[*template.InvalidTemplateError](err); ok {
		return []Issue{{Pos: at, Message: "this holds a ${ that is no variable", Hint: "write ${NAME} or ${NAME:-default}, or $$ for a dollar sign"}}
	}
	if err != nil {
		return []Issue{{Pos: at, Message: "this line is not NAME=value", Hint: "close any quotes, and start a comment with #"}}
	}
	if l.r.expanded > maxExpanded && strings.Contains(text, "$") {
		return []Issue{{Pos: at, Message: fmt.Sprintf("the variables expand to more than %d MiB", maxExpanded>>20), Hint: "look for ones that repeat one another"}}
	}
	text = strings.ReplaceAll(text, "$$", "")
	for _, name := range l.missed {
		if strings.Contains(text, "${"+name+"}") || strings.Contains(text, "$"+name) {
			issues = append(issues, Issue{Pos: at, Message: name + " is not set, and is taken as empty", Hint: giveValue, Note: true})
		}
	}
	return issues
}

// unreadable says why text is not handed to compose-go, whose time grows with the square of the references.
func unreadable(at Pos, text string) []Issue {
	switch {
	case strings.ContainsRune(text, 0):
		return []Issue{{Pos: at, Message: "text cannot hold a NUL character", Hint: "remove it; if the file is UTF-16, save it as UTF-8"}}
	case strings.Count(text, "${") > maxReferences:
		return []Issue{{Pos: at, Message: fmt.Sprintf("one value has more than %d variables", maxReferences), Hint: "move the text into a file"}}
	}
	return nil
}

func (r *reader) interpolate(n *node, text string) {
	if issues := unreadable(n.at, text); issues != nil {
		n.issues = append(n.issues, issues...)
		return
	}
	if n.text = text; strings.Contains(text, "$") {
		l := &lookup{r: r, scopes: []map[string]string{n.vars.values}}
		var err error
		n.text, err = template.Substitute(text, l.get)
		n.issues = append(n.issues, l.issues(n.at, text, err)...)
	}
}

// dotenv reads an env file a statement at a time, so that each has a place.
// In references, first wins over the file's own variables, and those over last.
func (r *reader) dotenv(name string, data []byte, first, last map[string]string) (all []Variable) {
	if r.work += fileWork/10 + len(data)/64; r.work > maxWork {
		return nil
	}
	if len(data) > maxEnvFile {
		r.fail(Pos{name, 1, 1}, fmt.Sprintf("the file is larger than %d MiB", maxEnvFile>>20), "keep only variables in it")
		return nil
	}
	own := map[string]string{}
	lines := strings.SplitAfter(string(textfile.Clean(data))+"\n", "\n")
	opening := regexp.MustCompile(`^[^=:#]*[=:][ \t]*["']`)
	for i := 0; i < len(lines); i++ {
		at, statement := Pos{name, i + 1, 1}, lines[i]
		if start := opening.FindString(statement); start != "" {
			length := quotedLines(lines[i:], len(start))
			statement, i = strings.Join(lines[i:i+length], ""), i+length-1
		}
		l := &lookup{r: r, scopes: []map[string]string{first, own, last}}
		var values map[string]string
		issues := unreadable(at, statement)
		if issues == nil {
			var err error
			values, err = dotenv.UnmarshalWithLookup(statement, l.get)
			issues = l.issues(at, statement, err)
		}
		if r.project.Issues = append(r.project.Issues, issues...); r.expanded > maxExpanded {
			return all
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			r.checkVariable(at, statement, key, values[key])
			own[key], all = values[key], append(all, Variable{key, Text{values[key], at}})
		}
	}
	return all
}

// checkVariable tells of what an editor has done to a line of an env file.
func (r *reader) checkVariable(at Pos, statement, name, value string) {
	_, written, _ := strings.Cut(statement, "=")
	switch {
	case !utf8.ValidString(statement) && (!utf8.ValidString(value) || strings.ContainsRune(value, utf8.RuneError)):
		r.fail(at, "the value of "+name+" is not UTF-8", "save the file as UTF-8")
	case textfile.InCurlyQuotes(value) && strings.HasPrefix(strings.TrimSpace(written), value):
		r.note(at, "the curly quotes are part of the value of "+name+", as they are in Compose", `write straight ones: "`)
	}
}

// quotedLines counts the lines of a value whose opening quote is just before start.
func quotedLines(lines []string, start int) int {
	quote := lines[0][start-1]
	for n, line := range lines[:min(len(lines), maxValueLines)] {
		for i := start; i < len(line); i++ {
			switch line[i] {
			case quote:
				return n + 1
			case '\\':
				i++
			}
		}
		start = 0
	}
	return 1
}

// environment gives a service's env files, and then its own variables.
func (r *reader) environment(service *node) []Variable {
	var all []Variable
	own, earlier := r.assignments(service.get("environment")), map[string]string{}
	for _, entry := range r.list(service.get("env_file")) {
		first := valuesOf(own)
		maps.Copy(first, entry.vars.values)
		for _, variable := range r.envFile(entry, first, earlier) {
			earlier[variable.Name], all = variable.Value.Value, append(all, variable)
		}
	}
	var env []Variable
	places := map[string]int{}
	for _, variable := range append(all, own...) {
		if i, seen := places[variable.Name]; seen {
			env[i] = variable
		} else {
			places[variable.Name], env = len(env), append(env, variable)
		}
	}
	return env
}

func (r *reader) envFile(entry *node, first, earlier map[string]string) (all []Variable) {
	name, required := entry, true
	if entry.is(table) {
		r.known(entry, "path required format")
		if name, required = entry.get("path"), entry.get("required") == nil || entry.get("required").says(); name == nil {
			r.fail(entry.at, "path is missing", "name the file")
			return nil
		}
	}
	file, ok := r.file(name)
	if !ok {
		return nil
	}
	files := []Text{file}
	if len(r.EnvFiles) > 0 && file.Value == path.Join(path.Dir(r.Files[0].Value), ".env") {
		files = r.EnvFiles
	}
	for _, file := range files {
		switch data, _, found := r.read(file.Value); {
		case !found && required:
			r.missing(file, "commit it with test values, or mark it required: false; for .env, name a stand-in such as .env.example as compose.env_file in the manifest")
		case !found:
			r.note(file.Pos, file.Value+" is missing or ignored by git, so its variables are not set", "give those that the service needs under its env in the manifest")
		case entry.get("format").value() == "raw":
			all = append(all, rawVariables(file.Value, data)...)
		default:
			all = append(all, r.dotenv(file.Value, data, first, earlier)...)
		}
	}
	return all
}

func valuesOf(variables []Variable) map[string]string {
	values := map[string]string{}
	for _, variable := range variables {
		values[variable.Name] = variable.Value.Value
	}
	return values
}

func rawVariables(name string, data []byte) (all []Variable) {
	for i, line := range strings.Split(string(textfile.Clean(data)), "\n") {
		if key, value, found := strings.Cut(strings.TrimLeft(line, " \t"), "="); found && !strings.HasPrefix(key, "#") {
			all = append(all, Variable{key, Text{value, Pos{name, i + 1, 1}}})
		}
	}
	return all
}

// assignments reads a table of variables. One with no value takes the project's.
func (r *reader) assignments(n *node) (all []Variable) {
	for _, item := range r.table(n) {
		if !item.is(null) {
			all = append(all, Variable{item.key.Value, Text{r.text(item).Value, item.at}})
		} else if value, ok := item.vars.values[item.key.Value]; ok {
			all = append(all, Variable{item.key.Value, Text{value, item.key.Pos}})
		} else {
			r.note(item.key.Pos, item.key.Value+" has no value, and is left unset", giveValue)
		}
	}
	return all
}
