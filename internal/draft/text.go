package draft

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/spec"
)

// A service is one entry of the manifest. Its values are YAML already.
type service struct {
	name          string
	settings, env []setting
}

type setting struct{ key, value string }

func (s *service) set(key, value string) { s.settings = append(s.settings, setting{key, value}) }

func (s *service) has(key string) bool {
	return slices.ContainsFunc(s.settings, func(given setting) bool { return given.key == key })
}

// scalar writes text so that YAML reads it back, in a block or between brackets.
func scalar(text string) string {
	if matches(`^[\w./][\w./@+=-]*(:[\w.]+)?$`, text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// command writes a line for the shell, in a block.
func command(text string) string {
	text = strings.ReplaceAll(text, "${{", `${{ "${{" }}`)
	if matches(`^[\w./][ -~]*$`, text) && !matches(`: | #|[: ]$|^(?i:null)$`, text) {
		return text
	}
	return strconv.Quote(text)
}

func list(items []string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = scalar(item)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// A page is a YAML file being written.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// comment keeps text from the repository on its line.
func (p *page) comment(text string) {
	p.line("# %s", strings.Map(func(c rune) rune { return map[bool]rune{true: c, false: '?'}[strconv.IsPrint(c)] }, text))
}

func (d *drafter) manifest() string {
	p := new(page)
	p.line("# yaml-language-server: $schema=%s", ManifestSchema)
	p.comment("How to build and start the app. It was drafted from guesses: check each line.")
	p.line("version: 1")
	d.writeCompose(p)
	d.writeBuild(p)
	if len(d.services) > 0 {
		p.line("")
		if d.compose.file != "" {
			p.comment("An entry with the name of a Compose service is laid over it.")
		} else {
			p.comment("Each criterion gets a fresh copy of all of these.")
		}
		p.line("services:")
	}
	for _, s := range d.services {
		p.line("  %s:", scalar(s.name))
		for _, setting := range s.settings {
			p.line("    %s: %s", setting.key, setting.value)
		}
		if len(s.env) > 0 {
			p.line("    env:")
		}
		for _, variable := range s.env {
			p.line("      %s: %s", variable.key, variable.value)
		}
	}
	if len(d.advice) > 0 {
		p.line("")
	}
	for _, advice := range d.advice {
		p.comment(advice)
	}
	return p.String()
}

func (d *drafter) writeCompose(p *page) {
	c := d.compose
	if c.file == "" {
		return
	}
	p.line("")
	p.comment("The services come from here. It is a proof file, as are the env files, secrets and init scripts that it names.")
	if c.envFile == "" && !c.allProfiles && len(c.refused) == 0 {
		p.line("compose: %s", scalar(c.file))
		return
	}
	p.line("compose:\n  files: %s", scalar(c.file))
	if c.envFile != "" {
		p.line("  env_file: %s  # in place of .env", scalar(c.envFile))
	}
	if c.allProfiles {
		p.line(`  profiles: ["*"]`)
	}
	if len(c.refused) > 0 {
		p.line("  # These are refused, and proofrig lint says why. To run without them, take the # off the next line.")
		p.line("  # without: %s", list(c.refused))
	}
}

func (d *drafter) writeBuild(p *page) {
	s := d.stack
	if s == nil {
		s = new(stack)
	} else if p.line(""); len(s.tools) > 0 {
		p.line("tools: %s  # from this machine's PATH", list(s.tools))
	} else {
		p.line("image: %s", scalar(s.image))
	}
	if s.install != "" {
		p.line("install: %s", command(s.install))
	}
	if len(d.egress) > 0 {
		p.line("egress:\n  install: %s  # all that installing may reach; the running app reaches nothing", list(d.egress))
	}
	if s.build != "" {
		p.line("build: %s", command(s.build))
	}
	switch {
	case s.test == "" || len(d.services) == 0:
	case len(d.stores) == 0:
		p.line("checks:\n  tests: %s", command(s.test))
	default:
		p.comment("A check has no services. If the tests need none, take the # off these lines.")
		p.line("# checks:\n#   tests: %s", command(s.test))
	}
}

func (d *drafter) contract() string {
	p := new(page)
	p.line("# yaml-language-server: $schema=../%s", ContractSchema)
	p.comment("What must be true of the app. This first criterion shows little: add one for each thing that matters.")
	p.line("version: 1\ncriteria:")
	switch front := d.front; {
	case front.name != "":
		p.line("  - id: it-answers\n    title: The app starts and answers\n    steps:")
		if front.path == "" {
			p.line("      - http: GET /")
		} else {
			p.line("      - http: GET %s", front.path)
		}
		if d.apps > 1 || len(d.compose.refused) > 0 {
			p.line("        service: %s", scalar(front.name))
		}
		if front.path == "" {
			p.line("        expect: status in [200, 204, 301, 302, 303, 307, 308, 401, 403, 404]  # narrow this")
		} else {
			p.line("        expect: status in [200, 204]")
		}
	case d.stack != nil && d.stack.test != "":
		p.line("  - id: tests-pass\n    title: The tests pass\n    steps:\n      - run: %s\n        expect: exit == 0", command(d.stack.test))
	default:
		p.line("  - id: first\n    skip: It does not yet say what must be true\n    steps:\n      - run: echo ready\n        expect: stdout.contains(\"ready\")")
	}
	if d.database() != "" && d.front.name != "" {
		p.line("\n  # A criterion is stronger when it looks in the database, and not only at what the app says:")
		p.line("  # - id: order-is-stored\n  #   steps:\n  #     - http: POST /orders\n  #       json: {amount: 500}\n  #       expect: status == 201")
		p.line("  #     - sql: select amount from orders\n  #       expect: rows[0].amount == 500")
	}
	return p.String()
}

// HasContract reports whether the manifest's folder has one already.
func HasContract(repo Repository, dir string) bool {
	for _, name := range repo.Paths() {
		if spec.IsContract(dir, name) {
			return true
		}
	}
	return false
}
