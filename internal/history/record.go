package history

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"proofrig/internal/jsonsize"
	"proofrig/internal/record"
)

// RecordFile is the file of a bundle that is written last.
const RecordFile = "record.json"

// The limits of a record, which anyone may have made.
const (
	MaxRecord      = 512 << 20
	maxRecordItems = 4_000_000
)

// Read returns the record of the bundle in dir.
func Read(dir string) (*record.Record, error) {
	name := filepath.Join(dir, RecordFile)
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would never open
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxRecord {
		return nil, fmt.Errorf("%s is not a file of up to %d MiB", name, MaxRecord>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	r, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

// Parse is record.Parse in bounded memory.
func Parse(data []byte) (*record.Record, error) {
	if err := jsonsize.Check(data, maxRecordItems); err != nil {
		return nil, err
	}
	return record.Parse(data)
}
