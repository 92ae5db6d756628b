package meter

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"proofrig/internal/record"
)

// decode undoes a body's compression, and takes it out of the headers.
func decode(body io.Reader, header http.Header) (io.ReadCloser, error) {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	header.Del("Content-Encoding")
	switch encoding {
	case "", "identity":
		return io.NopCloser(body), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "zstd":
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return nil, fmt.Errorf("a body is compressed with %.40s, which the gate cannot read", encoding)
	}
}

// An answer is charged for as it passes. One goroutine uses it.
type answer struct {
	meter *Meter
	call  call
	reading
	// begun says that the API may bill for it.
	begun   bool
	charged record.Tokens
	// chargedTo has the parts of charged that went to the models of byModel.
	chargedTo map[string]record.Tokens
	plain     io.Closer

	events *bufio.Reader
	ready  []byte
	err    error
}

// open puts the answer between a response and its reader.
func (a *answer) open(response *http.Response) error {
	a.begun = a.call.billed && response.StatusCode < http.StatusMultipleChoices
	response.Header.Del("Set-Cookie") // a session would be a credential too
	plain, err := decode(response.Body, response.Header)
	if err != nil {
		return err
	}
	a.plain = plain
	var body io.Reader = plain
	if a.begun && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		a.events, body = bufio.NewReader(plain), a
	} else if a.begun {
		data, err := readAll(plain)
		if a.takeWhole(data); err != nil {
			return err
		}
		a.settle()
		body = bytes.NewReader(data)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return nil
}

// settle charges for a final usage before the agent has seen it, and so before its next request.
func (a *answer) settle() {
	if a.final && a.tokens != a.charged {
		a.charge(a.tokens, false)
	}
}

func (a *answer) charge(total record.Tokens, estimated bool) {
	due := combine(total, a.charged, beyond)
	a.charged = combine(total, a.charged, larger)
	if a.chargedTo == nil {
		a.chargedTo = map[string]record.Tokens{}
	}
	for _, model := range slices.Sorted(maps.Keys(a.byModel)) {
		if model != a.model {
			part := combine(combine(a.byModel[model], a.chargedTo[model], beyond), due, smaller)
			due, a.chargedTo[model] = combine(due, part, beyond), combine(a.chargedTo[model], part, sum)
			a.meter.charge(part, false, model)
		}
	}
	a.meter.charge(due, estimated, a.model, a.call.model)
}

func (a *answer) close() {
	if a.plain != nil {
		_ = a.plain.Close() // its errors have been met in reading
	}
	if a.begun && a.call.billed && !a.final {
		a.charge(a.estimate(len(a.call.body)), true)
	}
	a.meter.ended()
}

// Read passes on a stream of server-sent events, each once it is whole.
func (a *answer) Read(into []byte) (int, error) {
	for len(a.ready) == 0 && a.err == nil {
		var data []byte
		if a.ready, data, a.err = a.nextEvent(); a.take(data) && a.call.addedUsage {
			a.ready = nil // a client that did not ask may trip over it
		}
		a.settle()
	}
	n := copy(into, a.ready)
	if a.ready = a.ready[n:]; len(a.ready) > 0 {
		return n, nil
	}
	return n, a.err
}

// nextEvent returns an event as it came, and its data.
func (a *answer) nextEvent() (raw, data []byte, err error) {
	for start := 0; err == nil; {
		var part []byte
		part, err = a.events.ReadSlice('\n')
		if raw = append(raw, part...); len(raw) > maxBody {
			return nil, nil, fmt.Errorf("an event is larger than %d MiB", maxBody>>20)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			err = nil
			continue
		}
		line := bytes.TrimPrefix(bytes.TrimRight(raw[start:], "\r\n"), []byte("\ufeff"))
		if start = len(raw); len(line) == 0 {
			break
		}
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(append(data, value...), '\n')
		}
	}
	return raw, data, err
}
