package dockerfile

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"proofrig/internal/runtime"
	"proofrig/internal/runtime/docker/link"
)

// spool writes a file that lasts as long as the build.
func (b *build) spool(write func(io.Writer) error) (string, error) {
	file, err := os.CreateTemp(b.dir, "")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(write(file), file.Close())
}

// withinDisk holds what is read out of a stage to the disk limit, with room for an archive's headers.
func (b *build) withinDisk(write func(io.Writer) error) func(io.Writer) error {
	if b.Limits.Disk == 0 {
		return write
	}
	return func(to io.Writer) error {
		held := &bounded{to, 2*b.Limits.Disk + 1<<20}
		if err := write(held); held.room >= 0 {
			return err
		}
		return fault("what it copies is past the disk limit of %s", b.Limits.Text(runtime.Space))
	}
}

// A bounded writer refuses what does not fit. Hard links make an archive far larger than its files.
type bounded struct {
	to   io.Writer
	room int64
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= int64(len(data)); b.room < 0 {
		return 0, io.ErrShortWrite
	}
	return b.to.Write(data)
}

// A listing is an archive whose entries can be found by their absolute names.
type listing struct {
	archive string
	entries map[string]entry
	names   []string
}

// An entry is a file, a folder or a link of a listing.
type entry struct {
	*tar.Header
	in     *listing
	offset int64
	// as is the name that it was asked for by, before links were followed.
	as string
}

// list reads an archive whose names are relative to top.
func (b *build) list(top string, write func(io.Writer) error) (l *listing, err error) {
	l = &listing{entries: map[string]entry{}}
	if l.archive, err = b.spool(write); err != nil {
		return nil, err
	}
	err = link.Scan(l.archive, func(header *tar.Header, offset int64) {
		header.Name = path.Join(top, path.Clean("/"+header.Name))
		l.entries[header.Name] = entry{Header: header, in: l, offset: offset}
		for dir := path.Dir(header.Name); l.entries[dir].Header == nil; dir = path.Dir(dir) {
			l.entries[dir] = entry{Header: &tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}, in: l}
		}
	})
	l.names = slices.Sorted(maps.Keys(l.entries))
	return l, err
}

func (e entry) read(use func(*io.SectionReader) error) error {
	file, err := os.Open(e.in.archive)
	if err != nil {
		return err
	}
	return errors.Join(use(io.NewSectionReader(file, e.offset, e.Size)), file.Close())
}

// follow finds what a name leads to. No link leads out of the listing.
func (l *listing) follow(name string) (entry, bool) {
	const mostLinks = 40
	at, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next, found := l.entries[path.Join(at, rest[0])]
		if rest = rest[1:]; !found || links > mostLinks {
			return entry{}, false
		}
		if next.Typeflag != tar.TypeSymlink {
			at = next.Name
			continue
		}
		if links, rest = links+1, append(strings.Split(next.Linkname, "/"), rest...); path.IsAbs(next.Linkname) {
			at = "/"
		}
	}
	found := l.entries[at]
	found.as = name
	return found, found.Header != nil
}

// An origin is where files are copied from: the context, or a stage or an image.
type origin struct {
	build *build
	stage *stage
	name  string
}

func (s *stage) origin(ctx context.Context, from string) (o origin, err error) {
	if o = (origin{build: s.build, name: from}); from != "" {
		o.stage, err = s.source(ctx, from)
	}
	return o, err
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

func (o origin) listing(ctx context.Context, pattern string) (l *listing, err error) {
	b := o.build
	if o.stage == nil {
		if b.context == nil {
			b.context, err = b.list("/", b.Context)
		}
		return b.context, err
	}
	top := pattern
	for isPattern(top) {
		top = path.Dir(top)
	}
	return b.list(top, b.withinDisk(func(to io.Writer) error { return b.Workshop.Read(ctx, o.stage.layer, top, to) }))
}

// match returns what a source names. Only a pattern may name nothing.
func (o origin) match(ctx context.Context, source string) (found []entry, err error) {
	pattern := path.Join("/", source)
	l, err := o.listing(ctx, pattern)
	if err != nil {
		return nil, err
	}
	if exact, ok := l.follow(pattern); ok {
		return []entry{exact}, nil
	}
	if _, err := path.Match(pattern, ""); err != nil || !isPattern(pattern) {
		if o.stage != nil {
			return nil, fault("%s has no %s", o.name, pattern)
		}
		return nil, fault("the context has no %s; git or .dockerignore may leave it out", source)
	}
	for _, name := range l.names {
		if matches, _ := path.Match(pattern, name); matches && name != "/" {
			target, ok := l.follow(name)
			if !ok { // a link to what is not here is copied as it is
				target = l.entries[name]
			}
			target.as, found = name, append(found, target)
		}
	}
	return found, nil
}

// parcel names an archive by its bytes if it comes from the context, so that a step
// is run again only for the files that it has. A stage's are known by its layer.
func (s *stage) parcel(ctx context.Context, from origin, what string, write func(context.Context, io.Writer) error) (parcel, error) {
	if from.stage != nil {
		return parcel{fmt.Sprintf("%s %q %q", what, from.stage.layer.Image, from.stage.layer.Dirs), write}, nil
	}
	content, err := digestOf(func(to io.Writer) error { return write(ctx, to) })
	return parcel{what + " " + content, write}, err
}
