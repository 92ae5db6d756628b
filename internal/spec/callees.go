package spec

import (
	"cmp"
	"slices"
)

// eachAction visits the steps that do something themselves, through flows and parallel
// steps, each with the service that it inherits.
func (p *Proof) eachAction(steps []Step, visit func(s Step, inherited string)) {
	type call struct{ flow, service string }
	followed := map[call]bool{}
	var walk func([]Step, string)
	walk = func(steps []Step, inherited string) {
		for _, s := range steps {
			switch next := (call{s.Flow.Value, cmp.Or(s.Service.Value, inherited)}); s.Kind() {
			case ExpectOnly:
			case Parallel:
				walk(s.Parallel, next.service)
			case CallFlow:
				if !followed[next] {
					followed[next] = true
					walk(p.Flows[next.flow].Steps, next.service)
				}
			default:
				visit(s, inherited)
			}
		}
	}
	walk(steps, "")
}

// Callees lists the services that a criterion's steps of some kinds go to, as far as their
// text tells. With no kinds, it covers them all.
func (p *Proof) Callees(c Criterion, kinds ...StepKind) (names []string) {
	p.eachAction(slices.Concat(c.Given, c.Steps), func(s Step, inherited string) {
		kind := s.Kind()
		switch name, err := p.Manifest.Target(kind, s.Subject().Value, inherited); {
		case len(kinds) > 0 && !slices.Contains(kinds, kind), kind == Run && cmp.Or(s.Service.Value, inherited) == "":
		case kind == Deploy:
			names = append(names, p.Manifest.Services.Names()...)
		case err == nil:
			names = append(names, name)
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// SetupBrowses reports whether the manifest's setup has a browser step.
func (p *Proof) SetupBrowses() (browses bool) {
	p.eachAction(p.Manifest.Setup, func(s Step, _ string) { browses = browses || s.Kind() == Browser })
	return browses
}
