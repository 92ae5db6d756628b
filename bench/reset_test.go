package bench

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"proofrig/internal/home"
	"proofrig/internal/live"
	"proofrig/internal/verify"
)

// BenchmarkReset is the time from asking the running shop for a fresh state to its first
// response, and to the first that reads tables: with a fork that was warmed ahead, and beside it with none.
func BenchmarkReset(b *testing.B) {
	p := newProject(b, "shop")
	p.branch()
	host := must(live.Open(b.Context(), live.Options{Options: verify.Options{Dir: p.dir, Home: must(home.Find())}}))
	defer func() { check(host.Close()) }()
	env := must(host.Up(b.Context(), "bench", live.Start{}))
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return env.Dial(ctx, "api", 8080)
	}}}
	get := func(path string) {
		response := must(client.Get("http://basic:test@api" + path)) //nolint:bodyclose // it is closed below
		must(io.Copy(io.Discard, response.Body))
		if check(response.Body.Close()); response.StatusCode != http.StatusOK {
			b.Fatal(response.Status)
		}
	}
	times := map[string][]time.Duration{}
	respond := func(kind string) {
		start := time.Now()
		check(env.Reset(b.Context()))
		get("/healthz")
		times[kind] = append(times[kind], time.Since(start))
		get("/api/orders")
		times[kind+"-tables"] = append(times[kind+"-tables"], time.Since(start))
	}
	for b.Loop() {
		check(env.Sleep(b.Context())) // which drops the spare
		respond("cold")
		time.Sleep(time.Second)
		respond("warm")
	}
	b.ReportMetric(medianMS(times["warm"]), "warm-ms")
	b.ReportMetric(medianMS(times["warm-tables"]), "warm-tables-ms")
	b.ReportMetric(medianMS(times["cold"])/medianMS(times["warm"]), "cold/warm")
}
