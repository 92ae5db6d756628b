package source

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Read returns the contents of entries, if together they are within limit bytes.
func (t *Tree) Read(ctx context.Context, entries []Entry, limit int64) ([][]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	if contents, have := t.repo.memory.read(entries, limit); have {
		return contents, nil
	}
	contents := make([][]byte, 0, len(entries))
	left := limit
	err := t.each(ctx, entries, func(entry Entry, size int64, content io.Reader) error {
		if left -= size; left < 0 {
			return fmt.Errorf("%s goes past the limit of %d MiB", entry.Path, limit>>20)
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(content, data); err != nil {
			return err
		}
		t.repo.memory.noteContent(entry, data)
		contents = append(contents, data)
		return nil
	})
	return contents, err
}

// Archive writes entries as a tar archive, under the folder prefix. The folder
// dir is in it even if no entry is in that.
func (t *Tree) Archive(ctx context.Context, to io.Writer, prefix string, entries []Entry, dir string) error {
	archive := tar.NewWriter(to)
	if err := archive.WriteHeader(&tar.Header{Name: path.Join(prefix, dir), Typeflag: tar.TypeDir}); err != nil {
		return err
	}
	err := t.each(ctx, entries, func(entry Entry, size int64, content io.Reader) error {
		header := &tar.Header{Name: path.Join(prefix, entry.Path), Mode: 0o644, Size: size, Format: tar.FormatGNU}
		switch entry.Mode {
		case modeExecutable:
			header.Mode = 0o755
		case modeSubmodule:
			header.Typeflag = tar.TypeDir
		case modeLink:
			if size > maxPath {
				return fmt.Errorf("%s is a link to a path of over %d bytes", entry.Path, maxPath)
			}
			target, err := io.ReadAll(content)
			if err != nil {
				return err
			}
			header.Typeflag, header.Linkname, header.Size = tar.TypeSymlink, string(target), 0
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// A visitor must read all of the content, or return an error.
type visitor func(entry Entry, size int64, content io.Reader) error

func (t *Tree) each(ctx context.Context, entries []Entry, visit visitor) error {
	if len(entries) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var objects bytes.Buffer
	for _, entry := range entries {
		if entry.Mode != modeSubmodule {
			fmt.Fprintln(&objects, entry.Object)
		}
	}
	cmd := t.repo.private(ctx, nil, "cat-file", "--batch", "--buffer")
	cmd.Stdin = &objects
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() {
		cancel()
		_ = cmd.Wait() // a failure has shown as missing output
	}()
	blobs := bufio.NewReaderSize(pipe, 1<<16)
	for _, entry := range entries {
		if err := t.next(ctx, blobs, entry, visit); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) next(ctx context.Context, blobs *bufio.Reader, entry Entry, visit visitor) error {
	if entry.Mode == modeSubmodule {
		return visit(entry, 0, strings.NewReader(""))
	}
	header, _ := blobs.ReadString('\n')
	digits, isBlob := strings.CutPrefix(strings.TrimSuffix(header, "\n"), entry.Object+" blob ")
	size, err := strconv.ParseInt(digits, 10, 64)
	if !isBlob || err != nil || size < 0 {
		return cmp.Or(ctx.Err(), fmt.Errorf("the repository lacks the content of %s%s", entry.Path, t.repo.ifPartial(ctx)))
	}
	content := io.LimitReader(blobs, size)
	skip := 1 // the line break after each object
	if large := t.largeFile(ctx, blobs, entry, size); large != nil {
		defer large.Close()
		info, err := large.Stat()
		if err != nil {
			return err
		}
		content, size, skip = large, info.Size(), int(size)+1
	}
	if err := visit(entry, size, content); err != nil {
		return err
	}
	_, err = blobs.Discard(skip)
	return err
}

const pointerStart = "version https://git-lfs."

// largeFile opens what a Git LFS pointer stands for, if that has been fetched.
// Otherwise the pointer serves, as it does in a checkout without git-lfs.
func (t *Tree) largeFile(ctx context.Context, blobs *bufio.Reader, entry Entry, size int64) *os.File {
	const longestPointer, digestLength = 1024, 64
	if size > longestPointer || !entry.IsFile() {
		return nil
	}
	pointer, _ := blobs.Peek(int(size))
	_, rest, _ := bytes.Cut(pointer, []byte("\noid sha256:"))
	if !bytes.HasPrefix(pointer, []byte(pointerStart)) || len(rest) < digestLength {
		return nil
	}
	digest := string(rest[:digestLength])
	if _, err := hex.DecodeString(digest); err != nil {
		return nil
	}
	file, _ := os.Open(findLarge(t.repo.largeFolders(ctx), digest))
	return file
}

// largeFolders lists where Git LFS has objects, for the repository and for its submodules.
func (r *Repo) largeFolders(ctx context.Context) []string {
	own := r.settings(ctx).value("lfs.storage", "lfs")
	if !filepath.IsAbs(own) {
		own = filepath.Join(r.CommonDir, own)
	}
	folders := []string{filepath.Join(own, "objects")}
	borrowed, _ := os.ReadFile(r.alternates())
	for objects := range strings.Lines(string(borrowed)) {
		folders = append(folders, filepath.Join(filepath.Dir(strings.TrimSuffix(objects, "\n")), "lfs", "objects"))
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !exists(folder) })
}

// findLarge returns the file with a digest, or "".
func findLarge(folders []string, digest string) string {
	for _, folder := range folders {
		if name := filepath.Join(folder, digest[:2], digest[2:4], digest); exists(name) {
			return name
		}
	}
	return ""
}

// LargeFetched counts the objects of Git LFS that are here. As that grows, Archive may
// write a file where it wrote a pointer before.
func (t *Tree) LargeFetched(ctx context.Context) (count int) {
	for _, folder := range t.repo.largeFolders(ctx) {
		found, _ := fs.Glob(os.DirFS(folder), "*/*/*") // the pattern is sound
		count += len(found)
	}
	return count
}
