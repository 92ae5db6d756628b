package link

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
)

// The archives of OpApply and OpDiff are tar files, with names relative to a
// disk. An entry takes the place of whatever has its name, with the owner, mode
// and time that it gives, unless it is marked otherwise. No time means now.

// MaxName is the longest name that an entry may have, as it is the longest path that Linux takes.
const MaxName = 4095

// A Mark changes what an entry means.
type Mark string

// The marks.
const (
	// Gone removes the name.
	Gone Mark = "gone"
	// Ensure makes a folder, unless there is one or a link to one.
	Ensure Mark = "ensure"
	// Adopt is Ensure that also sets the owner, and the mode unless that is 0.
	Adopt Mark = "adopt"
)

const (
	markRecord = "PROOFRIG.mark"
	// intoRecord is the name to give a file if its own name is a folder's.
	intoRecord = "PROOFRIG.into"
	// ownerRecord takes the place of the numbers, and is looked up in the image.
	ownerRecord = "PROOFRIG.user"
)

// Marked returns a marked entry.
func Marked(mark Mark, name string, mode int64, uid, gid int) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, Uid: uid, Gid: gid, PAXRecords: map[string]string{markRecord: string(mark)}}
}

// MarkOf returns an entry's mark, if it has one.
func MarkOf(header *tar.Header) Mark { return Mark(header.PAXRecords[markRecord]) }

// SetInto has a file go into the folder of its name, if there is one, as base.
func SetInto(header *tar.Header, base string) {
	set(header, intoRecord, base)
}

// Into returns what SetInto was given.
func Into(header *tar.Header) string { return header.PAXRecords[intoRecord] }

// SetOwner gives an entry to a user, in the form of runtime.Spec.User.
func SetOwner(header *tar.Header, user string) { set(header, ownerRecord, user) }

// Owner returns what SetOwner was given.
func Owner(header *tar.Header) string { return header.PAXRecords[ownerRecord] }

func set(header *tar.Header, record, value string) {
	if header.PAXRecords == nil {
		header.PAXRecords = map[string]string{}
	}
	header.PAXRecords[record] = value
}

// Scan visits the entries of an archive, each with the offset of its content.
func Scan(archive string, visit func(header *tar.Header, offset int64)) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	for entries := tar.NewReader(file); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", archive, err)
		}
		if len(header.Name) > MaxName {
			return fmt.Errorf("read %s: a name is longer than %d bytes", archive, MaxName)
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		visit(header, offset)
	}
}
