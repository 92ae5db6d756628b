package verify

import (
	"errors"
	"time"

	"proofrig/internal/behaviour"
	"proofrig/internal/blob"
	"proofrig/internal/cache"
	"proofrig/internal/environment"
	"proofrig/internal/record"
	"proofrig/internal/seen"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/step"
)

// A run can have workers do what execute does. Its plan and its conclusion stay where it
// was started, so there is one path to a verdict, and the signing key never leaves.
//
// The run sends an order, the parcel of its trees, and then Go. The worker sends events,
// artifacts and at last its result, and the run answers Done.

// workProtocol changes with any of these types.
const workProtocol = 1

// An order is the part of a plan that one worker needs.
type order struct {
	Protocol int
	Version  string
	// Run is secret, and the same in all of a run's orders.
	Run           string
	Shard, Shards int

	Dir                  string
	Head, Base           *source.Label
	Sources, BaseSources map[string]*source.Label
	Refs                 map[string]*source.Label
	Unresolved           map[string]string
	Lineage              []string
	Files, Unaccepted    spec.Files
	HeadFiles, BaseFiles spec.Files
	Digest               string
	Trusted, SameCode    bool
	Criteria             []assignment
	Allowed              []string
	Secrets              map[string]string
	Found                []string
	Store                *blob.Location
	Seed                 string
	Retries, Jobs        int
	NoBase, NoSecrets    bool
	Reveal, Probe        bool
	ProbeTime            time.Duration
}

// An assignment names a criterion among those that gatherCriteria gives.
type assignment struct {
	ID, Fingerprint string
	Proposed        bool
	Draws           []assignedDraw
}

type assignedDraw struct {
	Index int
	Seed  string
}

// A result is what execute left behind.
type result struct {
	Trouble     *fault
	Environment record.Environment
	ToolsID     string
	Head, Base  *revisionResult
	// Criteria are in the order's order.
	Criteria []criterionResult
	Checks   map[string]*fault
	Upgrade  *upgradeResult
	Hunks    []record.Hunk
	Unprobed *fault
	Timings  map[string]int64
	Cleanup  record.Cleanup
	// Learnt are the cookies and tokens that must be hidden.
	Learnt   []string
	Shared   bool
	Unshared string
}

type revisionResult struct {
	record.Revision
	Err, TrustedErr *fault
	Denied          map[string]seen.Egress
	Schema          environment.Schema
}

type criterionResult struct {
	Head, Base  [][]record.Attempt
	Differences []behaviour.Difference
}

type upgradeResult struct {
	Check               record.Check
	Err                 *fault
	Logs, Edited, Empty []string
}

// A fault is an error, with what decides whose it is.
type fault struct {
	Stage  *stage.Error
	Step   *record.Failure
	Unlike *environment.UnlikeError
	Text   string
}

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	f := &fault{Text: err.Error()}
	f.Stage, _ = errors.AsType[*stage.Error](err)
	f.Unlike, _ = errors.AsType[*environment.UnlikeError](err)
	if failure, ok := errors.AsType[*step.Failure](err); ok {
		f.Step = &failure.Failure
	}
	return f
}

func (f *fault) err() error {
	switch {
	case f == nil:
		return nil
	case f.Stage != nil:
		return f.Stage
	case f.Step != nil:
		return &step.Failure{Failure: *f.Step}
	case f.Unlike != nil:
		return f.Unlike
	default:
		return errors.New(f.Text)
	}
}

// A message has one of its fields.
type message struct {
	Order *order `json:",omitempty"`
	// Parcel is a piece of it.
	Parcel []byte `json:",omitempty"`
	// Fetch lists what the store has for the cache.
	Fetch []cache.Shared `json:",omitempty"`
	Go    bool           `json:",omitempty"`
	Done  bool           `json:",omitempty"`

	Event    *Event    `json:",omitempty"`
	Artifact *artifact `json:",omitempty"`
	// Published is the first shard's, and is sent once whatever becomes of its revisions.
	Published *[]cache.Shared `json:",omitempty"`
	Result    *result         `json:",omitempty"`
}

type artifact struct {
	Name string
	Data []byte
}
