package backing

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"proofrig/internal/record"
	"proofrig/internal/sqltext"
	"proofrig/internal/stage"
	"proofrig/internal/textfile"
)

// A Script is a migration or a seed.
type Script struct {
	Path string
	Data []byte
}

// IsMigration reports whether a file in a migrations folder is one to apply.
func IsMigration(name string) bool {
	base := strings.ToLower(path.Base(name))
	// The ways back, as golang-migrate and Diesel, yoyo, Postgrator and Flyway name them.
	undoes := regexp.MustCompile(`(^|\.)down\.sql$|\.rollback\.sql$|^\d+\.undo\.|^u\d[\d._]*__`)
	return strings.HasSuffix(base, ".sql") && !undoes.MatchString(base)
}

// CompareNames orders file names with their numbers as numbers: 2 before 10. As in
// Flyway, V1__a comes before V1.1__b, and R__c after both.
func CompareNames(a, b string) int { return strings.Compare(sortKey(a), sortKey(b)) }

func sortKey(name string) string {
	const width, digits = 32, "0123456789"
	dir, base := path.Split(name)
	if version, rest, found := strings.Cut(base, "__"); found && version == "R" {
		name = dir + "\xff" + rest
	} else if found && strings.TrimRight(version, digits+"._") == "V" {
		name = dir + strings.ReplaceAll(version, "_", ".") + "\x00" + rest
	}
	var key strings.Builder
	for name != "" {
		number := len(name) - len(strings.TrimLeft(name, digits))
		if number > 0 {
			key.WriteString(strings.Repeat("0", max(0, width-number)))
		}
		key.WriteString(name[:max(number, 1)])
		name = name[max(number, 1):]
	}
	return key.String()
}

// Up returns a migration with blank lines for its down section, as goose, sql-migrate,
// dbmate, tern, MyBatis and node-pg-migrate mark it.
func (s Script) Up() string {
	text := string(textfile.Clean(s.Data))
	up := regexp.MustCompile(`(?i)^--\s*((\+goose\s+up|\+migrate\s+up|migrate:up)\b|(up migration$))`)
	down := regexp.MustCompile(`(?i)^--\s*((\+goose\s+down|\+migrate\s+down|migrate:down|-- create above / drop below|//@undo)\b|(down migration$))`)
	var kept strings.Builder
	kept.Grow(len(text))
	// "Down migration" may be a mere remark, unless its twin came before.
	inDown, inWords := false, false
	for line := range strings.Lines(text) {
		if comment := strings.TrimSpace(line); strings.HasPrefix(comment, "--") {
			if marker := up.FindStringSubmatch(comment); marker != nil && (!inDown || marker[3] == "") {
				inDown, inWords = false, marker[3] != ""
			} else if marker := down.FindStringSubmatch(comment); marker != nil && (inWords || marker[3] == "") {
				inDown = true
			}
		}
		if inDown {
			line = "\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// IsCSV reports whether a seed holds the rows of one table.
func (s Script) IsCSV() bool { return strings.EqualFold(path.Ext(s.Path), ".csv") }

// Table returns the parts of the name of the table that a CSV seed is for.
func (s Script) Table() []string {
	name := strings.TrimSuffix(path.Base(s.Path), path.Ext(s.Path))
	return strings.Split(regexp.MustCompile(`^\d+[-_]`).ReplaceAllString(name, ""), ".")
}

// Refused is the error of a script that does not apply.
func Refused(in stage.Name, file string, line int, reason string) error {
	return &stage.Error{Stage: in, Failure: record.Failure{
		Step: string(in) + " " + file, Where: fmt.Sprintf("%s:%d", file, line), Expected: "it applies without an error", Observed: reason,
	}}
}

// maxDump bounds a dump once it is SQL.
const maxDump = 1 << 30

// A Dump is the statements of a dump, made fit for the database that read it.
type Dump struct {
	Path       string
	Statements []sqltext.Statement
	// DataOnly says that it creates no table, and so belongs after the migrations.
	DataOnly bool
}

func tooLarge() error { return fmt.Errorf("it is over %d MiB as SQL; dump fewer rows", maxDump>>20) }

// ReadSQL reads a dump, unless it is too large.
func ReadSQL(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxDump+1))
	if len(data) > maxDump {
		return nil, tooLarge()
	}
	return data, err
}

// Unzip returns a dump that may have been gzipped as it was before. It measures it
// first, so that a small file cannot take a gigabyte on its way to being refused.
func Unzip(data []byte) ([]byte, error) {
	reader, notZipped := gzip.NewReader(bytes.NewReader(data))
	if notZipped != nil {
		return data, nil //nolint:nilerr // it is plain
	}
	size, err := io.Copy(io.Discard, io.LimitReader(reader, maxDump+1))
	if size > maxDump {
		return nil, tooLarge()
	}
	plain := make([]byte, size)
	if err = cmp.Or(err, reader.Reset(bytes.NewReader(data))); err == nil {
		_, err = io.ReadFull(reader, plain)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be unzipped: %w", err)
	}
	return plain, nil
}
