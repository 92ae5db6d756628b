package source

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A stage is a private index, over a checkout's files if it has any.
type stage struct {
	repo     *Repo
	index    string
	dir      string
	env      []string
	settings []string
}

func (r *Repo) newStage() (*stage, error) {
	dir, err := os.MkdirTemp(r.store, "stage")
	index := filepath.Join(dir, "index")
	return &stage{repo: r, index: index, dir: dir, env: []string{"GIT_INDEX_FILE=" + index}}, err
}

func (s *stage) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := s.repo.private(ctx, s.env, slices.Concat(s.settings, args)...)
	cmd.Dir = s.dir
	return cmd
}

func (s *stage) git(ctx context.Context, input []string, args ...string) ([]byte, error) {
	return output(s.command(ctx, args...), joinRecords(input))
}

func (s *stage) update(ctx context.Context, paths []string, flags ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := s.git(ctx, paths, slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})...)
	return err
}

func (s *stage) graft(ctx context.Context, at, tree string) error {
	_, err := s.git(ctx, nil, "read-tree", "-i", "--prefix="+at+"/", tree)
	return err
}

func (s *stage) write(ctx context.Context) (string, error) {
	out, err := s.git(ctx, nil, "write-tree", "--missing-ok")
	return strings.TrimSpace(string(out)), err
}
