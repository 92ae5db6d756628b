package worker

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

// A greeting is one line that fits the reader's buffer, and what follows it is left for the task.
func FuzzGreet(f *testing.F) {
	for _, answer := range []string{`{"pod user": "uid 1000"}` + "\nrest", "null\n", "sh: proofrig: not found\n", "{" + strings.Repeat(" ", 200) + "}\n", "{}"} {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		const buffer = 128
		from := bufio.NewReaderSize(strings.NewReader(answer), buffer)
		facts, err := Greet(from, io.Discard, Verify)
		if err != nil {
			return
		}
		line, after, ended := strings.Cut(answer, "\n")
		if rest, _ := io.ReadAll(from); facts == nil || !ended || len(line) >= buffer || string(rest) != after {
			t.Errorf("%q gave %v, and left %q", answer, facts, rest)
		}
	})
}
