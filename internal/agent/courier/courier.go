// Package courier carries an agent's files out of its sandbox.
//
// It runs inside, so that no link, pipe or permission which the agent has made is
// ever met on the host. It runs no git and reads no .git. The agent can tamper with
// it, so whoever receives what it sends must trust none of that.
package courier

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Command is the hidden command of proofrig's that runs a courier.
const Command = "courier"

// The folders that are carried, below the top of the agent's disk.
const (
	Project = "app"
	Outbox  = "outbox"
)

// MaxFile bounds one file.
const MaxFile = 100 << 20

// The types of the archive's entries that have no content.
const (
	deleted  = tar.TypeFifo
	tooLarge = tar.TypeChar
)

// A Survey holds a digest of each file, by its path from the top.
type Survey map[string]string

// Encode writes a survey for a courier to read. Unlike JSON, it keeps names that are not UTF-8.
func (s Survey) Encode(to io.Writer) error { return gob.NewEncoder(to).Encode(s) }

// Run reads a survey of the files under top. With changes, it writes an archive of
// those that now differ. Without, it writes a new survey, which has every path of the
// old one that exists, ignored or not.
func Run(top string, changes bool, in io.Reader, out io.Writer) error {
	var before Survey
	if err := gob.NewDecoder(in).Decode(&before); err != nil {
		return err
	}
	w := &walker{top: top, known: map[string]bool{}, found: Survey{}}
	for name := range before {
		for ; name != "." && !w.known[name]; name = path.Dir(name) {
			w.known[name] = true
		}
	}
	allow(top, 0o500)
	for _, folder := range []string{Project, Outbox} {
		if info, err := os.Lstat(filepath.Join(top, folder)); err == nil && info.IsDir() {
			if err := w.walk(folder, nil, false); err != nil {
				return err
			}
		}
	}
	if !changes {
		return w.found.Encode(out)
	}
	archive := tar.NewWriter(out)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(w.found))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] != w.found[name] {
			if err := w.send(archive, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return archive.Close()
}

type walker struct {
	top string
	// known has the files that count even if they are ignored, and their folders.
	known map[string]bool
	found Survey
}

// allow gives back what the agent has taken from its own user.
func allow(name string, needed fs.FileMode) {
	if info, err := os.Lstat(name); err == nil && info.Mode()&needed != needed && info.Mode()&fs.ModeSymlink == 0 {
		_ = os.Chmod(name, info.Mode().Perm()|needed) // the read that follows says if this mattered
	}
}

func open(name string) (*os.File, fs.FileInfo, error) {
	allow(name, 0o400)
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func (w *walker) walk(dir string, rules ignores, ignored bool) error {
	allow(filepath.Join(w.top, dir), 0o500)
	entries, err := os.ReadDir(filepath.Join(w.top, dir))
	if err != nil {
		return err
	}
	if file, _, err := open(filepath.Join(w.top, dir, ".gitignore")); err == nil {
		text, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // one that cannot be read ignores nothing
		rules, _ = rules.with(dir, string(text)), file.Close()
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		skipped := ignored || rules.match(name, entry.IsDir())
		switch {
		case entry.Name() == ".git", skipped && !w.known[name]:
		case entry.IsDir():
			err = w.walk(name, rules, skipped)
		default:
			err = w.digest(name, entry.Type())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // the agent may still be at work
			return err
		}
	}
	return nil
}

func (w *walker) digest(name string, kind fs.FileMode) error {
	if kind == fs.ModeSymlink {
		target, err := os.Readlink(filepath.Join(w.top, name))
		if err == nil {
			w.found[name] = "link " + target
		}
		return err
	}
	if kind != 0 {
		return nil // git keeps no socket and no pipe
	}
	file, info, err := open(filepath.Join(w.top, name))
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(file, MaxFile))
	w.found[name] = fmt.Sprintf("file %d %t %x", info.Size(), info.Mode()&0o100 != 0, hash.Sum(nil))
	return err
}

func (w *walker) send(archive *tar.Writer, name string) error {
	header := &tar.Header{Name: name, Format: tar.FormatGNU, Typeflag: deleted}
	if target, isLink := strings.CutPrefix(w.found[name], "link "); isLink {
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
	}
	if !strings.HasPrefix(w.found[name], "file ") {
		return archive.WriteHeader(header)
	}
	file, info, err := open(filepath.Join(w.top, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if header.Typeflag = tooLarge; info.Size() <= MaxFile {
		header.Typeflag, header.Size, header.Mode = tar.TypeReg, info.Size(), int64(info.Mode().Perm())
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	return err
}
