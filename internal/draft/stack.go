package draft

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/shell"
)

// A stack is how the code of one language is built and started.
type stack struct {
	name, from string
	// image stands in for the tools where the host lacks them.
	tools          []string
	image          string
	install, build string
	egress         []string
	test, migrate  string
	processes      []process
	// dependencies is text in which the names of its libraries appear.
	dependencies string
	// prefix is what a bare program in a Procfile needs before it.
	prefix string
	// unfinished says what is left for the user to write.
	unfinished string
}

// A process is one thing to run.
type process struct {
	name, command, from string
	web, job            bool
	port                int
}

// findStack asks Node last, as other apps have a package.json for their assets.
func (d *drafter) findStack() *stack {
	var found []*stack
	for _, detect := range []func() *stack{d.golang, d.ruby, d.python, d.php, d.java, d.node} {
		if s := detect(); s != nil {
			found = append(found, s)
		}
	}
	if len(found) == 0 {
		return nil
	}
	chosen := found[max(0, slices.IndexFunc(found, func(s *stack) bool { return len(s.processes) > 0 }))]
	for _, s := range found {
		if s != chosen {
			d.guess("%s is not the app's; if it builds a part of it, add its tools and commands", s.from)
		}
	}
	return chosen
}

func (d *drafter) procfile(s *stack) (processes []process) {
	for _, line := range regexp.MustCompile(`(?m)^([\w-]+):[ \t]*(\S.*?)\s*$`).FindAllStringSubmatch(d.read("Procfile"), -1) {
		p := process{name: line[1], command: line[2], from: "Procfile", web: line[1] == "web", job: line[1] == "release"}
		if s != nil && s.prefix != "" {
			p.command = s.prefix + p.command
		}
		p.port = number(find(`(?:--port[ =]|-p |0\.0\.0\.0:|-b :|PORT:-)(\d+)`, p.command))
		processes = append(processes, p)
	}
	return processes
}

func (d *drafter) golang() *stack {
	if !d.has("go.mod") {
		return nil
	}
	module := d.read("go.mod")
	s := &stack{
		name: "a Go module", from: "go.mod", tools: []string{"go"}, image: "golang:" + cmp.Or(find(`(?m)^go (\d+\.\d+)`, module), "1"),
		test: "go test ./...", dependencies: regexp.MustCompile(`(?m)^.*// indirect$`).ReplaceAllString(module, ""),
	}
	if matches(`(?m)^require`, module) && !d.has("vendor/modules.txt") {
		s.install, s.egress = "go mod download", []string{"go"}
	}
	mains := map[string]string{}
	var dirs []string
	for _, name := range d.sources {
		if dir := path.Dir(name); path.Ext(name) == ".go" && matches(`(?m)^package main\b`, d.code[name]) && !matches(`(?m)^//go:build ignore`, d.code[name]) {
			if mains[dir] += d.code[name]; !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	var builds []string
	for _, dir := range dirs {
		name := strings.Replace(path.Base(dir), ".", "web", 1)
		web := matches(`ListenAndServe|http\.Serve|gin-gonic|labstack/echo|gofiber|go-chi`, mains[dir]) || matches(`^(api|server|web)$`, name) && dir != "."
		if !web && len(dirs) == 1 {
			match, _ := d.search(`ListenAndServe|http\.Server\{`)
			web = match != nil
		}
		if web || matches(`worker|consumer`, name) {
			builds = append(builds, shell.Join("go", "build", "-o", "bin/"+name, strings.TrimSuffix("./"+dir, "/.")))
			s.processes = append(s.processes, process{name: name, command: shell.Join("bin/" + name), from: "the main package in " + dir, web: web})
		}
	}
	if s.build = strings.Join(builds, " && "); len(dirs) > 0 && d.has("Procfile") {
		s.build, s.prefix = "go build -o bin/ ./...", "PATH=$PWD/bin:$PATH; "
	}
	return s
}

func (d *drafter) node() *stack {
	if !d.has("package.json") {
		return nil
	}
	var file struct {
		Main                          string
		Scripts                       map[string]string
		Dependencies, DevDependencies map[string]json.RawMessage
		Engines                       struct{ Node string }
	}
	if err := json.Unmarshal([]byte(d.read("package.json")), &file); err != nil {
		d.guess("package.json could not be read in full: %v", err)
	}
	manager, install := "npm", "npm install"
	switch {
	case d.has("pnpm-lock.yaml"):
		manager, install = "pnpm", "pnpm install --frozen-lockfile"
	case d.has("yarn.lock"):
		manager, install = "yarn", "yarn install"
	case d.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "npm ci"
	}
	version := cmp.Or(find(`^v?(\d+)`, d.read(".nvmrc")), find(`^[~^]?(\d+)`, file.Engines.Node), "lts")
	s := &stack{name: "a Node package", from: "package.json", tools: []string{"node", manager}, image: "node:" + version}
	if manager == "pnpm" && !d.Installed(manager) { // nor has the image
		manager, install, s.tools = "npm", "npx --yes "+install, []string{"node", "npm", "npx"}
	}
	for _, dependencies := range []map[string]json.RawMessage{file.Dependencies, file.DevDependencies} {
		for name := range dependencies {
			s.dependencies += `"` + name + `"` + "\n"
			s.install, s.egress = install, []string{"npm"}
		}
	}
	script := func(names ...string) string {
		for _, name := range names {
			if text := file.Scripts[name]; text != "" && !strings.Contains(text, "no test specified") {
				return manager + " run " + name
			}
		}
		return ""
	}
	s.build, s.test, s.migrate = script("build"), script("test"), script("migrate:deploy", "db:migrate", "migrate", "migration:run")
	for _, tool := range [][2]string{{"knex", "knex migrate:latest"}, {"sequelize-cli", "sequelize-cli db:migrate"}, {"node-pg-migrate", "node-pg-migrate up"}} {
		if s.migrate == "" && strings.Contains(s.dependencies, `"`+tool[0]+`"`) {
			s.migrate = "node_modules/.bin/" + tool[1]
		}
	}
	web := process{name: "web", command: script("start", "serve", "dev"), from: "the scripts in package.json", web: true}
	web.port = number(find(`(?:--port[ =]|-p |PORT=)(\d+)`, file.Scripts["start"]))
	if main := d.first(path.Clean(file.Main), "server.js", "server.mjs", "app.js", "index.js", "src/server.js", "src/index.js"); web.command == "" && strings.Contains(d.code[main], "listen(") {
		web.command, web.from = shell.Join("node", main), main
	}
	if web.command != "" {
		s.processes = append(s.processes, web)
	}
	if worker := script("worker", "start:worker"); worker != "" {
		s.processes = append(s.processes, process{name: "worker", command: worker, from: "the scripts in package.json"})
	}
	return s
}

func (d *drafter) ruby() *stack {
	if !d.has("Gemfile") {
		return nil
	}
	gemfile := d.read("Gemfile")
	s := &stack{
		name: "a Ruby app", from: "Gemfile", tools: []string{"ruby", "bundle"}, image: "ruby:" + cmp.Or(find(`(\d+\.\d+)`, d.read(".ruby-version")), "3"),
		install:      "bundle config set --local path vendor/bundle && bundle install",
		dependencies: strings.ReplaceAll(regexp.MustCompile(`(?m)#.*$`).ReplaceAllString(gemfile, ""), "'", `"`),
	}
	if host := find(`(?m)^source\s*\(?["']https?://([a-z0-9.-]+)["'/]`, gemfile); host != "" {
		s.egress = []string{host, "*." + host}
	}
	switch {
	case d.has("bin/rails"):
		s.migrate, s.test = "bin/rails db:prepare", "bin/rails test"
		s.processes = []process{{name: "web", command: "bin/rails server -p $PORT -P /tmp/server.pid", from: "bin/rails", web: true, port: 3000}}
	case d.has("config.ru"):
		s.processes = []process{{name: "web", command: "bundle exec rackup -p $PORT", from: "config.ru", web: true, port: 9292}}
	}
	if strings.Contains(s.dependencies, `"rspec`) {
		s.test = "bundle exec rspec"
	} else if s.test == "" {
		d.rakeTests(s)
	}
	if strings.Contains(s.dependencies, `"sidekiq"`) {
		s.processes = append(s.processes, process{name: "worker", command: "bundle exec sidekiq", from: "Gemfile"})
	}
	return s
}

// rakeTests gives a Ruby app the tests of its Rakefile.
func (d *drafter) rakeTests(s *stack) {
	rakefile := d.read("Rakefile")
	task := cmp.Or(find(`(?m)^[^#\n]*TestTask\.(?:new|create)[( ]\s*[:"'](\w+)`, rakefile), "test")
	switch {
	case !matches(`(?m)^[^#\n]*(TestTask\.(new|create)|\btask[( ]\s*(:test\b|test:|["']test["']))`, rakefile):
	case strings.Contains(s.dependencies, `"rake"`) || matches(`(?m)^ +rake \(`, d.read("Gemfile.lock")):
		s.test = "bundle exec rake " + task
	default:
		s.unfinished = "the Rakefile's tests are not run, as the Gemfile lacks rake: add it, and `bundle exec rake " + task + "` under checks"
	}
}
