// Package sqltext reads just enough of PostgreSQL's syntax to split a script
// into statements and to tell code from strings and comments.
package sqltext

import (
	"iter"
	"strings"
)

type kind int

const (
	blank kind = iota // white space or a comment
	word
	parameter
	plainString
	quoted // any other quoting: names, E'' strings, dollar quotes
	symbol
	unclosed // a comment that never ends
)

type token struct {
	kind kind
	text string
}

func tokens(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for sql != "" {
			t := next(sql)
			if sql = sql[len(t.text):]; !yield(t) {
				return
			}
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return c == '_' || c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' }

func span(sql string, from int, belongs func(byte) bool) int {
	for from < len(sql) && belongs(sql[from]) {
		from++
	}
	return from
}

// next returns the first token. One that is never closed runs to the end, and
// is the server's to complain about.
func next(sql string) token {
	take := func(k kind, end int) token { return token{k, sql[:min(end, len(sql))]} }
	switch c := sql[0]; {
	case strings.IndexByte(" \t\r\n\f", c) >= 0:
		return take(blank, 1)
	case strings.HasPrefix(sql, "--"):
		return take(blank, span(sql, 0, func(c byte) bool { return c != '\n' && c != '\r' }))
	case strings.HasPrefix(sql, "/*"):
		return blockComment(sql, commentEnd(sql))
	case c == '\'':
		return take(plainString, quoteEnd(sql, 0, false))
	case c == '"':
		return take(quoted, quoteEnd(sql, 0, false))
	case c|0x20 == 'e' && strings.HasPrefix(sql[1:], "'"):
		return take(quoted, quoteEnd(sql, 1, true))
	case isLetter(c):
		return take(word, span(sql, 0, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }))
	case c == '$' && len(sql) > 1 && isDigit(sql[1]):
		return take(parameter, span(sql, 1, isDigit))
	case c == '$':
		end := span(sql, 1, func(c byte) bool { return isLetter(c) || isDigit(c) })
		if end == len(sql) || sql[end] != '$' {
			break
		}
		tag := sql[:end+1]
		body, _, _ := strings.Cut(sql[len(tag):], tag)
		return take(quoted, len(body)+2*len(tag))
	}
	return take(symbol, 1)
}

// blockComment is no blank if it lacks its end: the statements after it would be dropped in silence.
func blockComment(sql string, end int) token {
	if end > len(sql) {
		return token{unclosed, sql}
	}
	return token{blank, sql[:end]}
}

func commentEnd(sql string) int {
	depth := 0
	for i := 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql) + 1
}

func quoteEnd(sql string, open int, backslashes bool) int {
	for i := open + 1; i < len(sql); i++ {
		switch {
		case backslashes && sql[i] == '\\', sql[i] == sql[open] && i+1 < len(sql) && sql[i+1] == sql[open]:
			i++
		case sql[i] == sql[open]:
			return i + 1
		}
	}
	return len(sql)
}
