package source

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"strconv"
)

// This file reads and writes git's index, as gitformat-index(5) has it. No git command
// gives out its times to the nanosecond in a stable form, and git itself is usually
// built to compare only their seconds.

// An indexed is an entry of an index, with what git saw of its file.
type indexed struct {
	Entry
	stamp
	conflicted, skipped bool
}

// A stamp is what changes when a file does. An index keeps 32 bits of each part.
type stamp struct {
	changed, modified moment
	inode, size       uint32
}

// A moment has its seconds above its nanoseconds.
type moment uint64

func momentOf(seconds, nanoseconds int64) moment {
	return moment(uint32(seconds))<<32 | moment(nanoseconds)
}

var (
	errBadIndex = errors.New("git's index is damaged; remove the file index in the .git folder, and run: git reset")
	// errPartIndex is about a split or a sparse index, or a later kind, which git must make whole.
	errPartIndex = errors.New("git's index is of a kind that proofrig cannot read; run: git update-index --index-version 2")
)

const (
	indexHeader  = 12
	statLength   = 40
	flagExtended = 0x4000
	flagsStage   = 0x3000
	flagsLength  = 0x0fff
	flagSkipped  = 0x4000 // among the extended flags
)

func newHash(format string) hash.Hash {
	if format == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

// parseIndex reads versions 2 to 4. Of the marks that tell git not to look at a file it
// gives only skip-worktree, and it leaves out the trees and folders that git has cached.
func parseIndex(data []byte, format string) ([]indexed, error) {
	idLength := newHash(format).Size()
	if len(data) < indexHeader+idLength || string(data[:4]) != "DIRC" {
		return nil, errBadIndex
	}
	in := indexReader{data: data[indexHeader : len(data)-idLength], version: binary.BigEndian.Uint32(data[4:]), idLength: idLength}
	count := int(binary.BigEndian.Uint32(data[8:]))
	switch {
	case in.version < 2 || in.version > 4:
		return nil, errPartIndex
	case count > len(in.data)/(statLength+idLength):
		return nil, errBadIndex
	case count > maxEntries:
		return nil, errTooManyEntries
	}
	entries, names := make([]indexed, count), 0
	for i := range entries {
		if !in.entry(&entries[i]) {
			return nil, errBadIndex
		}
		if names += len(in.previous); names > maxListing {
			return nil, errTooManyEntries
		}
	}
	for rest := in.data; len(rest) > 0; {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return nil, errBadIndex
		}
		if rest[0] < 'A' || rest[0] > 'Z' { // only an extension with a capital may be passed over
			return nil, errPartIndex
		}
		rest = rest[8+int(binary.BigEndian.Uint32(rest[4:])):]
	}
	for _, entry := range entries {
		if entry.Mode == "" {
			return nil, errBadIndex
		}
		if err := checkPath(entry.Path); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

type indexReader struct {
	data     []byte
	version  uint32
	idLength int
	previous string
}

func (in *indexReader) entry(e *indexed) bool {
	data, at := in.data, statLength+in.idLength+2
	if len(data) < at+2 {
		return false
	}
	order := binary.BigEndian
	e.stamp = stamp{moment(order.Uint64(data)), moment(order.Uint64(data[8:])), order.Uint32(data[20:]), order.Uint32(data[36:])}
	e.Mode, e.Object = modeOf(order.Uint32(data[24:])), hex.EncodeToString(data[statLength:at-2])
	flags := order.Uint16(data[at-2:])
	if e.conflicted = flags&flagsStage != 0; flags&flagExtended != 0 {
		e.skipped, at = order.Uint16(data[at:])&flagSkipped != 0, at+2
	}
	var shared string
	if in.version == 4 { // a name says how much to drop from the end of the one before
		dropped, length := offsetNumber(data[at:])
		if length == 0 || dropped > len(in.previous) {
			return false
		}
		shared, at = in.previous[:len(in.previous)-dropped], at+length
	}
	length := bytes.IndexByte(data[at:], 0)
	end := at + length + 1
	if in.version < 4 {
		end = (end + 7) &^ 7
	}
	if length < 0 || end > len(data) {
		return false
	}
	e.Path = shared + string(data[at:at+length])
	in.data, in.previous = data[end:], e.Path
	return true
}

// offsetNumber reads git's variable-width integer. Its length is 0 if there is none.
func offsetNumber(data []byte) (number, length int) {
	for i, c := range data[:min(len(data), 4)] {
		if number |= int(c & 0x7f); c&0x80 == 0 {
			return number, i + 1
		}
		number = (number + 1) << 7
	}
	return 0, 0
}

// modeOf takes the mode of an index or of stat. It gives "" for what a tree cannot hold.
func modeOf(mode uint32) string {
	switch kind := mode >> 12; {
	case kind == 0o10 && mode&0o100 != 0:
		return modeExecutable
	case kind == 0o10:
		return modeFile
	case kind == 0o12:
		return modeLink
	case kind == 0o16:
		return modeSubmodule
	}
	return ""
}

// formatIndex writes sorted entries with no times, so that git must read each one's file.
func formatIndex(entries []Entry, format string) []byte {
	order := binary.BigEndian
	data := order.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(entries)))
	for _, entry := range entries {
		record := make([]byte, statLength)
		mode, _ := strconv.ParseUint(entry.Mode, 8, 32) // both came from parseIndex
		record, _ = hex.AppendDecode(record, []byte(entry.Object))
		order.PutUint32(record[24:], uint32(mode))
		record = append(order.AppendUint16(record, uint16(min(len(entry.Path), flagsLength))), entry.Path...)
		data = append(append(data, record...), make([]byte, 8-len(record)%8)...)
	}
	sum := newHash(format)
	sum.Write(data)
	return sum.Sum(data)
}
