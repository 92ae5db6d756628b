package verify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"proofrig/internal/headroom"
)

// execute brings up both revisions, and runs the checks and the criteria.
func (r *run) execute(ctx context.Context) {
	if err := r.work("", "services", func() error { return r.openRig(ctx) }); err != nil {
		r.fail(err)
		return
	}
	machine := headroom.Host()
	r.slots, r.elastic = newSlots(cmp.Or(r.Jobs, max(2, machine.Cores)), machine), r.mayGoAhead()
	if r.proof.SetupBrowses() || slices.ContainsFunc(r.criteria, func(c *criterion) bool { return c.Browses && !c.Has("skip") }) {
		r.rig.browsers.Warm(ctx, r.head.services.Authority) // while the compiler is at work
	}
	var wg sync.WaitGroup
	baseBuilt := make(chan struct{})
	r.spawn(&wg, func() { r.runBase(ctx, sync.OnceFunc(func() { close(baseBuilt) })) })
	for _, v := range r.others {
		if v != nil && v != r.base && v != r.head {
			r.spawn(&wg, func() {
				<-baseBuilt // for its compiler's cache
				r.settle(v, func() { r.prepareOther(ctx, v) })
			})
		}
	}
	r.spawn(&wg, func() { r.publish(ctx) })
	r.settle(r.head, func() {
		if r.buildHead(ctx, baseBuilt) {
			if r.leads() {
				r.spawn(&wg, func() { r.runChecks(ctx) })
			}
			r.bringUp(ctx, r.head)
		}
	})
	r.runCriteria(ctx, r.head)
	wg.Wait()
	r.confirmBase(ctx)
	r.compareRevisions(ctx)
	if ctx.Err() == nil {
		r.keepBaseResults()
	}
}

// runBase calls built as soon as the base's build has ended, or if there is none.
func (r *run) runBase(ctx context.Context, built func()) {
	defer built()
	v := r.base
	if v == nil {
		return
	}
	r.settle(v, func() {
		build := func() bool {
			defer built()
			return r.buildAsBase(ctx, v)
		}
		if build() {
			if r.reuse = r.openReuse(); r.baseIsKnown() {
				r.assumeBase(ctx)
			} else {
				r.bringUp(ctx, v)
			}
		}
		r.fallBack(ctx, v, build)
	})
	r.runCriteria(ctx, v)
}

// settle does the work that gives a revision its snapshot. Whatever comes of that,
// those who wait for the revision go on.
func (r *run) settle(v *revision, work func()) {
	defer close(v.settled)
	r.guarded(work)
}

// compareRevisions does what needs the results of both.
func (r *run) compareRevisions(ctx context.Context) {
	if r.head.err == nil && r.base != nil && r.base.err == nil {
		var wg sync.WaitGroup
		if r.leads() {
			r.inSlot(ctx, &wg, func() { r.tryUpgrade(ctx) })
		}
		start := time.Now()
		r.compareBehaviour(ctx)
		r.took("behaviour", start)
		wg.Wait()
	}
	if r.Probe && ctx.Err() == nil {
		r.fail(r.probe(ctx))
	}
}
