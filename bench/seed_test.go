package bench

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"proofrig/internal/home"
	"proofrig/internal/verify"
)

// BenchmarkLargeSeed counts the room that a fork of a 1 GB database takes on the disk of
// PROOFRIG_HOME: when it has started, and when every row has been read twice and one written.
func BenchmarkLargeSeed(b *testing.B) {
	p := newProject(b, "")
	p.write("proofrig.yaml", "version: 1\nservices:\n  db: {use: postgres, seed: [proof/seed/rows.sql]}\n")
	p.write("proof/seed/rows.sql", "create table big as select n, repeat('x', 1000) as text from generate_series(1, 900000) n;")
	p.branch()
	shop := must(verify.OpenWorkshop(b.Context(), verify.Options{Dir: p.dir, Home: must(home.Find())}))
	defer func() { check(shop.Close()) }()
	built := must(shop.Build(b.Context(), must(shop.Read(b.Context(), ""))))
	defer func() { check(built.Release()) }()
	state := must(shop.Boot(b.Context(), built, shop.Scratch))
	used := func() float64 {
		var stat unix.Statfs_t
		unix.Sync() // blocks are counted for certain only once they are written
		check(unix.Statfs(shop.Scratch, &stat))
		return float64(stat.Blocks-stat.Bfree) * float64(stat.Bsize)
	}
	const seed = 900_000 / 7 * 8192 // seven such rows fill a page
	for b.Loop() {
		before, start := used(), time.Now()
		env := must(state.Snapshot.ForkToStart(b.Context()))
		check(env.Start(b.Context()))
		query := func(sql string) {
			if result := must(env.Database("db").Query(b.Context(), env.Dialer("db"), sql, nil, false)); result.Refusal != "" {
				b.Fatal(result.Refusal)
			}
		}
		starting := time.Since(start)
		b.ReportMetric((used()-before)/seed, "copies-at-start")
		start = time.Now()
		query("select n from big limit 1")
		b.ReportMetric(float64((starting + time.Since(start)).Milliseconds()), "first-row-ms")
		query("select count(*) from big; select count(*) from big; insert into big values (0, '')")
		b.ReportMetric((used()-before)/seed, "copies-in-use")
		check(env.Close())
	}
}
