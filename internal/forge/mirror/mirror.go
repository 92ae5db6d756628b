// Package mirror keeps a private copy of a remote repository. It has no checked-out
// files, and no ref that anyone else named, so only a full commit id means anything in it.
package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"proofrig/internal/forge"
	"proofrig/internal/logbuf"
)

const fetchTimeout = 30 * time.Minute

// A Mirror is safe for concurrent use, by the one process that owns its folder.
type Mirror struct {
	// Dir is the top of its empty working tree.
	Dir    string
	remote forge.Remote

	// fetching is held while refs are written, and guards tips.
	fetching sync.Mutex
	tips     map[string]tip
}

type tip struct {
	commit string
	asked  time.Time
}

// Open makes the copy if there is none, and clears what a killed git left in it.
func Open(ctx context.Context, dir string, remote forge.Remote) (*Mirror, error) {
	m := &Mirror{Dir: dir, remote: remote, tips: map[string]tip{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_ = filepath.WalkDir(filepath.Join(dir, ".git"), func(name string, entry fs.DirEntry, _ error) error { // a lock that stays is reported by git
		if entry != nil && !entry.IsDir() && strings.HasSuffix(name, ".lock") {
			_ = os.Remove(name)
		}
		return nil
	})
	args := []string{"init", "--quiet", "--template=", "--initial-branch=none"}
	if _, err := os.Stat(filepath.Join(dir, ".git", "objects")); err != nil {
		_, head, err := m.Default(ctx)
		if err != nil {
			return nil, err
		}
		if len(head) == 64 {
			args = append(args, "--object-format=sha256")
		}
	}
	_, err := m.git(ctx, args...)
	return m, err
}

// Default asks the remote for its default branch. Both results are empty if it has none.
func (m *Mirror) Default(ctx context.Context) (branch, commit string, err error) {
	out, err := m.git(ctx, "ls-remote", "--symref", "--end-of-options", m.remote.URL, "HEAD")
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) == 3 && words[2] == "HEAD" {
			branch = strings.TrimPrefix(words[1], "refs/heads/")
		} else if len(words) == 2 && words[1] == "HEAD" {
			commit = words[0]
		}
	}
	return branch, commit, err
}

// Tip fetches a branch and returns its newest commit, as it was no earlier than since.
func (m *Mirror) Tip(ctx context.Context, branch string, since time.Time) (string, error) {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	if known, ok := m.tips[branch]; ok && !known.asked.Before(since) {
		return known.commit, nil
	}
	delete(m.tips, branch) // it must not answer for a fetch that has failed
	// Spelt so, a branch a that gives way to a/b does not clash with it, and no name is too long for a file.
	asked, local := time.Now(), fmt.Sprintf("refs/proofrig/targets/%x", sha256.Sum256([]byte(branch)))
	if err := m.fetch(ctx, "+refs/heads/"+branch+":"+local); err != nil {
		return "", err
	}
	commit, err := m.git(ctx, "rev-parse", "--verify", local+"^{commit}")
	if err == nil {
		m.tips[branch] = tip{commit, asked}
	}
	return commit, err
}

// Keep makes sure that a commit is here and stays, whatever becomes of its branch.
// ref is where to look for it if the remote will not serve it by its id.
func (m *Mirror) Keep(ctx context.Context, commit, ref string) error {
	if err := forge.CheckCommit(commit); err != nil {
		return err
	}
	kept := "refs/proofrig/kept/" + commit
	if _, err := os.Stat(filepath.Join(m.Dir, ".git", kept)); err == nil {
		return nil
	}
	m.fetching.Lock()
	defer m.fetching.Unlock()
	// git asks the remote for nothing if it has the commit and all that it leads to.
	err := m.fetch(ctx, commit+":"+kept)
	if err != nil && ref != "" && m.fetch(ctx, "+"+ref+":refs/proofrig/fetched") == nil {
		if _, err = m.git(ctx, "update-ref", kept, commit+"^{commit}"); err != nil {
			return fmt.Errorf("the remote does not have commit %.10s yet", commit)
		}
	}
	return err
}

// Restore fetches commits that were here once, if the copy has been lost since. While
// they are all here, it waits neither for the remote nor for another fetch.
func (m *Mirror) Restore(ctx context.Context, commits ...string) error {
	for _, commit := range commits {
		if err := forge.CheckCommit(commit); err != nil {
			return err
		}
	}
	// A fetch that is under way may have written a commit, and not yet its files.
	if _, err := m.git(ctx, slices.Concat([]string{"rev-list", "--objects", "--quiet"}, commits, []string{"--not", "--all", "--"})...); err == nil {
		return nil
	}
	for _, commit := range commits {
		if err := m.Keep(ctx, commit, ""); err != nil {
			return fmt.Errorf("the server's copy of the repository lacks commit %.10s, and the remote did not give it: %w", commit, err)
		}
	}
	return nil
}

// ErrUnrelated says that two commits share no history.
var ErrUnrelated = errors.New("the change shares no history with its target branch")

// MergeBase returns the newest commit that two share.
func (m *Mirror) MergeBase(ctx context.Context, a, b string) (string, error) {
	commit, err := m.git(ctx, "merge-base", "--end-of-options", a, b)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", ErrUnrelated
	}
	return commit, err
}

// Authors returns the e-mail addresses of those who wrote the commits that head has and
// target lacks, sorted. Whoever only merged is left out.
func (m *Mirror) Authors(ctx context.Context, target, head string) ([]string, error) {
	out, err := m.git(ctx, "log", "--no-merges", "--no-show-signature", "--format=%ae", "--end-of-options", target+".."+head, "--")
	return slices.Compact(slices.Sorted(strings.FieldsSeq(out))), err
}

// A Branch is one of the remote's, with what its newest commit says of itself.
type Branch struct {
	Name, Commit, Subject, AuthorEmail string
	// Merged says that the default branch holds all of it.
	Merged bool
}

// Branches fetches every branch, and names the default one.
func (m *Mirror) Branches(ctx context.Context) (branches []Branch, mainline string, err error) {
	const prefix = "refs/proofrig/branches/"
	m.fetching.Lock()
	defer m.fetching.Unlock()
	if mainline, _, err = m.Default(ctx); err != nil {
		return nil, "", err
	} else if mainline == "" {
		return nil, "", errors.New("the remote has no default branch; push one, and point the remote's HEAD at it")
	}
	if err := m.fetch(ctx, "+refs/heads/*:"+prefix+"*"); err != nil {
		return nil, "", err
	}
	merged, mergedErr := m.git(ctx, "for-each-ref", "--format=%(refname)", "--merged="+prefix+mainline, prefix)
	all, err := m.git(ctx, "for-each-ref", "--format=%(refname)%00%(objectname)%00%(subject)%00%(authoremail:trim)", prefix)
	held := strings.Split(merged, "\n")
	for line := range strings.SplitSeq(all, "\n") {
		if f := strings.Split(line, "\x00"); len(f) == 4 {
			branches = append(branches, Branch{strings.TrimPrefix(f[0], prefix), f[1], f[2], f[3], slices.Contains(held, f[0])})
		}
	}
	return branches, mainline, errors.Join(mergedErr, err)
}

func (m *Mirror) fetch(ctx context.Context, refspec string) error {
	_, err := m.git(ctx, "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc",
		"--end-of-options", m.remote.URL, refspec)
	return err
}

// git keeps the host's own settings, which say how to reach a remote, but runs no hook.
func (m *Mirror) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	settings := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"}, name)
	})
	if m.remote.Authorization != "" { // in the environment, as any user can read a command line
		settings = append(settings, "-c", "http.followRedirects=false", "--config-env=http.extraHeader=PROOFRIG_GIT_HEADER")
		env = append(env, "PROOFRIG_GIT_HEADER=Authorization: "+m.remote.Authorization)
	}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir, cmd.Env = m.Dir, append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_CEILING_DIRECTORIES="+filepath.Dir(m.Dir))
	// With no terminal, ssh cannot stop to ask. On SIGTERM git removes its locks.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 5*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	var out bytes.Buffer
	said := logbuf.New(4 << 10)
	cmd.Stdout, cmd.Stderr = &out, said
	var err error
	if args[0] == "fetch" || args[0] == "ls-remote" {
		err = runTethered(cmd)
	} else {
		err = cmd.Run()
	}
	if text, _ := said.Bytes(); err != nil && len(text) > 0 {
		err = fmt.Errorf("git %s: %s", args[0], bytes.Join(bytes.Fields(text), []byte(" ")))
	}
	return strings.TrimSuffix(out.String(), "\n"), err
}
