package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"proofrig/internal/attest"
	"proofrig/internal/jsonsize"
	"proofrig/internal/spec"
)

// MaxBinaries bounds the binary files of a change that a bundle keeps.
const MaxBinaries = 64 << 20

// replayVersion is the format of replay.json.
const replayVersion = 1

// Inputs are what a run was made from, beyond its record and the base's commit.
// Those that are read from a bundle are as redaction left them.
type Inputs struct {
	Diff []byte
	// Binaries holds, by git object id, the files that Diff can only name.
	Binaries map[string][]byte
	Trusted  spec.Files
	Settings
}

// Settings are the flags that bear on outcomes. None of them may grant, accept or
// name anything on the host: whoever made a bundle chose them.
type Settings struct {
	Only    []string `json:"only,omitempty"`
	NoBase  bool     `json:"no_base"`
	Retries int      `json:"retries"`
}

type replayNote struct {
	Version int `json:"version"`
	Settings
	// Executable lists the proof files that are programs, since archives lose modes.
	Executable []string `json:"executable,omitempty"`
}

// Exclude returns an error if the change or the proof files hold the signing key,
// which the sandboxes and the bundle would then hold too.
func (in Inputs) Exclude(key *attest.Key) error {
	found := key.In(in.Diff)
	for _, data := range in.Binaries {
		found = found || key.In(data)
	}
	for _, file := range in.Trusted {
		found = found || key.In(file.Data)
	}
	if found {
		return errors.New("a file of this change, or a proof file, holds the signing key, where the code under test could read it; keep the key outside the repository")
	}
	return nil
}

// writeInputs returns the diff as it was stored.
func (w *Writer) writeInputs(in Inputs) []byte {
	note := replayNote{Version: replayVersion, Settings: in.Settings}
	for _, name := range in.Trusted.Paths() {
		file := in.Trusted[name]
		w.write(path.Join(trustedDir, name), []byte(w.redactor.Source(string(file.Data))), file.Executable)
		if file.Executable {
			note.Executable = append(note.Executable, name)
		}
	}
	for id, data := range in.Binaries {
		// A binary file with a secret taken out would be of no use.
		if text := string(data); w.redactor.Source(text) == text {
			w.write(path.Join(binariesDir, id), data, false)
		}
	}
	diff := []byte(w.redactor.Source(string(in.Diff)))
	w.write(diffFile, diff, false)
	w.write(replayFile, JSON(note), false)
	return diff
}

// Inputs reads back what the run was made from.
func (b *Bundle) Inputs() (Inputs, error) {
	in := Inputs{Binaries: map[string][]byte{}, Trusted: spec.Files{}}
	var note replayNote
	data, err := b.read(replayFile, maxIndex)
	if err != nil {
		return in, err
	}
	if err = jsonsize.Check(data, attest.MaxFiles); err == nil {
		err = json.Unmarshal(data, &note)
	}
	if err != nil {
		return in, fmt.Errorf("%s: %w", replayFile, err)
	}
	if note.Version != replayVersion {
		return in, fmt.Errorf("%s has format %d, and this proofrig reads %d; upgrade it", replayFile, note.Version, replayVersion)
	}
	in.Settings = note.Settings
	slices.Sort(note.Executable)
	for name := range b.Files {
		switch dir, rest, _ := strings.Cut(name, "/"); dir {
		case trustedDir:
			data, err = b.read(name, maxRead)
			_, executable := slices.BinarySearch(note.Executable, rest)
			in.Trusted[rest] = spec.File{Data: data, Executable: executable}
		case binariesDir:
			in.Binaries[rest], err = b.read(name, MaxBinaries)
		case diffFile:
			in.Diff, err = b.read(name, maxRead)
		}
		if err != nil {
			return in, err
		}
	}
	return in, nil
}
