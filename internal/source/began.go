package source

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Began returns the earliest of when the commit base was made, and when each commit that
// HEAD has on top of it was written. It is the zero time if git cannot tell.
func (r *Repo) Began(ctx context.Context, base string) time.Time {
	out, _ := r.ask(ctx, "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%H %ct %at", "HEAD", base+"^!", "--")
	var times []int64
	for line := range strings.Lines(out) {
		commit, both, _ := strings.Cut(strings.TrimSpace(line), " ")
		committed, field, _ := strings.Cut(both, " ")
		if commit == base {
			field = committed
		}
		if seconds, err := strconv.ParseInt(field, 10, 64); err == nil {
			times = append(times, seconds)
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return time.Unix(slices.Min(times), 0)
}
