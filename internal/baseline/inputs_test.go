package baseline

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"proofrig/internal/captest"
	"proofrig/internal/expr"
)

func TestADifferenceThatCannotBeSeenIsNamed(t *testing.T) {
	for saved, want := range map[string]string{
		"Zoë 1 \n": "only in spaces", "Zoë\u00a01": "only in spaces", "Zoe\u0308 1": "accents", "Zo\xeb 1": "save it as UTF-8", "\xff\xfeZ\x00": "save it as UTF-8",
	} {
		if result := Text([]byte(saved), []byte("Zoë 1")); result.Holds || !strings.Contains(result.Detail, want) {
			t.Errorf("%q gave %+v", saved, result)
		}
	}
}

func TestHugeInputsStaySmall(t *testing.T) {
	captest.Run(t, func() {
		if result := Text([]byte("\n\na"), bytes.Repeat([]byte("\n"), 32<<20)); result.Holds || !strings.HasPrefix(result.Detail, "line 3 is the first") {
			t.Errorf("many lines gave %.200s", result.Detail)
		}
		deep := strings.Repeat("[", 9000) + strings.Repeat("1,", 100_000) + "1" + strings.Repeat("]", 9000)
		if text := JSON(expr.JSONOf("it", []byte(deep)), nil); strings.ReplaceAll(string(text), "\n", "") != deep {
			t.Errorf("deep JSON gave %d bytes", len(text))
		}
		var wide, tall bytes.Buffer
		if png.Encode(&wide, image.NewGray(image.Rect(0, 0, 60_000, 1))) != nil || png.Encode(&tall, image.NewGray(image.Rect(0, 0, 1, 8000))) != nil {
			t.Fatal("cannot encode")
		}
		if _, err := Image(wide.Bytes(), tall.Bytes(), 0); err == nil || !strings.Contains(err.Error(), "8192 pixels") {
			t.Errorf("a wide picture gave %v", err)
		}
	})
}

// Texts match only if they differ in no more than a mark and their line ends.
func FuzzText(f *testing.F) {
	f.Add("\ufeffa\r\nb\r\n", "a\nb")
	f.Add("a\n\n", "a \xff")
	f.Fuzz(func(t *testing.T, want, got string) {
		bare := func(text string) string {
			return strings.TrimSuffix(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r", ""), "\n")
		}
		result := Text([]byte(want), []byte(got))
		if result.Holds && bare(want) != bare(got) || !result.Holds && want == got || result.Detail == "" {
			t.Errorf("got %+v", result)
		}
	})
}
