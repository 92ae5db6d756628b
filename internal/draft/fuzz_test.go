package draft_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// Whatever a file of the repository holds, the draft passes lint.
func FuzzDraft(f *testing.F) {
	all := projects()
	for _, project := range slices.Sorted(maps.Keys(all)) {
		for name, text := range all[project].files {
			f.Add(project, name, text)
		}
	}
	f.Fuzz(func(t *testing.T, project, name, text string) {
		p := all[project]
		// A Compose file's mistakes are the user's to mend.
		if _, known := p.files[name]; !known || strings.Contains(project, "compose") || project == "only profiles" {
			return
		}
		files := maps.Clone(p.files)
		files[name] = text
		if d, err := drafted(t, files, p.options); err != nil {
			t.Fatalf("%v\n%s", err, d.Manifest)
		}
	})
}
