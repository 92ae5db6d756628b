package forge

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// DefaultName is what proofrig signs its comment and its status with. Projects
// that share a repository each need a name of their own.
const DefaultName = "proofrig"

const markerStart = "<!-- proofrig: "

// Announce makes body the one comment of this name on a pull request: it adds it,
// or edits it in place, or leaves it if it is right already. comments are the pull
// request's, freshly listed. As the forge alone remembers which comment is ours, a
// crash at any point cannot lead to a second one that stays.
func Announce(ctx context.Context, f Forge, pull Pull, comments []Comment, name, body string) error {
	marker := markerStart + name + " -->"
	body = fit(marker + "\n" + strings.TrimSpace(body))
	found := false
	for _, comment := range comments {
		var err error
		switch {
		case !comment.Mine || !strings.HasPrefix(comment.Body, marker):
			continue
		case found:
			err = f.DeleteComment(ctx, pull, comment.ID)
		case !slices.Equal(strings.Fields(comment.Body), strings.Fields(body)): // line ends and indentation change on the way
			err = f.EditComment(ctx, pull, comment.ID, body)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		found = found || err == nil
	}
	if found {
		return nil
	}
	return f.AddComment(ctx, pull, body)
}

// fit keeps to the most that GitHub takes. A refused comment would leave an earlier verdict on show.
func fit(body string) string {
	const most, ending = 65_536, "\n\n… (cut to fit a comment)"
	if len(body) <= most {
		return body
	}
	return strings.ToValidUTF8(body[:most-len(ending)], "") + ending
}
