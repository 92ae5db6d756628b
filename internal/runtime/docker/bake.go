package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"proofrig/internal/runtime/docker/link"
)

// A piece is one folder of a layer, for the disk at a target.
type piece struct {
	saved
	target string
}

func piecesOf(folders []saved, target string) (pieces []piece) {
	for _, folder := range folders {
		pieces = append(pieces, piece{folder, target})
	}
	return pieces
}

// interleave puts the folders of several disks in the order of their making, so
// that images have as much as possible in common.
func interleave(disks [][]piece) (all []piece) {
	for {
		disks = slices.DeleteFunc(disks, func(pieces []piece) bool { return len(pieces) == 0 })
		if len(disks) == 0 {
			return all
		}
		oldest := 0
		for i, pieces := range disks {
			if pieces[0].At.Before(disks[oldest][0].At) {
				oldest = i
			}
		}
		all, disks[oldest] = append(all, disks[oldest][0]), disks[oldest][1:]
	}
}

// provide has the engine hold an image, which build makes if it must.
func (r *Runtime) provide(ctx context.Context, key string, folders []string, build func() error) error {
	defer r.options.Images.Turn(r.ledger.image(key))()
	found, err := r.has(ctx, key, folders)
	if found || err != nil {
		return err
	}
	if err = r.ledger.use(key, folders); err == nil {
		err = build()
	}
	if err == nil {
		r.ready.Store(key, true)
	}
	return err
}

// has reports whether the engine has an image, which then stays for the run.
func (r *Runtime) has(ctx context.Context, key string, folders []string) (bool, error) {
	if _, known := r.ready.Load(key); known {
		return true, nil
	}
	if !exists(r.ledger.imageDir(key)) {
		return false, nil
	}
	if err := r.ledger.use(key, folders); err != nil {
		return false, err
	}
	switch _, err := r.engine.ImageInspect(ctx, r.ledger.image(key)); {
	case errdefs.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, err
	}
	r.ready.Store(key, true)
	return true, nil
}

func foldersOf(pieces []piece) (dirs []string) {
	for _, p := range pieces {
		dirs = append(dirs, p.dir)
	}
	return dirs
}

// bake returns the engine's name for an image of a base, the first process and
// some pieces. It builds on the longest run of those that has been baked before.
func (r *Runtime) bake(ctx context.Context, base string, pieces []piece) (string, error) {
	keys := []string{digest("baked", base, r.program.identity)}
	for i, p := range pieces {
		keys = append(keys, digest(keys[i], p.target, p.ID))
	}
	key := keys[len(pieces)]
	return r.ledger.image(key), r.provide(ctx, key, foldersOf(pieces), func() error {
		for done := len(pieces) - 1; done >= 0; done-- {
			if found, err := r.has(ctx, keys[done], foldersOf(pieces[:done])); err != nil {
				return err
			} else if found {
				return r.commit(ctx, keys[done], key, pieces, done)
			}
		}
		if base == "" {
			if err := r.provideEmpty(ctx); err != nil {
				return err
			}
			return r.commit(ctx, emptyKey, key, pieces, -1)
		}
		if found, err := r.has(ctx, base, nil); err != nil || !found {
			return cmp.Or(err, errors.New("the engine no longer has the image beneath these files; run again, and it is fetched afresh"))
		}
		return r.commit(ctx, base, key, pieces, -1)
	})
}

// commit makes one image from another, which has so many of the pieces. With -1
// it has none, and no first process either.
func (r *Runtime) commit(ctx context.Context, from, key string, pieces []piece, done int) error {
	c, err := r.create(ctx, "layers", r.helperSettings(r.ledger.image(from)))
	if err != nil {
		return err
	}
	defer c.discard()
	if done < 0 {
		archive, err := r.program.archive()
		if err == nil {
			_, err = r.engine.CopyToContainer(ctx, c.id, client.CopyToContainerOptions{DestinationPath: "/", Content: archive, AllowOverwriteDirWithFile: true})
		}
		if done = 0; err != nil {
			return fmt.Errorf("add the first process to an image: %w", err)
		}
	}
	if err := c.start(ctx); err != nil {
		return err
	}
	if err := c.during(ctx, func() error { return c.addPieces(pieces, done) }); err != nil {
		return fmt.Errorf("make an image: %w", err)
	}
	options := client.ContainerCommitOptions{Reference: r.ledger.image(key), NoPause: true, Config: new(api.Config)} // Podman wants a body
	if _, err := r.engine.ContainerCommit(ctx, c.id, options); err != nil {
		return fmt.Errorf("commit an image: %w", err)
	}
	return nil
}

// plainOverlay reports whether the engine's storage is an overlay that renames no folder of
// an image, and so has just what a container has changed.
func plainOverlay(info system.Info) bool {
	return slices.Contains(info.DriverStatus, [2]string{"Native Overlay Diff", "true"})
}

// commitsByGlance reports whether the engine finds what a container has changed by
// comparing sizes and times. containerd also reads a file that it is unsure of.
func commitsByGlance(info system.Info) bool {
	return !plainOverlay(info) && !slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"})
}

func (c *container) addPieces(pieces []piece, done int) error {
	if commitsByGlance(c.rt.info) {
		if _, err := c.call(link.Request{Op: link.OpSurvey}); err != nil {
			return err
		}
	}
	placed := map[string]bool{"/": true}
	for i, p := range pieces {
		if !placed[p.target] {
			if _, err := c.call(link.Request{Op: link.OpPlace, Path: p.target, Clear: i >= done}); err != nil {
				return err
			}
		}
		if placed[p.target] = true; i < done {
			continue
		}
		for _, archive := range p.archives() {
			if err := c.apply(link.Request{Path: p.target}, copyOf(archive)); err != nil {
				return err
			}
		}
	}
	_, err := c.call(link.Request{Op: link.OpSeal})
	return err
}
