package record

import (
	"crypto/sha256"
	"fmt"
)

// A ReviewKind is a reason for a person to look.
type ReviewKind string

// The review kinds.
const (
	ProofChanged ReviewKind = "proof_changed"
	Untrusted    ReviewKind = "untrusted"
	TrustStale   ReviewKind = "trust_stale"
	NoChange     ReviewKind = "no_change"
	Partial      ReviewKind = "partial"
	KindFlaky    ReviewKind = "flaky"
	NotShown     ReviewKind = "not_shown"
	KindSkipped  ReviewKind = "skipped"
	KindPending  ReviewKind = "pending"
	EgressDenied ReviewKind = "egress_denied"
	Simulated    ReviewKind = "simulated"
	KindLazy     ReviewKind = "lazy"

	TestChanged       ReviewKind = "test_changed"
	TestAdded         ReviewKind = "test_added"
	Suppression       ReviewKind = "suppression"
	OutOfScope        ReviewKind = "out_of_scope"
	SecretAdded       ReviewKind = "secret"
	DependencyChanged ReviewKind = "dependency_changed"
	Vacuous           ReviewKind = "vacuous"
	UnprovenHunk      ReviewKind = "unproven_hunk"
	BehaviourChanged  ReviewKind = "behaviour_changed"
	WeakIsolation     ReviewKind = "weak_isolation"
)

// ReviewKinds lists every kind.
func ReviewKinds() []ReviewKind {
	return []ReviewKind{
		OutOfScope, SecretAdded,
		ProofChanged, Untrusted, TrustStale, NoChange, TestChanged, Suppression, KindFlaky, Partial, NotShown, EgressDenied, UnprovenHunk, WeakIsolation,
		TestAdded, DependencyChanged, BehaviourChanged, Vacuous, Simulated, KindLazy, KindSkipped, KindPending,
	}
}

// DefaultLevel is the kind's level where the manifest's policy sets none.
func (k ReviewKind) DefaultLevel() Level {
	switch k {
	case OutOfScope, SecretAdded:
		return LevelFail
	case TestAdded, DependencyChanged, BehaviourChanged, Vacuous, Simulated, KindLazy, KindSkipped, KindPending:
		return LevelNote
	default:
		return LevelReview
	}
}

// A Level says what a review item does to the verdict.
type Level string

// The levels.
const (
	LevelNote   Level = "note"
	LevelReview Level = "review"
	LevelFail   Level = "fail"
)

// A ReviewItem is something that a person should look at.
type ReviewItem struct {
	// ID is a digest of what the item is about, so accepting it accepts just that.
	ID       string     `json:"id" verbatim:"yes"`
	Kind     ReviewKind `json:"kind"`
	Level    Level      `json:"level"`
	Path     string     `json:"path" verbatim:"yes"`
	Detail   string     `json:"detail"`
	Accepted bool       `json:"accepted"`
}

// NewReviewItem makes an item at its kind's level. content must identify all
// that accepting it would agree to, and nothing that differs between two runs
// of the same change.
func NewReviewItem(kind ReviewKind, path, detail string, content ...string) ReviewItem {
	// An id must be too long for anyone to prepare two changes that share it.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", kind, path, content))
	return ReviewItem{ID: fmt.Sprintf("%x", sum[:16]), Kind: kind, Level: kind.DefaultLevel(), Path: path, Detail: detail}
}

// Open reports whether the item still stands in the way of a verified verdict.
func (i ReviewItem) Open() bool { return i.Level != LevelNote && !i.Accepted }

// A Vacuity is a part of an expectation that held because there was nothing to judge.
type Vacuity struct {
	// Subject is the list that was empty or, with Key, the map that lacked it.
	Subject string `json:"subject"`
	Key     string `json:"key,omitempty"`
}

// Pinned is the head as it was built: with policy.pin's paths as the base has them.
type Pinned struct {
	Tree string `json:"tree" verbatim:"yes"`
	// Paths lists those that differed.
	Paths []string `json:"paths" verbatim:"yes"`
}
