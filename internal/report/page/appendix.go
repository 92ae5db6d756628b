package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/report"
)

// An appendix is what follows the diff.
type appendix struct {
	// Inside lists the criteria whose results the code under test gave itself.
	Inside      []criterion
	Attempts    []failedAttempt
	MoreFailed  int
	Identity    []column
	Details     []column
	Services    []service
	Preparation []preparation
}

type failedAttempt struct {
	Anchor, Name, Step, Observed string
	Case, Try                    int
	Outcome                      record.Outcome
}

type service struct {
	Name, Kind, Version string
	Settings            []fact
}

// A preparation is how a revision came to its snapshot.
type preparation struct {
	record.Revision
	Commands []command
	Facts    []fact
	Setup    []step
	Logs     []*attachment
}

type command struct {
	Name, Line, Result, Tone string
	Log                      *attachment
}

func (b *builder) appendix(criteria []criterion) (a appendix) {
	const mostAttempts = 200
	for _, c := range criteria {
		if report.JudgedInside(c.Criterion) {
			a.Inside = append(a.Inside, c)
		}
		for _, attempt := range c.Attempts {
			if f := attempt.Failure; f != nil {
				a.Attempts = append(a.Attempts, failedAttempt{c.Anchor, c.Name, f.Step, report.Cut(f.Observed, 200), attempt.Case, attempt.Try, attempt.Outcome})
			}
		}
	}
	a.Attempts, a.MoreFailed = take(a.Attempts, mostAttempts, new(mostAttempts))
	a.Identity, a.Details = filled(append(identity(b.record), session(b.record.Session))), filled(append(details(b.record), sessionDetails(b.record.Session)...))
	services := b.record.Environment.Services
	for _, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		settings := append([]fact{{"image", s.Image}, {"command", strings.Join(s.Command, " ")}, {"ports", strings.Trim(fmt.Sprint(s.Ports), "[]")}}, sorted(s.Env)...)
		a.Services = append(a.Services, service{name, s.Kind, s.Version, given(settings)})
	}
	for _, v := range b.record.Revisions {
		a.Preparation = append(a.Preparation, b.preparation(v))
	}
	return a
}

func given(facts []fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func filled(columns []column) []column {
	for i := range columns {
		columns[i].Facts = given(columns[i].Facts)
	}
	return slices.DeleteFunc(columns, func(c column) bool { return len(c.Facts) == 0 })
}

func identity(r *record.Record) []column {
	e := r.Environment
	source := []fact{{"head", e.Head.Commit}, {"head's tree", e.Head.Tree}, {"head is", e.Head.Chosen}}
	if e.Head.Dirty {
		source[2].Value = strings.TrimPrefix(e.Head.Chosen+", with uncommitted changes", ", ")
	}
	if e.Base != nil {
		source = append(source, fact{"base", e.Base.Commit}, fact{"base's tree", e.Base.Tree}, fact{"base is", e.Base.Chosen})
	}
	if e.Pinned != nil {
		source = append(source, fact{"tree that was built", e.Pinned.Tree}, fact{"pinned to the base", strings.Join(e.Pinned.Paths, "\n")})
	}
	for i, others := range []map[string]record.Source{e.Sources, e.BaseSources, e.Refs} {
		for _, name := range slices.Sorted(maps.Keys(others)) {
			other := others[name]
			source = append(source, fact{[]string{"source ", "base's source ", "from "}[i] + name, strings.TrimSuffix(other.Commit+", "+other.Chosen, ", ")})
		}
	}
	machine := append([]fact{{"proofrig", e.Proofrig}, {"platform", e.Platform}}, sorted(e.Tools)...)
	for _, image := range sorted(e.Images) {
		machine = append(machine, fact{"image " + image.Name, image.Value})
	}
	if e.Browser != nil {
		machine = append(append(machine, fact{"browser", e.Browser.Version}), sorted(e.Browser.Devices)...)
	}
	var isolation []fact
	if i := e.Isolation; i != nil {
		isolation = append([]fact{
			{"runtime", i.Runtime}, {"chosen because", i.Reason}, {"engine", i.Engine}, {"OCI runtime", i.OCIRuntime},
			{"kernel", i.Kernel}, {"namespaces", strings.Join(i.Namespaces, ", ")},
			{"seccomp", map[bool]string{true: "on", false: "off"}[i.Seccomp]}, {"host user", i.HostUser}, {"storage", i.Storage},
			{"/proc", map[bool]string{true: "shared by the sandboxes of one worker"}[i.SharedProc]},
		}, sorted(i.Limits)...)
	}
	machine = append(machine, workers(r.Workers)...)
	return []column{
		{"Source", source},
		{"Trust", []fact{
			{"proof files", r.Trust.Detail}, {"manifest", r.Trust.Manifest}, {"digest", r.Trust.Digest}, {"accepted", strings.Join(r.Trust.Accepted, ", ")},
			{"granted", cmp.Or(strings.Join(e.Granted, ", "), "no secret and no host")}, {"seed", r.Seed},
		}},
		{"Machine", machine}, {"Isolation", isolation},
	}
}

func details(r *record.Record) []column {
	timings := map[string]string{}
	for stage, ms := range r.Timings {
		timings[words(stage)] = report.Duration(ms)
	}
	return []column{{"Proof files", sorted(r.Trust.Files)}, {"Lockfiles", sorted(r.Environment.Head.Lockfiles)}, {"Timings", sorted(timings)}}
}

func (b *builder) preparation(v record.Revision) preparation {
	p := preparation{Revision: v, Logs: b.logs("", v.Logs, !v.Ready), Setup: b.steps(side{v.Setup, v.Failure}, side{}, false, false)}
	for _, c := range v.Commands {
		shown := command{Name: c.Name, Line: report.Cut(strings.Join(c.Argv, " "), 300), Result: "did not end", Tone: "bad"}
		if c.Exit != nil {
			shown.Result = fmt.Sprintf("exit %d · %s", *c.Exit, report.Duration(c.MS))
		}
		if c.Cached {
			shown.Result = "cached"
		}
		if c.Cached || c.Exit != nil && *c.Exit == 0 {
			shown.Tone = "good"
		}
		shown.Log = b.attach("log", c.Log, shown.Tone == "bad")
		p.Commands = append(p.Commands, shown)
	}
	for _, database := range slices.Sorted(maps.Keys(v.Migrations)) {
		p.Facts = append(p.Facts, fact{"migrations of " + database, strings.Join(v.Migrations[database], "\n")})
	}
	p.Facts = append(p.Facts, fact{"reused from run", v.Reused})
	if f := v.Failure; f != nil {
		p.Facts = append(p.Facts, fact{"stopped at", f.Step}, fact{"observed", report.Cut(f.Observed, 2000)})
	}
	p.Facts = given(p.Facts)
	return p
}
