// Package otlp receives the spans that apps export over OTLP/HTTP.
package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"proofrig/internal/expr"
	"proofrig/internal/seen"
)

// Port is where an exporter sends by default.
const Port = 4318

// Env points an exporter at the receiver, and has it send well within the time
// that the wires are given to settle.
func Env() []string {
	return []string{
		fmt.Sprint("OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:", Port), "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_BSP_SCHEDULE_DELAY=10",
	}
}

// A Receiver takes the spans of one service. It drops metrics and logs.
type Receiver struct {
	From string
	Log  *seen.Log
}

func (r Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	isJSON, path := strings.HasPrefix(strings.ToLower(request.Header.Get("Content-Type")), "application/json"), request.URL.Path
	isDropped := func(signal string) bool { return strings.Contains(strings.ToLower(path), signal) }
	switch {
	case path == "/v1/traces" && request.Method == http.MethodPost:
		if err := r.receive(request, isJSON); err != nil {
			r.Log.Gap(seen.Spans, "an export from "+r.From+" could not be decoded: "+err.Error())
			respond(w, http.StatusBadRequest, isJSON, err.Error())
			return
		}
	case path == "/v1/metrics", path == "/v1/logs":
	default:
		if request.ContentLength != 0 && !slices.ContainsFunc([]string{"metrics", "logs", "profiles"}, isDropped) {
			r.Log.Gap(seen.Spans, r.From+" exported to "+expr.Cut(path, 100)+", and only OTLP/HTTP at /v1/traces is read")
		}
		respond(w, http.StatusNotFound, isJSON, "POST spans to /v1/traces")
		return
	}
	respond(w, http.StatusOK, isJSON, "")
}

// respond sends an empty message for full success, and otherwise a google.rpc.Status.
func respond(w http.ResponseWriter, status int, isJSON bool, problem string) {
	const messageField = 2
	kind, body := "application/x-protobuf", []byte(nil)
	if isJSON {
		kind = "application/json"
		body, _ = json.Marshal(struct { // a string always can be
			Message string `json:"message,omitempty"`
		}{problem})
	} else if problem != "" {
		body = protowire.AppendString(protowire.AppendTag(nil, messageField, protowire.BytesType), strings.ToValidUTF8(problem, "?"))
	}
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(status)
	_, _ = w.Write(body) // the exporter may have gone
}

func content(request *http.Request) (data []byte, err error) {
	var body io.Reader = request.Body
	switch encoding := strings.ToLower(request.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		body, err = gzip.NewReader(body)
	case "deflate":
		body, err = zlib.NewReader(body)
	default:
		err = fmt.Errorf("it is compressed with %.40s; use gzip", encoding)
	}
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(body, maxExport+1)); len(data) > maxExport {
		return nil, errTooMuch
	}
	return data, err
}

func (r Receiver) receive(request *http.Request, isJSON bool) error {
	data, err := content(request)
	if err != nil {
		return err
	}
	// An export request has the same fields as this.
	export, id := new(trace.TracesData), hex.EncodeToString
	switch {
	case isJSON && bytes.Count(data, []byte("{")) > maxMessages, !isJSON && weigh(data, export.ProtoReflect().Descriptor(), 0) > maxMessages:
		return errTooMuch
	case isJSON:
		err, id = protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(data, export), idInJSON
	default:
		err = proto.Unmarshal(data, export)
	}
	if err != nil {
		return err
	}
	// Unknown fields must be passed over, and the spans of an older or another format are in such.
	found, unknown := false, len(export.ProtoReflect().GetUnknown()) > 0 || isJSON && bytes.Contains(data, []byte(`"name"`)) && bytes.Contains(data, []byte(`"traceId"`))
	for _, resource := range export.GetResourceSpans() {
		unknown = unknown || len(resource.ProtoReflect().GetUnknown()) > 0
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				found = true
				r.Log.Add(r.describe(span, id))
			}
		}
	}
	if unknown && !found {
		return errors.New("it has its spans elsewhere than OTLP 1.0 does")
	}
	return nil
}

// idInJSON undoes the library's taking an id for base64, when OTLP writes them in hex. That
// makes it half as long again, so one of the proper length was base64 after all.
func idInJSON(raw []byte) string {
	if len(raw) == 8 || len(raw) == 16 {
		return hex.EncodeToString(raw)
	}
	return strings.ToLower(base64.StdEncoding.EncodeToString(raw))
}

func (r Receiver) describe(span *trace.Span, id func([]byte) string) *seen.Span {
	start, end, now := time.Unix(0, int64(span.GetStartTimeUnixNano())), time.Unix(0, int64(span.GetEndTimeUnixNano())), time.Now()
	if span.GetStartTimeUnixNano() == 0 { // or it would seem to be from before every step
		start = end
	}
	length := max(0, end.Sub(start))
	if now.Sub(end).Abs() > time.Minute { // the service has a clock of its own
		start = now.Add(-length)
	}
	described := &seen.Span{
		Head: seen.Head{From: r.From, At: start, End: start.Add(length)}, Name: span.GetName(),
		Kind:  strings.ToLower(strings.TrimPrefix(span.GetKind().String(), "SPAN_KIND_")),
		Trace: id(span.GetTraceId()), ID: id(span.GetSpanId()), Parent: id(span.GetParentSpanId()),
		Attributes: attributes(span.GetAttributes()), Weight: proto.Size(span),
	}
	if span.GetStatus().GetCode() == trace.Status_STATUS_CODE_ERROR {
		described.Error = cmp.Or(span.GetStatus().GetMessage(), "error")
	}
	return described
}

func attributes(pairs []*common.KeyValue) *expr.Map {
	m := new(expr.Map)
	for _, pair := range pairs {
		m.Set(pair.GetKey(), value(pair.GetValue()))
	}
	return m
}

func value(v *common.AnyValue) expr.Value {
	switch v := v.GetValue().(type) {
	case *common.AnyValue_StringValue:
		return expr.String(v.StringValue)
	case *common.AnyValue_BoolValue:
		return expr.Bool(v.BoolValue)
	case *common.AnyValue_IntValue:
		return expr.Int(v.IntValue)
	case *common.AnyValue_DoubleValue:
		return expr.NumberOrText(strconv.FormatFloat(v.DoubleValue, 'g', -1, 64))
	case *common.AnyValue_BytesValue:
		return expr.String(base64.StdEncoding.EncodeToString(v.BytesValue))
	case *common.AnyValue_KvlistValue:
		return attributes(v.KvlistValue.GetValues())
	case *common.AnyValue_ArrayValue:
		list := expr.List{}
		for _, item := range v.ArrayValue.GetValues() {
			list = append(list, value(item))
		}
		return list
	default:
		return expr.Null{}
	}
}
