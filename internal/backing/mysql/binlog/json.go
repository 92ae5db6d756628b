package binlog

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"proofrig/internal/mysqlwire"
)

// The types of value in MySQL's binary JSON.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Value
	uint16Value
	int32Value
	uint32Value
	int64Value
	uint64Value
	doubleValue
	stringValue
	opaqueValue = 15
)

var errJSON = errors.New("a JSON value in the binary log cannot be read")

// A jsonWriter turns binary JSON into text.
type jsonWriter struct {
	text []byte
	// longest bounds the text, and so the work, as offsets could make one value a part of many.
	longest int
}

func jsonText(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return []byte("null"), nil
	}
	w := &jsonWriter{longest: 8*len(data) + 64} // an escape has six bytes for one
	if err := w.value(data[0], data[1:], 0); err != nil {
		return nil, err
	} else if !json.Valid(w.text) {
		return nil, errJSON
	}
	return w.text, nil
}

func (w *jsonWriter) value(typ byte, data []byte, depth int) error {
	const deepest = 150 // the server allows 100
	if len(w.text) > w.longest || depth > deepest {
		return errJSON
	}
	r := &mysqlwire.Fields{Data: data}
	switch typ {
	case smallObject, largeObject, smallArray, largeArray:
		return w.container(typ, data, depth)
	case literal:
		which := r.Uint(1)
		if which > 2 {
			return errJSON
		}
		w.text = append(w.text, []string{"null", "true", "false"}[which]...)
	case int16Value, uint16Value, int32Value, uint32Value, int64Value, uint64Value:
		w.text = append(w.text, r.Integer(2<<((typ-int16Value)/2), (typ-int16Value)%2 == 1)...)
	case doubleValue:
		w.text = strconv.AppendFloat(w.text, math.Float64frombits(r.Uint(8)), 'g', -1, 64)
	case stringValue:
		w.quote(string(counted(r)))
	case opaqueValue:
		typ := byte(r.Uint(1))
		if err := w.opaque(typ, counted(r)); err != nil {
			return err
		}
	default:
		return errJSON
	}
	return r.Err
}

func counted(r *mysqlwire.Fields) []byte {
	size, used := binary.Uvarint(r.Data)
	if used == 0 { // it is cut short
		used = -1
	}
	r.Take(used)
	return r.Take(int(size))
}

func (w *jsonWriter) quote(text string) {
	quoted, _ := json.Marshal(text) // a string always can be
	w.text = append(w.text, quoted...)
}

// opaque writes a value of one of SQL's own types as the server prints it.
func (w *jsonWriter) opaque(typ byte, data []byte) error {
	r := &mysqlwire.Fields{Data: data}
	switch typ {
	case mysqlwire.TypeDecimal:
		w.text = append(w.text, decimal(r, int(r.Uint(1)), int(r.Uint(1)))...)
	case mysqlwire.TypeDate:
		w.quote(date(r.Uint(8) >> 24))
	case mysqlwire.TypeDateTime, mysqlwire.TypeTimestamp:
		n := r.Uint(8)
		w.quote(fmt.Sprintf("%s %s.%06d", date(n>>24), clock(n>>24&(1<<17-1)), n&(1<<24-1)))
	case mysqlwire.TypeTime:
		n, sign := r.Int(8), ""
		if n < 0 {
			n, sign = -n, "-"
		}
		w.quote(fmt.Sprintf("%s%s.%06d", sign, clock(uint64(n>>24)), n&(1<<24-1)))
	default:
		w.quote(fmt.Sprintf("base64:type%d:%s", typ, base64.StdEncoding.EncodeToString(data)))
	}
	return r.Err
}

// container writes an object or an array: a count, a size, the places of the keys, and
// then each value's type with its place or, if it fits there, the value itself.
func (w *jsonWriter) container(typ byte, data []byte, depth int) error {
	width, isObject, brackets := 2+2*int(typ%2), typ <= largeObject, "[]"
	r := &mysqlwire.Fields{Data: data}
	count, _ := int(r.Uint(width)), r.Uint(width)
	keys := new(mysqlwire.Fields)
	if isObject {
		keys.Data, brackets = r.Take(count*(width+2)), "{}"
	}
	from := func(offset uint64) *mysqlwire.Fields {
		return &mysqlwire.Fields{Data: data[min(offset, uint64(len(data))):]}
	}
	w.text = append(w.text, brackets[0])
	for i := 0; i < count && r.Err == nil; i++ {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		if isObject {
			key := from(keys.Uint(width))
			if w.quote(string(key.Take(int(keys.Uint(2))))); key.Err != nil {
				return errJSON
			}
			w.text = append(w.text, ':')
		}
		inner, body := byte(r.Uint(1)), r.Take(width)
		if inline := literal <= inner && inner <= uint16Value || width == 4 && (inner == int32Value || inner == uint32Value); !inline {
			body = from((&mysqlwire.Fields{Data: body}).Uint(width)).Data
		}
		if err := w.value(inner, body, depth+1); err != nil {
			return err
		}
	}
	w.text = append(w.text, brackets[1])
	return r.Err
}
