package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxHoles bounds the expressions of one template. Each is encoded in the light of all that is before it.
const maxHoles = 1000

// A Template is text with ${{ expressions }} in it.
type Template struct {
	source string
	// literals surround holes, so there is always one more of them.
	literals []string
	holes    []*Expr
	names    []Name
}

// ParseTemplate compiles the expressions in source. Errors are *SyntaxError.
func ParseTemplate(source string) (*Template, error) {
	t := &Template{source: source}
	counted, offset := 0, 0
	for rest := source; ; {
		literal, after, found := strings.Cut(rest, "${{")
		if t.literals = append(t.literals, literal); !found {
			return t, nil
		}
		inner := strings.TrimLeft(after, " \t\n")
		start := len(source) - len(inner)
		counted, offset = start, offset+utf8.RuneCountInString(source[counted:start])
		if len(t.holes) == maxHoles {
			return nil, &SyntaxError{offset, fmt.Sprintf("one text has more than %d templates", maxHoles), "split it, or build the text in one expression"}
		}
		end := closing(inner)
		if end < 0 {
			return nil, &SyntaxError{offset, "${{ is never closed", `end it with }}, or write ${{ "${{" }} for the text itself`}
		}
		hole, err := Compile(strings.TrimSpace(inner[:end]))
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			syntax.Offset += offset
		}
		if err != nil {
			return nil, err
		}
		for _, name := range hole.names {
			t.names = append(t.names, Name{name.Path, offset + name.Offset})
		}
		t.holes, rest = append(t.holes, hole), inner[end+2:]
	}
}

// closing finds the }} that is outside any string or map.
func closing(text string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case depth == 0 && strings.HasPrefix(text[i:], "}}"):
			return i
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return -1
}

func (t *Template) String() string { return t.source }

// Names lists the variables that the template uses.
func (t *Template) Names() []Name { return t.names }

// Literals returns the text around the holes: one piece more than there are holes.
func (t *Template) Literals() []string { return t.literals }

// Fill evaluates the holes.
func (t *Template) Fill(ctx context.Context, scope Scope) ([]Value, error) {
	values := make([]Value, len(t.holes))
	var budget Budget
	for i, hole := range t.holes {
		var err error
		if values[i], err = hole.Eval(ctx, scope); err == nil {
			err = budget.Add(values[i])
		}
		if err != nil {
			return nil, fmt.Errorf("${{ %s }}: %w", hole, err)
		}
	}
	return values, nil
}

// Render fills the holes with what encode makes of each value, given the text
// so far. This is how a value stays a value in a URL or a command.
func (t *Template) Render(ctx context.Context, scope Scope, encode func(before string, value Value) string) (string, error) {
	values, err := t.Fill(ctx, scope)
	if len(values) == 0 {
		return t.literals[0], err
	}
	var text strings.Builder
	text.WriteString(t.literals[0])
	for i, value := range values {
		text.WriteString(encode(text.String(), value))
		text.WriteString(t.literals[i+1])
	}
	return text.String(), nil
}

// Text fills the holes with their values as text.
func (t *Template) Text(ctx context.Context, scope Scope) (string, error) {
	return t.Render(ctx, scope, func(_ string, value Value) string { return Text(value) })
}

// Eval is Text, except that a template which is just one hole keeps its type.
func (t *Template) Eval(ctx context.Context, scope Scope) (Value, error) {
	if len(t.holes) != 1 || t.literals[0]+t.literals[1] != "" {
		text, err := t.Text(ctx, scope)
		return String(text), err
	}
	values, err := t.Fill(ctx, scope)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}
