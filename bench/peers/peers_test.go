// Package peers sets a further criterion on proofrig against other ways to give one
// scenario a fresh stack. Run it with scripts/bench-peers. It is a module of its own, so
// that the product does not depend on its peers.
package peers

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"
)

// A contender's turn gives what one scenario costs, from start to teardown.
type contender struct {
	name string
	turn func() (cost, error)
}

// BenchmarkPeers gives each contender a turn in every round, so that a change in the
// machine's load falls on all alike. It reports the median round.
func BenchmarkPeers(b *testing.B) {
	s := newStack(b)
	native := rig{flags: "--runtime native --jobs 1"}
	s.seedDatabase(b, native.postgresSettings(b))
	s.loadImage(b)
	if err := s.noticesUsedState(b.Context()); err != nil {
		b.Fatal(err)
	}
	contenders := []contender{
		{"proofrig", native.further(b, 20)},
		{"floor", repeated(b, 20, s.floor)},
		{"compose", repeated(b, 1, s.compose("checked.yaml", "--wait"))},
		{"compose-polled", repeated(b, 1, s.compose("polled.yaml", "--detach"))},
		{"testcontainers", repeated(b, 1, s.testcontainers)},
		{"testcontainers-restore", repeated(b, 10, s.restorer(b))},
		{"proofrig-docker", rig{flags: "--runtime docker --jobs 1", manifest: "image: " + image}.further(b, 3)},
		// This one alone overlaps its scenarios, as verify does by default. So it is no match for the others' wall time.
		{"proofrig-overlapped", rig{flags: "--runtime native"}.further(b, 20)},
	}
	costs := map[string][]cost{}
	for b.Loop() {
		for _, c := range contenders {
			spent, err := c.turn()
			if err != nil {
				b.Fatalf("%s: %v", c.name, err)
			}
			costs[c.name] = append(costs[c.name], spent)
		}
	}
	report(b, contenders, costs)
}

func report(b *testing.B, contenders []contender, costs map[string][]cost) {
	// A benchmark's log would be cut off at ten lines.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "one scenario\tms\tleast\tmost\ttimes proofrig\tCPU ms\ttimes proofrig\t")
	own := median(costs["proofrig"])
	for _, c := range contenders {
		rounds := slices.SortedFunc(slices.Values(costs[c.name]), func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		spent := median(rounds)
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.2f\t%.0f\t%.2f\t\n", c.name,
			ms(spent.wall), ms(rounds[0].wall), ms(rounds[len(rounds)-1].wall), ms(spent.wall)/ms(own.wall), ms(spent.cpu), ms(spent.cpu)/ms(own.cpu))
		b.ReportMetric(ms(spent.wall), c.name+"-ms")
		b.ReportMetric(ms(spent.cpu), c.name+"-cpu-ms")
	}
	for _, pair := range [][2]string{{"compose", "proofrig"}, {"testcontainers", "proofrig"}, {"proofrig", "floor"}, {"compose", "proofrig-docker"}} {
		b.ReportMetric(ms(median(costs[pair[0]]).wall)/ms(median(costs[pair[1]]).wall), pair[0]+"/"+pair[1])
	}
	b.ReportMetric(0, "ns/op") // the length of a round says nothing
	must(b, table.Flush())
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
