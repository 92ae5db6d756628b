package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"proofrig/internal/expr"
	"proofrig/internal/textfile"
)

const maxServices = 100

// Registries lists the names in egress.install that stand for a tool's setting.
func Registries() []string { return []string{"go", "npm", "pip", "cargo", "maven"} }

// isName reports whether text starts with a letter or digit, and goes on with
// those and the given punctuation.
func isName(text, punctuation string, longest int) bool {
	for i, c := range text {
		if !unicode.IsLetter(c) && !unicode.IsDigit(c) && (i == 0 || !strings.ContainsRune(punctuation, c)) {
			return false
		}
	}
	return text != "" && len(text) <= longest
}

func isASCIIName(text, punctuation string) bool {
	return isName(text, punctuation, 63) && utf8.RuneCountInString(text) == len(text)
}

func (c *checker) checkManifest() {
	m := c.proof.Manifest
	for _, tool := range m.Tools {
		if tool.Value != "" && !isASCIIName(tool.Value, "._+-") {
			c.problems.add(tool.Pos, fmt.Sprintf("%q is not the name of a program", tool.Value), "write the name that you type to run it, such as go or node")
		}
	}
	c.checkUses(slices.Concat(m.Install.uses, m.Build.uses), nil)
	for _, check := range m.Checks {
		c.checkUses(check.Value.uses, nil)
	}
	c.checkRootImage()
	c.checkAccess()
	c.checkGuard()
	c.checkAgent()
	c.checkSources()
	if len(m.Services) > maxServices {
		c.problems.add(m.at("services"), fmt.Sprintf("there are more than %d services", maxServices), "keep those that the criteria need")
		return
	}
	c.checkPreview()
	needs := m.needs()
	for _, entry := range m.Services {
		c.checkService(entry)
		if reaches(needs, entry.Name, entry.Name) {
			c.problems.add(entry.Value.at("needs"), entry.Name+" ends up needing itself", "remove one of the needs in the cycle")
		}
	}
}

func (c *checker) checkService(entry Entry[Service]) {
	s := entry.Value
	if !isASCIIName(entry.Name, "_-") || strings.EqualFold(entry.Name, "localhost") || !unicode.IsLetter(rune(entry.Name[0])) {
		c.problems.add(entry.Pos, fmt.Sprintf("%q cannot be the name of a service", entry.Name),
			"it is a host name: start with a letter, and use letters, digits, - and _")
	}
	if !c.checkKind(s) || !c.checkUse(s) {
		return
	}
	refuseMisplaced[Service](&c.problems, s.Place, string(s.Kind()), "service")
	refuseMisplaced[Ready](&c.problems, s.Ready.Place, string(s.Kind()), "service")
	exactlyOne(&c.problems, s.Place, true, "port", "ports")
	exactlyOne(&c.problems, s.Place, true, "migrations", "migrate")
	if len(slices.Compact(slices.Sorted(slices.Values(s.Ports)))) < len(s.Ports) {
		c.problems.add(s.at("ports"), "a port is listed twice", "list each once")
	}
	if s.Lazy && len(s.AllPorts()) == 0 {
		c.problems.add(s.at("lazy"), "a lazy service starts when it is called, and this one has no port", "give it a port, or remove lazy")
	}
	if s.Ready.Has("http") && (len(s.AllPorts()) == 0 || !strings.HasPrefix(s.Ready.HTTP.Value, "/")) {
		c.problems.add(s.Ready.at("http"), "ready.http needs a path that starts with /, and a port", "write port: 8080 and ready: {http: /healthz}")
	}
	for _, key := range []string{"env", "dir"} {
		if s.Kind().Backing() && !s.Kind().Simulated() && s.Has(key) && !s.Has("migrate") && (key == "dir" || !s.HasImage()) {
			c.problems.add(s.at(key), key+" on a database is for its migrate command, and there is none", "remove it; database: and user: set the names")
		}
	}
	names := c.proof.Manifest.Services.Names()
	for _, need := range s.Needs {
		if need.Value != "" && !slices.Contains(names, need.Value) {
			c.problems.add(need.Pos, "there is no service "+need.Value, Suggest(need.Value, names))
		}
	}
	c.checkPaths(s)
	uses := slices.Concat(s.Run.uses, s.Job.uses, s.Migrate.uses, s.Ready.Run.uses, c.checkEnv(s.Env), c.checkImage(s))
	for i := range s.Files {
		uses = append(uses, c.loadContent(&s.Files[i].Value)...)
	}
	c.checkUses(uses, []string{"services", "secrets"})
	c.checkRoutes(s.Routes, nil)
}

func (c *checker) checkUse(s Service) bool {
	known := []string{string(Postgres), string(MySQL), string(Redis), string(NATS), string(Mail), string(Stub)}
	switch use := s.Use.Value; {
	case !s.Has("use"), slices.Contains(known, use):
		return true
	case use != "":
		c.problems.add(s.Use.Pos, "there is no backing service "+use, Suggest(use, known))
	}
	return false
}

func (c *checker) checkEnv(env Table[Template]) (uses []use) {
	for _, variable := range env {
		if variable.Name == "" || strings.ContainsAny(variable.Name, "= \t\n\x00") {
			c.problems.add(variable.Pos, fmt.Sprintf("%q cannot be the name of a variable", variable.Name), "write NAME: value")
		}
		uses = append(uses, variable.Value.uses...)
	}
	return uses
}

func (c *checker) checkPaths(s Service) {
	c.checkInside(s.Migrations)
	if !path.IsAbs(s.Dir.Value) {
		c.checkInside(s.Dir)
	}
	for _, seed := range s.Seed {
		if extension := strings.ToLower(path.Ext(seed.Value)); c.checkFile(seed) && extension != ".sql" && extension != ".csv" {
			c.problems.add(seed.Pos, "a seed must be a .sql or .csv file", "name it after what it holds")
		}
	}
	for _, volume := range s.Volumes {
		if target := volume.Value; target.Value != "" && (!path.IsAbs(target.Value) || s.reserves(target.Value)) {
			c.problems.add(target.Pos, "a volume needs an absolute path outside the system's folders", "write one such as /data")
		}
	}
	for _, file := range s.Files {
		if path.IsAbs(file.Name) && s.reserves(file.Name) {
			c.problems.add(file.Pos, file.Name+" is among the system's folders, which are read-only", "put it under /etc or /data, or beside the app")
		}
	}
}

func isSystemPath(absolute string) bool {
	top, _, _ := strings.Cut(path.Clean(absolute)[1:], "/")
	return slices.Contains([]string{"", "usr", "bin", "sbin", "lib", "lib64", "proc", "dev"}, top)
}

func (c *checker) checkInside(relative Text) bool {
	if relative.Value == "" {
		return false
	}
	if !staysInside(c.proof.Dir, relative.Value) {
		c.problems.add(relative.Pos, relative.Value+" leads out of the repository", "write a path relative to the manifest")
		return false
	}
	return true
}

func (c *checker) checkFile(relative Text) bool {
	if !c.checkInside(relative) {
		return false
	}
	_, found := c.proof.Files[c.proof.Path(relative.Value)]
	if !found {
		c.problems.add(relative.Pos, "there is no proof file "+relative.Value, "write a path relative to the manifest, to a file that git does not ignore")
	}
	return found
}

// loadContent reads a {from: FILE} as the template that it stands for.
func (c *checker) loadContent(content *Content) []use {
	if !c.checkFile(content.From) {
		return content.Text.uses
	}
	name := c.proof.Path(content.From.Value)
	data := textfile.CleanIfText(c.proof.Files[name].Data)
	a := anchor{start: Pos{name, 1, 1}, text: string(data), margin: 1}
	parsed, err := expr.ParseTemplate(a.text)
	if err != nil {
		c.problems.syntax(a, err)
		return nil
	}
	content.Text = Template{parsed, a.start, a.uses(parsed.Names())}
	return content.Text.uses
}
