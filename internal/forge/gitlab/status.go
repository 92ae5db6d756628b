package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"proofrig/internal/forge"
	"proofrig/internal/forge/rest"
)

const longestURL = 255

// A pipeline is where a status goes. With no ID, GitLab finds or makes one for Ref.
type pipeline struct {
	ID      int64  `json:"id"`
	Project int64  `json:"project_id"`
	Ref     string `json:"ref"`
	SHA     string `json:"sha"`
}

// gate returns the pipeline that a merge waits for, and the API's path of its project.
// A commit can have several, and a failure in any other would stop nothing.
func (g *GitLab) gate(ctx context.Context, pull forge.Pull) (project string, _ pipeline, err error) {
	if err := forge.CheckCommit(pull.Head); err != nil {
		return "", pipeline{}, err
	}
	m, err := rest.Get[mergeRequest](ctx, g.api, g.request(pull.ID))
	if m.Pipeline.SHA != pull.Head {
		m.Pipeline = pipeline{Ref: pull.Branch}
	}
	if pull.Fork && m.Pipeline.Project != m.To {
		return "/projects/" + url.PathEscape(pull.Source), m.Pipeline, err
	}
	return g.project, m.Pipeline, err
}

type status struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	State       string `json:"status"`
	Description string `json:"description"`
	URL         string `json:"target_url"`
}

// Statuses is for forge.Forge. The pipeline's own jobs are among them.
func (g *GitLab) Statuses(ctx context.Context, pull forge.Pull) (latest []forge.Status, err error) {
	project, in, err := g.gate(ctx, pull)
	if err != nil {
		return nil, err
	}
	query := url.Values{"per_page": {"100"}, "ref": {in.Ref}}
	if in.ID != 0 {
		query.Set("pipeline_id", strconv.FormatInt(in.ID, 10))
	}
	listed, err := rest.List[status](ctx, g.api, project+"/repository/commits/"+pull.Head+"/statuses?"+query.Encode())
	slices.SortFunc(listed, func(a, b status) int { return cmp.Compare(b.ID, a.ID) })
	states := map[string]forge.State{"success": forge.Success, "failed": forge.Failure, "canceled": forge.Failure, "skipped": forge.Failure}
	for _, s := range listed {
		if !slices.ContainsFunc(latest, func(newer forge.Status) bool { return newer.Context == s.Name }) {
			latest = append(latest, forge.Status{Context: s.Name, State: cmp.Or(states[s.State], forge.Pending), Description: s.Description, URL: s.URL})
		}
	}
	return latest, g.explain(project, err)
}

// SetStatus is for forge.Forge. GitLab keeps the description of a status that stays pending.
func (g *GitLab) SetStatus(ctx context.Context, pull forge.Pull, s forge.Status) error {
	project, in, err := g.gate(ctx, pull)
	if err != nil {
		return err
	}
	if len(s.URL) > longestURL { // GitLab would refuse the status, and leave the earlier one standing
		s.URL = ""
	}
	state := cmp.Or(map[forge.State]string{forge.Pending: "pending", forge.Success: "success"}[s.State], "failed")
	err = rest.Send(ctx, g.api, http.MethodPost, project+"/statuses/"+pull.Head, struct {
		State       string `json:"state"`
		Name        string `json:"name"`
		Ref         string `json:"ref"`
		Pipeline    int64  `json:"pipeline_id,omitempty"`
		Description string `json:"description"`
		URL         string `json:"target_url,omitempty"`
	}{state, s.Context, in.Ref, in.ID, s.Description, s.URL})
	refused, ok := errors.AsType[*rest.Error](err)
	if ok && state == "pending" && refused.Status == http.StatusBadRequest && strings.Contains(refused.Body, "Cannot transition status") {
		return nil
	}
	return g.explain(project, err)
}

func (g *GitLab) explain(project string, err error) error {
	if _, refused := errors.AsType[*rest.Error](err); refused && project != g.project {
		return fmt.Errorf("%w: GitLab keeps a fork's statuses in the fork; run its pipeline in the parent project, or make the token's account a developer of the fork", err)
	}
	return err
}
