package source

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Label is what Repo.Labelled needs, besides a parcel, to give a tree back.
type Label struct {
	ID     string `json:"id"`
	Commit string `json:"commit"`
	Dirty  bool   `json:"dirty"`
}

// Label returns nil for a nil tree.
func (t *Tree) Label() *Label {
	if t == nil {
		return nil
	}
	return &Label{t.ID, t.Commit, t.Dirty}
}

// Parcel writes a tar archive with the files of some trees, which may be of several
// repositories. It holds no commit, and so nothing of their history.
func Parcel(ctx context.Context, to io.Writer, trees []*Tree) error {
	ids := map[*Repo][]string{}
	for _, tree := range trees {
		if tree != nil && !slices.Contains(ids[tree.repo], tree.ID) {
			ids[tree.repo] = append(ids[tree.repo], tree.ID)
		}
	}
	archive := tar.NewWriter(to)
	for repo, ids := range ids {
		if err := errors.Join(repo.addPack(ctx, archive, ids), repo.addLargeFiles(ctx, archive, ids)); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (r *Repo) addPack(ctx context.Context, archive *tar.Writer, ids []string) error {
	pack, err := os.CreateTemp(r.store, "parcel")
	if err != nil {
		return err
	}
	defer func() { _, _ = pack.Close(), os.Remove(pack.Name()) }()
	var complaints bytes.Buffer
	cmd := r.private(ctx, nil, "pack-objects", "--quiet", "--revs", "--stdout", "--compression=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(ids, "\n")+"\n"), pack, &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	return addFile(archive, r.format+".pack", pack.Name())
}

func (r *Repo) addLargeFiles(ctx context.Context, archive *tar.Writer, ids []string) error {
	folders := r.largeFolders(ctx)
	if len(folders) == 0 {
		return nil
	}
	// It exits 1 if there is no pointer.
	pointers, _ := output(r.private(ctx, nil, slices.Concat([]string{"grep", "-hI", "^oid sha256:"}, ids)...), nil)
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`[0-9a-f]{64}`).FindAllString(string(pointers), -1)))) {
		name := path.Join("lfs", "objects", digest[:2], digest[2:4], digest)
		if err := addFile(archive, name, findLarge(folders, digest)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return ctx.Err()
}

func addFile(archive *tar.Writer, name, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600})
	}
	if err == nil {
		_, err = io.Copy(archive, file)
	}
	return err
}

// Unparcel makes, in scratch, a repository that has only what a Parcel holds. sample
// is the id of any of its trees.
func Unparcel(ctx context.Context, from io.Reader, sample, scratch string) (*Repo, error) {
	format := map[int]string{40: "sha1", 64: "sha256"}[len(sample)]
	if _, err := (checkout{Root: scratch}).ask(ctx, "init", "--quiet", "--template=", "--object-format="+format, "parcel"); err != nil {
		return nil, err
	}
	r, err := Open(ctx, filepath.Join(scratch, "parcel"), scratch)
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return r, nil
		case err != nil:
		case header.Name == format+".pack":
			cmd := r.private(ctx, nil, "index-pack", "--stdin")
			cmd.Stdin = archive
			if out, failed := cmd.CombinedOutput(); failed != nil {
				err = fmt.Errorf("git: %w: %s", failed, bytes.TrimSpace(out))
			}
		case strings.HasPrefix(header.Name, "lfs/objects/") && filepath.IsLocal(header.Name):
			err = writeFile(filepath.Join(r.CommonDir, path.Clean(header.Name)), archive)
		default:
			err = errors.New("the repositories of one run must all use SHA-1, or all SHA-256")
		}
		if err != nil {
			return nil, err
		}
	}
}

func writeFile(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// Labelled returns a tree that came in a parcel, or nil for a nil label.
func (r *Repo) Labelled(ctx context.Context, label *Label) (*Tree, error) {
	if label == nil {
		return nil, nil
	}
	tree, err := r.Stored(ctx, label.ID)
	if err != nil {
		return nil, err
	}
	tree.Commit, tree.Dirty = label.Commit, label.Dirty
	return tree, nil
}
