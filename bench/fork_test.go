// Package bench measures the figures in docs/performance.md.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"proofrig/internal/build"
	"proofrig/internal/cache"
	"proofrig/internal/environment"
	"proofrig/internal/grant"
	"proofrig/internal/home"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/native"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/step"
	"proofrig/internal/toolchain"
	"proofrig/internal/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// A rig uses the caller's cache, so that only the first run compiles the shop.
type rig struct {
	*testing.B
	scratch string
	finder  *toolchain.Finder
}

func newRig(b *testing.B) *rig {
	dirs := must(home.Find())
	scratch := must(dirs.NewScratch())
	rt := must(native.Open(b.Context(), native.Options{Dir: scratch.Dir}))
	layers := cache.Open(dirs.Layers(), rt.Isolation().LayerFormat())
	b.Cleanup(func() {
		check(layers.Close())
		check(scratch.Close())
	})
	return &rig{b, scratch.Dir, &toolchain.Finder{Runtime: rt, Cache: layers}}
}

// shop returns a way to boot the shop, and its proof, whose first criterion is one request.
func (r *rig) shop() (func() *environment.Env, *spec.Proof) {
	ctx, dir := r.Context(), r.TempDir()
	check(os.CopyFS(dir, os.DirFS("../examples/shop")))
	check(os.WriteFile(filepath.Join(dir, "proof/0.yaml"), []byte(`{version: 1, criteria: [{id: bench, steps: [
		{http: POST /api/orders, as: enterprise, json: {amount: 500}, expect: json.total == 400}]}]}`), 0o644))
	check(exec.Command("git", "init", "-q", dir).Run())
	project := must(trust.Open(ctx, must(source.Open(ctx, dir, r.scratch)), r.TempDir(), ""))
	proof := must(spec.Load(".", must(project.HeadFiles(ctx))))
	journal := &stage.Journal{Store: func(string, []byte) string { return "" }}
	job := &build.Job{
		Runtime: r.finder.Runtime, Cache: r.finder.Cache, Tools: must(r.finder.Find(ctx, "go")),
		Proof: proof, Tree: project.Head, Journal: journal, Scratch: r.scratch,
	}
	plan := environment.Plan{Services: must(environment.Run{Grant: new(grant.Grant), Scratch: r.scratch}.Provide(ctx, r.finder, proof)), Tree: project.Head, Workspace: must(job.Head(ctx, runtime.Layer{}))}
	return func() *environment.Env {
		env := must(environment.Open(ctx, plan))
		must(env.Boot(ctx, journal))
		return env
	}, proof
}

// BenchmarkCriterion is a further criterion on the shop, one at a time: fork,
// start, one request and teardown. Beside it is what the fork saves: the same
// request in an environment that is booted, migrated and seeded afresh.
func BenchmarkCriterion(b *testing.B) {
	r := newRig(b)
	boot, proof := r.shop()
	booted := boot()
	snapshot := must(booted.Snapshot(b.Context(), r.scratch))
	check(booted.Close())
	request := func(env *environment.Env) {
		runner := &step.Runner{Env: env, Proof: proof, Session: step.NewSession(), Sensitive: func(string) {}}
		must(runner.Run(b.Context(), "steps", proof.Criteria[0].Steps))
	}
	fork := func() *environment.Env {
		env := must(snapshot.ForkToStart(b.Context()))
		check(env.Start(b.Context()))
		request(env)
		return env
	}
	b.Run("boot", func(b *testing.B) {
		for b.Loop() {
			env := boot()
			request(env)
			check(env.Close())
		}
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
	})
	b.Run("fork", func(b *testing.B) {
		for b.Loop() {
			check(fork().Close())
		}
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
		first := fork()
		alone := childMemory()
		second := fork()
		b.ReportMetric(alone, "MB-PSS-alone")
		b.ReportMetric(childMemory()-alone, "MB-PSS-further")
		check(first.Close())
		check(second.Close())
	})
}

// BenchmarkSandbox is an empty sandbox that runs one command, against that
// command run bare.
func BenchmarkSandbox(b *testing.B) {
	rt := newRig(b).finder.Runtime
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			check(exec.Command("/bin/true").Run())
		}
	})
	b.Run("native", func(b *testing.B) {
		for b.Loop() {
			box := must(runtime.StartScratch(b.Context(), rt, runtime.Layer{}, runtime.Spec{Hostname: "bench"}))
			must(runtime.Run(b.Context(), box, runtime.Command{Argv: []string{"/bin/true"}, Dir: "/"}))
			check(box.Close())
		}
	})
}

// childMemory sums the proportional set size of every descendant process, in MB.
func childMemory() (total float64) {
	for queue := []string{"self"}; len(queue) > 0; queue = queue[1:] {
		for _, list := range must(filepath.Glob("/proc/" + queue[0] + "/task/*/children")) {
			children, _ := os.ReadFile(list)
			queue = append(queue, strings.Fields(string(children))...)
		}
		rollup, _ := os.ReadFile("/proc/" + queue[0] + "/smaps_rollup")
		var kB float64
		if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found && queue[0] != "self" {
			must(fmt.Sscan(rest, &kB))
		}
		total += kB * 1024 / 1e6
	}
	return total
}
