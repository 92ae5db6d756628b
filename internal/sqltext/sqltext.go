package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// A Statement is one statement of a script.
type Statement struct {
	Text string
	// Line is where it starts in the script.
	Line int
	// Data holds the lines that follow a COPY … FROM stdin, and is nil for any
	// other statement.
	Data []byte
}

// Split cuts a script at the semicolons that end statements. It drops the
// \restrict lines with which pg_dump wraps its output.
func Split(script string) []Statement {
	var statements []Statement
	for line, rest := 1, script; rest != ""; {
		size := len(next(rest).text)
		switch {
		case next(rest).kind == blank, rest[0] == ';':
		case strings.HasPrefix(rest, `\restrict `), strings.HasPrefix(rest, `\unrestrict `):
			size = span(rest, 0, notNewline)
		default:
			size = statementEnd(rest)
			statement := Statement{Text: rest[:size], Line: line}
			if copiesIn(statement.Text) {
				statement.Data, size = copyData(rest, size)
			}
			statements = append(statements, statement)
		}
		line, rest = line+strings.Count(rest[:size], "\n"), rest[size:]
	}
	return statements
}

func statementEnd(sql string) (size int) {
	parentheses, blocks, before := 0, 0, ""
	for t := range tokens(sql) {
		switch is := strings.EqualFold; {
		case t.kind == word:
			// The body of a function may be BEGIN ATOMIC …; …; END.
			if is(t.text, "atomic") && is(before, "begin") || blocks > 0 && is(t.text, "case") {
				blocks++
			} else if blocks > 0 && is(t.text, "end") {
				blocks--
			}
			before = t.text
		case t.text == "(":
			parentheses++
		case t.text == ")":
			parentheses--
		case t.text == ";" && parentheses <= 0 && blocks == 0:
			return size
		}
		size += len(t.text)
	}
	return size
}

// words lists a statement's words, in lower case.
func words(statement string) (all []string) {
	for t := range tokens(statement) {
		if t.kind == word {
			all = append(all, strings.ToLower(t.text))
		}
	}
	return all
}

func copiesIn(statement string) bool {
	if statement == "" || !strings.EqualFold(next(statement).text, "copy") {
		return false
	}
	all := words(statement)
	from := slices.Index(all, "stdin")
	return from > 0 && all[from-1] == "from"
}

func copyData(script string, from int) (data []byte, end int) {
	start := min(span(script, from, notNewline)+1, len(script))
	end = start
	for line := range strings.Lines(script[start:]) {
		if strings.TrimSpace(line) == `\.` {
			return []byte(script[start:end]), end + len(line)
		}
		end += len(line)
	}
	return []byte(script[start:]), end
}

// Writes reports whether a script may change anything, as far as its text shows.
func Writes(script string) bool {
	return slices.ContainsFunc(Split(script), func(statement Statement) bool {
		words := words(statement.Text)
		if len(words) == 0 || !slices.Contains([]string{"select", "with", "show", "values", "table", "explain"}, words[0]) {
			return true
		}
		return slices.ContainsFunc(words, func(w string) bool {
			return slices.Contains([]string{"insert", "update", "delete", "merge", "into", "nextval", "setval"}, w)
		})
	})
}

// Renumber rewrites a statement to use $1 to $n with no gaps, and returns which
// of the original parameters, counted from 0, each one stands for.
func Renumber(statement string) (string, []int) {
	var out strings.Builder
	var used []int
	for t := range tokens(statement) {
		if t.kind == parameter {
			n, _ := strconv.Atoi(t.text[1:])
			if !slices.Contains(used, n-1) {
				used = append(used, n-1)
			}
			t.text = "$" + strconv.Itoa(slices.Index(used, n-1)+1)
		}
		out.WriteString(t.text)
	}
	return out.String(), used
}

// A Context is what the end of some SQL is in the middle of.
type Context int

// The contexts. Only in the first two can a value be written safely.
const (
	InCode Context = iota
	InString
	Elsewhere
)

// ContextAfter returns the context that follows sql.
func ContextAfter(sql string) Context {
	var last token
	for t := range tokens(sql + "?") {
		last = t
	}
	switch last.kind {
	case symbol:
		return InCode
	case plainString:
		return InString
	default:
		return Elsewhere
	}
}
