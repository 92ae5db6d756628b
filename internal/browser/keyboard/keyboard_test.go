package keyboard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for chord, want := range map[string]string{
		"a": "[{a KeyA 65 a 0}]", "+": "[{+ Equal 187 + 0}]", "é": "[{é  0 é 0}]", "/": "[{/ Slash 191 / 0}]",
		"Shift+a": "[{Shift ShiftLeft 16  8} {A KeyA 65 A 0}]", "Control++": "[{Control ControlLeft 17  2} {+ Equal 187  0}]",
		"Shift+1": "[{Shift ShiftLeft 16  8} {! Digit1 49 ! 0}]", "?": "[{? Slash 191 ? 0}]", "ſ": "[{ſ  0 ſ 0}]",
		"": "[]", "ab": "[]", "enter": "[]", "a+b": "[]", "Control+": "[]", "\n": "[]",
	} {
		if keys, err := Parse(chord); fmt.Sprint(keys) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q is %v, %v; want %s", chord, keys, err, want)
		}
	}
}

// FuzzParse holds that only the last key is not a modifier, and that the keys' own names give the same keys.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a", "+", "++", "Control++", "Shift+Alt+Tab", "Shift+'", "Shift+ß", "Space", "Meta+ ", "x+Shift", "\xff", "F12"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, chord string) {
		keys, err := Parse(chord)
		if (err != nil) != (len(keys) == 0) {
			t.Fatalf("%q is %v, %v", chord, keys, err)
		}
		var names []string
		for i, key := range keys {
			if key.Key == "" || i < len(keys)-1 && key.Modifier == 0 || (key.Code == "") != (key.KeyCode == 0) {
				t.Fatalf("%q is %v", chord, keys)
			}
			names = append(names, key.Key)
		}
		// A letter from elsewhere may have one of ours for its capital.
		if again, _ := Parse(strings.Join(names, "+")); err == nil && keys[len(keys)-1].Code != "" && !slices.Equal(again, keys) {
			t.Fatalf("%q is %v, and then %v", chord, keys, again)
		}
	})
}
