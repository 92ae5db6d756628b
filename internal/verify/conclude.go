package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/shell"
	"proofrig/internal/stage"
)

// conclude turns what happened into the record's results and its verdict.
// interrupted is why the run was cut short, if it was.
func (r *run) conclude(interrupted error) error {
	r.trouble = cmp.Or(interrupted, r.trouble)
	r.identify()
	obstacle := r.concludeStart()
	var errs []error
	for _, entry := range r.proof.Manifest.Checks {
		errs = append(errs, r.concludeCheck(entry.Name))
	}
	r.concludeUpgrade()
	r.record.Provisions = r.provisions()
	for _, c := range r.criteria {
		errs = append(errs, r.concludeCriterion(c))
	}
	r.review()
	r.record.Verdict, r.record.Summary = decide(r.record, obstacle)
	if err := errors.Join(append(errs, r.project.Remember(r.trust, r.record.ID, r.record.Verdict))...); err != nil {
		return fmt.Errorf("update the history: %w", err)
	}
	return nil
}

// concludeStart returns the finding that kept the criteria from running, if any.
func (r *run) concludeStart() *record.Finding {
	finding := r.finding(nil, r.Seed)
	finding.Requirement = "The app builds and starts."
	switch outcome := r.headOutcome(); {
	case outcome == record.Failed, outcome == record.Blocked && r.trouble == nil:
		finding.Outcome, finding.Failure = outcome, *failureOf(r.head.err)
		finding.Evidence = append(logsOf(r.head.journal.Commands()), r.head.Logs...)
		if outcome != outcomeOf(r.head.err) {
			finding.Observed += " (not known to work on the base either, so the change is not blamed)"
		}
	case r.trouble != nil:
		finding.Outcome, finding.Failure, finding.Requirement = record.Blocked, *failureOf(r.trouble), ""
		finding.Evidence = r.cutShort()
	default:
		return nil
	}
	finding.Step = cmp.Or(finding.Step, "the run")
	r.record.Findings = append(r.record.Findings, finding)
	return &finding
}

func logsOf(commands []record.Command) []string {
	logs := []string{}
	for _, command := range commands {
		if command.Log != "" {
			logs = append(logs, command.Log)
		}
	}
	return logs
}

// recall remembers a failure. For a pass, it returns a run in which the same
// thing failed on the same tree and proof, or "".
func (r *run) recall(outcome record.Outcome, what string) (string, error) {
	if r.head == nil || r.Replay != nil { // a replay stands alone: it neither asks nor tells the history
		return "", nil
	}
	subject := []string{r.project.ID, r.project.Head.ID, r.trust.Record.Digest, r.head.tools.Identity, what}
	subject = append(subject, r.sourceCommits()...)
	broke, _ := errors.AsType[*stage.Error](r.head.err)
	switch {
	case outcome == record.Passed:
		return r.history.FailedIn(subject...), nil
	case broke != nil && broke.Stage == stage.Install: // a registry's contents are not the tree's
	case outcome == record.Failed, outcome == record.Flaky:
		return "", r.history.RememberFailure(r.record.ID, subject...)
	}
	return "", nil
}

func (r *run) concludeCheck(name string) error {
	result := record.Check{Outcome: record.Skipped, Command: record.Command{Name: name, Argv: []string{}}}
	defer func() { r.record.Checks = append(r.record.Checks, result) }()
	i := slices.IndexFunc(r.checks, func(c *check) bool { return c.Name == name })
	if i < 0 {
		return nil // the head did not build, which has a finding of its own
	}
	for _, command := range r.head.journal.Commands() {
		if command.Name == "check "+name {
			result.Command, result.Name = command, name
		}
	}
	result.Outcome = outcomeOf(r.checks[i].err)
	if result.Outcome == record.Failed || result.Outcome == record.Blocked && r.trouble == nil {
		finding := r.finding(nil, r.Seed)
		finding.Outcome, finding.Failure, finding.Evidence = result.Outcome, *failureOf(r.checks[i].err), logsOf([]record.Command{result.Command})
		finding.Step, finding.Requirement = "check "+name, "This exits 0: "+r.checks[i].Value.String()
		r.record.Findings = append(r.record.Findings, finding)
	}
	earlier, err := r.recall(result.Outcome, "check "+name)
	if earlier != "" {
		result.Outcome = record.Flaky
		r.flag(record.KindFlaky, "", fmt.Sprintf("The check %s passed, but it failed on this same tree in run %s.", name, earlier), "check", name)
	}
	return err
}

func (r *run) concludeCriterion(c *criterion) error {
	result := record.Criterion{
		ID: c.ID.Value, Title: c.Title.Value, Owner: c.Owner.Value, Where: c.Pos.String(), Trusted: r.trust.Trusted && !c.proposed,
		Outcome: record.Skipped, Base: record.Skipped, Effect: record.Unknown, Pending: c.Pending.Value, Reason: c.Skip.Value,
		Attempts: r.head.flatten(c), BaseAttempts: r.base.flatten(c), Holdout: c.Holdout, From: c.From.Value,
	}
	defer func(findings int) {
		if c.Holdout && !r.Reveal {
			r.conceal(&result, findings)
		}
		r.record.Criteria = append(r.record.Criteria, result)
	}(len(r.record.Findings))
	if c.Has("skip") {
		return nil
	}
	head, base := r.standings(c)
	result.Outcome, result.Effect = compare(head, base)
	result.Base = base.outcome
	earlier, err := r.recall(result.Outcome, c.Fingerprint)
	if r.Replay == nil {
		err = errors.Join(err, r.rememberInputs(c, result.Attempts))
	}
	finding := r.finding(c, r.Seed)
	if head.culprit != nil && head.culprit.Seed != "" {
		finding = r.finding(c, head.culprit.Seed)
	}
	switch {
	case earlier != "":
		result.Outcome, result.Effect, result.Reason = record.Flaky, record.Unknown, "it passed, but it failed on this same tree and proof in run "+earlier
		finding.Expected, finding.Observed = "the same outcome every time", result.Reason+"; see proofrig show "+earlier
	case result.Outcome == record.Passed, result.Excused():
		return err
	case head.culprit == nil, result.Outcome == record.Blocked && r.trouble != nil:
		result.Reason = "it did not run to its end; see the first finding"
		return err
	default:
		finding.Failure, finding.Inputs = *head.culprit.Failure, head.culprit.Inputs
		if finding.Evidence = append(finding.Evidence, head.culprit.Logs...); head.culprit.TimelineFile != "" {
			finding.Evidence = append(finding.Evidence, head.culprit.TimelineFile)
		}
		if head.culprit.Phase == record.PhaseGiven {
			finding.Step = "given: " + finding.Step
		}
		if base.culprit != nil && base.culprit.Failure != nil && base.culprit.Failure.Where != head.culprit.Failure.Where {
			finding.BaseStep = strings.TrimSpace(base.culprit.Failure.Step + "  (" + base.culprit.Failure.Where + ")")
		}
		if result.Outcome != head.outcome {
			result.Reason = "its preparation failed, and is not known to work on the base either"
			finding.Observed += " (" + result.Reason + ")"
		} else if result.Outcome == record.Flaky {
			result.Reason = "it failed, and then passed in a new fork with the same inputs"
		}
	}
	finding.Outcome, finding.Effect = result.Outcome, result.Effect
	r.record.Findings = append(r.record.Findings, finding)
	return err
}

func (v *revision) flatten(c *criterion) []record.Attempt {
	all := []record.Attempt{}
	if v != nil {
		all = append(all, slices.Concat(v.attempts[c]...)...)
	}
	return all
}

// finding starts a finding about a criterion, or with nil about the whole run.
func (r *run) finding(c *criterion, seed string) record.Finding {
	f := record.Finding{Head: r.record.Environment.Head.String(), Evidence: []string{}}
	if base := r.record.Environment.Base; base != nil {
		f.Base = base.String()
	}
	words := append(slices.Clone(r.Program), "verify")
	if c != nil {
		f.Criterion, f.Proposed, f.Requirement = c.ID.Value, c.proposed, cmp.Or(c.Title.Value, c.ID.Value)
		if c.Title.Value == "" && c.Task != "" {
			f.Requirement += ", which is part of: " + c.Task
		}
		words = append(words, "--only", c.ID.Value)
	}
	wish := r.Runtime
	if r.Spread != nil {
		wish.Kind = "" // one criterion needs no cluster
	}
	for _, flag := range [][2]string{
		{"--seed", seed}, {"--base", r.Base}, {"--head", r.Head}, {"--trust", r.Trust}, {"--accept", strings.Join(r.Accept, ",")},
		{"--allow", strings.Join(r.Allow, ",")}, {"--runtime", wish.Kind}, {"--oci-runtime", wish.OCIRuntime},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Sources)) {
		words = append(words, "--source", name+"="+r.Sources[name])
	}
	if r.NoBase {
		words = append(words, "--no-base")
	}
	if r.Replay != nil {
		words = append(slices.Clone(r.Program), "replay", r.Replay.Dir)
	}
	f.Reproduce = shell.Join(words...)
	return f
}
