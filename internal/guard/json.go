package guard

import (
	"fmt"

	"proofrig/internal/expr"
)

// Limits on the shape of a message. Within MaxMessage, JSON alone could cost gigabytes to hold.
const (
	maxDepth  = 200
	maxValues = 1_000_000
)

// ParseJSON reads a message, or a call's arguments. Past a limit it refuses before it builds anything.
func ParseJSON(data []byte) (expr.Value, error) {
	if len(data) > MaxMessage {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxMessage>>20)
	}
	depth, values, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth, values = depth+1, values+1
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
		if depth > maxDepth || values > maxValues {
			return nil, fmt.Errorf("it is nested more than %d deep, or has more than %d values", maxDepth, maxValues)
		}
	}
	return expr.ParseJSON(data)
}
