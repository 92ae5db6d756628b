package source

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// This file is the one exception to the package's rule: it adds objects to the
// repository, and moves a branch that was made for them. It runs none of its hooks,
// and touches neither its index nor its working tree.

// NewEntry returns the entry of a file, a program or a link.
func NewEntry(name, object string, executable, link bool) Entry {
	entry := Entry{Path: name, Mode: modeFile, Object: object}
	if link {
		entry.Mode = modeLink
	} else if executable {
		entry.Mode = modeExecutable
	}
	return entry
}

// StoreFiles keeps the contents of host files in the private store, and returns their
// object ids. No name may hold a line break or start with a quote.
func (r *Repo) StoreFiles(ctx context.Context, dir string, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	cmd := r.private(ctx, nil, "hash-object", "-w", "--no-filters", "--stdin-paths")
	cmd.Dir = dir
	out, err := output(cmd, []byte(strings.Join(names, "\n")+"\n"))
	return strings.Fields(string(out)), err
}

// Submodules lists the paths at which a commit, which may be "", has one.
func (r *Repo) Submodules(ctx context.Context, commit string) (paths []string, err error) {
	if commit == "" {
		return nil, nil
	}
	id, err := r.treeOf(ctx, commit)
	if err != nil {
		return nil, err
	}
	entries, err := r.list(ctx, id)
	for _, entry := range submodulesAmong(entries) {
		paths = append(paths, entry.Path)
	}
	return paths, err
}

// A Draft is a commit to make. From and Parent are "" in a repository that has none.
type Draft struct {
	// From is the commit whose files are changed, to be as each After says.
	From    string
	Changes []Difference
	Parent  string
	Message string
}

// Commit adds a commit to the repository, on no branch. If it would change
// nothing, the result is its parent.
func (r *Repo) Commit(ctx context.Context, d Draft) (string, error) {
	tree, err := r.draftTree(ctx, d)
	if err != nil {
		return "", err
	}
	commitTree, wanted := []string{"commit-tree", tree}, tree+"\n"
	if d.Parent != "" {
		before, err := output(r.private(ctx, nil, "rev-parse", "--verify", d.Parent+"^{tree}"), nil)
		if err != nil || strings.TrimSpace(string(before)) == tree {
			return d.Parent, err
		}
		commitTree, wanted = append(commitTree, "-p", d.Parent), wanted+"^"+string(before)
	}
	var author []string
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		author = append(author, "GIT_"+role+"_NAME=proofrig", "GIT_"+role+"_EMAIL=agent@proofrig.invalid")
	}
	commit, err := output(r.private(ctx, author, commitTree...), []byte(d.Message+"\n"))
	if err != nil {
		return "", err
	}
	objects, err := output(r.private(ctx, nil, "rev-list", "--objects", "--no-object-names", "--stdin"), []byte(wanted))
	if err != nil {
		return "", err
	}
	pack, err := output(r.private(ctx, nil, "pack-objects", "--quiet", "--stdout", "--window=0"), slices.Concat(commit, objects))
	if err != nil {
		return "", err
	}
	_, err = output(command(ctx, r.Root, inherited(), []string{"unpack-objects", "-q"}), pack)
	return strings.TrimSpace(string(commit)), err
}

func (r *Repo) draftTree(ctx context.Context, d Draft) (string, error) {
	s, err := r.newStage()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(s.dir)
	if d.From != "" {
		if _, err := s.git(ctx, nil, "read-tree", d.From); err != nil {
			return "", err
		}
	}
	var removed, put []string
	for _, change := range d.Changes {
		if change.After != (Entry{}) {
			put = append(put, change.After.Mode+" "+change.After.Object+"\t"+change.Path)
		} else if d.From != "" {
			removed = append(removed, "0 "+strings.Repeat("0", len(d.From))+"\t"+change.Path)
		}
	}
	// Whoever checks the branch out may be on a file system that reads other names as .git.
	if _, err := s.git(ctx, append(removed, put...), "-c", "core.protectHFS=true", "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return s.write(ctx)
}

// CheckNewBranch says why a branch cannot be made under a name, if it cannot.
func (r *Repo) CheckNewBranch(ctx context.Context, name string) error {
	if _, err := r.ask(ctx, "check-ref-format", "refs/heads/"+name); err != nil || strings.HasPrefix(name, "-") || name == "HEAD" {
		return fmt.Errorf("%q cannot be the name of a branch", name)
	}
	all, err := r.ask(ctx, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
	for branch := range strings.SplitSeq(all, "\n") {
		if strings.HasPrefix(name+"/", branch+"/") || strings.HasPrefix(branch, name+"/") {
			return fmt.Errorf("there is already a branch %s", branch)
		}
	}
	return err
}

// MoveBranch moves a branch from one commit, or from "" if it is new, to another.
// It refuses one that someone else has moved, or has checked out.
func (r *Repo) MoveBranch(ctx context.Context, name, from, to string) error {
	ref := "refs/heads/" + name
	if worktree, _ := r.ask(ctx, "for-each-ref", "--format=%(worktreepath)", ref); strings.TrimSpace(worktree) != "" {
		return fmt.Errorf("the branch %s is checked out", name)
	}
	_, err := r.ask(ctx, "update-ref", "--no-deref", "-m", "proofrig", ref, to, from)
	return err
}

// BranchIsAt reports whether a branch exists, and is at a commit.
func (r *Repo) BranchIsAt(ctx context.Context, name, commit string) bool {
	at, err := r.ask(ctx, "show-ref", "--verify", "--hash", "refs/heads/"+name)
	return err == nil && strings.TrimSpace(at) == commit
}
