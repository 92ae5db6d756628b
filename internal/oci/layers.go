package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/docker/go-units"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func tooLarge(limit int64) error {
	return refuse("its layers expand past the limit of %s; if it really is that large, raise %s", units.BytesSize(float64(limit)), LimitVariable)
}

// read goes by a layer's first bytes, as engines do: media types are often wrong.
func (l Layer) read(use func(io.Reader) error) error {
	file, err := os.Open(l.File)
	if err != nil {
		return err
	}
	defer file.Close()
	stream := bufio.NewReaderSize(file, 1<<18)
	switch magic, _ := stream.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		content, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		return use(content)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}), isSkippable(magic):
		content, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		defer content.Close()
		return use(content)
	}
	return use(stream)
}

// isSkippable reports whether four bytes begin one of the frames in which zstd carries other data.
func isSkippable(magic []byte) bool {
	return len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

// A meter counts what is read against a limit.
type meter struct {
	io.Reader
	ctx         context.Context
	read, limit int64
}

func (m *meter) Read(data []byte) (int, error) {
	n, err := m.Reader.Read(data)
	if m.read += int64(n); m.read > m.limit {
		return 0, tooLarge(m.limit)
	}
	if m.ctx.Err() != nil {
		return 0, m.ctx.Err()
	}
	return n, err
}

// eachEntry numbers the entries of an archive from 0.
func eachEntry(archive io.Reader, visit func(n int, header *tar.Header, content io.Reader) error) error {
	entries := tar.NewReader(archive)
	for n := 0; ; n++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(n, header, entries)
		}
		if err != nil {
			return err
		}
	}
}

// scan applies the layers in memory, so that nothing is written for one that is refused.
func (i *Image) scan(ctx context.Context) (*tree, error) {
	files, metered := newTree(i.limit), &meter{ctx: ctx, limit: i.limit}
	for n, layer := range i.Layers {
		err := layer.read(func(content io.Reader) error {
			hash := sha256.New()
			metered.Reader = io.TeeReader(content, hash)
			err := eachEntry(metered, func(entry int, header *tar.Header, _ io.Reader) error { return files.apply(place{n, entry}, header) })
			if err == nil {
				_, err = io.Copy(io.Discard, metered)
			}
			if err == nil && fmt.Sprintf("sha256:%x", hash.Sum(nil)) != layer.Content {
				err = errors.New("it is not what the image's settings list")
			}
			return err
		})
		refused, ok := errors.AsType[*RefusedError](err)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case ok:
			return nil, refuse("at layer %d, %s", n+1, refused.Reason)
		case err != nil:
			return nil, refuse("layer %d cannot be read: %v", n+1, err)
		}
	}
	files.bytes = max(files.bytes, metered.read)
	return files, nil
}

// Flatten writes the image's whole file system as one tar archive. That has only
// folders, regular files and links, each once and after its folder, so that no
// entry's name leads through a link. No file is set-id, and no owner is past
// runtime.MaxID.
func (i *Image) Flatten(ctx context.Context, w io.Writer) (err error) {
	files := i.files
	if files == nil {
		if files, err = i.scan(ctx); err != nil {
			return err
		}
	}
	archive, names := tar.NewWriter(w), map[place][]*tar.Header{}
	err = files.root.walk(".", func(name string, n *node) error {
		if n.kind != tar.TypeReg {
			return archive.WriteHeader(n.header(name))
		}
		names[n.from] = append(names[n.from], n.header(name))
		return nil
	})
	for n, layer := range i.Layers {
		if err != nil {
			break
		}
		err = layer.read(func(content io.Reader) error {
			return eachEntry(&meter{Reader: content, ctx: ctx, limit: i.limit}, func(entry int, _ *tar.Header, content io.Reader) error {
				return writeFile(archive, names[place{n, entry}], content)
			})
		})
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// writeFile writes content under each of its names, of which there may be none.
func writeFile(archive *tar.Writer, names []*tar.Header, content io.Reader) error {
	for n, header := range names {
		if n > 0 {
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, names[0].Name, 0
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, content, header.Size); err != nil {
			return err
		}
	}
	return nil
}
