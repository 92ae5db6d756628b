package source

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Resolve returns the commit that a ref names. It refuses a name that fits several refs:
// git would prefer a tag named origin/main, which anyone who can push may make.
func (r *Repo) Resolve(ctx context.Context, ref string) (string, error) {
	var warnings strings.Builder
	cmd := r.question(ctx, "-c", "core.warnAmbiguousRefs=true", "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	cmd.Stderr = &warnings
	out, err := cmd.Output()
	switch commit := strings.TrimSpace(string(out)); {
	case err == nil && commit != ref && ref != "HEAD" && strings.Contains(warnings.String(), "is ambiguous"):
		return "", fmt.Errorf("%s is the name of several refs; give it in full, as git show-ref %[1]s lists them", ref)
	case err == nil && IsObjectID(commit):
		return commit, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case r.Shallow(ctx):
		return "", fmt.Errorf("this shallow clone has no commit %s; fetch it with: %s", ref, r.FetchCommand(ctx, ""))
	default:
		return "", fmt.Errorf("there is no commit %s; check its spelling, or run git fetch", ref)
	}
}

// Branch returns the local branch that a ref names, or "".
func (r *Repo) Branch(ctx context.Context, ref string) string {
	question := []string{"rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", ref}
	if ref == "HEAD" {
		question = []string{"symbolic-ref", "--quiet", "HEAD"} // which also knows a branch with no commit
	}
	full, _ := r.ask(ctx, question...)
	if name, ok := strings.CutPrefix(full, "refs/heads/"); ok {
		return name
	}
	return ""
}

// A Default is the branch that changes are merged into.
type Default struct {
	// Name is such as main, and Ref such as origin/main.
	Name, Ref string
	Commit    string
	// Local says that no remote has it, so anyone at this machine can move it.
	Local bool
}

// DefaultBranch finds the default branch: the remote's, if it is tracked here.
func (r *Repo) DefaultBranch(ctx context.Context) (Default, bool) {
	out, _ := r.ask(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes")
	return defaultAmong(out, r.settings(ctx))
}

func defaultAmong(refs string, configured settings) (Default, bool) {
	commits, targets := map[string]string{}, map[string]string{}
	var locals []string
	for line := range strings.SplitSeq(refs, "\n") {
		// A name can hold any space but ASCII's.
		ref, rest, _ := strings.Cut(line, " ")
		commits[ref], targets[ref], _ = strings.Cut(rest, " ")
		if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			locals = append(locals, name)
		}
	}
	names := []string{"main", "master", configured.value("init.defaultbranch", ""), "trunk", "develop"}
	remotes := configured.remotes()
	for _, remote := range remotes {
		prefix := "refs/remotes/" + remote + "/"
		for _, name := range append([]string{strings.TrimPrefix(targets[prefix+"HEAD"], prefix)}, names...) {
			if commit := commits[prefix+name]; commit != "" {
				return Default{Name: name, Ref: remote + "/" + name, Commit: commit}, true
			}
		}
	}
	if len(locals) == 1 && len(remotes) == 0 {
		names = locals
	}
	for _, name := range names {
		if commit := commits["refs/heads/"+name]; commit != "" {
			return Default{Name: name, Ref: name, Commit: commit, Local: true}, true
		}
	}
	return Default{}, false
}

// HasRemote reports whether the repository has any remote.
func (r *Repo) HasRemote(ctx context.Context) bool { return len(r.settings(ctx).remotes()) > 0 }

// Shallow reports whether the history has been cut short.
func (r *Repo) Shallow(ctx context.Context) bool {
	out, _ := r.ask(ctx, "rev-parse", "--is-shallow-repository")
	return out == "true"
}

// FetchCommand is the command that brings in a remote's branch, or all of its
// branches, with their history.
func (r *Repo) FetchCommand(ctx context.Context, branch string) string {
	remote, branch, deepen := append(r.settings(ctx).remotes(), "origin")[0], cmp.Or(branch, "*"), ""
	if r.Shallow(ctx) {
		deepen = " --unshallow"
	}
	return fmt.Sprintf("git fetch%s %s '+refs/heads/%s:refs/remotes/%[2]s/%[3]s'", deepen, remote, branch)
}

// MergeBase returns the newest commit that two share, or "".
func (r *Repo) MergeBase(ctx context.Context, a, b string) string {
	if a == b && IsObjectID(a) {
		return a
	}
	commit, _ := r.ask(ctx, "merge-base", a, b)
	return commit
}

// Ancestors lists the trees of a commit and those before it, newest first.
func (r *Repo) Ancestors(ctx context.Context, commit string, limit int) []string {
	out, _ := r.ask(ctx, "rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%T", "--max-count="+strconv.Itoa(limit), commit, "--")
	return strings.Fields(out)
}

// User returns the name that commits are made in, or "".
func (r *Repo) User(ctx context.Context) string {
	return r.settings(ctx).value("user.name", "")
}
