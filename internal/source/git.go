package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// ask runs a git command that only reads refs or settings.
func (c checkout) ask(ctx context.Context, args ...string) (string, error) {
	out, err := output(c.question(ctx, args...), nil)
	return strings.TrimSuffix(string(out), "\n"), err
}

func (c checkout) question(ctx context.Context, args ...string) *exec.Cmd {
	// With no protocol, a git that predates GIT_NO_LAZY_FETCH cannot fetch either.
	return command(ctx, c.Root, append(inherited("GIT_CEILING"), "GIT_ALLOW_PROTOCOL="), args)
}

// inherited is the caller's environment. Of git's variables it has only those that give
// settings, or have a prefix that is kept: inside a hook, GIT_DIR and its kin are set,
// and may be another repository's.
func inherited(kept ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG_") &&
			!slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// private prepares a git command on the store.
func (r *Repo) private(ctx context.Context, env []string, args ...string) *exec.Cmd {
	return command(ctx, r.store, append([]string{
		"GIT_DIR=" + r.store, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"),
	}, env...), args)
}

func command(ctx context.Context, dir string, env, args []string) *exec.Cmd {
	// Before git 2.36, core.fsmonitor is the name of a program unless it is empty. Replacements
	// and grafts rewrite history, and so would choose the base; a setting can outrank the variable.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.useReplaceRefs=false"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=/dev/null/none", "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0")
	// Ctrl-C must reach proofrig alone, which still needs git to write its bundle.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func output(cmd *exec.Cmd, input []byte) ([]byte, error) {
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("git: %s", bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// A bound is the most that a command may print, and the error for more.
type bound struct {
	bytes, records int
	past           error
}

// outputWithin stops a command as soon as it has printed too much.
func outputWithin(cmd *exec.Cmd, most bound) ([]byte, error) {
	var complaints bytes.Buffer
	out := &boundedBuffer{left: most, stop: func() { _ = cmd.Process.Kill() }} // it may have ended
	cmd.Stdout, cmd.Stderr = out, &complaints
	switch err := cmd.Run(); {
	case out.over():
		return nil, most.past
	case err != nil && complaints.Len() > 0:
		return nil, fmt.Errorf("git: %s", bytes.TrimSpace(complaints.Bytes()))
	case err != nil:
		return nil, err
	}
	return bytes.Join(out.pieces, nil), nil
}

// A boundedBuffer keeps pieces, as one slice would take several times its size to grow.
type boundedBuffer struct {
	pieces [][]byte
	left   bound
	stop   func()
}

func (b *boundedBuffer) over() bool { return b.left.bytes < 0 || b.left.records < 0 }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.left.bytes, b.left.records = b.left.bytes-len(data), b.left.records-bytes.Count(data, []byte{0})
	if b.over() {
		b.stop()
		return 0, b.left.past
	}
	b.pieces = append(b.pieces, bytes.Clone(data))
	return len(data), nil
}

// records splits the output of a command that was given -z.
func records(out []byte) []string {
	return strings.FieldsFunc(string(out), func(c rune) bool { return c == 0 })
}

func joinRecords(records []string) []byte {
	if len(records) == 0 {
		return nil
	}
	return []byte(strings.Join(records, "\x00") + "\x00")
}
