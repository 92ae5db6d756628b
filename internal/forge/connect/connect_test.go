package connect

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"proofrig/internal/forge"
	"proofrig/internal/forge/forgetest"
)

func open(t testing.TB, kind string, config forge.Config) forge.Forge {
	f, err := Open(kind, config)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// delivered has the headers of every forge.
func delivered(secret string, body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	return http.Header{"X-Hub-Signature-256": {"sha256=" + signature}, "X-Gitea-Signature": {signature}, "X-Gitlab-Token": {secret}}
}

// Only the secret gets a delivery in, it names nothing but a number, and as a form it says the same.
func FuzzWebhook(f *testing.F) {
	for _, seed := range []string{
		`{"pull_request": {"number": 7, "head": {"sha": "a"}}}`, `{"issue": {"number": 7, "pull_request": {}}, "is_pull": true}`,
		`{"object_kind": "note", "merge_request": {"iid": 7}}`, `{"pull_request": {"number": "../7"}}`, "payload=%7B", strings.Repeat("[", 10_001),
	} {
		f.Add([]byte(seed))
	}
	config := forge.Config{Repository: "https://forge.example/team/shop", WebhookSecret: "made-up"}
	forges := []forge.Forge{open(f, "github", config), open(f, "gitlab", config), open(f, "gitea", config)}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, to := range forges {
			if event, err := to.Webhook(delivered("other", body), body); !errors.Is(err, forge.ErrSignature) || event != (forge.Event{}) {
				t.Fatalf("%T took another's delivery: %+v, %v", to, event, err)
			}
			if to == forges[2] && bytes.HasPrefix(body, []byte("payload=")) {
				continue
			}
			event, err := to.Webhook(delivered(config.WebhookSecret, body), body)
			if _, notNumber := strconv.ParseInt(event.Pull, 10, 64); errors.Is(err, forge.ErrSignature) || event.Pull != "" && notNumber != nil {
				t.Fatalf("%T gave %+v, %v", to, event, err)
			}
			if err != nil || strings.HasPrefix(string(body), "payload=") {
				continue
			}
			form := []byte("payload=" + url.QueryEscape(string(body)))
			header := delivered(config.WebhookSecret, form)
			header["X-Gitea-Signature"] = delivered(config.WebhookSecret, body)["X-Gitea-Signature"] // which is of the JSON alone
			if again, err := to.Webhook(header, form); again != event || err != nil {
				t.Fatalf("%T gave %+v, and of the form %+v, %v", to, event, again, err)
			}
		}
	})
}

func TestACommentWithNoTimesMayHaveBeenEdited(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/user") {
			fmt.Fprint(w, `{"id": 1}`)
		} else {
			fmt.Fprint(w, `[{"id": 2, "body": "a"}]`)
		}
	}))
	defer server.Close()
	for _, kind := range []string{"github", "gitlab", "gitea"} {
		comments, err := open(t, kind, forge.Config{Repository: server.URL + "/team/shop"}).Comments(t.Context(), forge.Pull{ID: "7"})
		if err != nil || len(comments) != 1 || !comments[0].Edited {
			t.Errorf("%s gave %+v, %v", kind, comments, err)
		}
	}
}

func TestGitLabGetsAStatusWhoseLinkIsTooLong(t *testing.T) {
	server := forgetest.GitLab(t)
	pull := forge.Pull{ID: "7", State: forge.Open, Head: strings.Repeat("a", 40), Branch: "change"}
	server.With(func(s *forgetest.State) { s.Pulls = []forge.Pull{pull} })
	status := forge.Status{Context: "proofrig", State: forge.Failure, URL: "https://ci.example/" + strings.Repeat("a", 255)}
	if err := forge.Mark(t.Context(), open(t, "gitlab", server.Config()), pull, status); err != nil {
		t.Fatal(err)
	}
	server.With(func(s *forgetest.State) {
		if all := s.Statuses[pull.Head]; len(all) != 1 || all[0].State != forge.Failure {
			t.Errorf("the statuses are %+v", all)
		}
	})
}
