package binlog

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"proofrig/internal/mysqlwire"
)

func event(typ byte, body string) []byte {
	return []byte("\x00\x00\x00\x00" + string([]byte{typ}) + "\x01\x00\x00\x00" + strings.Repeat("\x00", 10) + body)
}

const tableID = "\x09\x00\x00\x00\x00\x00\x00\x00"

// inserted decodes the rows of a table with one column.
func inserted(typ byte, details, rows string) (string, error) {
	var d Decoder
	if _, err := d.Decode(event(tableMap, tableID+"\x01d\x00\x01t\x00\x01"+string([]byte{typ, byte(len(details))})+details)); err != nil {
		return "", err
	}
	decoded, err := d.Decode(event(writeV1, tableID+rows))
	if err != nil {
		return "", err
	}
	changes, err := decoded.(*Rows).Changes([]Column{{Labels: []string{"a"}}})
	var cells []string
	for _, change := range changes {
		cells = append(cells, fmt.Sprintf("%s", change.After))
	}
	return strings.Join(cells, ""), err
}

func TestRowsAreWholeOrAnError(t *testing.T) {
	const object = "\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\x07\x00a" // Oracle's binary form of {"a": 7}
	for _, c := range []struct {
		typ                 byte
		details, rows, want string
	}{
		{mysqlwire.TypeShort, "", "\x01\x01\x00\xfe\xff\x00\x07\x00", "[-2][7]"},
		{mysqlwire.TypeJSON, "\x01", "\x01\x01\x00\x0d" + object, `[{"a":7}]`},
		{mysqlwire.TypeJSON, "\x01", "\x01\x01\x00\x0c" + object[:12], "JSON value"},
		{mysqlwire.TypeShort, "", "\x01\x01\x00\xfe", "not the MySQL protocol"},
		{mysqlwire.TypeShort, "", "\x01\x00", "only parts of its rows"},
		{mysqlwire.TypeShort, "", "\x02\x03", "its columns changed"},
		{mysqlwire.TypeString, "\xf7\x01", "\x01\x01\x00\x02", "not the MySQL protocol"},
		{141, "", "\x01\x01\x00", "a column of type 141"},
	} {
		got, err := inserted(c.typ, c.details, c.rows)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %s and %v, want %s", c.rows, got, err, c.want)
		}
	}
}

func TestWhatGivesNoRowsIsAnError(t *testing.T) {
	const partialUpdate, compressedTransaction, compressedRows = 39, 40, 166
	for _, data := range [][]byte{
		event(partialUpdate, ""), event(compressedTransaction, ""), event(compressedRows, ""), event(writeV1, tableID), event(format, "\x01sum!"), event(query, ""), nil,
	} {
		if _, err := new(Decoder).Decode(data); err == nil {
			t.Errorf("%q is passed over", data)
		}
	}
}

func TestAnyBytesGiveRowsOrAnError(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	types := []byte{1, 2, 3, 4, 5, 8, 9, 10, 13, 15, 16, 17, 18, 19, 242, 245, 246, 252, 254, 255}
	small := rapid.OneOf(rapid.ByteMax(16), rapid.Byte())
	rapid.Check(t, func(t *rapid.T) {
		for _, typ := range types {
			details, cell := rapid.SliceOfN(small, 2, 2).Draw(t, "details"), rapid.SliceOfN(small, 0, 40).Draw(t, "cell")
			if got, err := inserted(typ, string(details), "\x01\x01\x00"+string(cell)); got == "" && err == nil {
				t.Fatalf("a row of type %d is lost", typ)
			}
		}
	})
}

func TestJSONThatIsMalformedOrGrowsWithoutBoundIsRefused(t *testing.T) {
	// Each of a thousand items is the same string.
	const items, start = 1000, 4 + 3*1000
	place := string(binary.LittleEndian.AppendUint16([]byte{stringValue}, start))
	bomb := "\x02\xe8\x03\x00\x00" + strings.Repeat(place, items) + "\x80\x40" + strings.Repeat("x", 8192)
	for _, data := range []string{bomb, "\x0c", "\x04\x03", "\x0b\x01\x00\x00\x00\x00\x00\xf8\x7f"} {
		if text, err := jsonText([]byte(data)); err == nil {
			t.Errorf("%.20q gives %.20s", data, text)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\x07\x00a"))
	f.Add([]byte("\x0f\xf6\x04\x04\x02\x81\x05"))
	f.Add([]byte("\x03\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := jsonText(data); err == nil && (!json.Valid(text) || len(text) > 20*len(data)+500) {
			t.Errorf("got %d bytes: %.200s", len(text), text)
		}
	})
}

// Bytes that follow a row event's header give at least one whole row, or an error.
func FuzzEvents(f *testing.F) {
	for typ, details := range map[byte]string{mysqlwire.TypeShort: "", mysqlwire.TypeDecimal: "\x04\x02", mysqlwire.TypeString: "\xf7\x01", mysqlwire.TypeTime2: "\x03", mysqlwire.TypeBlob: "\x04"} {
		f.Add(event(tableMap, tableID+"\x01d\x00\x01t\x00\x01"+string([]byte{typ, byte(len(details))})+details), event(writeV1, tableID+"\x01\x01\x00\x81\x05"))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var d Decoder
		_, _ = d.Decode(first)
		decoded, err := d.Decode(second)
		rows, isRows := decoded.(*Rows)
		if err != nil || !isRows {
			return
		}
		changes, err := rows.Changes([]Column{{Labels: []string{"a"}}})
		if err != nil {
			return
		}
		if header := 9 + 2*(len(rows.types)+7)/8; len(changes) == 0 && len(rows.body) > header {
			t.Errorf("%d bytes give no row", len(rows.body))
		}
		for _, change := range changes {
			if (len(change.Before) == 1) != (rows.Action != Insert) || (len(change.After) == 1) != (rows.Action != Delete) {
				t.Errorf("action %d gives %q", rows.Action, change)
			}
		}
	})
}
