// Package bundle writes a run's evidence to disk, and checks it when it comes
// back. Everything passes through the redactor here, so nothing that is stored
// has escaped it.
package bundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"proofrig/internal/attest"
	"proofrig/internal/dirtree"
	"proofrig/internal/history"
	"proofrig/internal/record"
	"proofrig/internal/redact"
	"proofrig/internal/report"
	"proofrig/internal/report/page"
)

// The parts of a bundle, besides its record.
const (
	reportFile      = report.PageFile
	summaryFile     = "summary.md"
	junitFile       = "junit.xml"
	diffFile        = "change.diff"
	replayFile      = "replay.json"
	attestationFile = "attestation.json"
	trustedDir      = "trusted"
	binariesDir     = "binaries"
	artifactsDir    = "artifacts"
)

// A Writer writes one bundle. It is safe for concurrent use.
type Writer struct {
	dir      string
	redactor *redact.Redactor
	// artifacts is the folder of those. relay, if set, takes them in the place of dir.
	artifacts string
	relay     func(name string, data []byte)

	mu    sync.Mutex
	taken map[string]bool
	// digests are taken from what was written, and not from what then lies on disk.
	digests map[string]string
	err     error
}

// NewWriter writes into the existing folder dir.
func NewWriter(dir string, redactor *redact.Redactor) *Writer {
	return &Writer{dir: dir, redactor: redactor, artifacts: artifactsDir, taken: map[string]bool{}, digests: map[string]string{}}
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// writePrivate writes a file that only its owner can read.
func writePrivate(file string, data []byte, executable bool) error {
	mode := fs.FileMode(0o600)
	if executable {
		mode = 0o700
	}
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, mode))
}

func (w *Writer) write(name string, data []byte, executable bool) {
	sum, err := digest(data), writePrivate(filepath.Join(w.dir, name), data, executable)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.digests[name], w.err = sum, cmp.Or(w.err, err)
}

// readBack returns a file that this writer wrote, and nothing else.
func (w *Writer) readBack(name string) []byte {
	if _, written := w.digests[name]; !written {
		return nil
	}
	data, _ := os.ReadFile(filepath.Join(w.dir, name)) // Seal reports what could not be written
	return data
}

// Log stores a log as Artifact does.
func (w *Writer) Log(data []byte, names ...string) string { return w.Artifact(data, ".log", names...) }

// Artifact stores a file under artifacts/, and returns its path in the bundle.
// The names are made safe and unique. All but an image is redacted as text.
// Seal reports any error.
func (w *Writer) Artifact(data []byte, extension string, names ...string) string {
	stem := w.artifacts
	for _, name := range names {
		safe := []rune(strings.Map(func(c rune) rune {
			if unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_' {
				return c
			}
			return '-'
		}, name))
		stem = path.Join(stem, string(safe[:min(len(safe), 60)]))
	}
	name := stem + extension
	w.mu.Lock()
	for n := 2; w.taken[name]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	w.taken[name] = true
	w.mu.Unlock()
	w.store(name, data)
	return name
}

func (w *Writer) store(name string, data []byte) {
	if extension := path.Ext(name); extension != ".png" && extension != ".jpg" {
		data = []byte(w.redactor.Text(string(data)))
	}
	if w.relay != nil {
		w.relay(name, data)
	} else {
		w.write(name, data, false)
	}
}

// Seal redacts the record in place, writes it with the rest, and signs it all.
// Nothing may be stored afterwards.
func (w *Writer) Seal(r *record.Record, in Inputs, key *attest.Key) error {
	redact.Value(w.redactor, r)
	html, err := page.Render(r, w.writeInputs(in), w.readBack)
	if err != nil {
		return err
	}
	w.write(reportFile, html, false)
	w.write(summaryFile, []byte(report.Markdown(r)), false)
	w.write(junitFile, report.JUnit(r), false)
	data := JSON(r)
	w.digests[history.RecordFile] = digest(data)
	attestation, err := attest.Sign(attest.About(r, w.digests), key)
	w.write(attestationFile, attestation, false)
	if err := errors.Join(err, w.err, os.MkdirAll(filepath.Join(w.dir, artifactsDir), 0o700)); err != nil {
		return err
	}
	return dirtree.WriteFile(filepath.Join(w.dir, history.RecordFile), data)
}

// JSON is how proofrig writes a value for programs to read.
func JSON[T any](value T) []byte {
	// An encoder that indents would hold a long record twice more.
	var compact, out bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(value), json.Indent(&out, compact.Bytes(), "", "  ")); err != nil {
		panic(err) // our own plain types always encode
	}
	return out.Bytes()
}
