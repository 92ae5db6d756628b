package otlp

import (
	"bytes"
	"compress/zlib"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
)

const (
	asJSON, asProtobuf = "Application/JSON", "application/x-protobuf"
	oneSpan            = `{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "a", "traceId": "5B8EFFF798038103D269B633813FC60C", "spanId": "7u7u7u7u7u4=", "endTimeUnixNano": "9"}]}]}]}`
)

// within nests content in fields, the outermost first.
func within(content string, fields ...protowire.Number) string {
	for i := len(fields) - 1; i >= 0; i-- {
		content = string(protowire.AppendString(protowire.AppendTag(nil, fields[i], protowire.BytesType), content))
	}
	return content
}

func export(kind, encoding, body string) (*httptest.ResponseRecorder, expr.Value) {
	log, response, request := new(seen.Log), httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/traces", strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {kind}, "Content-Encoding": {encoding}}
	Receiver{"api", log}.ServeHTTP(response, request)
	return response, log.Value(seen.Spans)
}

func TestSpansAreRead(t *testing.T) {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write([]byte(oneSpan))
	_ = packer.Close()
	response, spans := export(asJSON, "deflate", packed.String())
	if got := expr.JSON(spans); response.Body.String() != "{}" || !strings.Contains(got, `"trace_id":"5b8efff798038103d269b633813fc60c","span_id":"eeeeeeeeeeeeeeee"`) {
		t.Errorf("got %s and %s", response.Body, got)
	}
}

func TestSpansThatAreNotReadAreAGap(t *testing.T) {
	deep := ""
	for range maxDepth {
		deep = within(deep, 5, 1) // an array, and its item
	}
	for name, c := range map[string][3]string{
		"an older format":         {asProtobuf, "", within("", 1, 1000, 2)},
		"an older format in JSON": {asJSON, "", strings.Replace(oneSpan, "scopeSpans", "instrumentationLibrarySpans", 1)},
		"another compression":     {asProtobuf, "zstd", ""},
		"too many":                {asProtobuf, "", within(strings.Repeat(within("", 2), maxMessages), 1, 2)},
		"too many in JSON":        {asJSON, "", `{"resourceSpans": [` + strings.Repeat("{},", maxMessages) + "{}]}"},
		"too deep":                {asProtobuf, "", within(deep, 1, 2, 2, 9, 2)},
	} {
		response, spans := export(c[0], c[1], c[2])
		if _, isGap := spans.(expr.Absent); !isGap || response.Code != http.StatusBadRequest || !strings.EqualFold(response.Header().Get("Content-Type"), c[0]) {
			t.Errorf("%s: got %d in %s, and %.80s", name, response.Code, response.Header().Get("Content-Type"), expr.JSON(spans))
		}
	}
}

// The exporter is told of success exactly when the spans can be read.
func FuzzExport(f *testing.F) {
	f.Add(true, oneSpan)
	f.Add(false, within(within("a", 5)+within(within("k", 1)+within("v", 2, 1), 9), 1, 2, 2))
	f.Fuzz(func(t *testing.T, isJSON bool, body string) {
		response, spans := export(map[bool]string{true: asJSON, false: asProtobuf}[isJSON], "", body)
		if _, isList := spans.(expr.List); isList != (response.Code == http.StatusOK) {
			t.Errorf("got %d and %s", response.Code, expr.JSON(spans))
		}
	})
}
