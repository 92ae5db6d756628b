// Package jsonsize measures JSON before it is decoded. Two bytes of a list become a
// whole struct, so a limit on a file's size is no limit on the memory that it takes.
package jsonsize

import "fmt"

// MaxDepth is how deep lists and objects may nest, as in encoding/json.
const MaxDepth = 10_000

// Check returns an error if the lists of data have more than most items in all, or if it
// nests too deeply. Whether it is valid is for the decoder to say.
func Check(data []byte, most int) error {
	var open []byte
	items, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			open, items = append(open, c), items+1
		case c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']', c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			items++
		}
		if items > most {
			return fmt.Errorf("its lists go past the limit of %d items", most)
		}
		if len(open) > MaxDepth {
			return fmt.Errorf("it goes past the limit of %d levels", MaxDepth)
		}
	}
	return nil
}
