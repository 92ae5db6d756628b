// Package github is a repository on GitHub, or on one of its enterprise servers.
package github

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/forge/rest"
)

// GitHub implements forge.Forge.
type GitHub struct {
	rest.Issues
	config forge.Config
	// clone is its address for git.
	clone string
	// self is the id of the token's account, once that is known, or else app.
	self atomic.Int64
}

// app stands for the account of an app's token, such as a workflow's, which GitHub will not name.
const app = -1

// New makes no request.
func New(config forge.Config) (*GitHub, error) {
	origin, path, err := rest.Locate(config.Repository)
	if err != nil {
		return nil, err
	}
	if strings.Count(path, "/") != 1 {
		return nil, fmt.Errorf("%s names no repository; it should end in OWNER/NAME", config.Repository)
	}
	if config.API == "" {
		config.API = apiOf(origin)
	}
	header := http.Header{"Authorization": {"Bearer " + config.Token}, "Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}}
	return &GitHub{Issues: rest.Issues{API: rest.New(config.API, header), Repo: "/repos/" + path}, config: config, clone: origin + "/" + path + ".git"}, nil
}

func apiOf(origin string) string {
	host := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(origin), "https://"), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return origin + "/api/v3"
}

// Remote is for forge.Forge.
func (g *GitHub) Remote() forge.Remote {
	return forge.Remote{URL: g.clone, Authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+g.config.Token))}
}

type branch struct {
	Ref string `json:"ref"`
	SHA string `json:"sha"`
	// Repo is null for a fork that has been deleted.
	Repo struct {
		ID            int64  `json:"id"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repo"`
}

type pullRequest struct {
	Number   int64      `json:"number"`
	Title    string     `json:"title"`
	URL      string     `json:"html_url"`
	State    string     `json:"state"`
	MergedAt string     `json:"merged_at"`
	User     forge.User `json:"user"`
	Head     branch     `json:"head"`
	Base     branch     `json:"base"`
}

func (p pullRequest) convert() forge.Pull {
	id := strconv.FormatInt(p.Number, 10)
	pull := forge.Pull{
		ID: id, Title: p.Title, URL: p.URL, State: forge.Closed, Author: p.User, Head: p.Head.SHA, Branch: p.Head.Ref, Ref: "refs/pull/" + id + "/head",
		Target: p.Base.Ref, ToDefault: p.Base.Ref == p.Base.Repo.DefaultBranch, Fork: p.Head.Repo.ID == 0 || p.Head.Repo.ID != p.Base.Repo.ID,
	}
	if p.State == "open" {
		pull.State = forge.Open
	} else if p.MergedAt != "" {
		pull.State = forge.Merged
	}
	return pull
}

// Pulls is for forge.Forge. The oldest come first, so that a new one moves none to another page.
func (g *GitHub) Pulls(ctx context.Context) (pulls []forge.Pull, err error) {
	listed, err := rest.List[pullRequest](ctx, g.API, g.Repo+"/pulls?state=open&sort=created&direction=asc&per_page=100")
	for _, p := range listed {
		pulls = append(pulls, p.convert())
	}
	return pulls, err
}

// Pull is for forge.Forge.
func (g *GitHub) Pull(ctx context.Context, id string) (forge.Pull, error) {
	p, err := rest.Get[pullRequest](ctx, g.API, g.Repo+"/pulls/"+url.PathEscape(id))
	return p.convert(), err
}

type comment struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	User struct {
		forge.User
		Type string `json:"type"`
	} `json:"user"`
	// App is set where an app wrote under a person's name.
	App     *struct{} `json:"performed_via_github_app"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
}

func (g *GitHub) whoAmI(ctx context.Context) (int64, error) {
	if self := g.self.Load(); self != 0 {
		return self, nil
	}
	self, err := rest.Get[forge.User](ctx, g.API, "/user")
	if refused, ok := errors.AsType[*rest.Error](err); ok && refused.Status == http.StatusForbidden && strings.Contains(refused.Body, "by integration") {
		self.ID, err = app, nil
	}
	g.self.Store(self.ID)
	return self.ID, err
}

// Comments is for forge.Forge. To an app's token, what any app wrote is its own: no person can pass for one.
func (g *GitHub) Comments(ctx context.Context, pull forge.Pull) (comments []forge.Comment, err error) {
	self, err := g.whoAmI(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := rest.List[comment](ctx, g.API, g.CommentsOf(pull)+"?per_page=100")
	for _, c := range listed {
		comments = append(comments, forge.Comment{
			ID: c.ID, Author: c.User.User, Body: c.Body, Edited: c.Created.IsZero() || !c.Updated.Equal(c.Created),
			Mine: c.User.ID == self || self == app && c.User.Type == "Bot", Program: c.User.Type == "Bot" || c.App != nil,
		})
	}
	return comments, err
}

// A status has the fields of forge.Status, in its order.
type status struct {
	Context     string      `json:"context"`
	State       forge.State `json:"state"`
	Description string      `json:"description,omitempty"`
	URL         string      `json:"target_url,omitempty"`
}

// Statuses is for forge.Forge. GitHub lists the newest first.
func (g *GitHub) Statuses(ctx context.Context, pull forge.Pull) (latest []forge.Status, err error) {
	listed, err := rest.List[status](ctx, g.API, g.Repo+"/commits/"+url.PathEscape(pull.Head)+"/statuses?per_page=100")
	for _, s := range listed {
		if !slices.ContainsFunc(latest, func(newer forge.Status) bool { return strings.EqualFold(newer.Context, s.Context) }) {
			latest = append(latest, forge.Status(s))
		}
	}
	return latest, err
}

// SetStatus is for forge.Forge.
func (g *GitHub) SetStatus(ctx context.Context, pull forge.Pull, s forge.Status) error {
	if err := forge.CheckCommit(pull.Head); err != nil {
		return err
	}
	return rest.Send(ctx, g.API, http.MethodPost, g.Repo+"/statuses/"+pull.Head, status(s))
}

// Maintainer is for forge.Forge. GitHub gives the role maintain as write, and triage as read.
func (g *GitHub) Maintainer(ctx context.Context, user forge.User) (bool, error) {
	if user.Login == "" { // the account was deleted
		return false, nil
	}
	access, err := rest.Get[struct {
		Permission string     `json:"permission"`
		User       forge.User `json:"user"`
	}](ctx, g.API, g.Repo+"/collaborators/"+url.PathEscape(user.Login)+"/permission")
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	return access.User.ID == user.ID && (access.Permission == "write" || access.Permission == "admin"), err
}

// Webhook is for forge.Forge.
func (g *GitHub) Webhook(header http.Header, body []byte) (forge.Event, error) {
	if err := forge.CheckSignature(g.config.WebhookSecret, header.Get("X-Hub-Signature-256"), body); err != nil {
		return forge.Event{}, err
	}
	pull, _, err := PullOf(body)
	return forge.Event{Pull: pull, All: header.Get("X-GitHub-Event") == "push"}, err
}

// PullOf returns the number of the pull request that a webhook's or a workflow's event is
// about, or "", and its head if the event names that.
func PullOf(event []byte) (pull, head string, err error) {
	type numbered struct {
		Number int64     `json:"number"`
		Head   branch    `json:"head"`
		Pull   *struct{} `json:"pull_request"`
	}
	payload, err := forge.Payload[struct {
		Pull  *numbered `json:"pull_request"`
		Issue numbered  `json:"issue"`
	}](event)
	switch {
	case payload.Pull != nil:
		return strconv.FormatInt(payload.Pull.Number, 10), payload.Pull.Head.SHA, err
	case payload.Issue.Pull != nil:
		return strconv.FormatInt(payload.Issue.Number, 10), "", err
	}
	return "", "", err
}
