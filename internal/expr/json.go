package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxJSONValues bounds the keys and values of one text. Each takes a hundred bytes or more to hold.
const maxJSONValues = 2_000_000

// ParseJSON reads one JSON value without rounding a number. It refuses a
// repeated key, since programs disagree on which one counts.
func ParseJSON(data []byte) (Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// This also bounds the depth, which the reader below does not.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, err
	}
	if countValues(data) > maxJSONValues {
		return nil, fmt.Errorf("it has more than %d keys and values", maxJSONValues)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return readJSON(decoder)
}

// countValues takes valid JSON. A number such as 1e900 counts for the digits that it stands for.
func countValues(data []byte) int {
	const digitsToAValue = 32
	count, inString := 1, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == ',', c == ':', c == '[', c == '{':
			count++
		case c|0x20 == 'e':
			power := 0
			for ; i+1 < len(data) && strings.IndexByte("+-0123456789", data[i+1]) >= 0; i++ {
				power = min(10*power+max(0, int(data[i+1])-'0'), maxDigits)
			}
			count += power / digitsToAValue
		}
	}
	return count
}

// JSONOf is the value of data, or an Absent that says why what is not JSON.
func JSONOf(what string, data []byte) Value {
	value, err := ParseJSON(data)
	if err != nil {
		const shown = 1024 // more than Show takes
		return Absent{fmt.Sprintf("%s is not JSON (%v): %s", what, err, Show(String(data[:min(len(data), shown)])))}
	}
	return value
}

// IsJSONNumber reports whether text is a number as JSON writes one.
func IsJSONNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789+-.eE") == "" && json.Valid([]byte(text))
}

func readJSON(decoder *json.Decoder) (Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return Null{}, nil
	case bool:
		return Bool(token), nil
	case string:
		return String(token), nil
	case json.Number:
		return ParseNumber(token.String())
	}
	items := List{}
	for decoder.More() {
		item, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || token == json.Delim('[') {
		return items, err
	}
	return pairUp(items)
}

// pairUp makes a map of alternating keys and values.
func pairUp(items List) (Value, error) {
	m := new(Map)
	for i := 0; i < len(items); i += 2 {
		key, ok := items[i].(String)
		if !ok {
			return nil, errors.New("a map's keys must be strings, not " + describe(items[i]))
		}
		if _, repeated := m.Get(string(key)); repeated {
			return nil, fmt.Errorf("the key %s appears twice", Show(key))
		}
		m.Set(string(key), items[i+1])
	}
	return m, nil
}

// JSON writes a value compactly.
func JSON(v Value) string {
	var out strings.Builder
	writeJSON(&out, v, ",", ":", math.MaxInt)
	return out.String()
}

// IsPlain reports whether ParseJSON gives a value back from its JSON.
func IsPlain(v Value) bool {
	switch v := v.(type) {
	case Null, Bool:
		return true
	case String:
		return utf8.ValidString(string(v))
	case *Number:
		again, err := ParseNumber(v.String())
		return err == nil && again.rat.Cmp(v.rat) == 0
	case List:
		return !slices.ContainsFunc(v, func(item Value) bool { return !IsPlain(item) })
	case *Map:
		return !slices.ContainsFunc(v.keys, func(key string) bool { return !utf8.ValidString(key) || !IsPlain(v.values[key]) })
	default:
		return false
	}
}

// writeJSON gives up soon after out grows past limit.
func writeJSON(out *strings.Builder, v Value, comma, colon string, limit int) {
	switch v := v.(type) {
	case Bool:
		out.WriteString(strconv.FormatBool(bool(v)))
	case *Number:
		out.WriteString(v.String())
	case String:
		writeString(out, string(v[:min(len(v), limit)]))
	case opaque:
		writeString(out, v.text())
	case Symptoms:
		writeJSON(out, List(v), comma, colon, limit)
	case List:
		out.WriteByte('[')
		for i := 0; i < len(v) && out.Len() <= limit; i++ {
			if i > 0 {
				out.WriteString(comma)
			}
			writeJSON(out, v[i], comma, colon, limit)
		}
		out.WriteByte(']')
	case *Map:
		out.WriteByte('{')
		for i := 0; i < len(v.keys) && out.Len() <= limit; i++ {
			if i > 0 {
				out.WriteString(comma)
			}
			writeString(out, v.keys[i])
			out.WriteString(colon)
			writeJSON(out, v.values[v.keys[i]], comma, colon, limit)
		}
		out.WriteByte('}')
	default:
		out.WriteString("null")
	}
}

func writeString(out *strings.Builder, text string) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	out.Write(bytes.TrimSuffix(buffer.Bytes(), []byte("\n")))
}
