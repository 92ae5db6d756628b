package peers

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// A cost's cpu is the whole machine's, as much of the work is done by the engine's
// daemons and the kernel's threads. It means something only on an idle machine.
type cost struct{ wall, cpu time.Duration }

func (c cost) less(other cost) cost { return cost{c.wall - other.wall, c.cpu - other.cpu} }

func (c cost) each(count int) cost {
	return cost{c.wall / time.Duration(count), c.cpu / time.Duration(count)}
}

func median(costs []cost) cost {
	var walls, cpus []time.Duration
	for _, c := range costs {
		walls, cpus = append(walls, c.wall), append(cpus, c.cpu)
	}
	middle := func(times []time.Duration) time.Duration {
		slices.Sort(times)
		return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
	}
	return cost{middle(walls), middle(cpus)}
}

func measure(work func() error) (cost, error) {
	before, err := busyTime()
	if err != nil {
		return cost{}, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	wall := time.Since(start)
	// The kernel takes namespaces apart after their last process has gone. That is this work's CPU, and not the next's.
	time.Sleep(200 * time.Millisecond)
	after, err := busyTime()
	return cost{wall, after - before}, err
}

func busyTime() (time.Duration, error) {
	const tick = 10 * time.Millisecond // USER_HZ
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	var user, nice, system, idle, waiting, hard, soft time.Duration
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &hard, &soft)
	return (user + nice + system + hard + soft) * tick, err
}

// A cycle makes a fresh stack, runs the scenario on it, and takes it down.
type cycle func(context.Context) error

// repeated makes a turn of count cycles. It runs one first, to warm the caches.
func repeated(b *testing.B, count int, once cycle) func() (cost, error) {
	b.Helper()
	must(b, once(b.Context()))
	return func() (cost, error) {
		spent, err := measure(func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				err = once(b.Context())
			}
			return err
		})
		return spent.each(count), err
	}
}
