package browser

import (
	"bufio"
	"bytes"
	"fmt"
	"testing"
)

// FuzzPipe holds that nothing which a page can put in a message changes whom it
// is for, or spoils the next, whether or not it is too long to be read.
func FuzzPipe(f *testing.F) {
	for _, seed := range []string{"", "\x00", `","sessionId":"OTHER"}` + "\x00", `{"id":9,`, "\xff\xed\xa0\x80", string(make([]byte, 300))} {
		f.Add(seed, uint8(0), uint8(0))
		f.Add(seed, uint8(7), uint8(200))
	}
	f.Fuzz(func(t *testing.T, text string, id, room uint8) {
		front := `{"method":"Runtime.consoleAPICalled","params"`
		if id > 0 {
			front = fmt.Sprintf(`{"id":%d,"result"`, id)
		}
		value := fmt.Sprintf(`{"id":1,"sessionId":%s}`, encode(text))
		sent, limit := front+":"+value+`,"sessionId":"A1"}`+"\x00", 40+int(room)
		pipe := bufio.NewReaderSize(bytes.NewBufferString(sent+`{"id":300,"result":{}}`+"\x00"+text), 16)
		m, err := readMessage(pipe, limit)
		if err != nil || m.ID != int64(id) || m.Session != "A1" || m.tooLong != (len(sent) > limit) {
			t.Fatalf("%q is %+v, %v", sent, m, err)
		}
		if held := string(m.Params) + string(m.Result); held != map[bool]string{false: value}[m.tooLong] {
			t.Fatalf("%q holds %q", sent, held)
		}
		if next, err := readMessage(pipe, limit); err != nil || next.ID != 300 {
			t.Fatalf("the next is %+v, %v", next, err)
		}
		// The text itself is no message, or one within the limit.
		if m, err := readMessage(pipe, limit); err == nil && len(m.Params)+len(m.Result) > limit {
			t.Fatalf("%q is %+v", text, m)
		}
	})
}
