package logbuf

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestKeepsBothEnds(t *testing.T) {
	b := New(20)
	fmt.Fprint(b, "one\ntwo\n\nthree\n")
	if data, whole := b.Bytes(); !whole || !slices.Equal(Last(data, 2), []string{"two", "three"}) || string(b.Since(4)) != "two\n\nthree\n" {
		t.Errorf("got %q, whole %v", data, whole)
	}
	for i := range 1000 {
		fmt.Fprintln(b, i)
	}
	if data, whole := b.Bytes(); whole || string(data) != "one\ntwo\n\n[3888 bytes left out]\n998\n999\n" || string(b.Since(b.Len()-4)) != "999\n" {
		t.Errorf("got %q, whole %v", data, whole)
	}
}

func TestAFloodThatWasStoppedLeavesNoHalfLine(t *testing.T) {
	b := New(64)
	_, _ = b.Write([]byte(strings.Repeat("made-up-secret\n", 20) + "made-up-se"))
	if data, _ := b.Bytes(); strings.Contains(strings.ReplaceAll(string(data), "made-up-secret", ""), "made") {
		t.Errorf("it kept %q", data)
	}
}

// FuzzBuffer holds a buffer to the output itself: all of it if that fits, and else only whole lines of it.
func FuzzBuffer(f *testing.F) {
	f.Add("one\ntwo\n\nthree", uint8(40), uint8(3), uint8(4))
	f.Add(strings.Repeat("made-up-secret\n", 9), uint8(40), uint8(200), uint8(0))
	f.Add("short", uint8(0), uint8(0), uint8(99))
	f.Fuzz(func(t *testing.T, text string, limit, chunk, offset uint8) {
		b := New(int(limit))
		for part := range slices.Chunk([]byte(text), int(chunk)+1) {
			_, _ = b.Write(part)
		}
		data, whole := b.Bytes()
		rest, since := text[min(int(offset), len(text)):], string(b.Since(int64(offset)))
		if whole != (len(text) <= int(limit)/2*2) || whole && (string(data) != text || since != rest) || b.Len() != int64(len(text)) || len(since) > 2*int(limit) {
			t.Fatalf("it kept %q, and %q since", data, since)
		}
		for kept, of := range map[string]string{string(data): text, since: rest} {
			for line := range strings.Lines(kept) {
				if !slices.Contains(slices.Collect(strings.Lines(of)), line) && !strings.HasSuffix(line, " bytes left out]\n") {
					t.Errorf("%q is no line of %q", line, of)
				}
			}
		}
		if last := Last(data, int(offset)); len(last) > int(offset) || slices.Contains(last, "") {
			t.Errorf("the last lines are %q", last)
		}
	})
}
