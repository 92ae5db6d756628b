package otlp

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Limits on one export. Two bytes make an empty span, which takes hundreds once decoded.
const (
	maxExport   = 16 << 20
	maxMessages = 250_000
	maxDepth    = 100
)

var errTooMuch = fmt.Errorf("it is over %d MiB, %d spans, attributes and other parts, or %d levels", maxExport>>20, maxMessages, maxDepth)

// weigh counts the messages in one, itself included. It stops once they are too many, and
// leaves what is malformed to the decoder.
func weigh(data []byte, message protoreflect.MessageDescriptor, depth int) (count int) {
	if depth > maxDepth {
		return maxMessages + 1
	}
	for count = 1; len(data) > 0 && count <= maxMessages; {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); kind == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tag := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tag:])
			count += weigh(inner, field.Message(), depth+1)
		}
		data = data[length:]
	}
	return count
}
