// Package keyboard reads key presses such as Enter and Control+a.
package keyboard

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The modifiers, as the DevTools protocol numbers them.
const (
	alt int64 = 1 << iota
	control
	meta
	shift
)

// A Key is one key of a US keyboard, as a KeyboardEvent describes it.
type Key struct {
	Key, Code string
	KeyCode   int64
	// Text is what it types, and Modifier what it adds while it is held.
	Text     string
	Modifier int64
}

// Parse returns the keys to hold down, in order.
func Parse(chord string) ([]Key, error) {
	var keys []Key
	var held int64
	for rest := chord; ; {
		name, after, more := rest, "", false
		if i := strings.IndexByte(rest[min(1, len(rest)):], '+'); i >= 0 { // a + in front is the key itself
			name, after, more = rest[:i+1], rest[i+2:], true
		}
		key, known := named(name, held&shift != 0)
		if !known || more && key.Modifier == 0 {
			return nil, fmt.Errorf("%q is not a key", chord)
		}
		if held&^shift != 0 {
			key.Text = ""
		}
		if keys, held, rest = append(keys, key), held|key.Modifier, after; !more {
			return keys, nil
		}
	}
}

func named(name string, shifted bool) (Key, bool) {
	if code, ok := map[string]int64{
		"Backspace": 8, "Tab": 9, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46,
		"F1": 112, "F2": 113, "F3": 114, "F4": 115, "F5": 116, "F6": 117, "F7": 118, "F8": 119, "F9": 120, "F10": 121, "F11": 122, "F12": 123,
	}[name]; ok {
		return Key{Key: name, Code: name, KeyCode: code}, true
	}
	if key, ok := map[string]Key{
		"Enter": {"Enter", "Enter", 13, "\r", 0}, "Space": {" ", "Space", 32, " ", 0}, " ": {" ", "Space", 32, " ", 0},
		"Shift": {"Shift", "ShiftLeft", 16, "", shift}, "Control": {"Control", "ControlLeft", 17, "", control},
		"Alt": {"Alt", "AltLeft", 18, "", alt}, "Meta": {"Meta", "MetaLeft", 91, "", meta},
	}[name]; ok {
		return key, true
	}
	c, size := utf8.DecodeRuneInString(name)
	if size != len(name) || c == utf8.RuneError || !unicode.IsPrint(c) {
		return Key{}, false
	}
	return character(c, shifted), true
}

// The keys that are not letters, and what each gives with Shift.
const (
	plainSigns   = "0123456789;=,-./`[\\]'"
	shiftedSigns = `)!@#$%^&*(:+<_>?~{|}"`
)

// character has no code for what a US keyboard has no key for.
func character(c rune, shifted bool) (key Key) {
	const digits = 10
	sign := max(strings.IndexRune(plainSigns, c), strings.IndexRune(shiftedSigns, c))
	switch upper := unicode.ToUpper(c); {
	case c < utf8.RuneSelf && unicode.IsLetter(c):
		key.Code, key.KeyCode = "Key"+string(upper), int64(upper)
	case sign >= digits:
		key.Code = strings.Fields("Semicolon Equal Comma Minus Period Slash Backquote BracketLeft Backslash BracketRight Quote")[sign-digits]
		key.KeyCode = []int64{186, 187, 188, 189, 190, 191, 192, 219, 220, 221, 222}[sign-digits]
	case sign >= 0:
		key.Code, key.KeyCode = "Digit"+plainSigns[sign:sign+1], int64(plainSigns[sign])
	}
	if shifted && sign >= 0 {
		c = rune(shiftedSigns[sign])
	} else if shifted {
		c = unicode.ToUpper(c)
	}
	key.Key, key.Text = string(c), string(c)
	return key
}
