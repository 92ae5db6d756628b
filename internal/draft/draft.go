// Package draft guesses a manifest and a first contract from what a repository holds.
// It runs nothing and writes nothing.
package draft

import (
	"fmt"
	"path"
	"slices"

	"proofrig/internal/spec"
)

// Where the schemas for an editor go, beside the manifest.
const (
	ManifestSchema = ".proofrig/manifest.schema.json"
	ContractSchema = ".proofrig/contract.schema.json"
)

// ContractName is the first contract's path, from the manifest's folder.
const ContractName = spec.ProofDir + "/first.yaml"

// The things that a manifest can be drafted from.
const (
	FromCompose    = "compose"
	FromDockerfile = "dockerfile"
	FromSource     = "source"
)

// Options say what to draft.
type Options struct {
	// Dir is the manifest's folder within the repository.
	Dir string
	// From is one of the From constants, or empty for the best that there is.
	From string
	// Installed reports whether a sandbox could be shown this program of the host.
	Installed func(program string) bool
}

// A Draft is the text of the proof files.
type Draft struct {
	Manifest, Contract string
	// Guesses say what was assumed, and on what grounds.
	Guesses []string
}

type drafter struct {
	Options
	*folder
	guesses []string

	compose composeSettings
	// stack is how the source is built, if it is.
	stack    *stack
	egress   []string
	services []*service
	// stores names the backing service of each kind, and front is the service that the first criterion asks.
	stores map[spec.ServiceKind]string
	front  struct{ name, path string }
	// imported names the services of the Compose files, and apps counts those that answer HTTP.
	imported []string
	apps     int
	// advice is for comments at the end of the manifest.
	advice []string
}

// Write drafts the proof files.
func Write(repo Repository, o Options) (*Draft, error) {
	d := &drafter{Options: o, folder: newFolder(repo, o.Dir), stores: map[spec.ServiceKind]string{}}
	hasApp := false
	switch file := d.composeFile(); {
	case !slices.Contains([]string{"", FromCompose, FromDockerfile, FromSource}, o.From):
		return nil, fmt.Errorf("--from takes %s, %s or %s", FromCompose, FromDockerfile, FromSource)
	case o.From == FromCompose && file == "":
		return nil, fmt.Errorf("there is no Compose file in %s, or git ignores it; leave out --from", path.Clean(o.Dir))
	case o.From == FromDockerfile && d.dockerfile() == "":
		return nil, fmt.Errorf("there is no Dockerfile in %s, or git ignores it; leave out --from", path.Clean(o.Dir))
	case file != "" && (o.From == "" || o.From == FromCompose):
		hasApp = d.fromCompose(file)
	}
	if !hasApp {
		d.fromCode()
	}
	if len(d.services)+len(d.imported) > 0 {
		d.outsideHosts()
	}
	return &Draft{Manifest: d.manifest(), Contract: d.contract(), Guesses: d.guesses}, nil
}

func (d *drafter) guess(format string, args ...any) {
	d.guesses = append(d.guesses, fmt.Sprintf(format, args...))
}

// fromCode finds the app in a Dockerfile or in the source, and gives it the stores that it seems to use.
func (d *drafter) fromCode() {
	found, dockerfile := d.findStack(), d.dockerfile()
	processes := d.procfile(found)
	if processes == nil && found != nil {
		processes = found.processes
	}
	onHost := len(processes) > 0 && (found == nil || !slices.ContainsFunc(found.tools, func(tool string) bool { return !d.Installed(tool) }))
	var apps []*service
	if dockerfile != "" && d.From != FromSource && (d.From == FromDockerfile || !onHost) {
		apps = d.fromDockerfile(dockerfile)
	} else {
		apps = d.fromSource(found, processes)
		if dockerfile != "" && d.From == "" {
			d.guess("%s is not used, as the app can run without Docker; --from dockerfile uses it", dockerfile)
		}
	}
	if len(apps) == 0 {
		d.guess("nothing says how the app starts, so there is no service for it yet")
		d.advice = append(d.advice, "Say how the app starts, under services:", "  web: {run: COMMAND, port: 8080}")
		return
	}
	env := d.addStores(found, apps)
	if d.stack != nil {
		dockerfile = "" // it is not used, so it sets no variable
		d.tellOfTests()
	}
	env = append(env, d.otherVariables(env, dockerfile)...)
	for _, app := range apps {
		app.env = append(app.env, env...)
	}
	d.services = append(d.services, apps...)
}

func (d *drafter) tellOfTests() {
	switch test := d.stack.test; {
	case test == "":
	case len(d.stores) == 0:
		d.guess("`%s` runs the tests, as a check", test)
	default:
		d.guess("`%s` runs the tests; a check has no services, so take the # off checks only if they need none", test)
	}
}

func (d *drafter) fromSource(found *stack, processes []process) (apps []*service) {
	if d.stack = found; found != nil {
		d.egress = found.egress
		d.guess("%s, from %s", found.name, found.from)
		if missing := slices.IndexFunc(found.tools, func(tool string) bool { return !d.Installed(tool) }); missing >= 0 {
			d.guess("the image %s stands in for %s, which this machine cannot give a sandbox", found.image, found.tools[missing])
			found.tools = nil
		}
		if found.unfinished != "" {
			d.guess("%s", found.unfinished)
		}
	}
	for _, p := range processes {
		app := &service{name: d.freeName(p.name, apps)}
		d.guess("%s runs `%s`, from %s", app.name, p.command, p.from)
		if p.job {
			app.set("job", command(p.command))
		} else {
			app.set("run", command(p.command))
		}
		if p.web {
			d.serve(app, p.port)
		}
		apps = append(apps, app)
	}
	return apps
}

// serve gives a service its port, and the first of them the health check that the source seems to have.
func (d *drafter) serve(app *service, port int) {
	if port == 0 {
		port = d.guessPort()
	}
	app.set("port", fmt.Sprint(port))
	if d.apps++; d.front.name != "" {
		return
	}
	d.front.name = app.name
	if match, file := d.search(`["'` + "`" + `](?:GET )?(/(?:api/)?(?:healthz?|healthcheck|readyz|ping))["'` + "`]"); match != nil {
		d.front.path = match[1]
		app.set("ready", "{http: "+match[1]+"}")
		d.guess("%s is ready when %s answers, from %s", app.name, match[1], file)
	}
}

func (d *drafter) guessPort() int {
	for _, pattern := range []string{
		`\bPORT\b["'\])]*\s*(?:\|\||\?\?|,|or)\s*["']?(\d{2,5})\b`,
		`(?:[lL]isten(?:AndServe)?|\.Run|\.Start)\(\s*(?:"tcp",\s*)?(?:"[\w.]*:)?(\d{2,5})\b`,
		`Server\(\(\s*["'][\w.]*["'],\s*(\d{2,5})\)|\.run\([^)]*port=(\d{2,5})`,
		`new (?:InetSocketAddress|ServerSocket)\(\s*(?:"[\w.]*",\s*)?(\d{2,5})\b`,
		`Addr:\s*"[\w.]*:(\d{2,5})"|(?:const|let|var) (?:port|PORT) = (\d{2,5})\b`,
	} {
		if match, file := d.search(pattern); match != nil {
			if port := number(slices.Max(match[1:])); port != 0 {
				d.guess("it listens on port %d, from %s", port, file)
				return port
			}
		}
	}
	d.guess("it listens on the port that PORT gives it, 8080")
	return 8080
}
