package resp

import (
	"bufio"
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"proofrig/internal/expr"
)

func TestRead(t *testing.T) {
	for message, want := range map[string]string{
		"+OK|": `"OK"`, ":-9007199254740993|": "-9007199254740993", ",1.50|": "1.50", ",inf|": `"inf"`, "#t|": "true", "_|": "null", "$-1|": "null",
		"$0||": `""`, "=7|txt:a:b|": `"a:b"`, "*2|:1|-ERR inner|": `[1,"ERR inner"]`, "%1|+a|~1|:2|": `{"a":[2]}`, "-ERR no|": "ERR no",
		"$?|;2|ab|;1|c|;0|": `"abc"`, "*?|:+1|%?|+a|~?|.|.|.|": `[1,{"a":[]}]`, "%?|+a|.|": "no value", "$?|;99999999999|": "over 32 MiB", "#x|": "not the Redis",
		"$1|ab|": "longer than it says", "$99999999999|": "not the Redis", "?|": "not the Redis", strings.Repeat("*1|", 99): "not the Redis",
	} {
		value, err := Read(bufio.NewReader(strings.NewReader(strings.ReplaceAll(message, "|", "\r\n"))))
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && expr.JSON(value) != want {
			t.Errorf("%s: got %v, %v", message, value, err)
		}
	}
}

func TestAttributesHideNoTypeAndNoError(t *testing.T) {
	const attribute = "|1 +k *1 -v "
	input := bufio.NewReader(strings.NewReader(strings.ReplaceAll(attribute+">1 +a "+attribute+"-ERR*no *2 +ERR "+attribute+"-ERR ", " ", "\r\n")))
	if message, err := ReadMessage(input); err != nil || !message.Pushed {
		t.Errorf("a push is %+v, %v", message, err)
	}
	if _, err := ReadMessage(input); !errors.Is(err, Refusal("ERR*no")) {
		t.Errorf("an error is %v", err)
	}
	if message, err := ReadMessage(input); err != nil || !maps.Equal(message.Refusals, map[int]Refusal{1: "ERR"}) {
		t.Errorf("a list is %+v, %v", message, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"*2|$3|GET|$1|a|PING|", "%1|+a|~1|,1e5|", "$?|;1|a|;0|", "*?|:1|.|", "*33554432|", `set "a\x41\n" 'b\'c'|`,
	} {
		f.Add([]byte(strings.ReplaceAll(seed, "|", "\r\n")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// A message ends at the same byte whatever follows it, or the next would be misread.
		rest := bytes.NewReader(data)
		input := bufio.NewReader(rest)
		if value, err := Read(input); err == nil {
			input = bufio.NewReader(strings.NewReader(string(data[:len(data)-rest.Len()-input.Buffered()]) + "+next\r\n"))
			again, err := Read(input)
			if next, _ := Read(input); err != nil || expr.JSON(again) != expr.JSON(value) || next != expr.String("next") {
				t.Errorf("%v came back as %v, %v, and then %v", value, again, err, next)
			}
		}
		if command, err := ReadCommand(bufio.NewReader(bytes.NewReader(data))); err == nil {
			if again, err := ReadCommand(bufio.NewReader(bytes.NewReader(Encode(command)))); err != nil || !slices.Equal(again, command) {
				t.Errorf("%q came back as %q, %v", command, again, err)
			}
		}
	})
}
