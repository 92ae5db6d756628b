package source

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Began returns the earliest of when base was committed, and when each commit that
// HEAD has on top of it was written. It is the zero time if git cannot tell.
func (r *Repo) Began(ctx context.Context, base string) time.Time {
	committed, _ := r.ask(ctx, "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%ct", "--max-count=1", base, "--")
	written, _ := r.ask(ctx, "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%at", base+"..HEAD", "--")
	var times []int64
	for field := range strings.FieldsSeq(committed + " " + written) {
		if seconds, err := strconv.ParseInt(field, 10, 64); err == nil {
			times = append(times, seconds)
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return time.Unix(slices.Min(times), 0)
}
