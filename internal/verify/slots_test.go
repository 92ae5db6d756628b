package verify

import (
	"context"
	"fmt"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"proofrig/internal/headroom"
)

func TestForksStartAheadOnlyOnWhatIsToSpare(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		runnable int
		sizes    []int64
		elastic  bool
		want     int
	}{
		"an idle machine":          {1, []int64{1 << 20}, true, 10},
		"a busy one":               {3, []int64{1 << 20}, true, 2},
		"--jobs":                   {1, []int64{1 << 20}, false, 2},
		"a large app":              {1, []int64{gib}, true, 4},
		"the larger of two":        {1, []int64{gib, 1 << 20}, true, 4},
		"a huge one":               {1, []int64{8 * gib}, true, 2},
		"one that is not measured": {1, []int64{0}, true, 2},
		"one that has not started": {1, nil, true, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSlots(2, headroom.Machine{Cores: 2, Root: fstest.MapFS{
				"proc/loadavg": {Data: fmt.Appendf(nil, "0 0 0 %d/99 1", c.runnable)}, "proc/meminfo": {Data: fmt.Appendf(nil, "MemAvailable: %d kB", 16<<20)},
			}})
			for _, size := range c.sizes {
				s.fit(size)
			}
			for range 2 { // what is given back can be had again
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				var taken []func()
				for release := s.take(ctx, c.elastic); release != nil; release = s.take(ctx, c.elastic) {
					taken = append(taken, release)
				}
				if cancel(); len(taken) != c.want {
					t.Errorf("%s: %d at once, want %d", name, len(taken), c.want)
				}
				for _, release := range taken {
					release()
				}
			}
		})
	}
}
