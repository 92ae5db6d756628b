package textfile

import (
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestFirstNonText(t *testing.T) {
	for text, want := range map[string]int{"": 0, "a\né\n": 0, "a\n\xe9\n": 2, "a\x00\n\x00": 1, "a\nb\n\xc3": 3} {
		if got := FirstNonText([]byte(text)); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

// However a text is saved, it comes back as it was.
func FuzzClean(f *testing.F) {
	for _, seed := range []string{"", "a\n", "é\n\n😀", "id;name\n1;\"a\nb\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		for _, end := range []string{"\n", "\r\n", "\r"} {
			saved := strings.ReplaceAll(text, "\n", end)
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(saved)
			for _, form := range []string{saved, "\ufeff" + saved, little, big} {
				if got := string(Clean([]byte(form))); got != text {
					t.Errorf("%q gave %q", form, got)
				}
			}
		}
	})
}
