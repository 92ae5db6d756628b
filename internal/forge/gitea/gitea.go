// Package gitea is a repository on Gitea.
package gitea

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/forge/rest"
)

// Gitea implements forge.Forge.
type Gitea struct {
	rest.Issues
	config forge.Config
	// clone is its address for git.
	clone string
	self  atomic.Int64
}

// New makes no request. Gitea may be served below a path of its host.
func New(config forge.Config) (*Gitea, error) {
	origin, full, err := rest.Locate(config.Repository)
	if err != nil {
		return nil, err
	}
	above, name := path.Split("/" + full)
	root, owner := path.Split(path.Clean(above))
	if config.API == "" {
		config.API = origin + root + "api/v1"
	}
	return &Gitea{
		Issues: rest.Issues{API: rest.New(config.API, http.Header{"Authorization": {"token " + config.Token}}), Repo: "/repos/" + owner + "/" + name},
		config: config, clone: origin + "/" + full + ".git",
	}, nil
}

// Remote is for forge.Forge.
func (g *Gitea) Remote() forge.Remote {
	return forge.Remote{URL: g.clone, Authorization: "token " + g.config.Token}
}

type branch struct {
	Ref    string `json:"ref"`
	SHA    string `json:"sha"`
	RepoID int64  `json:"repo_id"`
	Repo   struct {
		DefaultBranch string `json:"default_branch"`
	} `json:"repo"`
}

type pullRequest struct {
	Number int64      `json:"number"`
	Title  string     `json:"title"`
	URL    string     `json:"html_url"`
	State  string     `json:"state"`
	Merged bool       `json:"merged"`
	User   forge.User `json:"user"`
	Head   branch     `json:"head"`
	Base   branch     `json:"base"`
}

func (p pullRequest) convert() forge.Pull {
	id := strconv.FormatInt(p.Number, 10)
	pull := forge.Pull{
		ID: id, Title: p.Title, URL: p.URL, State: forge.Closed, Author: p.User, Head: p.Head.SHA, Branch: p.Head.Ref,
		Ref: "refs/pull/" + id + "/head", Target: p.Base.Ref, ToDefault: p.Base.Ref == p.Base.Repo.DefaultBranch,
	}
	// Anyone who can read a repository can push to refs/for/main. That opens a pull
	// request that has no fork, and no branch either.
	pull.Fork = p.Head.RepoID <= 0 || p.Head.RepoID != p.Base.RepoID || p.Head.Ref == pull.Ref || p.Head.Ref == ""
	if p.Merged {
		pull.State = forge.Merged
	} else if p.State == "open" {
		pull.State = forge.Open
	}
	return pull
}

// Pulls is for forge.Forge.
func (g *Gitea) Pulls(ctx context.Context) (pulls []forge.Pull, err error) {
	listed, err := rest.List[pullRequest](ctx, g.API, g.Repo+"/pulls?state=open&sort=oldest&limit=50")
	for _, p := range listed {
		pulls = append(pulls, p.convert())
	}
	return pulls, err
}

// Pull is for forge.Forge.
func (g *Gitea) Pull(ctx context.Context, id string) (forge.Pull, error) {
	p, err := rest.Get[pullRequest](ctx, g.API, g.Repo+"/pulls/"+url.PathEscape(id))
	return p.convert(), err
}

type comment struct {
	ID   int64      `json:"id"`
	Body string     `json:"body"`
	User forge.User `json:"user"`
	// OriginalAuthor is set in a comment that was imported from another forge.
	OriginalAuthor string    `json:"original_author"`
	Created        time.Time `json:"created_at"`
	Updated        time.Time `json:"updated_at"`
}

// Comments is for forge.Forge.
func (g *Gitea) Comments(ctx context.Context, pull forge.Pull) (comments []forge.Comment, err error) {
	if g.self.Load() == 0 {
		self, err := rest.Get[forge.User](ctx, g.API, "/user")
		if err != nil {
			return nil, err
		}
		g.self.Store(self.ID)
	}
	listed, err := rest.List[comment](ctx, g.API, g.CommentsOf(pull))
	for _, c := range listed {
		if c.OriginalAuthor == "" {
			comments = append(comments, forge.Comment{ID: c.ID, Author: c.User, Body: c.Body, Edited: c.Created.IsZero() || !c.Updated.Equal(c.Created), Mine: c.User.ID == g.self.Load()})
		}
	}
	return comments, err
}

type status struct {
	ID          int64       `json:"id"`
	Context     string      `json:"context"`
	State       forge.State `json:"status"`
	Description string      `json:"description"`
	URL         string      `json:"target_url"`
}

// Statuses is for forge.Forge.
func (g *Gitea) Statuses(ctx context.Context, pull forge.Pull) (latest []forge.Status, err error) {
	listed, err := rest.List[status](ctx, g.API, g.Repo+"/statuses/"+url.PathEscape(pull.Head)+"?sort=highestindex&limit=50")
	slices.SortFunc(listed, func(a, b status) int { return int(b.ID - a.ID) })
	for _, s := range listed {
		if !slices.ContainsFunc(latest, func(newer forge.Status) bool { return newer.Context == s.Context }) {
			latest = append(latest, forge.Status{Context: s.Context, State: s.State, Description: s.Description, URL: s.URL})
		}
	}
	return latest, err
}

// SetStatus is for forge.Forge.
func (g *Gitea) SetStatus(ctx context.Context, pull forge.Pull, s forge.Status) error {
	if err := forge.CheckCommit(pull.Head); err != nil { // Gitea would take the name of a branch
		return err
	}
	return rest.Send(ctx, g.API, http.MethodPost, g.Repo+"/statuses/"+pull.Head,
		map[string]string{"context": s.Context, "state": string(s.State), "description": s.Description, "target_url": s.URL})
}

// Maintainer is for forge.Forge. Gitea tells only an administrator of the repository.
func (g *Gitea) Maintainer(ctx context.Context, user forge.User) (bool, error) {
	access, err := rest.Get[struct {
		Permission string     `json:"permission"`
		User       forge.User `json:"user"`
	}](ctx, g.API, g.Repo+"/collaborators/"+url.PathEscape(user.Login)+"/permission")
	if refused, ok := errors.AsType[*rest.Error](err); ok && refused.Status == http.StatusForbidden {
		return false, fmt.Errorf("%w: its account must be an administrator of the repository", err)
	}
	if errors.Is(err, forge.ErrNotFound) { // the account was deleted
		return false, nil
	}
	return access.User.ID == user.ID && slices.Contains([]string{"write", "admin", "owner"}, access.Permission), err
}

// Webhook is for forge.Forge.
func (g *Gitea) Webhook(header http.Header, body []byte) (forge.Event, error) {
	// Gitea signs the JSON, even when it sends that in a form.
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, _ := url.ParseQuery(string(body)) // what is no form has no good signature
		body = []byte(form.Get("payload"))
	}
	if err := forge.CheckSignature(g.config.WebhookSecret, header.Get("X-Gitea-Signature"), body); err != nil {
		return forge.Event{}, err
	}
	type numbered struct {
		Number int64 `json:"number"`
	}
	payload, err := forge.Payload[struct {
		Pull   *numbered `json:"pull_request"`
		Issue  numbered  `json:"issue"`
		IsPull bool      `json:"is_pull"`
	}](body)
	switch {
	case payload.Pull != nil:
		return forge.Event{Pull: strconv.FormatInt(payload.Pull.Number, 10)}, err
	case payload.IsPull:
		return forge.Event{Pull: strconv.FormatInt(payload.Issue.Number, 10)}, err
	default:
		return forge.Event{All: header.Get("X-Gitea-Event") == "push"}, err
	}
}
