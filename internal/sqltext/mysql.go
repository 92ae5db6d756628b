package sqltext

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A Dialect is a server's way of quoting and commenting. The package's plain
// functions are those of Postgres.
type Dialect string

// The dialects.
const (
	Postgres Dialect = ""
	MySQL    Dialect = "mysql"
)

func mysqlTokens(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for sql != "" {
			t := nextMySQL(sql)
			if sql = sql[len(t.text):]; !yield(t) {
				return
			}
		}
	}
}

func notNewline(c byte) bool { return c != '\n' }

// nextMySQL takes what is inside /*! … */ for code, as the server does.
func nextMySQL(sql string) token {
	take := func(k kind, end int) token { return token{k, sql[:min(end, len(sql))]} }
	switch c := sql[0]; {
	case strings.IndexByte(" \t\r\n\f\v", c) >= 0:
		return take(blank, 1)
	case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
		return take(blank, span(sql, 0, notNewline))
	case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!") && !strings.HasPrefix(sql, "/*M!999999"):
		return take(symbol, span(sql, strings.IndexByte(sql, '!')+1, isDigit))
	case strings.HasPrefix(sql, "/*"):
		body, _, _ := strings.Cut(sql[2:], "*/")
		return blockComment(sql, len(body)+4)
	case c == '\'':
		return take(plainString, quoteEnd(sql, 0, true))
	case c == '"', c == '`':
		return take(quoted, quoteEnd(sql, 0, c == '"'))
	case c == '?':
		return take(parameter, 1)
	case c == '$' && len(sql) > 1 && isDigit(sql[1]):
		return take(parameter, span(sql, 1, isDigit))
	case isLetter(c), isDigit(c):
		end := span(sql, 0, func(c byte) bool { return isLetter(c) || isDigit(c) })
		// A name may hold a $, but END$$ is a word and a delimiter.
		for end+1 < len(sql) && sql[end] == '$' && (isLetter(sql[end+1]) || isDigit(sql[end+1])) {
			end = span(sql, end+1, func(c byte) bool { return isLetter(c) || isDigit(c) })
		}
		return take(word, end)
	}
	return take(symbol, 1)
}

// Split cuts a script into statements. In MySQL it honours DELIMITER lines, and
// without one it cuts a routine's body too: only the server knows where that ends.
func (d Dialect) Split(script string) []Statement {
	if d == Postgres {
		return Split(script)
	}
	var statements []Statement
	for line, rest, delimiter := 1, script, ";"; rest != ""; {
		first := nextMySQL(rest)
		size := len(first.text)
		switch {
		case strings.HasPrefix(rest, delimiter):
			size = len(delimiter)
		case first.kind == blank:
		case strings.EqualFold(first.text, "delimiter") && len(strings.Fields(rest[:span(rest, 0, notNewline)])) > 1:
			size = span(rest, 0, notNewline)
			delimiter = strings.Fields(rest[:size])[1]
		default:
			for size < len(rest) && !strings.HasPrefix(rest[size:], delimiter) {
				size += len(nextMySQL(rest[size:]).text)
			}
			statements = append(statements, Statement{Text: rest[:size], Line: line})
		}
		line, rest = line+strings.Count(rest[:size], "\n"), rest[size:]
	}
	return statements
}

// MySQLWords returns at most limit of a statement's first words: bare ones in lower
// case, and quoted names as they are spelt, after a backtick. A dot is a word too.
func MySQLWords(statement string, limit int) (words []string) {
	for t := range mysqlTokens(statement) {
		switch {
		case len(words) == limit:
			return words
		case t.kind == word, t.text == ".":
			words = append(words, strings.ToLower(t.text))
		case t.kind == quoted:
			quote := t.text[:1]
			words = append(words, "`"+strings.ReplaceAll(strings.TrimSuffix(t.text[1:], quote), quote+quote, quote))
		}
	}
	return words
}

// MySQLStrings returns what the single-quoted strings of some SQL hold.
func MySQLStrings(sql string) (texts []string) {
	unescape := strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	for t := range mysqlTokens(sql) {
		if t.kind == plainString {
			texts = append(texts, unescape.Replace(strings.TrimSuffix(t.text[1:], "'")))
		}
	}
	return texts
}

// Writes reports whether a script may change anything, as far as its text shows.
func (d Dialect) Writes(script string) bool {
	if d == Postgres {
		return Writes(script)
	}
	return slices.ContainsFunc(d.Split(script), func(statement Statement) bool {
		words := MySQLWords(statement.Text, -1)
		if len(words) > 0 && slices.Contains([]string{"show", "describe", "desc"}, words[0]) {
			return false
		}
		return len(words) == 0 || !slices.Contains([]string{"select", "with", "values", "table", "explain"}, words[0]) ||
			slices.ContainsFunc(words, func(w string) bool {
				return slices.Contains([]string{"update", "delete", "into", "nextval", "setval"}, w)
			})
	})
}

// BindMySQL replaces each parameter, $N or else the next ?, with what value
// returns for its number, counted from 0. inList says that it follows IN (.
func BindMySQL(script string, value func(n int, inList bool) string) string {
	var out strings.Builder
	marks, before := 0, [2]string{}
	for t := range mysqlTokens(script) {
		text := t.text
		if t.kind == parameter {
			n, err := strconv.Atoi(t.text[1:])
			if err != nil {
				marks++
				n = marks
			}
			text = value(n-1, strings.EqualFold(before[0], "in") && before[1] == "(")
		}
		if out.WriteString(text); t.kind != blank {
			before = [2]string{before[1], t.text}
		}
	}
	return out.String()
}

// Parameters lists the parameters that a script uses, counted from 0.
func (d Dialect) Parameters(script string) (used []int) {
	if d == Postgres {
		_, used = Renumber(script)
		return used
	}
	BindMySQL(script, func(n int, _ bool) string {
		if !slices.Contains(used, n) {
			used = append(used, n)
		}
		return ""
	})
	return used
}

// ContextAfter returns the context that follows sql.
func (d Dialect) ContextAfter(sql string) Context {
	if d == Postgres {
		return ContextAfter(sql)
	}
	var last token
	for t := range mysqlTokens(sql + " ?") { // the space makes a comment of --, as one before a value would
		last = t
	}
	switch escaping := (len(sql)-len(strings.TrimRight(sql, `\`)))%2 == 1; {
	case last.kind == parameter:
		return InCode
	case last.kind == plainString && !escaping:
		return InString
	default:
		return Elsewhere
	}
}

// MaskStrings puts mask in the place of what each string literal holds.
func (d Dialect) MaskStrings(sql, mask string) string {
	if d == Postgres {
		return MaskStrings(sql, mask)
	}
	var out strings.Builder
	for t := range mysqlTokens(sql) {
		if t.kind == plainString || t.text[0] == '"' || strings.HasPrefix(t.text, "0x") {
			t.text = "'" + mask + "'"
		}
		out.WriteString(t.text)
	}
	return out.String()
}

// Same reports whether two scripts differ at most in comments and space.
func (d Dialect) Same(a, b string) bool {
	if d == Postgres {
		return Same(a, b)
	}
	meaning := func(sql string) []token {
		return slices.DeleteFunc(slices.Collect(mysqlTokens(sql)), func(t token) bool { return t.kind == blank })
	}
	return slices.Equal(meaning(a), meaning(b))
}
