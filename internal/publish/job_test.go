package publish

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/forge"
)

func TestComplete(t *testing.T) {
	event := filepath.Join(t.TempDir(), "event")
	if err := os.WriteFile(event, []byte(`{"pull_request": {"number": 7, "head": {"sha": "pushed"}}}`), 0o644); err != nil {
		t.Fatal(err)
	}
	github := "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://git.example GITHUB_REPOSITORY=team/shop GITHUB_API_URL=api GITHUB_EVENT_PATH=" + event
	gitlab := "GITLAB_CI=true CI_PROJECT_URL=fork CI_MERGE_REQUEST_PROJECT_URL=parent CI_API_V4_URL=api CI_MERGE_REQUEST_IID=7 CI_COMMIT_SHA=built"
	branch := "GITLAB_CI=true CI_PROJECT_URL=own CI_PROJECT_PATH=a/b CI_API_V4_URL=api CI_OPEN_MERGE_REQUESTS=c/d!8,a/b!7 CI_COMMIT_SHA=built"
	for _, test := range []struct {
		env   string
		given Job
		want  string
	}{
		{github, Job{}, "github https://git.example/team/shop api 7 pushed"},
		{github + " GITEA_ACTIONS=true", Job{}, "gitea https://git.example/team/shop api 7 pushed"},
		{github, Job{Pull: "7"}, "github https://git.example/team/shop api 7 pushed"},
		{github, Job{Pull: "8"}, "github https://git.example/team/shop api 8 "},
		{github, Job{Kind: "github", Config: forge.Config{Repository: "https://git.example/Team/shop.git"}, Pull: "7"}, "github https://git.example/team/shop api 7 pushed"},
		{branch, Job{Pull: "7"}, "gitlab own api 7 built"},
		{branch, Job{Pull: "8"}, "gitlab own api 8 "},
		{gitlab, Job{}, "gitlab parent api 7 built"},
		{gitlab + " CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=pushed", Job{}, "gitlab parent api 7 pushed"},
		{gitlab, Job{Pull: "8"}, "gitlab parent api 8 "},
		{gitlab, Job{Kind: "github", Config: forge.Config{Repository: "other"}, Pull: "7"}, "github other  7 "},
	} {
		test.given.Token = "made-up"
		job, err := test.given.Complete(func(name string) string {
			_, rest, _ := strings.Cut(" "+test.env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		})
		if got := strings.Join([]string{job.Kind, job.Repository, job.API, job.Pull, job.Head}, " "); err != nil || got != test.want {
			t.Errorf("%s gave %q and %v, want %q", test.env, got, err, test.want)
		}
	}
}
