package spec

import (
	"fmt"
	"slices"
	"strings"
)

// A Manifest says how to build and start the app.
type Manifest struct {
	Place
	Version  int            `key:"version" range:"1..1" required:"yes" doc:"the format's version, 1"`
	Tools    []Text         `key:"tools" doc:"host toolchains to show to the sandboxes, found on PATH"`
	Image    Text           `key:"image" doc:"an OCI image to build and run in, in place of the host's programs"`
	Install  Command        `key:"install" doc:"fetches dependencies; the only command that may reach package registries"`
	Build    Command        `key:"build" doc:"builds the app, with no network"`
	Sources  Table[Source]  `key:"sources" doc:"other repositories that services come from, by name"`
	Checks   Table[Command] `key:"checks" doc:"cheap gates on the change, by name; each must exit 0"`
	Compose  Compose        `key:"compose" doc:"Compose files to take services from; services of the same name are laid over them"`
	Services Table[Service] `key:"services" doc:"databases, jobs and the app's processes, by name"`
	Users    Table[User]    `key:"users" doc:"credentials for steps that say as: NAME"`
	Setup    []Step         `key:"setup" doc:"steps that run once, when all is ready and before the snapshot"`
	Egress   Egress         `key:"egress" doc:"what may be reached outside the sandboxes"`
	Secrets  Table[Secret]  `key:"secrets" doc:"values that the caller holds, by name; each needs --allow"`
	Redact   []Redaction    `key:"redact" doc:"more field names and /patterns/ to hide in all output"`
	Limits   Limits         `key:"limits" doc:"bounds on each sandbox, and on the time of the run"`
	Agent    Agent          `key:"agent" doc:"what a coding agent is given under proofrig agent and proofrig loop"`
	Policy   Policy         `key:"policy" doc:"what a change may touch, and what each kind of review item does to the verdict"`
	Guard    Guard          `key:"guard" doc:"what an agent's tools may do"`
	Preview  Preview        `key:"preview" doc:"how proofrig serve shows the app to people"`
}

// A User is a set of defaults for the HTTP requests made in its name.
type User struct {
	Place
	Basic   *Basic          `key:"basic" doc:"HTTP basic authentication"`
	Headers Table[Template] `key:"headers" doc:"headers to send"`
}

// Basic is a name and password for HTTP basic authentication.
type Basic struct {
	Place
	User     Template `key:"user" required:"yes" doc:"the name"`
	Password Template `key:"password" required:"yes" doc:"the password"`
}

// A ServiceKind says what a service is.
type ServiceKind string

// The kinds of service.
const (
	App      ServiceKind = "app"
	Job      ServiceKind = "job"
	Postgres ServiceKind = "postgres"
	MySQL    ServiceKind = "mysql"
	Redis    ServiceKind = "redis"
	NATS     ServiceKind = "nats"
	Mail     ServiceKind = "mail"
	Stub     ServiceKind = "stub"
)

// Backing reports whether proofrig provides this kind of service itself.
func (k ServiceKind) Backing() bool { return k != App && k != Job && k != "" }

// Database reports whether this kind of service takes SQL.
func (k ServiceKind) Database() bool { return k == Postgres || k == MySQL }

// Simulated reports whether this kind of service only stands in for a real one.
// It has no sandbox: the supervisor answers for it.
func (k ServiceKind) Simulated() bool { return k == Mail || k == Stub }

// A Service is a backing service, a one-shot job, or a process of the app.
type Service struct {
	Place
	Imported Imported

	Use        Text            `key:"use" doc:"a backing service: postgres, mysql, redis, nats, mail or stub"`
	Run        Command         `key:"run" doc:"the command of a long-running service"`
	Job        OptionalCommand `key:"job" doc:"a command that runs once, before the snapshot, and must exit 0"`
	Version    Text            `key:"version" for:"postgres mysql redis nats" doc:"the version to use, such as 15; by default the newest installed"`
	Database   Text            `key:"database" for:"postgres mysql" doc:"the database's name; app by default"`
	User       Text            `key:"user" for:"postgres mysql app job" doc:"the role that owns the database, app by default; or else the user to run as in an image"`
	Migrations Text            `key:"migrations" for:"postgres mysql" doc:"a folder of each revision's own *.sql files, applied in order"`
	Migrate    Command         `key:"migrate" for:"postgres mysql" doc:"a command that migrates the database at DATABASE_URL"`
	Restore    Restore         `key:"restore" for:"postgres mysql" doc:"a pg_dump or mysqldump to start from"`
	Seed       []Text          `key:"seed" for:"postgres mysql" doc:"SQL or CSV files, applied in order after the migrations"`
	Port       int             `key:"port" for:"app" range:"1..65535" doc:"the port that the service listens on"`
	Ports      []int           `key:"ports" for:"app" range:"1..65535" doc:"its ports, if several; the first is the main one"`
	Needs      []Text          `key:"needs" for:"app job" doc:"services that must be ready, and jobs that must be done, first"`
	Ready      Ready           `key:"ready" for:"app postgres mysql redis nats" doc:"when the service counts as started; by default when its port accepts"`
	Env        Table[Template] `key:"env" for:"app job postgres mysql redis nats" doc:"environment variables (on a backing service, of its image and its migrate command)"`
	Dir        Text            `key:"dir" for:"app job postgres mysql" doc:"the folder to run in, relative to the manifest"`
	Volumes    Table[Text]     `key:"volumes" for:"app job" doc:"folders shared by name between services, as name: /path"`
	Files      Table[Content]  `key:"files" for:"app job postgres mysql redis nats" doc:"files to write before the first start, as path: text or path: {from: FILE}"`
	Source     Text            `key:"source" for:"app job postgres mysql" doc:"the source whose built tree it runs in, or takes its migrations from"`
	Lazy       bool            `key:"lazy" for:"app" doc:"it only answers calls, so it is started only for the criteria in which something calls it"`
	Once       bool            `key:"once" for:"job" doc:"do not run it again on a deploy"`
	Hosts      []Text          `key:"hosts" for:"stub mail" doc:"outside names that it also answers for, with TLS or without"`
	Routes     []Route         `key:"routes" for:"stub" doc:"its answers; the first that matches wins, and no match is a 501"`
	Clock      Offset          `key:"clock" for:"app job postgres mysql" doc:"moves the wall clock by an offset, such as +30d or -2h"`

	Image      Text            `key:"image" for:"app job postgres mysql redis nats" doc:"an OCI image to run in; run and job then replace its command"`
	Dockerfile Dockerfile      `key:"dockerfile" for:"app job" doc:"builds the image to run in, from each revision's own files"`
	Entrypoint OptionalCommand `key:"entrypoint" for:"app job" doc:"replaces the image's entrypoint and drops its command; [] for none"`
	Mounts     Table[Text]     `key:"mounts" for:"app job postgres mysql redis nats" doc:"private copies of the revision's files and folders in an image, as /path: relative/path"`
	Args       []Template      `key:"args" for:"postgres mysql redis nats" doc:"more arguments for the server in an image"`
	Password   Text            `key:"password" for:"postgres mysql redis" doc:"the password that the app uses, for a server in an image"`
}

// Ready lists what must all hold for a service to count as started.
type Ready struct {
	Place
	HTTP    Text     `key:"http" for:"app" doc:"a path that answers GET with a status below 400"`
	Log     Text     `key:"log" for:"app" doc:"text that the service prints"`
	Run     Command  `key:"run" for:"app" doc:"a command that exits 0 inside the service"`
	Timeout Duration `key:"timeout" doc:"how long to wait; 30s by default"`
}

// Kind says what the service is.
func (s Service) Kind() ServiceKind {
	switch {
	case s.Has("use"):
		return ServiceKind(s.Use.Value)
	case s.Has("job"):
		return Job
	case s.Has("run"), s.HasImage():
		return App
	default:
		return ""
	}
}

// AllPorts lists the ports that the service listens on, the main one first.
func (s Service) AllPorts() []int {
	switch {
	case s.Kind() == Postgres:
		return []int{5432}
	case s.Kind() == MySQL:
		return []int{3306}
	case s.Kind() == Redis:
		return []int{6379}
	case s.Kind() == NATS:
		return []int{4222}
	case s.Kind() == Mail:
		return []int{25, 587, 465}
	case s.Kind() == Stub:
		return []int{80, 443}
	case s.Port != 0:
		return []int{s.Port}
	default:
		return s.Ports
	}
}

// Attributes lists the keys of services.NAME.
func (s Service) Attributes() []string {
	switch {
	case s.Kind().Database():
		return []string{"url", "host", "port", "user", "password", "database"}
	case len(s.AllPorts()) > 0:
		return []string{"url", "host", "port"}
	default:
		return []string{"host"}
	}
}

// Target returns the service that a step of some kind goes to: the named one,
// or else its caller's if that fits, or else the only one that could be meant.
func (m *Manifest) Target(step StepKind, named, callers string) (string, error) {
	var candidates []string
	for _, entry := range m.Services {
		kind := entry.Value.Kind()
		switch step {
		case HTTP, Browser:
			if kind != App || len(entry.Value.AllPorts()) == 0 {
				continue
			}
		case SQL, RedisCommand:
			if step == SQL && !kind.Database() || step == RedisCommand && kind != Redis {
				continue
			}
		default:
			if kind == Job || step == Run && kind.Simulated() {
				continue
			}
		}
		candidates = append(candidates, entry.Name)
	}
	switch {
	case slices.Contains(candidates, named):
		return named, nil
	case named == "" && slices.Contains(candidates, callers):
		return callers, nil
	case len(candidates) == 0:
		return "", fmt.Errorf("the manifest has no service that takes %s steps", step)
	case named != "":
		return "", fmt.Errorf("%s is not a service that takes %s steps (%s)", named, step, strings.Join(candidates, ", "))
	case len(candidates) > 1:
		return "", fmt.Errorf("this %s step could go to %s", step, strings.Join(candidates, " or "))
	}
	return candidates[0], nil
}

// Prerequisites lists, for each service, the ones that it must wait for: backing
// services first, then jobs in their order, then the app, except where needs
// says otherwise. The result has no cycle if needs has none.
func (m *Manifest) Prerequisites() map[string][]string {
	after := m.needs()
	rank := func(s Service) int { return map[ServiceKind]int{Job: 1, App: 2}[s.Kind()] }
	for i, later := range m.Services {
		for j, earlier := range m.Services {
			inOrder := rank(earlier.Value) < rank(later.Value) || j < i && earlier.Value.Kind() == Job && later.Value.Kind() == Job
			if inOrder && !reaches(after, earlier.Name, later.Name) && !slices.Contains(after[later.Name], earlier.Name) {
				after[later.Name] = append(after[later.Name], earlier.Name)
			}
		}
	}
	return after
}

func (m *Manifest) needs() map[string][]string {
	needs := map[string][]string{}
	for _, entry := range m.Services {
		for _, need := range entry.Value.Needs {
			needs[entry.Name] = append(needs[entry.Name], need.Value)
		}
	}
	return needs
}

func reaches(edges map[string][]string, from, to string) bool {
	seen := map[string]bool{}
	for queue := slices.Clone(edges[from]); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, edges[queue[0]]...)
		}
	}
	return seen[to]
}
