package bundle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"proofrig/internal/attest"
	"proofrig/internal/history"
	"proofrig/internal/record"
)

// The limits of a bundle, which anyone may have made. Its files are counted and
// measured before any of them is read.
const (
	// maxEntries counts files and folders.
	maxEntries = 2 * attest.MaxFiles
	maxBytes   = 16 << 30
	maxDepth   = 128
	// maxRead bounds all that is taken into memory, and maxIndex each of attestation.json and replay.json.
	maxRead  = 1 << 30
	maxIndex = 64 << 20
)

// A Bundle is a folder that holds exactly the files that its attestation lists.
// Who signed that is for Check to say.
type Bundle struct {
	*attest.Attestation
	Record *record.Record
	dir    string
	left   int64
}

// Damage lists the ways in which a folder is not the bundle that was signed.
type Damage []string

func (d Damage) Error() string {
	const most = 10
	if len(d) > most {
		d = append(slices.Clone(d[:most]), fmt.Sprintf("and %d more", len(d)-most))
	}
	return strings.Join(d, "\n")
}

// Open reads the bundle in dir, and checks every file of it. Any error is Damage.
func Open(dir string) (*Bundle, error) {
	b := &Bundle{dir: dir, left: maxRead}
	data, err := b.readAny(attestationFile, maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Damage{attestationFile + " is missing, so nothing here is signed"}
	}
	if err != nil {
		return nil, Damage{err.Error()}
	}
	if b.Attestation, err = attest.Parse(data); err != nil {
		return nil, Damage{attestationFile + ": " + err.Error()}
	}
	found, err := survey(dir)
	if err != nil {
		return nil, Damage{err.Error()}
	}
	if damage := b.compare(found); len(damage) > 0 {
		return nil, damage
	}
	if data, err = b.read(history.RecordFile, history.MaxRecord); err != nil {
		return nil, Damage{err.Error()}
	}
	if b.Record, err = history.Parse(data); err != nil {
		return nil, Damage{history.RecordFile + ": " + err.Error()}
	}
	if claim := attest.About(b.Record, nil); claim.Tree != b.Tree || claim.Predicate != b.Predicate {
		return nil, Damage{attestationFile + " and " + history.RecordFile + " describe different runs"}
	}
	return b, nil
}

// survey lists all but the folders of a bundle that is within the limits.
func survey(dir string) (names []string, err error) {
	entries, left := 0, int64(maxBytes)
	err = walk(dir, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entries++; !entry.IsDir() {
			names, left = append(names, name), left-info.Size()
		}
		switch {
		case entries > maxEntries:
			return fmt.Errorf("%q goes past the limit of %d files and folders", name, maxEntries)
		case left < 0:
			return fmt.Errorf("%q goes past the limit of %d GiB", name, maxBytes>>30)
		case strings.Count(name, "/") >= maxDepth:
			return fmt.Errorf("%.200q goes past the limit of %d levels", name, maxDepth)
		}
		return nil
	})
	return names, err
}

func (b *Bundle) compare(found []string) (damage Damage) {
	unseen := maps.Clone(b.Files)
	for _, name := range found {
		want, listed := b.Files[name]
		switch {
		case name == attestationFile:
			continue
		case !listed && name == ignoreFile:
			want = digest([]byte(ignoreAll))
		case !listed:
			damage = append(damage, fmt.Sprintf("%q was added", name))
			continue
		}
		delete(unseen, name)
		if got, err := b.hash(name); err != nil {
			damage = append(damage, err.Error())
		} else if got != want {
			damage = append(damage, fmt.Sprintf("%q was changed", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unseen)) {
		damage = append(damage, fmt.Sprintf("%.4096q was removed", name))
	}
	return damage
}

// open follows no link, and waits on no pipe.
func (b *Bundle) open(name string) (*os.File, int64, error) {
	notPlain := fmt.Errorf("%q is a link or a device, and not a file", name)
	file, err := os.OpenFile(filepath.Join(b.dir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		err = notPlain
	}
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, errors.Join(notPlain, file.Close())
	}
	return file, info.Size(), nil
}

func (b *Bundle) hash(name string) (string, error) {
	file, _, err := b.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func (b *Bundle) readAny(name string, limit int64) ([]byte, error) {
	file, size, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%q goes past the limit of %d MiB", name, limit>>20)
	}
	if b.left -= size; b.left < 0 {
		return nil, fmt.Errorf("%q goes past the limit of %d MiB for the record, the change and the proof files together", name, maxRead>>20)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

// read returns the very bytes that the attestation lists. compare has found each
// listed name within the folder, so none of them leads out of it.
func (b *Bundle) read(name string, limit int64) ([]byte, error) {
	want, listed := b.Files[name]
	if !listed {
		return nil, fmt.Errorf("the bundle has no %s", name)
	}
	data, err := b.readAny(name, limit)
	if err == nil && digest(data) != want {
		err = fmt.Errorf("%q was changed while it was being read", name)
	}
	return data, err
}
