// Package publish puts a verdict on a pull request from a CI job, with no server.
package publish

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"proofrig/internal/forge"
	"proofrig/internal/forge/github"
)

// A Job says which pull request is meant.
type Job struct {
	// Kind is the forge's.
	Kind string
	forge.Config
	Pull string
	// Head is the commit that the job's own result will be shown on, if it is on one.
	Head string
	// URL is where people find the evidence, and Summary a file for the job's own page.
	URL, Summary string
}

// Complete fills in what the caller has not said from the variables of GitHub Actions, Gitea Actions or GitLab CI.
func (j Job) Complete(getenv func(string) string) (Job, error) {
	var ci Job
	switch {
	case getenv("GITLAB_CI") != "":
		// A fork's pipeline runs in the fork.
		ci = Job{Kind: "gitlab", Pull: getenv("CI_MERGE_REQUEST_IID"), URL: getenv("CI_JOB_URL")}
		ci.Head = cmp.Or(getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), getenv("CI_COMMIT_SHA")) // the latter can be a trial merge
		ci.Repository, ci.API = cmp.Or(getenv("CI_MERGE_REQUEST_PROJECT_URL"), getenv("CI_PROJECT_URL")), getenv("CI_API_V4_URL")
		// A branch's pipeline is that of its merge requests too.
		if ci.Pull == "" && slices.Contains(strings.Split(getenv("CI_OPEN_MERGE_REQUESTS"), ","), getenv("CI_PROJECT_PATH")+"!"+j.Pull) {
			ci.Pull = j.Pull
		}
	case getenv("GITHUB_ACTIONS") != "":
		ci = Job{Kind: "github", Summary: getenv("GITHUB_STEP_SUMMARY")}
		ci.Repository, ci.API = getenv("GITHUB_SERVER_URL")+"/"+getenv("GITHUB_REPOSITORY"), getenv("GITHUB_API_URL")
		if ci.URL = ci.Repository + "/actions/runs/" + getenv("GITHUB_RUN_ID"); getenv("GITEA_ACTIONS") != "" {
			ci.Kind, ci.URL = "gitea", ci.Repository+"/actions/runs/"+getenv("GITHUB_RUN_NUMBER")
		}
		event, err := os.ReadFile(getenv("GITHUB_EVENT_PATH"))
		if err == nil {
			ci.Pull, ci.Head, err = github.PullOf(event)
		}
		if err != nil && j.Pull == "" {
			return j, fmt.Errorf("read the workflow's event: %w", err)
		}
	}
	// The job's API and pull request are those of its own repository, and the token must go to no other's.
	if j.Repository == "" || sameRepository(j.Repository, ci.Repository) {
		j.Kind, j.Repository, j.API, j.Pull = cmp.Or(j.Kind, ci.Kind), ci.Repository, cmp.Or(j.API, ci.API), cmp.Or(j.Pull, ci.Pull)
		if j.Pull == ci.Pull {
			j.Head = ci.Head
		}
	}
	j.URL, j.Summary = cmp.Or(j.URL, ci.URL), cmp.Or(j.Summary, ci.Summary)
	switch {
	case j.Repository == "" || j.Kind == "":
		return j, errors.New("say where the pull request is, with --forge github|gitlab|gitea and --repo ADDRESS")
	case j.Pull == "":
		return j, errors.New("say which pull request is meant with --pull NUMBER, or run the job on a pull request's event")
	case j.Token == "":
		return j, errors.New("set PROOFRIG_FORGE_TOKEN to a token that may read the repository and write comments and statuses")
	}
	return j, nil
}

func sameRepository(a, b string) bool {
	bare := func(address string) string { return strings.TrimSuffix(strings.TrimRight(address, "/"), ".git") }
	return strings.EqualFold(bare(a), bare(b))
}
