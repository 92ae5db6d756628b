package rest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"proofrig/internal/forge"
)

// Issues writes comments where a pull request is an issue too, as on GitHub and Gitea.
type Issues struct {
	API *Client
	// Repo is the API's path of the repository.
	Repo string
}

// CommentsOf is the path of a pull request's comments.
func (i Issues) CommentsOf(pull forge.Pull) string {
	return i.Repo + "/issues/" + url.PathEscape(pull.ID) + "/comments"
}

// AddComment is for forge.Forge.
func (i Issues) AddComment(ctx context.Context, pull forge.Pull, body string) error {
	return Send(ctx, i.API, http.MethodPost, i.CommentsOf(pull), map[string]string{"body": body})
}

// EditComment is for forge.Forge.
func (i Issues) EditComment(ctx context.Context, _ forge.Pull, comment int64, body string) error {
	return Send(ctx, i.API, http.MethodPatch, fmt.Sprint(i.Repo, "/issues/comments/", comment), map[string]string{"body": body})
}

// DeleteComment is for forge.Forge.
func (i Issues) DeleteComment(ctx context.Context, _ forge.Pull, comment int64) error {
	return Delete(ctx, i.API, fmt.Sprint(i.Repo, "/issues/comments/", comment))
}
