package draft

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/spec"
	"proofrig/internal/spec/compose"
)

// composeSettings are the manifest's compose key.
type composeSettings struct {
	file, envFile string
	allProfiles   bool
	// refused are the entries of without that would settle what the files are refused for.
	refused []string
	// given are the files that its services are handed, init scripts among them, by their paths from the root.
	given []string
}

func (d *drafter) composeFile() string {
	for _, dir := range []string{".", "docker", "deploy"} {
		for _, name := range compose.DefaultNames() {
			if d.has(path.Join(dir, name)) {
				return path.Join(dir, name)
			}
		}
	}
	return append(d.matching(`^(docker-)?compose[.-](test|ci|dev|local)\.ya?ml$`), "")[0]
}

func (d *drafter) dockerfile() string {
	return d.first("Dockerfile", "Containerfile", "docker/Dockerfile")
}

// readCompose reads the manifest as drafted so far, as lint would.
func (d *drafter) readCompose() *spec.Manifest {
	files := spec.Files{path.Join(d.Dir, spec.ManifestName): {Data: []byte(d.manifest())}}
	for before := 0; before < len(files); {
		before = len(files)
		named := spec.Named(d.Dir, files)
		maps.Copy(files, d.repo.Read(slices.DeleteFunc(slices.Clone(d.repo.Paths()), func(file string) bool {
			_, have := files[file]
			return have || !slices.ContainsFunc(named, func(name string) bool { return file == name || strings.HasPrefix(file, name+"/") })
		})))
	}
	return spec.ReadManifest(d.Dir, files, new(spec.Problems))
}

// fromCompose reports whether the project has the app too, and not only what that depends on.
func (d *drafter) fromCompose(file string) (hasApp bool) {
	d.compose.file = file
	if dir := path.Dir(file); !d.has(path.Join(dir, ".env")) {
		for _, name := range []string{".env.test", ".env.example", ".env.sample", ".env.template", ".env.dist", "example.env"} {
			d.compose.envFile = cmp.Or(d.compose.envFile, d.first(path.Join(dir, name)))
		}
	}
	m := d.readCompose()
	if project := m.Compose.Project; len(project.Services) == 0 && len(project.Profiles) > 0 {
		d.compose.allProfiles = true
		m = d.readCompose()
	}
	for _, service := range m.Compose.Project.Services {
		for _, file := range service.Files {
			d.compose.given = append(d.compose.given, file.Path)
		}
	}
	d.imported = m.Services.Names()
	d.guess("the services of %s: %s", file, cmp.Or(strings.Join(d.imported, ", "), "none could be read"))
	if d.compose.envFile != "" {
		d.guess("%s stands for .env, which is missing or ignored by git", d.compose.envFile)
	}
	if d.compose.allProfiles {
		d.guess("every profile is started, as no service is outside one")
	}
	for _, issue := range m.Compose.Project.Issues {
		if issue.Without != "" && !slices.Contains(d.compose.refused, issue.Without) {
			d.compose.refused = append(d.compose.refused, issue.Without)
		}
	}
	best := 0
	for _, entry := range m.Services {
		hasApp = hasApp || entry.Value.Has("dockerfile") || len(entry.Value.Mounts) > 0 && entry.Value.Mounts[0].Value.Value == "."
		if rank := d.refine(m, entry); rank > best {
			best, d.front.name = rank, entry.Name
			d.front.path = find(`(?:localhost|127\.0\.0\.1)(?::\d+)?(/[\w/.-]*)`, entry.Value.Ready.Run.String())
		}
	}
	if !hasApp && (d.dockerfile() != "" || d.has("Procfile", "go.mod", "package.json", "Gemfile", "pyproject.toml", "requirements.txt", "index.php", "public/index.php", "Main.java")) {
		if quiet := (&drafter{Options: d.Options, folder: d.folder}); d.dockerfile() != "" || quiet.findsApp() {
			d.guess("%s builds nothing, so it has only what the app depends on", file)
			d.front.name, d.front.path = "", ""
			return false
		}
	}
	if folder := d.migrationFolder(); folder != "" && d.database() != "" {
		d.advice = append(d.advice, "If no service applies the migrations, add under services:", fmt.Sprintf("  %s: {migrations: %s}", d.database(), scalar(folder)))
	}
	if seeds := d.seedFiles(); len(seeds) > 0 && d.database() != "" {
		d.suggestSeed(d.database(), seeds)
	}
	return true
}

func (d *drafter) findsApp() bool {
	found := d.findStack()
	return len(d.procfile(found)) > 0 || found != nil && len(found.processes) > 0
}

func (d *drafter) database() string { return cmp.Or(d.stores[spec.Postgres], d.stores["mysql"]) }

// refine adds what a Compose file leaves unsaid of a service, and ranks it as the one to send a first request to.
func (d *drafter) refine(m *spec.Manifest, entry spec.Entry[spec.Service]) (rank int) {
	s, refined := entry.Value, &service{name: entry.Name}
	if kind := s.Kind(); kind.Backing() {
		d.stores[kind] = cmp.Or(d.stores[kind], entry.Name)
		d.guess("%s is a %s server, from its image %s, so steps and seen can look into it", entry.Name, kind, s.Image.Value)
		return 0
	}
	dockerfile := s.Dockerfile.Text.Value
	if s.Has("dockerfile") {
		dockerfile = cmp.Or(dockerfile, d.read(s.Dockerfile.Path()))
		d.registries(s.Dockerfile.Path(), dockerfile)
	}
	d.lacking(entry)
	port := append(s.AllPorts(), 0)[0]
	base := find(`(?ims).*^\s*FROM\s+(?:--\S+\s+)*(\S+)`, dockerfile)
	switch kind := compose.Recognise(base); {
	case s.Kind() != spec.App:
		return 0
	case kind != "" && !s.Run.Set():
		d.guess("%s is built on %s, and runs as a plain service: steps and seen cannot look into it", entry.Name, base)
		d.advice = append(d.advice, "To look into it, and do without what its Dockerfile adds, write under services:",
			fmt.Sprintf("  %s: {use: %s, image: %s}", scalar(entry.Name), kind, scalar(base)))
		if len(s.AllPorts()) > 0 {
			d.apps++
		}
		return 0
	case s.Imported.MayEnd && matches(`(?i)(^|[^a-z])(migrat|seed|init([^a-z]|$)|setup|bootstrap|flyway|liquibase)`, entry.Name):
		refined.set("job", "[]")
		d.services = append(d.services, refined)
		d.guess("%s is a job that must end well before the app starts, from its name", entry.Name)
		return 0
	case port == 0:
		var from string
		if port, from = d.unlistedPort(m, entry, dockerfile); port == 0 {
			return 0
		}
		refined.set("port", fmt.Sprint(port))
		d.services = append(d.services, refined)
		d.guess("%s listens on port %d, from %s", entry.Name, port, from)
	}
	d.apps++
	if slices.Contains(d.compose.refused, entry.Name) {
		return 0
	}
	for points, holds := range map[int]bool{
		4: s.Has("dockerfile"), 2: port == 80 || port >= 3000 && port < 3100 || port >= 4000 && port < 5100 || port >= 8000 && port < 8100, 1: true,
	} {
		if holds {
			rank += points
		}
	}
	return rank
}

// lacking tells of the files that a service takes from each revision, and that this one does not have.
func (d *drafter) lacking(entry spec.Entry[spec.Service]) {
	lacks := func(name string) bool {
		name = path.Join(d.Dir, name)
		return name != "." && !slices.ContainsFunc(d.repo.Paths(), func(file string) bool { return file == name || strings.HasPrefix(file, name+"/") })
	}
	s := entry.Value
	if file := s.Dockerfile.Path(); s.Has("dockerfile") && s.Dockerfile.Text.Value == "" && lacks(file) {
		d.guess("%s cannot be built yet, as %s is missing or ignored by git (%s)", entry.Name, file, s.Dockerfile.Pos)
	}
	for _, mount := range s.Mounts {
		if lacks(mount.Value.Value) {
			d.guess("%s gets an empty folder at %s, as %s is missing or ignored by git (%s)", entry.Name, mount.Name, mount.Value.Value, mount.Pos)
		}
	}
}

// unlistedPort looks in proxies' settings, and then in the Dockerfile. One that several services are built from says nothing of each.
func (d *drafter) unlistedPort(m *spec.Manifest, entry spec.Entry[spec.Service], dockerfile string) (port int, from string) {
	settings := d.matching(`\.conf(\.template)?$|(^|/)(Caddyfile|haproxy\.cfg)$`)
	texts := d.readAll(settings[:min(len(settings), maxSources)])
	for _, name := range settings {
		if port := number(find(`[\s/]`+regexp.QuoteMeta(entry.Name)+`:(\d+)`, texts[name])); port != 0 {
			return port, name
		}
	}
	file := entry.Value.Dockerfile.Path()
	if entry.Value.Run.Set() && slices.ContainsFunc(m.Services, func(other spec.Entry[spec.Service]) bool {
		return other.Name != entry.Name && other.Value.Has("dockerfile") && other.Value.Dockerfile.Path() == file
	}) || matches(`(?i)worker|consumer|cron|scheduler`, entry.Name) {
		return 0, ""
	}
	return exposed(dockerfile), file
}

func exposed(dockerfile string) int { return number(find(`(?im)^\s*EXPOSE\s+(\d+)`, dockerfile)) }

func (d *drafter) fromDockerfile(file string) []*service {
	app, text := &service{name: d.freeName("web", nil)}, d.read(file)
	app.set("dockerfile", scalar(file))
	d.guess("%s is built from %s, which needs Docker", app.name, file)
	port := exposed(text)
	if port != 0 {
		d.guess("it listens on port %d, from %s", port, file)
	}
	d.serve(app, port)
	d.registries(file, text)
	return []*service{app}
}

// registries lets a build reach those that its Dockerfile seems to use.
func (d *drafter) registries(file, text string) {
	uses := map[string]string{"go": `go (mod|build|install|get)`, "npm": `npm|npx|yarn|pnpm`, "pip": `pip3?|poetry|uv|pipenv`, "cargo": `cargo`, "maven": `mvnw?`}
	var runs string
	for _, line := range strings.Split(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		if matches(`(?i)^\s*RUN\s`, line) {
			runs += line + "\n"
		}
	}
	for _, registry := range spec.Registries() {
		if matches(`\b(`+uses[registry]+`)\b`, runs) && !slices.Contains(d.egress, registry) {
			d.egress = append(d.egress, registry)
			d.guess("builds may reach the registry of %s, which %s uses", registry, file)
		}
	}
	if other := find(`\b(apt-get|apt|apk|dnf|yum|curl|wget|bundle|composer|dotnet|gradlew?|git clone)\s`, runs); other != "" {
		if advice := fmt.Sprintf("%s runs %s: list the hosts that it reaches under egress.install.", file, other); !slices.Contains(d.advice, advice) {
			d.advice = append(d.advice, advice)
			d.guess("%s runs %s, whose hosts are not known; a build reaches only those under egress.install", file, other)
		}
	}
}
