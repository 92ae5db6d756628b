package dockerfile

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/patternmatcher"

	"proofrig/internal/runtime/docker/link"
)

// A transfer is a COPY or an ADD.
type transfer struct {
	instructions.SourcesAndDest
	from, chown, chmod string
	exclude            []string
	unpack             bool

	mode     int64
	excluded *patternmatcher.PatternMatcher
}

func digestOf(write func(io.Writer) error) (string, error) {
	hash := sha256.New()
	err := write(hash)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func (t *transfer) check() (err error) {
	for _, source := range t.SourcePaths {
		if strings.Contains(source, "://") || strings.HasPrefix(source, "git@") {
			return fault("a URL cannot be added; fetch it with RUN, and list its host in egress.install")
		}
	}
	if t.chmod != "" {
		if t.mode, err = strconv.ParseInt(t.chmod, 8, 32); err != nil || t.mode < 0 || t.mode > 0o7777 {
			return fault("--chmod=%s is not an octal mode; write one such as 755", t.chmod)
		}
	}
	if t.excluded, err = patternmatcher.New(t.exclude); err != nil {
		return fault("--exclude: %v", err)
	}
	t.chown = ownerFor(t.chown)
	return nil
}

// ownerFor has a number alone stand for the group too.
func ownerFor(user string) string {
	if _, err := strconv.Atoi(user); err == nil {
		return user + ":" + user
	}
	return user
}

// checkName refuses what cannot be a path.
func checkName(name string) error {
	if len(name) > link.MaxName || strings.Contains(name, "\x00") {
		return fault("the path %.60q is longer than %d bytes, or has a NUL", name, link.MaxName)
	}
	return nil
}

func (s *stage) copy(ctx context.Context, t transfer) error {
	if err := t.check(); err != nil {
		return err
	}
	origin, err := s.origin(ctx, t.from)
	if err != nil {
		return err
	}
	dest, intoFolder := s.absolute(t.DestPath), strings.HasSuffix(t.DestPath, "/") || path.Base(t.DestPath) == "."
	if err := checkName(dest); err != nil {
		return err
	}
	what := fmt.Sprintf("copy into %q %v %q %v %q %q %q", t.SourcePaths, t.SourceContents, dest, intoFolder, t.chown, t.chmod, t.exclude)
	place := s.place
	p, err := s.parcel(ctx, origin, what, func(ctx context.Context, to io.Writer) error {
		var found []entry
		for _, source := range t.SourcePaths {
			matched, err := origin.match(ctx, source)
			if found = append(found, matched...); err != nil {
				return at(place, err)
			}
		}
		w := s.newWriter(to, t)
		return at(place, errors.Join(w.all(found, dest, intoFolder), w.Close()))
	})
	s.pending = append(s.pending, p)
	return err
}

// makeFolder is for a WORKDIR, whose new folders belong to the USER.
func (s *stage) makeFolder(dir string) error {
	if err := checkName(dir); err != nil {
		return err
	}
	owner := transfer{chown: ownerFor(s.config.User)}
	s.pending = append(s.pending, parcel{fmt.Sprintf("folder %q %q", dir, owner.chown), func(_ context.Context, to io.Writer) error {
		w := s.newWriter(to, owner)
		return errors.Join(w.folders(dir), w.Close())
	}})
	return nil
}

// A writer writes the archive of one transfer.
type writer struct {
	*tar.Writer
	transfer
	// room is how much more may be unpacked, if there is a limit.
	room    int64
	limited bool
}

func (s *stage) newWriter(to io.Writer, t transfer) *writer {
	return &writer{tar.NewWriter(to), t, s.Limits.Disk, s.Limits.Disk > 0}
}

func (w *writer) put(header *tar.Header, content io.Reader) error {
	if w.chown != "" {
		link.SetOwner(header, w.chown)
	}
	if err := checkName(header.Name); err != nil {
		return err
	}
	// An archive that no one writes shows whether it is the header that is at fault.
	if err := tar.NewWriter(io.Discard).WriteHeader(header); err != nil {
		return fault("%q cannot be copied: %v", header.Name, err)
	}
	if err := w.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	_, err := io.Copy(w.Writer, content)
	return err
}

// folders makes those of a path that are missing.
func (w *writer) folders(dir string) error {
	if dir == "/" || dir == "." {
		return nil
	}
	return errors.Join(w.folders(path.Dir(dir)), w.put(link.Marked(link.Ensure, dir, 0, 0, 0), nil))
}

func (w *writer) all(found []entry, dest string, intoFolder bool) error {
	file := func(header *tar.Header, base string) *tar.Header {
		if header.Name = dest; intoFolder {
			header.Name = path.Join(dest, base)
		} else {
			link.SetInto(header, base)
		}
		return header
	}
	errs := []error{w.folders(path.Dir(dest))}
	if intoFolder {
		errs = append(errs, w.folders(dest))
	}
	for _, source := range found {
		if source.Typeflag == tar.TypeDir {
			errs = append(errs, w.folders(dest), w.tree(source, dest, false))
		} else if !w.excludes(path.Base(source.as)) {
			errs = append(errs, source.read(func(content *io.SectionReader) error {
				if unpacked, err := w.unpackArchive(content, dest); unpacked || err != nil {
					return err
				}
				return w.put(file(w.header(source, ""), path.Base(source.as)), content)
			}))
		}
	}
	for _, text := range w.SourceContents {
		header := w.header(entry{Header: &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(text.Data))}}, "")
		errs = append(errs, w.put(file(header, path.Base(text.Path)), strings.NewReader(text.Data)))
	}
	return errors.Join(errs...)
}

func (w *writer) excludes(name string) bool {
	if w.excluded == nil {
		return false
	}
	matches, _ := w.excluded.MatchesOrParentMatches(name) // its patterns have been checked
	return matches
}

// header keeps the owners and times of a stage's files. The context's have none.
func (w *writer) header(source entry, name string) *tar.Header {
	header := &tar.Header{Typeflag: source.Typeflag, Name: name, Linkname: source.Linkname, Size: source.Size}
	if source.Typeflag == tar.TypeDir {
		header = link.Marked(link.Adopt, name, 0, 0, 0)
	}
	if header.Mode = source.Mode & 0o7777; w.chmod != "" {
		header.Mode = w.mode
	}
	if w.from != "" {
		header.Uid, header.Gid, header.ModTime = source.Uid, source.Gid, source.ModTime
	}
	return header
}

// tree writes what is below an entry, and perhaps the entry itself, under dest.
func (w *writer) tree(top entry, dest string, itself bool) error {
	for _, name := range top.in.names {
		rest, below := strings.CutPrefix(name, strings.TrimSuffix(top.Name, "/")+"/")
		if name == top.Name {
			rest, below = "", itself
		}
		if !below || w.excludes(rest) {
			continue
		}
		source := top.in.entries[name]
		if err := source.read(func(content *io.SectionReader) error { return w.put(w.header(source, path.Join(dest, rest)), content) }); err != nil {
			return err
		}
	}
	return nil
}
