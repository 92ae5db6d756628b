package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/source"
	"proofrig/internal/stage"
)

// manyFiles is where writing a tree out again for each edit begins to be felt.
const manyFiles = 2000

// A ground is what a build starts on: a layer, and the entries to add to it.
type ground struct {
	runtime.Layer
	rest []source.Entry
}

// shareGround moves into a cached layer what a large tree has at the same paths as j.Like,
// in that one's version. Only the files that differ are then written. A layer cannot take a
// file away, so one that the tree lacks is left out, and that makes another layer.
func (j *Job) shareGround(ctx context.Context, plain ground) (shared ground, some bool, err error) {
	if j.Like == nil || len(plain.rest) < manyFiles || j.needsPlainCopy() {
		return plain, false, nil
	}
	common := make([]source.Entry, 0, len(plain.rest))
	for _, own := range plain.rest {
		other, found := j.Like.Find(own.Path)
		if found = found && other.IsFile() == own.IsFile() && (own.IsFile() || other == own); found {
			common = append(common, other)
		}
		if !found || other != own {
			shared.rest = append(shared.rest, own)
		}
	}
	if len(plain.rest)-len(shared.rest) < manyFiles {
		return plain, false, nil
	}
	written, err := j.fill(j.Cache.Key("source", fmt.Sprint(plain.Layer, j.Like.LargeFetched(ctx)), j.Proof.Dir, digest(common)), func(dir string) (entry, error) {
		return j.onDisk(ctx, j.Like, ground{plain.Layer, common}, dir, func(runtime.Disk) ([]stage.Result, error) { return nil, nil })
	})
	shared.Layer = written.Root
	return shared, true, err
}

// unsharedKey marks a base whose commands have been found to need a plain copy.
func (j *Job) unsharedKey() cache.Key {
	return j.Cache.Key("source", "unshared", j.Like.ID, j.installIdentity(), j.Proof.Manifest.Build.String())
}

// mayBeOverlay reports a failure that may come of renaming a folder of a lower layer: one that
// says so, any of the base, which seldom fails to build, and any where the base has needed a plain copy.
func (j *Job) mayBeOverlay(err error) bool {
	broke, ok := errors.AsType[*stage.Error](err)
	if !ok || broke.Limit != "" {
		return false
	}
	if j.Tree == j.Like || slices.ContainsFunc(broke.Logs, func(line string) bool {
		return strings.Contains(line, "EXDEV") || strings.Contains(strings.ToLower(line), "cross-device link")
	}) {
		return true
	}
	if j.LikeBuilt != nil {
		<-j.LikeBuilt
	}
	return j.needsPlainCopy()
}

func (j *Job) needsPlainCopy() bool {
	_, marked := cache.Get[bool](j.Cache, j.unsharedKey())
	return marked
}
