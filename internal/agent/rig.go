package agent

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"

	"proofrig/internal/build"
	"proofrig/internal/cache"
	"proofrig/internal/runtime"
	"proofrig/internal/runtime/choose"
	"proofrig/internal/source"
	"proofrig/internal/spec"
	"proofrig/internal/stage"
	"proofrig/internal/toolchain"
)

// Prepare makes the agent's copy, unless it has one.
func (s *Session) Prepare(ctx context.Context) (err error) {
	if s.copy != nil {
		return nil
	}
	if s.runtime == nil {
		if err := s.openRuntime(ctx); err != nil {
			return err
		}
	}
	s.copy, err = s.makeCopy(ctx)
	return err
}

func (s *Session) openRuntime(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// No service runs beside the agent, so a Dockerfile is no reason to deny it the host's programs.
	s.runtime, err = choose.Open(ctx, choose.Options{
		Wish: s.State().Given.Runtime, Manifest: &spec.Manifest{Tools: s.proof.Manifest.Tools}, Home: s.options.Home, Scratch: s.scratch.Dir, Hide: s.private(),
	})
	if err != nil {
		return err
	}
	isolation := s.runtime.Isolation()
	s.cache = cache.Open(s.options.Home.Layers(), isolation.LayerFormat())
	s.finder = &toolchain.Finder{Runtime: s.runtime, Cache: s.cache, Repository: s.repo.Root}
	s.ownMount = runtime.Mount{Target: ownProgram, Host: self}
	if len(isolation.Weak) > 0 {
		s.notify("The agent's sandbox is weaker than it should be: " + strings.Join(isolation.Weak, "; "))
	}
	return nil
}

// tools are the project's. Where it has none and the host's cannot be shown, the agent still needs a shell.
func (s *Session) tools(ctx context.Context) (*toolchain.Set, error) {
	tools, err := s.finder.ForManifest(ctx, s.proof)
	if err == nil && tools.Image == nil && !s.runtime.Isolation().HostPrograms {
		return s.finder.InImage(ctx, toolchain.DefaultImage)
	}
	return tools, err
}

// job is the same as a run's, so that the two share what they install.
func (s *Session) job(ctx context.Context, tree *source.Tree) (*build.Job, error) {
	tools, err := s.tools(ctx)
	l := s.proof.Manifest.Limits.OrDefaults()
	return &build.Job{
		Runtime: s.runtime, Cache: s.cache, Tools: tools, Proof: s.proof, Tree: tree, Scratch: s.scratch.Dir,
		Journal: &stage.Journal{Store: func(string, []byte) string { return "" }},
		Limits:  runtime.Limits{Memory: int64(l.Memory), Pids: l.Pids, CPUs: float64(l.CPUs), Disk: int64(l.Disk), Output: int64(l.Output)},
	}, err
}

// workspace has the project's tools and the agent's. The manifest's limits were
// chosen for the app, so they can only raise the agent's.
func (s *Session) workspace(ctx context.Context, job *build.Job) (w *build.Workspace, err error) {
	const generations = 200
	w = job.Empty()
	least := spec.Limits{}.OrDefaults()
	w.Limits = runtime.Limits{Memory: max(w.Limits.Memory, int64(least.Memory)), Pids: max(w.Limits.Pids, least.Pids), Disk: max(w.Limits.Disk, int64(least.Disk))}
	if s.pin.Base != "" {
		w.Compiled = job.Inherited(ctx, s.repo.Ancestors(ctx, s.pin.Base, generations))
	}
	programs := slices.Concat(spec.Values(s.proof.Manifest.Agent.Tools), s.programs)
	if _, err := exec.LookPath("git"); err == nil && w.Tools.Image == nil {
		programs = append(programs, "git")
	}
	w.Tools, err = s.finder.With(ctx, w.Tools, programs...)
	return w, err
}
