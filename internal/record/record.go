// Package record defines record.json: everything that a run found, as plain data.
//
// Every report is a function of a Record. Released fields keep their names and
// meanings; a change that old readers would misread needs a new Version.
package record

import (
	"encoding/json"
	"fmt"
	"time"
)

// Version is the format of the records that this program writes.
const Version = 1

// A Verdict is the result of a run.
type Verdict string

// The verdicts.
const (
	Verified       Verdict = "verified"
	VerdictFailed  Verdict = "failed"
	VerdictBlocked Verdict = "blocked"
	NeedsReview    Verdict = "needs_review"
)

// A Record is one run of verify.
type Record struct {
	Version int     `json:"version"`
	ID      string  `json:"id" verbatim:"yes"`
	Verdict Verdict `json:"verdict"`
	// Summary says in a sentence why the verdict is what it is.
	Summary string `json:"summary"`
	Seed    string `json:"seed" verbatim:"yes"`
	Task    string `json:"task"`
	Owner   string `json:"owner"`
	// Project names the repository and manifest on the machine that ran it.
	Project     string       `json:"project" verbatim:"yes"`
	Trust       Trust        `json:"trust"`
	Criteria    []Criterion  `json:"criteria"`
	Review      []ReviewItem `json:"review"`
	Findings    []Finding    `json:"findings"`
	Checks      []Check      `json:"checks"`
	Revisions   []Revision   `json:"revisions"`
	Environment Environment  `json:"environment"`
	// Provisions are the services, hosts and parts of schemas in which the head differs from the base.
	Provisions []Provision `json:"provisions,omitempty"`
	// Hunks are the results of --probe.
	Hunks []Hunk `json:"hunks,omitempty"`
	// Session is set in the runs of agent and loop.
	Session *Session `json:"session,omitempty"`
	// Guard holds the decisions on the tool calls that made the change.
	Guard *Guard `json:"guard,omitempty"`
	// Workers is set if the app ran on other machines.
	Workers *Workers `json:"workers,omitempty"`
	// Timings are in milliseconds, by stage. Stages overlap.
	Timings map[string]int64 `json:"timings"`
	Cleanup Cleanup          `json:"cleanup"`
}

// Parse reads a record of this or an earlier format.
func Parse(data []byte) (*Record, error) {
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	if r.Version < 1 || r.Version > Version {
		return nil, fmt.Errorf("the record has format %d, and this proofrig reads up to %d; upgrade it", r.Version, Version)
	}
	return &r, nil
}

// A TrustSource says where the trusted proof files came from.
type TrustSource string

// The sources of trust.
const (
	TrustBase      TrustSource = "base"
	TrustApproval  TrustSource = "approve"
	TrustRef       TrustSource = "ref"
	TrustDirectory TrustSource = "directory"
	TrustNone      TrustSource = "none"
)

// Trust says whose proof files decided, and how they came to.
type Trust struct {
	Source TrustSource `json:"source"`
	Detail string      `json:"detail"`
	Commit string      `json:"commit,omitempty" verbatim:"yes"`
	// Manifest is its path within the repository.
	Manifest string `json:"manifest" verbatim:"yes"`
	// Digest covers Files, which holds the SHA-256 of each proof file.
	Digest string            `json:"digest" verbatim:"yes"`
	Files  map[string]string `json:"files" verbatim:"yes"`
	// Accepted lists the review items that --accept cleared, and Unmatched the
	// ids that it gave which fit no item.
	Accepted  []string `json:"accepted,omitempty" verbatim:"yes"`
	Unmatched []string `json:"unmatched,omitempty" verbatim:"yes"`
}

// A Finding is a failure, or an obstacle, with all that is needed to act on it.
type Finding struct {
	Criterion string `json:"criterion" verbatim:"yes"`
	// Outcome is failed, flaky or blocked.
	Outcome Outcome `json:"outcome"`
	// Proposed marks a criterion that the change itself wrote.
	Proposed    bool   `json:"proposed,omitempty"`
	Requirement string `json:"requirement"`
	Failure
	Inputs Values `json:"inputs,omitempty"`
	// Head and Base describe the revisions, and Effect compares them.
	Head   string `json:"head"`
	Base   string `json:"base,omitempty"`
	Effect Effect `json:"effect,omitempty"`
	// BaseStep names the step at which the base failed, if that is another.
	BaseStep  string `json:"base_step,omitempty"`
	Reproduce string `json:"reproduce" verbatim:"yes"`
	// Evidence lists files of the bundle.
	Evidence []string `json:"evidence" verbatim:"yes"`
}

// Values are variables, each as exact JSON.
type Values map[string]json.RawMessage

// A Failure says what went wrong in a step or a stage.
type Failure struct {
	// Step names it, and Where is its place in the proof files.
	Step       string `json:"step,omitempty"`
	Where      string `json:"where,omitempty" verbatim:"yes"`
	Expression string `json:"expression,omitempty"`
	Expected   string `json:"expected"`
	Observed   string `json:"observed"`
	// Limit is the key of the manifest's limit that was hit, if one was.
	Limit string `json:"limit,omitempty" verbatim:"yes"`
	// Parts gives the value of each part of the expression.
	Parts []Part `json:"parts,omitempty"`
	// Logs are the last lines that the services or the command wrote.
	Logs []string `json:"logs,omitempty"`
	// Timeline quotes the events that bear on the failure.
	Timeline []Event `json:"timeline,omitempty"`
}

// A Part is a piece of an expression, and its value.
type Part struct {
	Text  string `json:"text"`
	Value string `json:"value"`
}

// A Command is something that was run in a sandbox.
type Command struct {
	Name string   `json:"name"`
	Argv []string `json:"argv"`
	// Exit is null if it did not start, or did not end by itself.
	Exit *int  `json:"exit"`
	MS   int64 `json:"ms"`
	// Cached says that the result of an earlier run with the same inputs was used.
	Cached bool   `json:"cached,omitempty"`
	Log    string `json:"log,omitempty" verbatim:"yes"`
}

// A Check is one of the manifest's gates, run on the head.
type Check struct {
	Command
	Outcome Outcome `json:"outcome"`
	// Deployment is set in the check that proofrig adds when a change has migrations.
	Deployment *Deployment `json:"deployment,omitempty"`
}

// A Revision is the preparation of the head or the base, up to its snapshot.
type Revision struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Reused names an earlier run, whose word this is: the base was not started for its criteria.
	Reused string `json:"reused,omitempty" verbatim:"yes"`
	// OwnManifest says that the base could not start on the trusted files.
	OwnManifest bool      `json:"own_manifest,omitempty"`
	Commands    []Command `json:"commands"`
	Setup       []Step    `json:"setup,omitempty"`
	// Migrations lists, for each database, the files that were applied.
	Migrations map[string][]string `json:"migrations,omitempty"`
	Failure    *Failure            `json:"failure,omitempty"`
	Logs       []string            `json:"logs,omitempty" verbatim:"yes"`
}

// Environment is the identity of a run.
type Environment struct {
	Proofrig  string    `json:"proofrig"`
	StartedAt time.Time `json:"started_at"`
	Platform  string    `json:"platform"`
	Head      Source    `json:"head"`
	Base      *Source   `json:"base"`
	// Branch is the head's, if it is on one.
	Branch string `json:"branch,omitempty"`
	// Sources are the other repositories that the head ran with, BaseSources those
	// of the base where they differ, and Refs the revisions that criteria start on.
	Sources     map[string]Source `json:"sources,omitempty"`
	BaseSources map[string]Source `json:"base_sources,omitempty"`
	Refs        map[string]Source `json:"refs,omitempty"`
	// Pinned is what was built in the head's place, if policy.pin made a difference.
	Pinned *Pinned `json:"pinned,omitempty"`
	// Fixtures holds the SHA-256 of each proof file that is no contract.
	Fixtures map[string]string `json:"fixtures" verbatim:"yes"`
	Tools    map[string]string `json:"tools"`
	// Images holds the digest of each image that was pulled, by its name.
	Images    map[string]string  `json:"images,omitempty" verbatim:"yes"`
	Services  map[string]Service `json:"services"`
	Isolation *Isolation         `json:"isolation"`
	Browser   *Browser           `json:"browser,omitempty"`
	// Granted lists the secrets and hosts that the caller allowed and the run used.
	Granted []string `json:"granted,omitempty" verbatim:"yes"`
}

// A Source is a revision's code.
type Source struct {
	// Commit is empty in a repository with none. Dirty says that Tree, the git
	// tree that ran, is not the commit's.
	Commit string `json:"commit" verbatim:"yes"`
	Tree   string `json:"tree" verbatim:"yes"`
	Dirty  bool   `json:"dirty"`
	// Chosen says how the revision was picked.
	Chosen string `json:"chosen"`
	// Lockfiles holds the git object id of each file that names dependencies.
	Lockfiles map[string]string `json:"lockfiles" verbatim:"yes"`
}

func (s Source) String() string {
	switch {
	case s.Commit == "":
		return fmt.Sprintf("uncommitted tree %.10s", s.Tree)
	case s.Dirty:
		return fmt.Sprintf("%.10s with uncommitted changes (tree %.10s)", s.Commit, s.Tree)
	default:
		return fmt.Sprintf("%.10s", s.Commit)
	}
}

// A Service is the settings that one service ran with.
type Service struct {
	Kind    string `json:"kind"`
	Version string `json:"version,omitempty"`
	// Image is the digest of its own image, whether that was pulled or built.
	Image   string            `json:"image,omitempty" verbatim:"yes"`
	Command []string          `json:"command,omitempty"`
	Ports   []int             `json:"ports,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// Isolation is what confined the code under test.
type Isolation struct {
	Runtime string `json:"runtime"`
	// Reason is why that one was chosen.
	Reason string `json:"reason,omitempty"`
	// Engine and OCIRuntime are what ran the containers, if there were any.
	Engine     string   `json:"engine,omitempty"`
	OCIRuntime string   `json:"oci_runtime,omitempty"`
	Kernel     string   `json:"kernel"`
	Namespaces []string `json:"namespaces"`
	Seccomp    bool     `json:"seccomp"`
	HostUser   string   `json:"host_user"`
	Storage    string   `json:"storage"`
	// Limits says how each resource was bounded, or that it was not.
	Limits map[string]string `json:"limits"`
	// SharedProc says that the sandboxes of one worker could list each other's processes.
	SharedProc bool `json:"shared_proc,omitempty"`
	// Weak lists what could not be applied.
	Weak []string `json:"weak,omitempty"`
}

// Cleanup is the result of removing what the run made.
type Cleanup struct {
	OK bool `json:"ok"`
	// Started and Stopped count sandboxes.
	Started int      `json:"started"`
	Stopped int      `json:"stopped"`
	Errors  []string `json:"errors,omitempty"`
}
