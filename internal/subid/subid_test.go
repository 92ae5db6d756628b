package subid

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestOnlyAWholeRangeOfTheCallersIsTaken(t *testing.T) {
	for table, want := range map[string]int{
		"other:100000:65536\nme:165536:65536\n":                   165536,
		"me:0400000:0x10000":                                      131072,
		"me:4294967000:65536\nme:100000:65536x\nme:100_000:65536": 0,
		"1500:200000:70000":                                       200000,
		"me:100000:1000\r\nme:300000:65536\r\n":                   300000,
		"me:0:65536\nme:1000:65536\nme:-5:99999\n# me:100000:65536\n:100000:65536\nme:x:y\nme": 0,
	} {
		if got := first(strings.NewReader(table), []string{"1500", "me"}, 1500); got != want {
			t.Errorf("%q gives %d, want %d", table, got, want)
		}
	}
}

func TestTheMapAgreesWithItsExtents(t *testing.T) {
	ids := IDs{First: 100000, Own: 1500}
	rapid.Check(t, func(t *rapid.T) {
		id, found := rapid.OneOf(rapid.IntRange(0, Count-1), rapid.IntRange(Self-2, Self+2)).Draw(t, "id"), 0
		for _, extent := range ids.Extents() {
			if offset := id - extent[0]; offset >= 0 && offset < extent[2] {
				if found++; ids.Host(id) != extent[1]+offset || ids.Inside(ids.Host(id)) != id {
					t.Fatalf("%d is %d", id, ids.Host(id))
				}
			}
		}
		if found != 1 {
			t.Fatalf("%d is in %d extents", id, found)
		}
	})
}

// A range is of valid ids, is neither root's nor the caller's own, and comes from one of the caller's lines.
func FuzzTable(f *testing.F) {
	f.Add("other:100000:65536\nme:165536:65536\n")
	f.Add("1500:1000:70000\r\nme:4294967295:65536")
	f.Fuzz(func(t *testing.T, table string) {
		start, others := first(strings.NewReader(table), []string{"1500", "me"}, 1500), ""
		for line := range strings.Lines(table) {
			if name, _, _ := strings.Cut(strings.TrimSpace(line), ":"); name != "me" && name != "1500" {
				others += line
			}
		}
		if start != 0 && (start <= 1500 || start+Count > 1<<32-1) || first(strings.NewReader(others), []string{"1500", "me"}, 1500) != 0 {
			t.Errorf("%q gives %d", table, start)
		}
	})
}
