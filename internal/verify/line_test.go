package verify

import (
	"bytes"
	"strings"
	"testing"
)

func TestEachMessageIsBoundedByItself(t *testing.T) {
	var conn bytes.Buffer
	l := newLine(&conn, 1<<20)
	for _, size := range []int{700 << 10, 700 << 10, 4 << 20} {
		if _, err := l.Write(make([]byte, size)); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		if m, err := l.receive(); err != nil || len(m.Parcel) != 700<<10 {
			t.Fatal(len(m.Parcel), err)
		}
	}
	if _, err := l.receive(); err == nil || !strings.Contains(err.Error(), "longer than 1 MiB") || conn.Len() == 0 {
		t.Errorf("%v, with %d bytes unread", err, conn.Len())
	}
}
