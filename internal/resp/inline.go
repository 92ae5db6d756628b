package resp

import (
	"fmt"
	"strconv"
	"strings"
)

const blanks = " \t\r\n\v\f"

// words splits an inline command as Redis does. A quote may open anywhere in a word, and must close it.
func words(line string) (command []string, err error) {
	if strings.Contains(line, "\x00") { // Redis never finds the end of such a line
		return nil, fmt.Errorf("%w: an inline command holds a zero byte", ErrProtocol)
	}
	for {
		if line = strings.TrimLeft(line, blanks); line == "" {
			return command, nil
		}
		end := strings.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(command, line), nil
		}
		word := line[:end]
		if line = line[end:]; line[0] == '"' || line[0] == '\'' {
			quoted, rest, closed := unquote(line)
			if !closed || rest != "" && !strings.Contains(blanks, rest[:1]) {
				return nil, fmt.Errorf("%w: an inline command has unbalanced quotes", ErrProtocol)
			}
			word, line = word+quoted, rest
		}
		command = append(command, word)
	}
}

// unquote reads from the quote that opens text to the one that closes it.
func unquote(text string) (inside, rest string, closed bool) {
	var out []byte
	for quote, i := text[0], 1; i < len(text); i++ {
		c := text[i]
		if c == quote {
			return string(out), text[i+1:], true
		}
		if c == '\\' && i+1 < len(text) && (quote == '"' || text[i+1] == quote) {
			i++
			c = text[i]
			if known := strings.IndexByte("nrtba", c); known >= 0 {
				c = "\n\r\t\b\a"[known]
			} else if c == 'x' && i+2 < len(text) {
				if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
					c, i = byte(code), i+2
				}
			}
		}
		out = append(out, c)
	}
	return "", "", false
}
