package dockerfile

import (
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// A few lines that each double a variable could otherwise take all the memory there is.
const (
	maxVariables = 2000
	// maxUses bounds the variables in one word or here-document, and so how deeply they nest.
	maxUses = 2000
	// maxExpansion bounds the bytes that variables may stand for, over a whole build.
	maxExpansion = 16 << 20
)

// variables are NAME=value, each name once, in the order of their first setting.
type variables []string

func (v variables) index(name string) int {
	return slices.IndexFunc(v, func(variable string) bool {
		return len(variable) > len(name) && variable[len(name)] == '=' && strings.HasPrefix(variable, name)
	})
}

func (v variables) get(name string) (value string, set bool) {
	if i := v.index(name); i >= 0 {
		return v[i][len(name)+1:], true
	}
	return "", false
}

// with returns a copy in which more have been set.
func (v variables) with(more ...string) variables {
	v = slices.Clone(v)
	for _, variable := range more {
		name, _, _ := strings.Cut(variable, "=")
		if i := v.index(name); i >= 0 {
			v[i] = variable
		} else {
			v = append(v, variable)
		}
	}
	return v
}

// An expansion gives the lexer the variables for one text, for as long as there is room.
type expansion struct {
	variables
	text string
	// size is at least what the text has grown to.
	size, room int
}

func (e *expansion) Keys() []string { return nil }

func (e *expansion) Get(name string) (string, bool) {
	value, set := e.get(name)
	used := func(how string) bool { return strings.Contains(e.text, "${"+name+how) }
	switch {
	case value == "" || e.size > e.room:
	case used("//"): // which can put all the rest at each character
		e.size = (e.size + len(value)) * (len(value) + 1)
	case used("/") || used("#") || used("%"): // matching takes as long as the product of the two
		e.size += len(value) * (1 + len(e.text)/64)
	default:
		e.size += len(value)
	}
	if e.size > e.room {
		return "", false
	}
	return value, set
}

// lex has one of the lexer's methods replace the variables in a text.
func lex[T any](b *build, text string, with variables, process func(string, shell.EnvGetter) (T, error)) (none T, _ error) {
	if strings.Count(text, "$") > maxUses {
		return none, fault("one word or here-document has more than %d of $; make a file of it", maxUses)
	}
	e := &expansion{with, text, len(text), maxExpansion - b.expanded}
	result, err := process(text, e)
	if b.expanded += e.size; b.expanded > maxExpansion {
		return none, fault("the variables could expand past %d MiB in all; keep large values in files", maxExpansion>>20)
	}
	if err != nil {
		return none, fault("%v", err)
	}
	return result, nil
}

func (b *build) expand(word string, with variables) (string, error) {
	return b.expandBy(shell.NewLex(b.escape), word, with)
}

func (b *build) expandBy(lexer *shell.Lex, text string, with variables) (string, error) {
	return lex(b, text, with, func(text string, env shell.EnvGetter) (string, error) {
		text, _, err := lexer.ProcessWord(text, env)
		return text, err
	})
}

// fillIn replaces the variables in a command's words.
func (s *stage) fillIn(command instructions.Command) (err error) {
	if words, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		err = words.Expand(func(word string) (string, error) { return s.expand(word, s.variables) })
	}
	if texts, ok := command.(instructions.SupportsSingleWordExpansionRaw); ok && err == nil {
		lexer := shell.NewLex('\\')
		lexer.SkipProcessQuotes = true
		err = texts.ExpandRaw(func(text string) (string, error) { return s.expandBy(lexer, text, s.variables) })
	}
	if err != nil {
		return fault("%v", err)
	}
	return nil
}

// assign sets a variable.
func assign(into *variables, name, value string) error {
	if *into = into.with(name + "=" + value); len(*into) > maxVariables {
		return fault("there are more than %d variables; keep some in a file", maxVariables)
	}
	return nil
}

// declare carries out an ARG.
func (b *build) declare(args []instructions.KeyValuePairOptional, into *variables) (err error) {
	for _, arg := range args {
		value, set := b.given.get(arg.Key)
		if !set && arg.Value != nil {
			value, err = b.expand(*arg.Value, *into)
		} else if !set {
			if value, set = b.global.get(arg.Key); !set {
				continue
			}
		}
		if err == nil {
			err = assign(into, arg.Key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
