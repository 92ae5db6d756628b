package verify

import (
	"context"
	"errors"
	"io"

	"proofrig/internal/spec"
)

// A Commission is all that a worker needs to open a Workshop: the head, the base, the
// trusted files and what has been granted.
type Commission struct {
	// Manifest is the trusted one, and Outside is as for a WorkerJob.
	Manifest *spec.Manifest
	Outside  bool
	// Close removes it.
	Close func() error

	delegation *delegation
}

// NewCommission resolves on this machine what OpenWorkshop would. Options.Spread must be set.
func NewCommission(ctx context.Context, o Options) (*Commission, error) {
	r, removeScratch, err := newIdleRun(ctx, o)
	if err != nil {
		return nil, err
	}
	d := &delegation{run: r}
	if err := d.pack(ctx); err != nil {
		return nil, errors.Join(err, removeScratch())
	}
	return &Commission{Manifest: r.proof.Manifest, Outside: d.reachesOutside(), Close: removeScratch, delegation: d}, nil
}

// Send may be called once for each worker. It reads nothing from conn.
func (c *Commission) Send(conn io.ReadWriter) error {
	l := newLine(conn, maxFromWorker)
	if err := c.delegation.sendOrder(l, &c.delegation.order); err != nil {
		return err
	}
	return l.send(message{Go: true})
}

// ReceiveWorkshop is OpenWorkshop on what a Commission sends. It writes nothing to conn.
func ReceiveWorkshop(ctx context.Context, conn io.ReadWriter, station Station, progress func(Event)) (*Workshop, error) {
	w, scratch, parcel, err := takeOrder(ctx, conn, station.Home)
	if err != nil {
		return nil, err
	}
	r, err := w.open(ctx, parcel, scratch.Dir, station)
	if err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	r.Progress, r.bundle = progress, nil
	return r.openWorkshop(ctx, scratch.Close)
}
