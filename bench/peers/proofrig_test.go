package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const proofrig = "../../bin/proofrig"

// A rig is a way to run the proofrig command.
type rig struct {
	flags string
	// manifest is what its runtime needs beyond testdata/proofrig.yaml.
	manifest string
}

// further gives what each of count further criteria adds to a run of two. So all that
// proofrig does for a criterion is counted, its evidence included, and nothing that it
// does once for a run, which the other contenders do before their clocks start.
func (r rig) further(b *testing.B, count int) func() (cost, error) {
	const few = 2
	short, long := r.project(b, slices.Repeat([]string{steps}, few)), r.project(b, slices.Repeat([]string{steps}, few+count))
	timed := func(p project) (cost, error) {
		return measure(func() error {
			_, err := p.verify(b.Context())
			return err
		})
	}
	for _, p := range []project{short, long} { // to warm the caches
		_, err := p.verify(b.Context())
		must(b, err)
	}
	return func() (cost, error) {
		without, err := timed(short)
		if err != nil {
			return cost{}, err
		}
		with, err := timed(long)
		return with.less(without).each(count), err
	}
}

// postgresSettings asks the server that proofrig starts how it is tuned, for postgresql.conf.
func (r rig) postgresSettings(b *testing.B) string {
	const ask = `
      - sql: select name, current_setting(name) as value from pg_settings where source = 'command line'
        expect: size(rows) > 0
`
	criteria, err := r.project(b, []string{ask}).verify(b.Context())
	must(b, err)
	var rows []struct{ Name, Value string }
	must(b, json.Unmarshal(criteria[0].Attempts[0].Steps[0].Got["rows"], &rows))
	var settings strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&settings, "%s = '%s'\n", row.Name, row.Value)
	}
	return settings.String()
}

// A project is a repository with the shop's built programs.
type project struct {
	dir, flags string
	criteria   int
}

// project commits a criterion for each list of steps.
func (r rig) project(b *testing.B, criteria []string) project {
	dir := b.TempDir()
	must(b, os.CopyFS(filepath.Join(dir, "bin"), os.DirFS(programs)))
	must(b, os.CopyFS(filepath.Join(dir, "migrations"), os.DirFS(migrations)))
	must(b, os.MkdirAll(filepath.Join(dir, "proof/seed"), 0o755))
	must(b, run(exec.Command("cp", accounts, orders, filepath.Join(dir, "proof/seed"))))
	manifest, err := os.ReadFile("testdata/proofrig.yaml")
	must(b, err)
	must(b, os.WriteFile(filepath.Join(dir, "proofrig.yaml"), append(manifest, r.manifest...), 0o644))
	contract := []byte("version: 1\ncriteria:\n")
	for i, steps := range criteria {
		contract = fmt.Appendf(contract, "  - id: c%d\n    steps:%s", i, steps)
	}
	must(b, os.WriteFile(filepath.Join(dir, "proof/bench.yaml"), contract, 0o644))
	for _, args := range [][]string{{"init", "-b", "main"}, {"add", "."}, {"commit", "-m", "Add the shop"}} {
		must(b, run(exec.Command("git", append([]string{"-C", dir, "-c", "user.name=bench", "-c", "user.email=bench@shop.example"}, args...)...)))
	}
	return project{dir, r.flags, len(criteria)}
}

// A criterion is part of the record that verify prints.
type criterion struct {
	Outcome  string
	Attempts []struct {
		Steps []struct{ Got map[string]json.RawMessage }
	}
}

// verify fails unless every criterion ran once, and passed.
func (p project) verify(ctx context.Context) ([]criterion, error) {
	program, err := filepath.Abs(proofrig)
	if err != nil {
		return nil, err
	}
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, program, strings.Fields("verify --no-base --retries 0 --json "+p.flags)...)
	cmd.Dir, cmd.Stderr = p.dir, &said
	printed, err := cmd.Output()
	const needsReview = 4 // the best verdict without a base
	if cmd.ProcessState.ExitCode() != needsReview {
		return nil, fmt.Errorf("%s: %w\n%s%.4000s", cmd, err, &said, printed)
	}
	var record struct{ Criteria []criterion }
	if err := json.Unmarshal(printed, &record); err != nil {
		return nil, err
	}
	passed := slices.DeleteFunc(record.Criteria, func(c criterion) bool { return c.Outcome != "passed" || len(c.Attempts) != 1 })
	if len(passed) != p.criteria {
		return nil, fmt.Errorf("%d of %d criteria passed:\n%s", len(passed), p.criteria, &said)
	}
	return passed, nil
}
