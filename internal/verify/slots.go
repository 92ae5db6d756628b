package verify

import (
	"context"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"proofrig/internal/headroom"
	"proofrig/internal/spec"
)

const (
	// aheadFactor bounds the forks that start ahead, as a multiple of the jobs. They may
	// all want a core at the same moment.
	aheadFactor = 4
	// leastFork allows for what a fork's own processes do not show, such as its tab.
	leastFork = 128 << 20
	// glance is how often the cores are looked at, and idleGlances how often in a row one must be idle.
	glance, idleGlances = 3 * time.Millisecond, 3
)

// slots decide when work may begin. So many jobs always may. A fork spends much of its
// life waiting, for its app to start or to settle, so more start ahead of their turn
// while a core is idle and memory is to spare.
type slots struct {
	jobs    chan struct{}
	machine headroom.Machine
	// looking is held by the one caller that looks at the cores, so that one idle core admits one fork.
	looking chan struct{}

	mu sync.Mutex
	// ahead counts the forks beyond the jobs, and room is how many there may be. It is
	// the least that any fork's size has allowed, and none until one is known.
	ahead, room int
	sized       bool
	// retries counts the forks that want to be no more than the jobs, and waiting those of them that are not yet.
	// yielding counts those who have a job's slot, and let the waiting go first.
	retries, waiting, yielding int
}

func newSlots(jobs int, machine headroom.Machine) *slots {
	return &slots{jobs: make(chan struct{}, jobs), machine: machine, looking: make(chan struct{}, 1)}
}

// fit allows as many forks ahead as take, at twice the size of one that has started,
// half of the free memory. A size of 0 is unknown, and allows none.
func (s *slots) fit(size int64) {
	room := 0
	if size > 0 {
		room = int(min(s.machine.Memory()/(4*max(size, leastFork))-int64(cap(s.jobs)), int64(aheadFactor*cap(s.jobs))))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sized || room < s.room {
		s.room, s.sized = room, true
	}
}

// take waits for a slot, and returns what gives it back. That is nil if ctx ends first.
func (s *slots) take(ctx context.Context, mayGoAhead bool) (release func()) {
	var turn chan struct{}
	if mayGoAhead {
		turn = s.looking
	}
	var tick <-chan time.Time
	for idle := 0; ; {
		select {
		case s.jobs <- struct{}{}:
			s.wait(ctx, &s.yielding, func() bool { return s.waiting == 0 })
			return func() { <-s.jobs }
		case <-ctx.Done():
			return nil
		case turn <- struct{}{}:
			defer func() { <-s.looking }()
			turn, tick = nil, time.After(glance)
		case <-tick:
			if !s.hasRoom() {
				idle, tick = 0, time.After(10*glance)
			} else if idle, tick = idle+1, time.After(glance); !s.machine.IdleCore() {
				idle = 0
			} else if idle == idleGlances {
				s.count(&s.ahead, 1)
				return func() { s.count(&s.ahead, -1) }
			}
		}
	}
}

func (s *slots) hasRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ahead < s.room && s.retries == 0
}

func (s *slots) count(counter *int, more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter += more
}

// calmly does the work of one who holds a slot once fewer than the jobs are at work beside
// it, and lets nothing start ahead meanwhile. A failure is thus not confirmed under the
// load that may have caused it.
func (s *slots) calmly(ctx context.Context, work func()) {
	s.count(&s.retries, 1)
	defer s.count(&s.retries, -1)
	s.wait(ctx, &s.waiting, func() bool { return len(s.jobs)+s.ahead-s.waiting-s.yielding < cap(s.jobs) })
	work()
}

// wait counts the caller among some until a condition holds. Both are guarded by mu.
func (s *slots) wait(ctx context.Context, among *int, until func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for *among++; !until() && ctx.Err() == nil; s.mu.Lock() {
		s.mu.Unlock()
		time.Sleep(glance)
	}
	*among--
}

// mayGoAhead reports whether the run may have more forks at once than jobs. A worker's pod has
// been sized for its jobs, a host outside may not welcome more calls, and load would be in a measured time.
func (r *run) mayGoAhead() bool {
	if r.Jobs != 0 || r.worker != nil || len(r.proof.Manifest.Asks()) > 0 {
		return false
	}
	timed := regexp.MustCompile(`\bms\b`)
	for _, files := range []spec.Files{r.trust.Files, r.trust.HeadFiles} {
		for name, file := range files {
			if slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && timed.Match(file.Data) {
				return false
			}
		}
	}
	return true
}

// inSlot runs work in the background as soon as it may. It returns when the work has
// begun, or the run has been stopped.
func (r *run) inSlot(ctx context.Context, wg *sync.WaitGroup, work func()) {
	if release := r.slots.take(ctx, r.elastic); release != nil {
		r.spawn(wg, func() {
			defer release()
			work()
		})
	}
}
