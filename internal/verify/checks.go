package verify

import (
	"context"
	"errors"
	"sync"

	"proofrig/internal/spec"
)

// A check is one of the manifest's gates, and how it ended.
type check struct {
	spec.Entry[spec.Command]
	err error
}

func (r *run) runChecks(ctx context.Context) {
	var wg sync.WaitGroup
	for _, entry := range r.proof.Manifest.Checks {
		c := &check{entry, errors.New("it was never run")}
		r.checks = append(r.checks, c)
		r.inSlot(ctx, &wg, func() {
			c.err = r.work("head", "check "+entry.Name, func() error { return r.head.workspace.Check(ctx, r.head.journal, entry) })
		})
	}
	wg.Wait()
}
