package backing

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"proofrig/internal/captest"
)

func migrations() map[string]string {
	return map[string]string{
		"-- +goose Up\r\nup;\r\n  -- +goose  Down\r\ndown;":            "up;",
		"-- +migrate Down\ndown;\n-- +migrate Up\nup;":                 "up;",
		"-- migrate:up transaction:false\nup;\n-- migrate:down\ndown;": "up;",
		"up;\n---- create above / drop below ----\ndown;":              "up;",
		"up;\n-- //@UNDO\ndown;":                                       "up;",
		"-- Up Migration\nup;\n-- Down Migration\ndown;":               "up;",
		"up;\n-- down migration\nmore;":                                "up; more;",
	}
}

func TestOnlyTheWayUpIsApplied(t *testing.T) {
	for text, want := range migrations() {
		statements := slices.DeleteFunc(strings.Fields(Script{Data: []byte(text)}.Up()), func(word string) bool { return !strings.HasSuffix(word, ";") })
		if got := strings.Join(statements, " "); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestMigrationsAreChosenAndOrdered(t *testing.T) {
	for _, want := range [][]string{
		{"db/V1__a.sql", "db/V1.1__b.sql", "db/V1_2__c.sql", "db/V2__d.sql", "db/V10__e.sql", "db/R__views.sql"},
		{"db/1.do.a.sql", "db/2_scale_down.sql", "db/10_b.up.SQL", "db/11/up.sql"},
	} {
		names := append(slices.Clone(want), "db/U1__a.sql", "db/1.undo.a.sql", "db/2.rollback.sql", "db/10_b.down.sql", "db/11/down.sql", "db/notes.txt")
		names = slices.DeleteFunc(names, func(name string) bool { return !IsMigration(name) })
		slices.Reverse(names)
		if slices.SortFunc(names, CompareNames); !slices.Equal(names, want) {
			t.Errorf("got %q", names)
		}
	}
}

// Each line stays where it was or is blank, so that errors name the right one.
func FuzzUp(f *testing.F) {
	for text := range migrations() {
		f.Add(strings.ReplaceAll(text, "\r", ""))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		before, after := slices.Collect(strings.Lines(text)), slices.Collect(strings.Lines(Script{Data: []byte(text)}.Up()))
		if !slices.EqualFunc(before, after, func(was, is string) bool { return is == was || is == "\n" && strings.Contains(text, "--") }) {
			t.Errorf("got %q", after)
		}
	})
}

func TestADumpIsMeasuredBeforeItIsUnzipped(t *testing.T) {
	captest.Run(t, func() {
		var member bytes.Buffer
		sql, zipper := bytes.Repeat([]byte("select 1;\n"), 1<<20), gzip.NewWriter(&member)
		if _, err := zipper.Write(sql); err != nil || zipper.Close() != nil {
			t.Fatal("cannot zip")
		}
		if plain, err := Unzip(member.Bytes()); err != nil || !bytes.Equal(plain, sql) {
			t.Errorf("got %d bytes and %v", len(plain), err)
		}
		for want, data := range map[string][]byte{"over 1024 MiB": bytes.Repeat(member.Bytes(), 1000), "cannot be unzipped": member.Bytes()[:member.Len()-4]} {
			if _, err := Unzip(data); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}
