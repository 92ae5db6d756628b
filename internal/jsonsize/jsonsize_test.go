package jsonsize

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// FuzzCheck counts as the decoder does, with an empty list as one item.
func FuzzCheck(f *testing.F) {
	for _, text := range []string{`[1,[2,3],{"a":1,"b":[]}]`, `{"a,[":"\\","b":["\",]"]}`, `]],`, `"\`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _ = Check(data, 3); !json.Valid(data) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if n := items(decoder); Check(data, n) != nil || n > 0 && Check(data, n-1) == nil {
			t.Errorf("%s has %d items", data, n)
		}
	})
}

func items(decoder *json.Decoder) (n int) {
	token, _ := decoder.Token()
	if _, opens := token.(json.Delim); !opens {
		return 0
	}
	own := 0
	for ; decoder.More(); own++ {
		n += items(decoder)
	}
	if _, _ = decoder.Token(); token == json.Delim('[') {
		n += max(own, 1)
	}
	return n
}

func TestDepth(t *testing.T) {
	if deep := []byte(strings.Repeat(`{"a":`, MaxDepth)); Check(deep, 0) != nil || Check(append(deep, '{'), 0) == nil {
		t.Error("the limit is elsewhere")
	}
}
