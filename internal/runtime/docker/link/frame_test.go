package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
)

func framesOf(kinds ...Kind) []byte {
	var stream bytes.Buffer
	for _, kind := range kinds {
		_ = WriteFrame(&stream, kind, []byte(`{"Code":3}`)) // a buffer takes all
	}
	return stream.Bytes()
}

// The frames that are read are the bytes that were sent, and a stream ends cleanly only between two.
func FuzzReadFrame(f *testing.F) {
	f.Add(framesOf(Message, Data, Stderr))
	f.Add(framesOf(Message)[:5])
	f.Add([]byte{byte(Data), 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, sent []byte) {
		var again bytes.Buffer
		for stream := bytes.NewReader(sent); ; {
			kind, body, err := ReadFrame(stream)
			if err != nil {
				if !bytes.HasPrefix(sent, again.Bytes()) || errors.Is(err, io.EOF) != (again.Len() == len(sent)) {
					t.Fatalf("%q was read as %q and %v", sent, again.Bytes(), err)
				}
				return
			}
			if err := WriteFrame(&again, kind, body); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// A conversation gives the data that came before its first other frame, and looks whole only if that is the end.
func FuzzConn(f *testing.F) {
	for _, last := range []Kind{end, failure, Data, Message, 77} {
		f.Add(framesOf(Data, last, Data, end))
	}
	f.Add(framesOf(Data, end)[:20])
	f.Fuzz(func(t *testing.T, sent []byte) {
		var want []byte
		stream := bytes.NewReader(sent)
		kind, body, cut := ReadFrame(stream)
		for ; cut == nil && kind == Data; kind, body, cut = ReadFrame(stream) {
			want = append(want, body...)
		}
		in, incoming := net.Pipe()
		c := &Conn{in: in}
		go c.receive(bytes.NewReader(sent), incoming, incoming)
		if got, err := io.ReadAll(c); !bytes.Equal(got, want) || (err == nil) != (cut == nil && kind == end) {
			t.Fatalf("%q was read as %q and %v", sent, got, err)
		}
	})
}
