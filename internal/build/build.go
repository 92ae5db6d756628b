// Package build turns a tree into a workspace, by running install and build in
// sandboxes, and runs the checks.
//
// Results are cached under a digest of everything that the commands could see.
// So a head's build is only ever found again by the very same inputs, and what
// it writes cannot reach the base or another change.
package build

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/toolchain"
)

// A Job is the build of one revision.
type Job struct {
	Runtime runtime.Runtime
	Cache   *cache.Cache
	Tools   *toolchain.Set
	// Finder pulls the images of services. Without one, they are left out.
	Finder *toolchain.Finder
	Proof  *spec.Proof
	Tree   *source.Tree
	// Like, if set, is a tree that Tree and the next ones to be built are likely to resemble.
	Like *source.Tree
	// LikeBuilt, if set, is closed when a build of Like that runs beside this one has ended.
	LikeBuilt <-chan struct{}
	Journal   *stage.Journal
	// Scratch is a folder for temporary files.
	Scratch string
	// Limits bound each sandbox, of the build and of the workspace.
	Limits runtime.Limits
}

// An entry is what the cache keeps of an install or a build.
type entry struct {
	Layers
	Results []stage.Result
}

// Base builds a base. lineage lists the trees of it and its ancestors: the
// compiler's cache carries over from a base to its descendants, and to nothing else.
func (j *Job) Base(ctx context.Context, lineage func() []string) (*Workspace, error) {
	if !j.Tools.Has("go") {
		return j.Head(ctx, runtime.Layer{})
	}
	w, key, err := j.build(ctx, "base", func() (runtime.Disk, error) { return j.Runtime.NewVolume(j.Inherited(ctx, lineage())) }, true)
	if err != nil {
		return nil, err
	}
	if !j.mayLend(ctx, j.Tree) {
		return w, nil
	}
	return w, cache.Alias(j.lineageKey(j.Tree.ID, included(ctx, j.Tree)), key)
}

// Head builds a head, starting from a private copy of a base's compiler cache.
func (j *Job) Head(ctx context.Context, compiled runtime.Layer) (*Workspace, error) {
	w, _, err := j.build(ctx, strings.Join(compiled.Dirs, "\n"), func() (runtime.Disk, error) { return j.Runtime.NewDisk(compiled) }, false)
	return w, err
}

// Empty returns a workspace with the tools and no tree.
func (j *Job) Empty() *Workspace { return j.workspace(Layers{Root: j.Tools.Root()}) }

func (j *Job) workspace(layers Layers) *Workspace {
	return &Workspace{Layers: layers, Runtime: j.Runtime, Tools: j.Tools, Limits: j.Limits, Dir: path.Join(Root, j.Proof.Dir)}
}

// fill is cache.Fill that also enters the commands of a cached result.
func (j *Job) fill(key cache.Key, compute func(dir string) (entry, error)) (entry, error) {
	built, cached, err := cache.Fill(j.Cache, key, compute)
	for _, result := range built.Results {
		if result.Cached = cached; cached {
			j.Journal.Add(result)
		}
	}
	return built, err
}

func (j *Job) build(ctx context.Context, origin string, newCompiled func() (runtime.Disk, error), warm bool) (*Workspace, cache.Key, error) {
	m := j.Proof.Manifest
	entries := visible(j.Tree, j.Proof.Dir)
	fetched, inputs, err := j.fetch(ctx, entries)
	if err != nil {
		return nil, "", err
	}
	var warming []spec.Command
	if warm {
		warming = j.warmingChecks()
	}
	identity := []string{origin, j.installIdentity(), digest(entries), m.Build.String(), fmt.Sprint(warming, j.Tree.LargeFetched(ctx))}
	var key cache.Key
	buildOn := func(g ground) (entry, error) {
		key = j.Cache.Key("build", append(identity, fmt.Sprint(g.Dirs))...)
		return j.fill(key, func(dir string) (built entry, err error) {
			compiled, err := newCompiled()
			if err != nil {
				return built, err
			}
			defer func() { err = errors.Join(err, compiled.Remove()) }()
			built, err = j.onDisk(ctx, j.Tree, g, dir, func(root runtime.Disk) ([]stage.Result, error) {
				return j.compile(ctx, root, compiled, inputs == nil)
			})
			if err == nil && warm {
				err = j.warm(ctx, built.Layers, compiled, warming)
			}
			if err == nil {
				built.Compiled, err = compiled.Save(filepath.Join(dir, "compiled"))
			}
			return built, errors.Join(err, ctx.Err())
		})
	}
	// What the install made of its own inputs stays.
	plain := ground{fetched, slices.DeleteFunc(entries, func(e source.Entry) bool { return inputs != nil && IsDependencyFile(e.Path) })}
	first, shared, err := j.shareGround(ctx, plain)
	if err != nil {
		return nil, "", err
	}
	built, err := buildOn(first)
	if shared && j.mayBeOverlay(err) {
		if built, err = buildOn(plain); err == nil {
			_, err = cache.Put(j.Cache, j.unsharedKey(), func(string) (bool, error) { return true, nil })
		}
	}
	w := j.workspace(built.Layers)
	if err == nil {
		err = j.addImages(ctx, w)
	}
	return w, key, err
}

// onDisk makes a disk of a ground whose entries are of a tree, lets work change it, and saves it in dir.
func (j *Job) onDisk(ctx context.Context, tree *source.Tree, from ground, dir string,
	work func(runtime.Disk) ([]stage.Result, error),
) (built entry, err error) {
	root, err := j.Runtime.NewDisk(from.Layer)
	if err != nil {
		return built, err
	}
	defer func() { err = errors.Join(err, root.Remove()) }()
	if err := unpack(ctx, root, tree, from.rest, j.Proof.Dir); err != nil {
		return built, err
	}
	if built.Results, err = work(root); err != nil {
		return built, err
	}
	built.Root, err = root.Save(filepath.Join(dir, "root"))
	return built, errors.Join(err, ctx.Err()) // a full disk may have ended it
}

func (j *Job) compile(ctx context.Context, root, compiled runtime.Disk, install bool) (results []stage.Result, err error) {
	m, w := j.Proof.Manifest, j.Empty()
	if install && m.Install.Set() {
		if results, err = j.install(ctx, root); err != nil {
			return nil, err
		}
	}
	if !m.Build.Set() {
		return results, nil
	}
	box, err := w.start(ctx, runtime.Spec{Hostname: "build", Root: root}, compiled)
	if err != nil {
		return nil, err
	}
	result, err := w.run(ctx, box, j.Journal, stage.Task{Stage: stage.Build, Name: "build"}, m.Build)
	return append(results, result), errors.Join(err, box.Close())
}

func (w *Workspace) run(ctx context.Context, box runtime.Sandbox, journal *stage.Journal, task stage.Task, command spec.Command, env ...string) (stage.Result, error) {
	var err error
	if task.Command, err = w.Command(ctx, command, nil, "", env...); err != nil {
		return stage.Result{}, err
	}
	// A gate stops at its first failing line, which a later one must not hide.
	if argv := task.Command.Argv; task.Stage == stage.Check && len(argv) == 3 && argv[0] == "sh" && argv[1] == "-c" {
		argv[1] = "-ec"
	}
	task.Where = command.Pos.String()
	return journal.Run(ctx, box, task)
}
