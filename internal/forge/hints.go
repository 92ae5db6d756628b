package forge

import (
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/report"
)

// AcceptHint is the part of a comment that tells a maintainer how to clear a record's
// open review items. It is empty if there are none.
func AcceptHint(r *record.Record) string {
	const most = 50
	var ids []string
	for _, item := range report.ByUrgency(r.Review) {
		if item.Open() && len(ids) < most {
			ids = append(ids, item.ID)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return "\nA maintainer other than the author can clear review items with a comment that starts:\n\n```\n/proofrig accept " + strings.Join(ids, " ") + "\n```\n"
}

// BehindHint takes the place of AcceptHint while the target has newer proof files than the branch.
func BehindHint(target string) string {
	return "\nThe proof files on " + report.Escape(target, 200) + " have changed since this branch left it, so the branch seems to undo that. " +
		"Merge or rebase; until then no acceptance counts.\n"
}

// Refusals is the part of a comment that says why the latest commands that did not
// count did not. It is empty if all did, at once or when someone gave them again.
func (all Commands) Refusals() string {
	const most = 5
	counted := map[string][]string{Accept: all.Counted(Accept), Allow: all.Counted(Allow)}
	var lines []string
	for _, c := range slices.Backward(all) {
		if _, mended := slices.BinarySearch(counted[c.Verb], c.ID); c.Refused == "" || mended {
			continue
		}
		line := fmt.Sprintf("- `%s` by %s does not count: %s.\n", c.Verb, report.Escape(c.By.Login, 100), c.Refused)
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
		if len(lines) == most {
			break
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "\n" + strings.Join(lines, "")
}
