package postgres

import (
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"proofrig/internal/expr"
)

func TestParametersAreReadAsTheServerReadsThem(t *testing.T) {
	for _, c := range []struct {
		oid        uint32
		text, want string
	}{
		{pgtype.BoolOID, "true", "true"},
		{pgtype.BoolOID, " YES", "true"},
		{pgtype.BoolOID, "1", "true"},
		{pgtype.BoolOID, "of", "false"},
		{pgtype.BoolOID, "o", `"o"`},
		{pgtype.Int4ArrayOID, "{{1,2},{3,4}}", "[[1,2],[3,4]]"},
		{pgtype.Int4ArrayOID, "{}", "[]"},
		{pgtype.Int4ArrayOID, "{{1,2},{3}}", `"{{1,2},{3}}"`},
		{pgtype.Int4ArrayOID, "[1:1][1:0]={{1}}", `"[1:1][1:0]={{1}}"`},
		{pgtype.Int4ArrayOID, "[1:2000000000]={1}", `"[1:2000000000]={1}"`},
	} {
		if got := expr.JSON(Decode(c.oid, false, []byte(c.text))); got != c.want {
			t.Errorf("%s is %s, want %s", c.text, got, c.want)
		}
	}
}

// The app chooses these bytes, and they are decoded outside the tap's guard against crashes.
func FuzzDecode(f *testing.F) {
	f.Add(uint16(pgtype.Int4ArrayOID), false, []byte("[0:1][1:1]={{1},{NULL}}"))
	f.Add(uint16(pgtype.Int4ArrayOID), true, []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17\x7f\xff\xff\xff\x00\x00\x00\x01"))
	f.Add(uint16(pgtype.NumericOID), true, []byte("\x00\x01\x00\x00\x00\x00\x00\x02\x00\x07"))
	for _, oid := range []uint16{pgtype.PolygonOID, pgtype.PathOID, pgtype.Int4multirangeOID, pgtype.RecordOID, pgtype.VarbitOID, pgtype.TSVectorOID} {
		f.Add(oid, true, []byte("\x7f\xff\xff\xff\x7f\xff\xff\xff"))
	}
	f.Fuzz(func(t *testing.T, oid uint16, binary bool, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		value := Decode(uint32(oid), binary, data)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; value == nil || taken > 32<<20+uint64(len(data))<<18 {
			t.Errorf("%d bytes took %d, and gave %v", len(data), taken, value)
		}
	})
}
