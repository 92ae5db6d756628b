package draft

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// maxListed bounds the names in one guess.
const maxListed = 12

// madeUp stands in for a key. It opens nothing, and the app reaches nobody who would check it.
const madeUp = "made-up-for-proofrig-and-no-secret"

// found yields each match of a pattern in the code, with its file. Lines that are comments are left out.
func (f *folder) found(pattern string) iter.Seq2[[]string, string] {
	wanted, comments := regexp.MustCompile(pattern), regexp.MustCompile(`(?m)^[ \t]*(#|//|/?\*).*$`)
	return func(yield func([]string, string) bool) {
		for _, file := range f.sources {
			for _, match := range wanted.FindAllStringSubmatch(comments.ReplaceAllString(f.code[file], ""), -1) {
				if !yield(match, file) {
					return
				}
			}
		}
	}
}

// otherVariables gives made-up values to the keys that the code requires, and tells of the other
// variables that it reads with no default. given are those that are set already.
func (d *drafter) otherVariables(given []setting, dockerfile string) (env []setting) {
	const (
		name = `([A-Z][A-Z0-9_]{1,80})`
		// These raise an error if the variable is not set.
		insists = `ENV\.fetch\(\s*["']` + name + `["']\s*\)|\benviron\[["']` + name + `["']\]`
		asks    = `process\.env\.` + name + `\b|(?:process\.env|\b_?ENV)\[["']` + name + `["']\]|\b(?:[gG]etenv|environ\.get)\(["']` + name + `["']\)`
		// A default, a comparison or an assignment shows that the code can do without.
		copes = `([ \t]*(?:\|\||\?[?:]|or\b|do\b|\{|[!=]?=))?`
	)
	settled := []string{"PORT", "PATH", "HOME", "USER", "LANG", "TZ"}
	for _, variable := range given {
		settled = append(settled, variable.key)
	}
	ownValues := d.read(".env") + "\n" + d.read(dockerfile)
	unset := func(match []string) string {
		variable, coped := slices.Max(match[1:len(match)-1]), match[len(match)-1] != ""
		if coped || slices.Contains(settled, variable) {
			return ""
		}
		if settled = append(settled, variable); matches(`(?m)^(export |ENV (.* )?)?`+variable+`[= ]`, ownValues) {
			return ""
		}
		return variable
	}
	for match, file := range d.found(`(?:` + insists + `)([ \t]*(?:do\b|\{|=[^=]))?`) {
		switch variable := unset(match); {
		case variable == "":
		case matches(`(^|_)(KEY|SECRET|TOKEN|PASSWORD)$`, variable):
			env = append(env, setting{variable, madeUp})
			d.guess("%s has a made-up value, as %s requires it; a real one belongs under secrets", variable, file)
		default:
			env = append(env, setting{"# " + variable, "VALUE"})
			d.guess("%s is not set, and %s requires it: give it a value under env", variable, file)
		}
	}
	var others []string
	for match := range d.found(`(?:` + asks + `)` + copes) {
		if variable := unset(match); variable != "" {
			others = append(others, variable)
		}
	}
	if len(others) > 0 {
		d.guess("the code also reads %s: set under env any that it needs, as nothing comes from your shell", some(others))
	}
	return env
}

// outsideHosts tells of the addresses in the code. It drafts no stub: an address may be only a link,
// and nothing here says what the host would answer.
func (d *drafter) outsideHosts() {
	var hosts, places []string
	// These name this machine, or a vocabulary that nothing fetches.
	uncalled := regexp.MustCompile(`(^|\.)(localhost|w3\.org|schema\.org|json-schema\.org)$`)
	for match, file := range d.found(`["'` + "`" + `]https?://((?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.){1,6}[a-z]{2,20})[:/?"'` + "`]") {
		if host := match[1]; !uncalled.MatchString(host) && !slices.Contains(hosts, host) {
			hosts, places = append(hosts, host), append(places, fmt.Sprintf("%s (%s)", host, file))
		}
	}
	if len(hosts) == 0 {
		return
	}
	d.guess("the code names %s: a call to the outside is denied unless a stub answers it; the manifest ends with one to fill in", some(places))
	d.advice = append(d.advice, "A call to an outside host is denied. To answer it, add a stub under services:",
		"  "+d.freeName("outside", nil)+":", "    use: stub", "    hosts: "+list(hosts[:min(len(hosts), maxListed)]),
		"    routes:", `      - {match: "GET /*", json: {ok: true}}`)
}

func some(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
