package build

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/source"
)

// treeWith commits a small Go program, and whatever a script adds to it.
func treeWith(t *testing.T, script string) *source.Tree {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname "$1")"; printf "$2" >"$1"; }
		git init -q; put main.go 'package main\nimport "fmt"\nvar c = "C"\n'; `+script+`
		git add -A; git -c user.name=test -c user.email=test@example.test commit -qm tree; git rev-parse HEAD`)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	commit, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	repo, err := source.Open(t.Context(), dir, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	tree, err := repo.At(t.Context(), strings.TrimSpace(string(commit)))
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestACompilersCacheIsLentOnlyWhereItCannotMislead(t *testing.T) {
	const edit = "\nput main.go 'package main\\n'"
	for name, c := range map[string]struct {
		both, change string
		lent         bool
	}{
		"pure Go":                 {":", edit, true},
		"assembly beside no Go":   {"put boot/start.s ''", edit, true},
		"vendored assembly":       {"put vendor/x/x.go 'package x'; put vendor/x/x.s ''", edit, true},
		"a file that is no Go":    {`put testdata/broken.go 'not \0 Go'`, edit, true},
		"a link to Go":            {"ln -s main.go link.go", edit, true},
		"a changed header":        {"put include/x.h 1", "\nput include/x.h 2", false},
		"assembly":                {"put x/x.go 'package x'; put x/a.s ''", edit, false},
		"SWIG":                    {"put x/x.go 'package x'; put x/x.swig ''", edit, false},
		"cgo":                     {`put x/x.go 'package x\n// #include "../table"\nimport "C"\n'`, edit, false},
		"cgo, as Windows saves":   {"put x/x.go '\\357\\273\\277package x\\r\\nimport (\\r\\n`C`\\r\\n)\\r\\n'", edit, false},
		"cgo after many files":    {`for i in $(seq 600); do echo 'package main' >a$i.go; done; put z.go 'package main; import "C"'`, edit, false},
		"cgo behind another name": {`put x.txt 'package main; import "C"'; ln -s x.txt x.go`, edit, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := &Job{Tree: treeWith(t, c.both+c.change), Cache: cache.Open(t.TempDir(), "test")}
			lender, built := treeWith(t, c.both), &Workspace{Layers: Layers{Compiled: runtime.Layer{Dirs: []string{"compiled"}}}}
			for range 2 { // the second answer is a stored one
				if got := job.Borrowed(t.Context(), lender, built); (len(got.Dirs) > 0) != c.lent {
					t.Errorf("it borrowed %v", got)
				}
			}
		})
	}
}
