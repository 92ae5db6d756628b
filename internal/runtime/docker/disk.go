package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// A disk is the lower folders, which are in the image of any container that uses
// it, and then the pending archives. Once a container has had those, the truth is
// there: in the holder's own files, or if the disk is shared, in a volume.
type disk struct {
	rt    *Runtime
	image string
	lower []saved

	mu      sync.Mutex
	pending []string
	// own are the pending archives that are no layer's.
	own     []string
	leaving map[string]bool
	ended   bool
	// most bounds what is read back, if it is not 0.
	most int64

	holder *sandbox
	target string

	shared bool
	volume string
	filled bool
	users  []*container
}

func (r *Runtime) newDisk(image string) *disk {
	return &disk{rt: r, image: image, leaving: map[string]bool{}}
}

// NewDisk makes nothing in the engine.
func (r *Runtime) NewDisk(from runtime.Layer) (runtime.Disk, error) {
	d := r.newDisk(from.Image)
	var err error
	if d.lower, err = readLayer(from.Dirs); err != nil {
		return nil, err
	}
	if top := len(d.lower) - 1; from.Small && top >= 0 {
		d.lower, d.pending = d.lower[:top], d.lower[top].archives()
	}
	return d, nil
}

// NewVolume makes the engine's volume only when a sandbox needs it.
func (r *Runtime) NewVolume(from runtime.Layer) (runtime.Disk, error) {
	d := r.newDisk("")
	var err error
	if d.lower, err = readLayer(from.Dirs); err != nil {
		return nil, err
	}
	d.share()
	return d, nil
}

func (d *disk) share() {
	for _, below := range slices.Backward(d.lower) {
		d.pending = append(below.archives(), d.pending...)
	}
	d.lower, d.shared = nil, true
}

// keep writes an archive that lasts until the disk ends or has no more use for it.
func (d *disk) keep(write func(io.Writer) error) (string, error) {
	path := filepath.Join(d.rt.options.Dir, "archive-"+unique()+".tar")
	if err := writeFile(path, write); err != nil {
		return "", err
	}
	d.own = append(d.own, path)
	return path, nil
}

func (d *disk) Unpack(archive io.Reader) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.recall(); err != nil {
		return err
	}
	path, err := d.keep(func(to io.Writer) error { return translate(archive, to, d.leaving) })
	if err == nil {
		d.pending = append(d.pending, path)
	}
	return err
}

// recall takes the contents back from the last sandbox, and lets its container go.
func (d *disk) recall() error {
	switch {
	case d.ended:
		return errors.New("the disk has ended")
	case d.holder == nil:
		return nil
	case !d.holder.closed.Load():
		return errors.New("the disk is in use")
	}
	archives, err := d.contents()
	if err == nil {
		d.holder.release()
		d.holder, d.pending = nil, archives
		clear(d.leaving)
	}
	return err
}

// contents returns archives of all that is above the lower folders.
func (d *disk) contents() ([]string, error) {
	var source *container
	request := link.Request{Op: link.OpDiff, Path: d.target, Whole: d.target != "/" && len(d.lower) == 0}
	switch {
	case d.holder != nil:
		source, request.Rooted = d.holder.container, plainOverlay(d.rt.info) && sharesKernel(d.rt.oci)
	case d.filled:
		helper, err := d.helper(context.Background())
		if err != nil {
			return nil, err
		}
		defer helper.discard()
		source, request.Path, request.Whole = helper, helperTarget, true
	default:
		return d.pending, nil
	}
	path, err := d.keep(func(to io.Writer) error { return source.fetch(request, &bounded{to, d.most, d.most}) })
	if err != nil {
		return nil, fmt.Errorf("save a disk: %w", err)
	}
	return []string{path}, nil
}

// bounded keeps a sparse file, which is free in a container, from filling the host's disk.
type bounded struct {
	to         io.Writer
	most, left int64
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.left -= int64(len(data)); b.most > 0 && b.left < 0 {
		return 0, fmt.Errorf("its files, with their holes filled, come to more than %d MiB; raise limits.disk", b.most>>20)
	}
	return b.to.Write(data)
}

// allow raises the bound by what a sandbox may write. No limit is no bound.
func (d *disk) allow(limit int64) {
	const slack = 64 << 20
	if d.most < 0 || limit == 0 {
		d.most = -1
	} else {
		d.most += sizeOf(d.pending) + limit + slack
	}
}

func (d *disk) Copy(dir string) (runtime.Layer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return runtime.Layer{}, errors.New("the disk has ended")
	}
	archives, err := d.contents()
	if err != nil {
		return runtime.Layer{}, err
	}
	if d.holder != nil || d.filled { // then they are of this instant only
		defer func() { _ = os.Remove(archives[0]) }()
	}
	return writeLayer(dir, archives, d.image, d.lower)
}

func (d *disk) Save(dir string) (runtime.Layer, error) {
	layer, err := d.Copy(dir)
	if err != nil {
		return layer, err
	}
	return layer, d.Remove()
}

func (d *disk) Remove() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return nil
	}
	if d.ended = true; d.holder != nil {
		d.holder.release()
	}
	if d.volume != "" {
		d.rt.removals.Go(d.removeVolume)
	}
	for _, path := range d.own {
		_ = os.Remove(path) // it may have gone, and the scratch folder will
	}
	return nil
}

// removeVolume leaves a volume that is still in use for the runtime's Close.
func (d *disk) removeVolume() {
	for _, user := range d.users {
		if !user.discarded.Load() {
			return
		}
		<-user.gone
	}
	d.rt.note(d.rt.removeVolume(context.Background(), d.volume))
}

// mount returns how a container gets the volume.
func (d *disk) mount(ctx context.Context, m runtime.Mount) (mount.Mount, error) {
	if d.volume == "" {
		d.volume = "proofrig-" + d.rt.ledger.run + "-" + unique()
		if _, err := d.rt.engine.VolumeCreate(ctx, client.VolumeCreateOptions{Name: d.volume, Labels: d.rt.ledger.labels()}); err != nil {
			return mount.Mount{}, fmt.Errorf("create a volume: %w", err)
		}
	}
	return mount.Mount{
		Type: mount.TypeVolume, Source: d.volume, Target: m.Target, ReadOnly: m.ReadOnly,
		VolumeOptions: &mount.VolumeOptions{NoCopy: !d.takesSeed(m)},
	}, nil
}

func (d *disk) takesSeed(m runtime.Mount) bool {
	return m.Seeded && !d.filled && len(d.pending) == 0 && len(d.lower) == 0
}

// fill gives a container's place for the disk what the disk should hold.
func (d *disk) fill(c *container, m runtime.Mount) error {
	fresh := !d.filled && len(d.lower) == 0 && !m.ReadOnly
	if m.Target != "/" {
		place := link.Request{Op: link.OpPlace, Path: m.Target, Clear: fresh && !d.takesSeed(m), Own: fresh, Borrowed: m.ReadOnly}
		if _, err := c.call(place); err != nil || m.ReadOnly {
			return err
		}
	}
	for _, archive := range d.pending {
		if err := c.apply(link.Request{Path: m.Target}, copyOf(archive)); err != nil {
			return fmt.Errorf("unpack the files of %s: %w", m.Target, err)
		}
	}
	if d.shared {
		d.filled, d.pending = true, nil
	}
	return nil
}

const helperTarget = "/disk"

// helper starts a container that has the volume, with all that is pending in it.
func (d *disk) helper(ctx context.Context) (*container, error) {
	image, err := d.rt.bake(ctx, "", nil)
	if err != nil {
		return nil, err
	}
	m, options := runtime.Mount{Target: helperTarget}, d.rt.helperSettings(image)
	volume, err := d.mount(ctx, m)
	if err != nil {
		return nil, err
	}
	options.HostConfig.Mounts = []mount.Mount{volume}
	c, err := d.rt.create(ctx, "volume", options)
	if err != nil {
		return nil, err
	}
	d.users = append(d.users, c)
	if err = c.start(ctx); err == nil {
		err = d.fill(c, m)
	}
	if err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}
