package dirtree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ReadVersioned reads a JSON object whose "version" must be the given one. It returns
// nil if there is no such file.
func ReadVersioned[T any](name string, version int) (*T, error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var header struct{ Version int }
	stored := new(T)
	if err := errors.Join(json.Unmarshal(data, &header), json.Unmarshal(data, stored)); err != nil {
		return nil, err
	}
	if header.Version != version {
		return nil, fmt.Errorf("it has format %d", header.Version)
	}
	return stored, nil
}
