package record

import (
	"slices"
	"strings"
)

// What a run's finding observes when a person chose to have no verdict. Stored records
// have no other sign of that, so these words are part of their format.
const (
	Interrupted = "the run was interrupted"
	NotJudged   = "nothing was judged, as --no-verify was given"
)

// CalledOff tells a person's choice from something that a blocked run lacked.
func (r *Record) CalledOff() bool {
	return r.Verdict == VerdictBlocked && slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Step == "the run" && (strings.HasPrefix(f.Observed, Interrupted) || strings.HasPrefix(f.Observed, NotJudged))
	})
}
