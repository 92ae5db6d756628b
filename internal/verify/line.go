package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A worker runs the code under test, so what it can make the run hold is bounded. An order
// has every proof file, in several versions.
const maxFromWorker, maxFromRun = 512 << 20, 4 << 30

// A line carries messages. Any goroutine may send; only one may receive.
type line struct {
	sending sync.Mutex
	encoder *json.Encoder
	decoder *json.Decoder
	// room is what is left of most, the bytes that one message may take.
	room *io.LimitedReader
	most int64
}

func newLine(conn io.ReadWriter, most int64) *line {
	room := &io.LimitedReader{R: conn}
	l := &line{encoder: json.NewEncoder(conn), decoder: json.NewDecoder(room), room: room, most: most}
	l.encoder.SetEscapeHTML(false) // values are kept as the JSON that they were
	return l
}

func (l *line) send(m message) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.encoder.Encode(m)
}

func (l *line) receive() (m message, err error) {
	l.room.N = l.most
	if err = l.decoder.Decode(&m); err != nil && l.room.N == 0 {
		err = fmt.Errorf("a message is longer than %d MiB; use more shards", l.most>>20)
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return m, err
}

// Write sends a piece of the parcel.
func (l *line) Write(data []byte) (int, error) { return len(data), l.send(message{Parcel: data}) }
