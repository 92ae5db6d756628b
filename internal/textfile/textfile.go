// Package textfile reads text as editors and spreadsheets really save it.
package textfile

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Clean returns data as UTF-8 with no byte order mark and with \n line ends.
// Without a mark, the encoding is left alone. What is clean already is not copied.
//
// Approvals hold digests of its results, so those must not change.
func Clean(data []byte) []byte {
	if plain, marked := bytes.CutPrefix(data, []byte("\ufeff")); marked {
		data = plain
	} else if isUTF16(data) {
		if decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data); err == nil {
			data = decoded
		}
	}
	switch {
	case !bytes.Contains(data, []byte("\r")):
		return data
	case !bytes.Contains(data, []byte("\n")):
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	default:
		return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

// CleanIfText is Clean for data that may be binary, which it leaves alone.
func CleanIfText(data []byte) []byte {
	if clean := Clean(data); FirstNonText(clean) == 0 {
		return clean
	}
	return data
}

// FirstNonText returns the first line that is not UTF-8 or has a NUL, as UTF-16
// without a byte order mark does. It returns 0 if there is none.
func FirstNonText(data []byte) int {
	isText := func(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }
	if isText(data) {
		return 0
	}
	number := 1
	for line := range bytes.Lines(data) {
		if !isText(line) {
			break
		}
		number++
	}
	return number
}
