package dockerfile

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"path"
	"slices"

	"github.com/klauspost/compress/zstd"

	"proofrig/internal/runtime/docker/link"
)

// maxWindow bounds the memory that zstd takes. Its own tool has the same bound.
const maxWindow = 128 << 20

// An unpacking reads so much of an archive, and keeps its errors apart from those of the disk.
type unpacking struct {
	io.Reader
	left  int64
	broke error
}

func (u *unpacking) Read(data []byte) (int, error) {
	n, err := u.Reader.Read(data)
	if u.left -= int64(n); u.left < 0 {
		n, err = 0, errors.New("it expands past limits.disk")
	}
	if !errors.Is(err, io.EOF) {
		u.broke = err
	}
	return n, err
}

// unpackArchive is what ADD does with a file that is a tar archive, which it knows
// by its content.
func (w *writer) unpackArchive(file *io.SectionReader, dest string) (unpacked bool, err error) {
	if !w.unpack {
		return false, nil
	}
	magic := make([]byte, 6)
	_, _ = file.ReadAt(magic, 0) // a shorter file is no archive
	var plain io.Reader = io.NewSectionReader(file, 0, file.Size())
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(plain)
	case bytes.HasPrefix(magic, []byte("BZh")):
		plain = bzip2.NewReader(plain)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		plain, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		return false, fault("ADD cannot unpack xz here; COPY the file, and unpack it with RUN")
	}
	if err != nil {
		return false, nil //nolint:nilerr // it only began like one
	}
	source := &unpacking{Reader: plain, left: math.MaxInt64}
	if w.limited { // headers too can be made to expand without end
		source.left = 2*w.room + 1<<20
	}
	entries := tar.NewReader(source)
	header, err := entries.Next()
	if err != nil && source.left >= 0 && !errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return false, nil
	}
	if err == nil {
		err = w.folders(dest)
	}
	for err == nil {
		content := &unpacking{Reader: entries, left: math.MaxInt64}
		if err = w.unpackEntry(header, content, dest); content.broke != nil {
			break
		} else if err != nil {
			return true, err
		}
		header, err = entries.Next()
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return true, fault("the archive cannot be unpacked: %v", err)
}

func (w *writer) unpackEntry(from *tar.Header, content io.Reader, dest string) error {
	const block = 4096 // the least that anything counts for
	if w.room -= max(from.Size, block); w.limited && w.room < 0 {
		return fault("the archive expands past limits.disk")
	}
	if from.Typeflag == tar.TypeGNUSparse || from.Typeflag == tar.TypeCont {
		from.Typeflag = tar.TypeReg
	}
	if !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}, from.Typeflag) {
		return nil
	}
	below := func(name string) string { return path.Join(dest, path.Clean("/"+name)) }
	header := &tar.Header{Typeflag: from.Typeflag, Name: below(from.Name), Linkname: from.Linkname}
	switch from.Typeflag {
	case tar.TypeDir:
		header = link.Marked(link.Adopt, header.Name, 0, 0, 0)
	case tar.TypeLink:
		header.Linkname = below(from.Linkname)
	case tar.TypeReg:
		header.Size = from.Size
	}
	header.Mode, header.Uid, header.Gid, header.ModTime = from.Mode&0o7777, from.Uid, from.Gid, from.ModTime
	return w.put(header, content)
}
