package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkEdit is the time from an edit of the shop's pricing to the verdict on its whole
// contract. Beside it is the compiler's time: the manifest's build and checks, run bare after that edit.
func BenchmarkEdit(b *testing.B) {
	const file = "internal/pricing/pricing.go"
	p, before := newProject(b, "shop"), must(filepath.Abs("../examples/demo/before.patch"))
	p.sh("git init -qb main; git apply " + before)
	p.branch()
	p.sh("git apply --reverse " + before)
	const compile = "CGO_ENABLED=0 go build -ldflags=-w -o ../bare/ ./cmd/...; export CGO_ENABLED=0; go vet ./... & go test ./...; wait"
	p.verify()
	p.sh(compile)
	code := p.read(file)
	edit := func() {
		p.write(file, fmt.Sprintf("%s\n// Edit is new code.\nvar Edit = %d\n", code, time.Now().UnixNano()))
	}
	var whole, fresh, bare, building []float64
	for b.Loop() {
		edit()
		v := p.verify()
		whole, building = append(whole, v.seconds), append(building, float64(v.Timings["head_build"])/1000)
		start := time.Now()
		p.sh(compile)
		bare = append(bare, time.Since(start).Seconds())
		edit()
		fresh = append(fresh, p.verify("--no-reuse", "--jobs", "2").seconds)
	}
	b.ReportMetric(middle(whole), "s")
	b.ReportMetric(middle(building), "build-s")
	b.ReportMetric(middle(bare), "compiler-s")
	b.ReportMetric(middle(whole)-middle(bare), "beyond-compiler-s")
	b.ReportMetric(middle(fresh)/middle(whole), "plain/default")
}

// BenchmarkManyCriteria sets 1,000 criteria on the shop's stack against 100.
func BenchmarkManyCriteria(b *testing.B) {
	run := func(count int) verdict {
		p := newProject(b, "shop")
		p.sh(`rm proof/*.yaml; sed -i '/^setup:/,$d; /^checks:/,/unit-tests/d' proofrig.yaml`)
		contract := "version: 1\ncriteria:\n"
		for i := range count {
			contract += fmt.Sprintf("- {id: c%d, steps: [{http: POST /api/orders, as: enterprise, json: {amount: 500}, expect: json.total == 400}]}\n", i)
		}
		p.write("proof/many.yaml", contract)
		p.branch()
		return p.verify("--base", "HEAD")
	}
	run(1) // for the build
	for b.Loop() {
		few, many := run(100), run(1000)
		b.ReportMetric(few.seconds, "100-s")
		b.ReportMetric(many.seconds/few.seconds, "time-1000/100")
		b.ReportMetric(few.peak, "100-MB")
		b.ReportMetric(many.peak/few.peak, "memory-1000/100")
	}
}

// BenchmarkSlowStart has eight criteria on an app that waits 10 s before it listens, and two
// that need only its database. Beside it is a run that takes none of the short cuts.
func BenchmarkSlowStart(b *testing.B) {
	run := func(lazy bool) project {
		p := newProject(b, "")
		p.write("proofrig.yaml", fmt.Sprintf("version: 1\nservices:\n  db: {use: postgres}\n"+
			"  app: {run: sleep 10 && exec /usr/bin/python3 -m http.server 8080, port: 8080, lazy: %v}\n", lazy))
		var contract strings.Builder
		for i := range 10 {
			step := map[bool]string{true: "{http: GET /, expect: status == 200}", false: "{sql: select 1 as n, expect: 'rows[0].n == 1'}"}[i < 8]
			fmt.Fprintf(&contract, "- {id: c%d, steps: [%s]}\n", i, step)
		}
		p.write("proof/all.yaml", "version: 1\ncriteria:\n"+contract.String())
		p.branch()
		p.write("index.html", "changed")
		return p
	}
	for b.Loop() {
		plain, p := run(false).verify("--jobs", "2", "--no-reuse"), run(true)
		first, later := p.verify(), p.verify()
		b.ReportMetric(plain.seconds, "plain-s")
		b.ReportMetric(plain.seconds/first.seconds, "plain/first")
		b.ReportMetric(plain.seconds/later.seconds, "plain/later")
	}
}

// BenchmarkGitea is the same comparison on the Gitea example, whose change is to a file that it does not read.
func BenchmarkGitea(b *testing.B) {
	for b.Loop() {
		p := newProject(b, "gitea")
		p.branch()
		p.write("NOTES.md", "changed")
		plain := p.verify("--jobs", "2", "--no-reuse")
		first, later := p.verify(), p.verify()
		b.ReportMetric(plain.seconds, "plain-s")
		b.ReportMetric(float64(plain.Timings["head_start"])/1000, "start-s")
		b.ReportMetric(plain.seconds/first.seconds, "plain/first")
		b.ReportMetric(plain.seconds/later.seconds, "plain/later")
	}
}

// BenchmarkVersion is the start of the whole program, beside that of the least one.
func BenchmarkVersion(b *testing.B) {
	timed := func(argv ...string) float64 {
		start := time.Now()
		check(exec.Command(argv[0], argv[1:]...).Run())
		return time.Since(start).Seconds() * 1000
	}
	var own, least []float64
	for b.Loop() {
		own, least = append(own, timed("../bin/proofrig", "version")), append(least, timed("/bin/true"))
	}
	b.ReportMetric(middle(own), "ms")
	b.ReportMetric(middle(own)/middle(least), "version/true")
}
