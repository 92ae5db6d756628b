package source

import (
	"context"
	"strings"
)

// A Message is what a commit says of itself.
type Message struct{ Commit, Text string }

// Messages lists those of the newest 200 commits that head has and base lacks,
// newest first. With a path, it lists only the commits that touch it.
func (r *Repo) Messages(ctx context.Context, base, head, path string) (messages []Message) {
	if !IsObjectID(base) || !IsObjectID(head) || base == head {
		return nil
	}
	args := []string{"rev-list", "--no-commit-header", "--encoding=UTF-8", "--no-merges", "--max-count=200", "--format=%H %B%x00", head, "^" + base, "--"}
	if path != "" {
		args = append(args, ":(top,literal)"+path)
	}
	out, _ := r.ask(ctx, args...) // history that is not here says nothing
	for _, entry := range records([]byte(out)) {
		if commit, text, found := strings.Cut(strings.TrimSpace(entry), " "); found {
			messages = append(messages, Message{commit, text})
		}
	}
	return messages
}
