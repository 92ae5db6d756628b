package verify

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/seen"
	"proofrig/internal/spec"
)

// newRedactor hides the declared secrets, and those that the change adds. Only the
// trusted manifest may add fields and patterns, which could hide the evidence against a change.
func (p *plan) newRedactor() *redact.Redactor {
	var fields []string
	var patterns []*regexp.Regexp
	for _, redaction := range p.proof.Manifest.Redact {
		if redaction.Pattern != nil {
			patterns = append(patterns, redaction.Pattern)
		} else {
			fields = append(fields, redaction.Field)
		}
	}
	redactor := redact.New(p.declaredSecrets(), fields, patterns)
	redactor.Found = redact.NewFound(p.diff.Secrets)
	return redactor
}

// noteDenials keeps what a revision was denied in an environment that has closed.
func (r *run) noteDenials(v *revision, denied []seen.Egress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, attempt := range denied {
		if earlier, known := v.denied[attempt.To]; !known || earlier.Port == 0 {
			v.denied[attempt.To] = attempt
		}
	}
}

func (r *run) reviewSimulated() {
	for _, entry := range r.proof.Manifest.Services {
		if !entry.Value.Kind().Simulated() {
			continue
		}
		var hosts []string
		for _, host := range entry.Value.Hosts {
			hosts = append(hosts, host.Value)
		}
		what := map[spec.ServiceKind]string{spec.Stub: "a stub", spec.Mail: "a mail sink"}[entry.Value.Kind()]
		if len(hosts) > 0 {
			what += " for " + strings.Join(hosts, ", ")
		}
		r.record.Review = append(r.record.Review, record.NewReviewItem(record.Simulated, entry.Pos.File,
			fmt.Sprintf("%s is %s. How the real service behaves is unverified.", entry.Name, what), entry.Name))
	}
}

// reviewLazy names the services of which the change may have made lazy untrue.
func (r *run) reviewLazy() {
	for _, entry := range r.proof.Manifest.Services {
		if entry.Value.Lazy {
			r.record.Review = append(r.record.Review, record.NewReviewItem(record.KindLazy, entry.Pos.File,
				entry.Name+" is lazy, and ran only where it was needed. Any work that it does uncalled is unverified.", entry.Name))
		}
	}
}

// reviewDenied points out what the head alone was denied.
func (r *run) reviewDenied() {
	if r.head == nil || r.sameCode && !r.NoBase {
		return
	}
	var onBase map[string]seen.Egress
	comparison := "The base was not run."
	if r.base != nil {
		onBase, comparison = r.base.denied, "The base did not try that."
	}
	hosts := slices.DeleteFunc(slices.Sorted(maps.Keys(r.head.denied)), func(host string) bool {
		_, known := onBase[host]
		return known
	})
	const most = 10
	for _, host := range hosts[:min(len(hosts), most)] {
		attempt := r.head.denied[host]
		r.flag(record.EgressDenied, "", fmt.Sprintf("%s tried to reach %s, and was denied: %s. %s",
			attempt.From, attempt.Address(), cmp.Or(attempt.Reason, "no stub answers for it, and egress.run does not list it"), comparison), host)
	}
	if len(hosts) > most {
		for i, host := range hosts {
			hosts[i] = r.head.denied[host].To // a holdout's has no name
		}
		r.flag(record.EgressDenied, "", fmt.Sprintf("The head was also denied %d more hosts: %s.", len(hosts)-most, list(hosts[most:])), "more")
	}
}
