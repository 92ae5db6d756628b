package source

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Other is a repository besides the one under test.
type Other struct {
	// location is a URL, or else "" for a folder on this machine.
	location string
	repo     *Repo
}

// OpenOther opens a folder, which may be relative to dir, or prepares to fetch from a URL.
func OpenOther(ctx context.Context, location, dir, scratch string) (*Other, error) {
	scratch, err := os.MkdirTemp(scratch, "source")
	if err != nil {
		return nil, err
	}
	// As in git, a colon before the first slash makes a URL.
	if before, _, _ := strings.Cut(location, "/"); !strings.Contains(before, ":") {
		if !filepath.IsAbs(location) {
			location = filepath.Join(dir, location)
		}
		if !exists(location) {
			return nil, fmt.Errorf("there is no folder %s", location)
		}
		// A bare one is fetched from. So is a mere subfolder, which git then refuses.
		if exists(filepath.Join(location, ".git")) {
			repo, err := Open(ctx, location, scratch)
			return &Other{repo: repo}, err
		}
	}
	if _, err := (checkout{Root: scratch}).ask(ctx, "init", "--quiet", "--template=", "fetched"); err != nil {
		return nil, err
	}
	repo, err := Open(ctx, filepath.Join(scratch, "fetched"), scratch)
	return &Other{location, repo}, err
}

// At returns the tree of a branch, tag or commit, or of HEAD if ref is "".
func (o *Other) At(ctx context.Context, ref string) (*Tree, error) {
	if ref = cmp.Or(ref, "HEAD"); o.location != "" {
		if err := o.fetch(ctx, "--depth=1", "--end-of-options", o.location, "+"+ref+":refs/wanted"); err == nil {
			ref = "refs/wanted"
		} else if o.fetch(ctx, "--update-head-ok", "--end-of-options", o.location, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*") != nil {
			return nil, err // a server need not hand out a commit by its id, nor know a short one
		}
	}
	commit, err := o.repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return o.repo.At(ctx, commit)
}

// fetch uses the caller's own credentials and settings, and no transport that runs a command.
func (o *Other) fetch(ctx context.Context, args ...string) error {
	settings := []string{"-c", "protocol.allow=never", "-c", "protocol.ext.allow=never", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	for _, protocol := range []string{"file", "git", "http", "https", "ssh"} {
		settings = append(settings, "-c", "protocol."+protocol+".allow=always")
	}
	env := inherited("GIT_SSH", "GIT_SSL", "GIT_ASKPASS")
	_, err := output(command(ctx, o.repo.Root, env, slices.Concat(settings, []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args)), nil)
	return err
}
