package sqltext

import (
	"slices"
	"strings"
)

func (t token) isString() bool { return t.kind == plainString || t.kind == quoted && t.text[0] != '"' }

// MaskStrings puts mask in the place of what each string literal holds.
func MaskStrings(sql, mask string) string {
	var out strings.Builder
	for t := range tokens(sql) {
		if t.isString() {
			t.text = "'" + mask + "'"
		}
		out.WriteString(t.text)
	}
	return out.String()
}

// Shape is the same for statements that differ only in their strings and numbers.
func Shape(sql string) string {
	return strings.Map(func(c rune) rune {
		if '0' <= c && c <= '9' {
			return -1
		}
		return c
	}, MaskStrings(sql, ""))
}

// A Lock is one that a LOCK statement asks for, named as in pg_locks.
type Lock struct{ Table, Mode string }

// Locks lists what a script's LOCK statements ask for.
func Locks(script string) (locks []Lock) {
	if !strings.Contains(strings.ToLower(script), "lock") {
		return nil
	}
	for _, statement := range Split(script) {
		if words := words(statement.Text); len(words) > 0 && words[0] == "lock" {
			locks = append(locks, lockStatement(statement.Text)...)
		}
	}
	return locks
}

func lockStatement(statement string) (locks []Lock) {
	tables, mode, inMode := []string{""}, "", false
	for t := range tokens(statement) {
		switch text, last := strings.ToLower(t.text), &tables[len(tables)-1]; {
		case t.kind == word && text == "in":
			inMode = true
		case t.kind == word && (text == "nowait" || inMode && text == "mode" || *last == "" && (text == "table" || text == "only")):
		case t.kind == word && inMode:
			mode += strings.ToUpper(text[:1]) + text[1:]
		case t.kind == word && text == "lock" && len(tables) == 1 && *last == "":
		case t.kind == word, text == ".":
			*last += text
		case t.kind == quoted:
			*last += strings.ReplaceAll(strings.Trim(t.text, `"`), `""`, `"`)
		case text == ",":
			tables = append(tables, "")
		}
	}
	if mode == "" {
		mode = "AccessExclusive"
	}
	if slices.Contains([]string{"AccessShare", "RowShare", "RowExclusive"}, mode) {
		return nil // these keep no writer out
	}
	for _, table := range tables {
		locks = append(locks, Lock{strings.TrimPrefix(table, "public."), mode + "Lock"})
	}
	return locks
}

// Start returns a statement without the comments and space before it.
func Start(statement string) string {
	for t := range tokens(statement) {
		if t.kind != blank {
			break
		}
		statement = statement[len(t.text):]
	}
	return statement
}

// Same reports whether two scripts differ at most in comments and space.
func Same(a, b string) bool {
	meaning := func(sql string) []token {
		return slices.DeleteFunc(slices.Collect(tokens(sql)), func(t token) bool { return t.kind == blank })
	}
	return slices.Equal(meaning(a), meaning(b))
}
