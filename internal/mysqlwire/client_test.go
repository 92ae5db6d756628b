package mysqlwire

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"

	"proofrig/internal/expr"
)

// A canned connection gives what it holds, and drops what it is sent.
type canned struct {
	net.Conn
	said *strings.Reader
}

func (c canned) Read(data []byte) (int, error) { return c.said.Read(data) }
func (canned) Write(data []byte) (int, error)  { return len(data), nil }
func (canned) Close() error                    { return nil }

func packets(messages ...string) (framed string) {
	for i, message := range messages {
		framed += string([]byte{byte(len(message)), 0, 0, byte(i)}) + message
	}
	return framed
}

const (
	greeting = "\x0a8.4\x00\x01\x00\x00\x0012345678\x00\xff\xff\x2d\x02\x00\xff\xff\x15\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00123456789012\x00caching_sha2_password\x00"
	ok, end  = "\x00\x00\x00\x02\x00\x00\x00", "\xfe\x00\x00\x02\x00"
	column   = "\x03def\x00\x00\x00\x01n\x00\x0c\x3f\x00\x01\x00\x00\x00\x03"
)

func query(t *testing.T, said string) (columns []Column, rows [][][]byte, err error) {
	c, err := SignIn(t.Context(), canned{said: strings.NewReader(said)}, Account{"app", "made-up", "app"})
	if err != nil {
		return nil, nil, err
	}
	err = c.Query(t.Context(), "q", Receiver{
		Columns: func(all []Column) { columns, rows = all, nil },
		Row: func(cells [][]byte) error {
			rows = append(rows, cells)
			return nil
		},
	})
	return columns, rows, err
}

func TestAResultThatDoesNotAddUpIsRefused(t *testing.T) {
	if _, rows, err := query(t, packets(greeting, ok, "\x01", column, end, "\x017", "\xfb", end)); err != nil || len(rows) != 2 || string(rows[0][0]) != "7" || rows[1][0] != nil {
		t.Errorf("got %q, %v", rows, err)
	}
	for _, result := range [][]string{{"\x02", column, end, end}, {"\x01", column, column, end, end}, {"\x01", column, end, "\x017\x018", end}, {"\xfbfile", end, end}} {
		if _, rows, err := query(t, packets(greeting, ok)+packets(result...)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q gives %q, %v", result, rows, err)
		}
	}
}

func TestAClaimedLengthIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(bufio.NewReader(strings.NewReader("\xff\xff\xff\x00a")), maxMessage)
	if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("it took %d bytes, and gave %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}

// Every row has a cell for each column, and holds only what the server sent.
func FuzzClient(f *testing.F) {
	f.Add(packets(greeting, "\x01\x03", ok, "\x01", column, end, "\x017", "\xfb", end))
	f.Add(packets(greeting, "\xfemysql_native_password\x0012345678901234567890\x00", ok, "\xff\x7a\x04#42S02no"))
	f.Fuzz(func(t *testing.T, said string) {
		columns, rows, _ := query(t, said)
		for _, row := range rows {
			if len(row) != len(columns) || len(bytes.Join(row, nil)) > len(said) {
				t.Fatalf("%q is a row of %v", row, columns)
			}
			for i, cell := range row {
				columns[i].Kind.Value(cell)
			}
		}
	})
}

// A parameter ends at the same byte whatever follows it, or the next would be misread.
func FuzzParameter(f *testing.F) {
	f.Add(uint16(TypeDateTime), []byte("\x07\xe8\x07\x01\x02\x03\x04\x05"))
	f.Add(uint16(TypeBlob), []byte("\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, typ uint16, data []byte) {
		first, second := Fields{Data: data}, Fields{Data: append(bytes.Clone(data), "more"...)}
		if a, b := first.Parameter(typ), second.Parameter(typ); first.Err == nil && (expr.JSON(a) != expr.JSON(b) || len(second.Data) != len(first.Data)+4) {
			t.Errorf("%v became %v", a, b)
		}
	})
}
