//go:build engines

package test

import (
	"syscall"
	"testing"
	"time"
)

// BenchmarkKubernetes verifies the shop, with warm caches, on one machine and over three
// pods of a cluster on the same machine. It then does so for an app that does nothing, which
// leaves the cost of a pod.
func BenchmarkKubernetes(b *testing.B) {
	k := newKube(b)
	timed := func(r *repo, args ...string) (wall, client time.Duration) {
		began, cmd := time.Now(), r.command("proofrig", append([]string{"verify", "--seed=1"}, args...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() > 1 {
			b.Fatalf("%s", out)
		}
		usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
		return time.Since(began), time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	// A cluster neither reuses results nor starts forks ahead.
	plain := []string{"--no-reuse", "--jobs=2"}
	for _, c := range []struct {
		name string
		r    *repo
		args []string
	}{
		{"shop-3-pods", k.wrongShop(b), []string{onCluster, "--shards=3", "--store=" + k.store}},
		{"empty-1-pod", k.repo(b, priced(400)), []string{onCluster}},
	} {
		timed(c.r, plain...)
		timed(c.r, c.args...)
		b.Run(c.name, func(b *testing.B) {
			var local, spread, client time.Duration
			for b.Loop() {
				here, _ := timed(c.r, plain...)
				there, cpu := timed(c.r, c.args...)
				local, spread, client = local+here, spread+there, client+cpu
			}
			n := float64(b.N)
			b.ReportMetric(local.Seconds()/n, "local-s")
			b.ReportMetric((spread-local).Seconds()/n, "overhead-s")
			b.ReportMetric(client.Seconds()/n, "client-cpu-s")
			b.ReportMetric(spread.Seconds()/local.Seconds(), "x-local")
		})
	}
}
