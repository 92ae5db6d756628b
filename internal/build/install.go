package build

import (
	"context"
	"errors"
	"fmt"

	"proofrig/internal/runtime"
	"proofrig/internal/source"
	"proofrig/internal/stage"
)

func (j *Job) registries() []string {
	var names []string
	for _, entry := range j.Proof.Manifest.Egress.Install {
		names = append(names, entry.Value)
	}
	return names
}

// installIdentity covers the limits, or a cached result could pass where a new
// one would not.
func (j *Job) installIdentity() string {
	return fmt.Sprintf("%q", append(j.registries(), j.Tools.Identity, j.Proof.Dir, j.Proof.Manifest.Install.String(), fmt.Sprint(j.Limits)))
}

// fetch runs an install that needs only the dependency files, and returns them.
// If it returns none, the install is still to be run on the whole tree.
func (j *Job) fetch(ctx context.Context, entries []source.Entry) (runtime.Layer, []source.Entry, error) {
	if !j.Proof.Manifest.Install.Set() {
		return j.Tools.Root(), nil, nil
	}
	inputs, enough := fetchInputs(ctx, j.Proof.Manifest.Install, j.Tree, entries)
	if !enough || len(inputs) == 0 {
		return j.Tools.Root(), nil, nil
	}
	fetched, err := j.fill(j.Cache.Key("install", j.installIdentity(), digest(inputs)), func(dir string) (entry, error) {
		return j.onDisk(ctx, j.Tree, ground{j.Tools.Root(), inputs}, dir, func(root runtime.Disk) ([]stage.Result, error) { return j.install(ctx, root) })
	})
	if broke, ok := errors.AsType[*stage.Error](err); ok && broke.Limit == "" {
		return j.Tools.Root(), nil, nil // it may have needed another file after all
	}
	return fetched.Root, inputs, err
}

// install runs the one command that has a gate to the outside.
func (j *Job) install(ctx context.Context, root runtime.Disk) (_ []stage.Result, err error) {
	way, err := j.openOutside(ctx)
	if err != nil {
		return nil, err
	}
	defer way.access.Close()
	w := j.Empty()
	box, err := w.Start(ctx, runtime.Spec{Hostname: "install", Root: root, Mounts: way.Mounts, Files: way.Files})
	if err != nil {
		return nil, err
	}
	opened, err := way.Open(box)
	if err != nil {
		return nil, errors.Join(err, box.Close())
	}
	defer func() { err = errors.Join(err, box.Close(), opened.Close()) }()
	result, err := w.run(ctx, box, j.Journal, stage.Task{Stage: stage.Install, Name: "install"}, j.Proof.Manifest.Install, way.Env...)
	if broke, ok := errors.AsType[*stage.Error](err); ok && broke.Limit == "" {
		err = j.explain(way, broke)
	}
	return []stage.Result{result}, err
}
