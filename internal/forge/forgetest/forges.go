package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"proofrig/internal/forge"
)

// The ids of the repository and of its fork.
const ownRepository, forkRepository = 10, 11

func sourceOf(p forge.Pull) int {
	return map[bool]int{false: ownRepository, true: forkRepository}[p.Fork]
}

// GitHub starts a stand-in for an enterprise server.
func GitHub(t testing.TB) *Server {
	return serve(t, (*Server).github, func(header http.Header, wait time.Duration) int {
		header.Set("X-RateLimit-Remaining", "0")
		header.Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(wait).Unix()))
		return http.StatusForbidden
	})
}

func (s *Server) github() map[string]route {
	const repo = " /api/v3/repos/team/shop"
	user := func(u forge.User) object {
		return object{"id": u.ID, "login": u.Login, "type": map[bool]string{false: "User", true: "Bot"}[u.ID == Agent || u.ID == Bot && s.state.Workflow]}
	}
	status := func(s forge.Status) object {
		return object{"context": s.Context, "state": s.State, "description": s.Description, "target_url": s.URL}
	}
	routes := s.conversation([6]string{
		"GET" + repo + "/pulls", "GET" + repo + "/pulls/{pull}", "GET" + repo + "/issues/{pull}/comments", "POST" + repo + "/issues/{pull}/comments",
		"PATCH" + repo + "/issues/comments/{comment}", "DELETE" + repo + "/issues/comments/{comment}",
	}, func(p forge.Pull) object {
		return object{
			"number": json.Number(p.ID), "title": p.Title, "html_url": p.URL, "user": user(p.Author),
			"state": map[bool]string{true: "open", false: "closed"}[p.State == forge.Open], "merged_at": map[forge.PullState]any{forge.Merged: "2030-01-02T03:04:05Z"}[p.State],
			"head": object{"ref": p.Branch, "sha": p.Head, "repo": object{"id": sourceOf(p), "default_branch": p.Branch}},
			"base": object{"ref": p.Target, "repo": object{"id": ownRepository, "default_branch": "main"}},
		}
	}, func(c forge.Comment) object {
		return object{"user": user(c.Author), "performed_via_github_app": map[bool]any{true: object{"slug": "agent"}}[c.Program]}
	})
	routes["GET /api/v3/user"] = func(*http.Request, map[string]string) (int, any) {
		if s.state.Workflow {
			return http.StatusForbidden, object{"message": "Resource not accessible by integration"}
		}
		return http.StatusOK, user(User(Bot))
	}
	routes["GET"+repo+"/commits/{commit}/statuses"] = func(r *http.Request, _ map[string]string) (int, any) {
		all := each(s.state.Statuses[r.PathValue("commit")], status)
		slices.Reverse(all)
		return http.StatusOK, all
	}
	routes["POST"+repo+"/statuses/{commit}"] = func(r *http.Request, sent map[string]string) (int, any) {
		added := forge.Status{Context: sent["context"], State: forge.State(sent["state"]), Description: sent["description"], URL: sent["target_url"]}
		s.state.Statuses[r.PathValue("commit")] = append(s.state.Statuses[r.PathValue("commit")], added)
		return http.StatusCreated, status(added)
	}
	routes["GET"+repo+"/collaborators/{login}/permission"] = func(r *http.Request, _ map[string]string) (int, any) {
		for id, permission := range map[int64]string{Bot: "write", Author: "admin", Maintainer: "write", Agent: "write", Reader: "read"} {
			if User(id).Login == r.PathValue("login") {
				return http.StatusOK, object{"permission": permission, "user": user(User(id))}
			}
		}
		return notFound()
	}
	return routes
}

// GitLab starts a stand-in.
func GitLab(t testing.TB) *Server {
	return serve(t, (*Server).gitlab, func(header http.Header, wait time.Duration) int {
		header.Set("RateLimit-Remaining", "0")
		header.Set("Retry-After", fmt.Sprint(int(wait.Seconds())))
		return http.StatusTooManyRequests
	})
}

func (s *Server) gitlab() map[string]route {
	const project, notes = " /api/v4/projects/team%2Fshop", "/merge_requests/{pull}/notes"
	user := func(u forge.User) object { return object{"id": u.ID, "username": u.Login} }
	routes := s.conversation([6]string{
		"GET" + project + "/merge_requests", "GET" + project + "/merge_requests/{pull}", "GET" + project + notes, "POST" + project + notes,
		"PUT" + project + notes + "/{comment}", "DELETE" + project + notes + "/{comment}",
	}, func(p forge.Pull) object {
		shown := object{
			"iid": json.Number(p.ID), "title": p.Title, "web_url": p.URL, "author": user(p.Author), "sha": p.Head, "source_branch": p.Branch, "target_branch": p.Target,
			"state":             map[forge.PullState]string{forge.Open: "opened", forge.Closed: "closed", forge.Merged: "merged"}[p.State],
			"source_project_id": sourceOf(p), "target_project_id": ownRepository,
		}
		if s.state.Pipeline != 0 {
			shown["head_pipeline"] = object{"id": s.state.Pipeline, "project_id": ownRepository, "sha": p.Head, "ref": "refs/merge-requests/" + p.ID + "/head"}
		}
		return shown
	}, func(c forge.Comment) object {
		return object{"author": user(c.Author), "system": c.Body == "a system note", "internal": c.Body == "an internal note"}
	})
	routes["GET /api/v4/user"] = func(*http.Request, map[string]string) (int, any) { return http.StatusOK, user(User(Bot)) }
	routes["GET /api/v4/users/{id}"] = func(r *http.Request, _ map[string]string) (int, any) {
		return http.StatusOK, object{"id": json.Number(r.PathValue("id")), "bot": r.PathValue("id") == fmt.Sprint(Agent)}
	}
	routes["GET"+project] = func(*http.Request, map[string]string) (int, any) {
		return http.StatusOK, object{"id": ownRepository, "default_branch": "main"}
	}
	routes["GET"+project+"/members/all/{id}"] = func(r *http.Request, _ map[string]string) (int, any) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		if level := map[int]int{Bot: 30, Author: 50, Maintainer: 40, Agent: 40, Reader: 30}[id]; level != 0 {
			return http.StatusOK, object{"id": id, "state": "active", "access_level": level}
		}
		return notFound()
	}
	states := map[string]forge.State{"pending": forge.Pending, "success": forge.Success, "failed": forge.Failure}
	status := func(id int, s forge.Status) object {
		word := map[forge.State]string{forge.Pending: "pending", forge.Success: "success", forge.Failure: "failed"}[s.State]
		return object{"id": id, "name": s.Context, "status": word, "description": s.Description, "target_url": s.URL}
	}
	routes["GET"+project+"/repository/commits/{commit}/statuses"] = func(r *http.Request, _ map[string]string) (int, any) {
		id := 0
		return http.StatusOK, each(s.state.Statuses[r.PathValue("commit")+r.FormValue("pipeline_id")], func(s forge.Status) object {
			id++
			return status(id, s)
		})
	}
	routes["POST"+project+"/statuses/{commit}"] = func(r *http.Request, sent map[string]string) (int, any) {
		added := forge.Status{Context: sent["name"], State: states[sent["state"]], Description: sent["description"], URL: sent["target_url"]}
		place := r.PathValue("commit") + sent["pipeline_id"]
		all := s.state.Statuses[place]
		switch {
		case added.State == "":
			return http.StatusBadRequest, object{"error": "state does not have a valid value"}
		case len(added.URL) > 255:
			return http.StatusBadRequest, object{"message": object{"target_url": []string{"is too long (maximum is 255 characters)"}}}
		case added.State == forge.Pending && len(all) > 0 && all[len(all)-1].Context == added.Context && all[len(all)-1].State == forge.Pending:
			return http.StatusBadRequest, object{"message": `Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`}
		}
		s.state.Statuses[place] = append(all, added)
		return http.StatusCreated, status(len(all)+1, added)
	}
	return routes
}
