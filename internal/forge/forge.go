// Package forge is what proofrig needs of a place where changes are reviewed, and
// the rules that hold on all of them: one comment, a status for the very commit that
// was judged, and whose word clears a review item.
package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// A Forge is one repository on GitHub, GitLab or Gitea, or a plain git remote.
// It is safe for concurrent use.
type Forge interface {
	// Remote says how git reaches the repository.
	Remote() Remote
	// Pulls lists every open pull request.
	Pulls(ctx context.Context) ([]Pull, error)
	// Pull returns one, open or not, or ErrNotFound.
	Pull(ctx context.Context, id string) (Pull, error)

	// Comments lists what people and programs wrote in a pull request's
	// conversation, oldest first, without the forge's own notes.
	Comments(ctx context.Context, pull Pull) ([]Comment, error)
	AddComment(ctx context.Context, pull Pull, body string) error
	EditComment(ctx context.Context, pull Pull, comment int64, body string) error
	DeleteComment(ctx context.Context, pull Pull, comment int64) error

	// Statuses returns the latest status of each context on pull.Head. A forge that
	// has no word for Error gives Failure in its place.
	Statuses(ctx context.Context, pull Pull) ([]Status, error)
	// SetStatus puts a status on pull.Head, and on no other commit.
	SetStatus(ctx context.Context, pull Pull, status Status) error

	// Maintainer reports whether a user is a person who may merge into the repository
	// now. If the forge will not say, that is an error and not a no.
	Maintainer(ctx context.Context, user User) (bool, error)

	// Webhook reads a delivery, or returns ErrSignature. With no secret to check
	// against, every delivery is refused.
	Webhook(header http.Header, body []byte) (Event, error)
}

// The errors that callers tell apart.
var (
	ErrNotFound  = errors.New("it does not exist, or the token may not see it")
	ErrSignature = errors.New("the webhook's signature is missing or wrong")
)

// Config names a repository and holds the credentials for it.
type Config struct {
	// Repository is its web address, such as https://git.example/team/shop.
	Repository string
	// API is the address of the forge's API, where that is not the usual one.
	API           string
	Token         string
	WebhookSecret string
}

// A Remote is a repository as git fetches it.
type Remote struct {
	URL string
	// Authorization is the value of that header, if git is to send one.
	Authorization string
}

// A User is an account on the forge.
type User struct {
	// ID stays the same when the account is renamed. It is 0 where there are no accounts.
	ID    int64  `json:"id,omitempty"`
	Login string `json:"login"`
}

// Is reports whether the two may be one person.
func (u User) Is(other User) bool {
	return u.ID != 0 && u.ID == other.ID || u.Login != "" && strings.EqualFold(u.Login, other.Login)
}

// A PullState says whether a pull request is still under review.
type PullState string

// The states of a pull request.
const (
	Open   PullState = "open"
	Closed PullState = "closed"
	Merged PullState = "merged"
)

// A Pull is a pull request, a merge request or, on a plain remote, a branch.
type Pull struct {
	// ID is the number that people know it by, or the name of the branch.
	ID     string    `json:"id"`
	Title  string    `json:"title"`
	URL    string    `json:"url,omitempty"`
	State  PullState `json:"state"`
	Author User      `json:"author"`
	// Head is the full id of its newest commit, and Branch the name that its author gave it.
	Head   string `json:"head"`
	Branch string `json:"branch"`
	// Ref leads to the head within the target's repository, such as refs/pull/7/head.
	Ref string `json:"ref"`
	// Target is the branch that it is to be merged into, and ToDefault says that
	// this is the repository's default one.
	Target    string `json:"target"`
	ToDefault bool   `json:"to_default"`
	// Fork must be set unless the head is known to come from the repository itself.
	Fork bool `json:"fork"`
	// Source identifies the head's repository, for a forge that keeps statuses there.
	Source string `json:"source,omitempty"`
}

// A Comment is one entry of a pull request's conversation.
type Comment struct {
	ID     int64
	Author User
	Body   string
	// Edited must be set unless the body is known to be as its author first wrote it.
	Edited bool
	// Mine says that it was written with this token's account.
	Mine bool
	// Program says that an app wrote it, under its own name or under a person's.
	Program bool
}

// An Event is a hint that something has changed. Nothing in it is believed: the
// receiver asks the forge how things stand, so a repeated or late one does no harm.
type Event struct {
	// Pull is the ID of the pull request that it concerns, if it concerns one.
	Pull string
	// All says that any of them may be affected, as by a push to a branch.
	All bool
}

// IsCommit reports whether text is the full id of a git object.
func IsCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && isHex(text)
}

// CheckCommit is IsCommit as an error.
func CheckCommit(text string) error {
	if !IsCommit(text) {
		return fmt.Errorf("%q is not the full id of a commit", text)
	}
	return nil
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
