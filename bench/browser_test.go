package bench

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"proofrig/internal/bundle"
	"proofrig/internal/redact"
	"proofrig/internal/spec"
	"proofrig/internal/step"
)

// BenchmarkBrowser is a criterion that judges one page of the shop in a new tab,
// with its screenshot and tree, against one that judges the same page over HTTP.
// They take turns, so that a busy machine slows both. Each is a median.
func BenchmarkBrowser(b *testing.B) {
	ctx, r := b.Context(), newRig(b)
	boot, shop := r.shop()
	files := maps.Clone(shop.Files)
	files["proof/0.yaml"] = spec.File{Data: []byte(`{version: 1, criteria: [
		{id: http, steps: [{http: GET /login, expect: 'css("h1")[0].text == "Sign in"'}]},
		{id: browser, steps: [{browser: [goto: /login], expect: 'page.find({"role": "heading"})[0].text == "Sign in"'}]}]}`)}
	proof := must(spec.Load(".", files))
	booted := boot()
	snapshot := must(booted.Snapshot(ctx, r.scratch))
	check(booted.Close())
	browsers, redactor := &step.Browsers{Runtime: r.finder.Runtime}, redact.New(nil, nil, nil)
	defer func() { check(browsers.Close()) }()
	evidence := bundle.NewWriter(b.TempDir(), redactor)

	attempt := func(c spec.Criterion) float64 {
		start, env := time.Now(), must(snapshot.Fork(ctx))
		if c.Browses {
			browsers.Prepare(ctx, env)
		}
		check(env.Start(ctx))
		runner := &step.Runner{
			Env: env, Proof: proof, Session: step.NewSession(), Browsers: browsers, Sensitive: redactor.Learn, Redact: redactor.Text,
			Store: func(data []byte, extension, name string) string { return evidence.Artifact(data, extension, name) },
		}
		_, err := runner.Run(ctx, "steps", c.Steps)
		check(runner.Finish(err))
		check(env.Close())
		return time.Since(start).Seconds() * 1000
	}
	first := attempt(proof.Criteria[1])
	var overHTTP, inBrowser []float64
	before := descendantsCPU("self")
	for b.Loop() {
		// Each is timed after one of its own kind, and so pays for that one's tidying up.
		attempt(proof.Criteria[0])
		overHTTP = append(overHTTP, attempt(proof.Criteria[0]))
		attempt(proof.Criteria[1])
		inBrowser = append(inBrowser, attempt(proof.Criteria[1]))
	}
	middle := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(overHTTP), "ms-http")
	b.ReportMetric(middle(inBrowser), "ms-browser")
	b.ReportMetric(middle(inBrowser)-middle(overHTTP), "ms-more")
	b.ReportMetric(first, "ms-first")
	// Between criteria, the browser's are the only processes that have done any work.
	b.ReportMetric((descendantsCPU("self")-before)/float64(2*len(inBrowser)), "ms-chromium-cpu")
}

// descendantsCPU is the milliseconds that the living descendants of a process have
// used, with those that they have waited for.
func descendantsCPU(pid string) (total float64) {
	const tick, firstTime = 10, 11 // see proc_pid_stat(5)
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list) // a thread or a process may have ended since
		for child := range strings.FieldsSeq(string(children)) {
			stat, _ := os.ReadFile("/proc/" + child + "/stat")
			if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 0 {
				for _, ticks := range fields[firstTime : firstTime+4] {
					total += tick * must(strconv.ParseFloat(ticks, 64))
				}
			}
			total += descendantsCPU(child)
		}
	}
	return total
}
