package courier

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Bounds on all that one courier brings.
const (
	maxFiles = 200_000
	maxBytes = 2 << 30
	// maxPath is the longest that Linux opens, or keeps in a link.
	maxPath = 4096
)

// A Parcel is a file that differs. Its Path is the agent's word, and may be anything.
type Parcel struct {
	Path string
	// File names its content, or a link's target, within the folder that it was received
	// into. It is "" if the file was deleted or is TooLarge.
	File                       string
	Executable, Link, TooLarge bool
}

// Receive reads a courier's archive into a folder, under names of its own choosing.
func Receive(from io.Reader, dir string) (parcels []Parcel, err error) {
	left := int64(maxBytes)
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return parcels, nil
		}
		if err != nil {
			return nil, err
		}
		if !asSent(header) {
			return nil, fmt.Errorf("the entry %.200q is not one that a courier sends; it may have been tampered with", header.Name)
		}
		if left -= header.Size + int64(len(header.Name)+len(header.Linkname)); left < 0 || len(parcels) == maxFiles {
			return nil, fmt.Errorf("the agent changed more than %d files or %d GiB; have .gitignore list what its tools make", maxFiles, maxBytes>>30)
		}
		p := Parcel{
			Path: header.Name, Executable: header.Mode&0o100 != 0, Link: header.Typeflag == tar.TypeSymlink, TooLarge: header.Typeflag == tooLarge,
		}
		if header.Typeflag != deleted && !p.TooLarge {
			var content io.Reader = archive
			if p.File = strconv.Itoa(len(parcels)); p.Link {
				content = strings.NewReader(header.Linkname)
			}
			if err := write(filepath.Join(dir, p.File), content); err != nil {
				return nil, err
			}
		}
		parcels = append(parcels, p)
	}
}

// asSent reports whether send could have written a header. The archive's reader takes
// any size, even one below zero, for an entry that has no content.
func asSent(header *tar.Header) bool {
	most, known := map[byte]int64{tar.TypeReg: MaxFile, tar.TypeSymlink: 0, deleted: 0, tooLarge: 0}[header.Typeflag]
	return known && header.Size >= 0 && header.Size <= most && len(header.Name) <= maxPath && len(header.Linkname) <= maxPath
}

func write(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
