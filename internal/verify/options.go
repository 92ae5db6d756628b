package verify

import (
	"errors"
	"time"

	"proofrig/internal/bundle"
	"proofrig/internal/home"
	"proofrig/internal/record"
	"proofrig/internal/replay"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/trust"
)

// Options say what to verify. Only Dir and Home are required.
type Options struct {
	// Dir is any folder at or below the manifest's.
	Dir  string
	Home home.Dirs
	trust.Request
	Head         string
	NoBase       bool
	Only, Proves []string
	// Allow lists the secrets and hosts that the caller grants.
	Allow   []string
	Seed    string
	Retries int
	// Jobs is how many forks run at once. With 0, that depends on what the machine has to spare.
	Jobs        int
	Task, Owner string
	Runtime     choose.Wish
	// NoReuse runs on the base even what has passed there before.
	NoReuse bool
	// Changed runs only the criteria that the changed files may concern.
	Changed bool
	// Probe undoes each hunk in turn, for up to ProbeTime in all.
	Probe     bool
	ProbeTime time.Duration
	// Sources gives the head other refs of the manifest's sources, by name.
	Sources map[string]string
	// Reveal gives holdout criteria their details.
	Reveal bool
	// ForAuthor says that the change's author reads the result. Where a proposed criterion
	// could read a holdout out of the repository, it then counts as a holdout too.
	ForAuthor bool
	// Update writes, into the working tree, the baselines that the head does not match.
	Update bool
	// Decisions are the guard's on the tool calls that made the change.
	Decisions []record.Decision
	// Out is a folder for a copy of the bundle.
	Out string
	// Program is how a command that reproduces a finding begins, and Version is
	// what the record says of it.
	Program []string
	Version string
	// SigningKey is the text of the key that CI gave, and nil for this machine's own.
	SigningKey *string
	// Replay takes the place of Request and Head: its trees and proof files run.
	Replay *replay.Run
	// Attach adds to the evidence once the verdict is known, and before it is signed.
	// The record that it is given has been redacted, and what it adds will be.
	Attach func(*record.Record, *bundle.Writer)
	// Spread, if set, has workers run the app and the criteria.
	Spread *Spread
	// NoSecrets gives the app placeholders for every secret, allowed or not.
	NoSecrets bool
	// Keep, if set, is given the states in which criteria failed on the head, if there
	// are any, once the bundle is written. It must close the workshop.
	Keep func(*Workshop, []Kept)
	// Progress is told of each piece of work, from any goroutine.
	Progress func(Event)
}

// An Event is the start of a piece of work or, with an Outcome, its end.
type Event struct {
	// Revision is head or base, or empty for work that both share.
	Revision, What string
	// Attempt marks a case of a criterion, of which there are many.
	Attempt bool
	Outcome record.Outcome
	Elapsed time.Duration
}

// A UsageError means that the request, or the trusted files, are invalid.
// Nothing was run, and there is no record.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// ErrInterrupted is the cause with which to cancel a run that a person stopped.
var ErrInterrupted = errors.New(record.Interrupted)
