package verify

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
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

func TestARetryWaitsOutTheForksAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2, headroom.Machine{Cores: 2, Root: fstest.MapFS{
			"proc/loadavg": {Data: []byte("0 0 0 1/99 1")}, "proc/meminfo": {Data: []byte("MemAvailable: 16777216 kB")},
		}})
		s.fit(1 << 20)
		var wg sync.WaitGroup
		var working atomic.Int64
		work := func(d time.Duration) int64 {
			defer working.Add(-1)
			beside := working.Add(1)
			time.Sleep(d)
			return beside
		}
		for i := range 8 {
			release := s.take(t.Context(), true)
			wg.Go(func() {
				defer release()
				if work(time.Duration(i+1) * time.Second); i%2 == 0 {
					s.calmly(t.Context(), func() {
						if beside := work(time.Second); beside > 2 || s.hasRoom() {
							t.Errorf("a retry is one of %d at work, and more may start: %v", beside, s.hasRoom())
						}
					})
				}
			})
		}
		if wg.Wait(); !s.hasRoom() {
			t.Error("nothing may start ahead after the retries")
		}
	})
}

func TestARetryGoesBeforeTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2, headroom.Machine{Cores: 2, Root: fstest.MapFS{
			"proc/loadavg": {Data: []byte("0 0 0 1/99 1")}, "proc/meminfo": {Data: []byte("MemAvailable: 16777216 kB")},
		}})
		s.fit(1 << 20)
		first, second, ahead := s.take(t.Context(), true), s.take(t.Context(), true), s.take(t.Context(), true)
		var wg sync.WaitGroup
		var started atomic.Int64
		for range 6 {
			wg.Go(func() {
				defer s.take(t.Context(), false)()
				started.Add(1)
				time.Sleep(time.Second)
			})
		}
		time.AfterFunc(time.Second, first)
		time.AfterFunc(2*time.Second, second)
		s.calmly(t.Context(), func() {
			if started.Load() > 0 {
				t.Errorf("%d of the queue started before the retry", started.Load())
			}
		})
		ahead()
		if wg.Wait(); started.Load() != 6 {
			t.Errorf("%d of the queue started, and not all 6", started.Load())
		}
		time.Sleep(2 * time.Second)
	})
}
