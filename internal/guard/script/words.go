package script

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// kept marks a word that quotes keep even when it is empty.
const kept = "\ue004"

// words splits a line at its marks.
func words(line string) (all []string) {
	for word := range strings.SplitSeq(line, split) {
		if word != "" {
			all = append(all, strings.ReplaceAll(word, kept, ""))
		}
	}
	return all
}

// product joins each start with each end.
func (s *shell) product(starts, ends []string) (all []string) {
	if len(starts)*len(ends) > maxValues*maxValues {
		s.fail(errTooComplex)
	}
	for _, start := range starts {
		for _, end := range ends {
			if s.text += len(start)/16 + len(end); s.text > maxText || len(start) > 2*maxLength || s.err != nil {
				s.fail(errTooComplex)
				return []string{Unknown}
			}
			all = append(all, start+end)
		}
	}
	return all
}

// fields lists every word that some words may become.
func (s *shell) fields(list ...*syntax.Word) (all []string) {
	for _, word := range list {
		for _, line := range s.expand(word) {
			all = append(all, words(line)...)
		}
	}
	return all
}

// values lists what a word may be where it is not split, as in an assignment.
func (s *shell) values(word *syntax.Word) []string {
	if word == nil {
		return []string{""}
	}
	values := s.parts(s.tilde(word.Parts), false)
	for i, value := range values {
		values[i] = strings.ReplaceAll(value, kept, "")
	}
	return values
}

// expand lists what a word may be, with marks where it splits.
func (s *shell) expand(word *syntax.Word) []string {
	if word == nil {
		return []string{""}
	}
	if cost := braceCost(word); cost > 0 && !s.spend(cost) {
		return []string{Unknown}
	}
	braced := &syntax.Word{Parts: slices.Clone(word.Parts)}
	if !syntax.SplitBraces(braced) {
		return s.parts(s.tilde(word.Parts), true)
	}
	lines := []string{""}
	for _, parts := range s.unbrace(braced.Parts) {
		lines = s.product(lines, s.product(s.parts(s.tilde(parts), true), []string{split}))
	}
	return lines
}

// braceCost bounds the memory that SplitBraces takes: for each open brace, it may copy all that follows.
func braceCost(word *syntax.Word) int {
	opened, pieces := 0, len(word.Parts)
	for _, part := range word.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			opened, pieces = opened+strings.Count(literal.Value, "{"), pieces+len(literal.Value)
		}
	}
	return 16 * opened * pieces
}

// unbrace expands {a,b}. Of a long sequence, its two ends stand for all.
func (s *shell) unbrace(parts []syntax.WordPart) (all [][]syntax.WordPart) {
	i := slices.IndexFunc(parts, func(part syntax.WordPart) bool {
		_, isBrace := part.(*syntax.BraceExp)
		return isBrace
	})
	if i < 0 {
		return [][]syntax.WordPart{parts}
	}
	for _, choice := range parts[i].(*syntax.BraceExp).Elems {
		if s.spend(16 * len(parts)) {
			all = append(all, s.unbrace(slices.Concat(parts[:i], choice.Parts, parts[i+1:]))...)
		}
	}
	return all
}

// tilde expands a ~ at the start of a word, or of the value in a word such as of=~/x.
func (s *shell) tilde(parts []syntax.WordPart) []syntax.WordPart {
	if len(parts) == 0 {
		return parts
	}
	literal, ok := parts[0].(*syntax.Lit)
	if !ok {
		return parts
	}
	before, name, found := strings.Cut(literal.Value, "~")
	if !found || before != "" && (!strings.HasSuffix(before, "=") || before[0] == '-') {
		return parts
	}
	user, _, _ := strings.Cut(name, "/")
	var folder syntax.WordPart = &syntax.SglQuoted{Value: path.Join("/home", user)}
	if variable, known := map[string]string{"": "HOME", "+": "PWD", "-": "OLDPWD", path.Base(s.place.Home): "HOME"}[user]; known {
		folder = &syntax.DblQuoted{Parts: []syntax.WordPart{&syntax.ParamExp{Param: &syntax.Lit{Value: variable}}}}
	}
	return slices.Concat([]syntax.WordPart{&syntax.Lit{Value: before}, folder, &syntax.Lit{Value: name[len(user):]}}, parts[1:])
}

func (s *shell) parts(parts []syntax.WordPart, splits bool) []string {
	all := []string{""}
	for _, part := range parts {
		var values []string
		switch part := part.(type) {
		case *syntax.Lit:
			values = []string{unescape(part.Value, "")}
		case *syntax.SglQuoted:
			values = []string{kept + part.Value}
			if part.Dollar {
				values[0] = kept + escapes(part.Value)
			}
		case *syntax.DblQuoted:
			values = s.product([]string{kept}, s.quoted(part.Parts, "$`\"\\\n"))
		default:
			for _, value := range s.substitute(part) {
				if splits {
					value = strings.NewReplacer(" ", split, "\t", split, "\n", split).Replace(value)
				}
				values = append(values, value)
			}
		}
		all = s.product(all, values)
	}
	return all
}

// quoted expands text in which a backslash escapes only the special characters.
func (s *shell) quoted(parts []syntax.WordPart, special string) []string {
	all := []string{""}
	for _, part := range parts {
		if literal, ok := part.(*syntax.Lit); ok {
			all = s.product(all, []string{unescape(literal.Value, special)})
		} else {
			all = s.product(all, s.substitute(part))
		}
	}
	return all
}

func (s *shell) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return r.Hdoc.Lit()
	}
	return strings.Join(s.quoted(r.Hdoc.Parts, "$`\\\n"), "\n")
}

// unescape drops the backslashes before special characters, or before all if none is named.
func unescape(text, special string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			if i++; text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// escapes reads \n, \x41 and their kin.
func escapes(text string) string {
	// With no configuration of its own, Format would use one that all goroutines share.
	plain, _, err := expand.Format(new(expand.Config), text, nil)
	if err != nil || marks(plain) > marks(text) {
		return Unknown
	}
	return strings.ReplaceAll(plain, "\x00", "\n")
}

func marks(text string) (n int) {
	for _, c := range text {
		if isMark(c) {
			n++
		}
	}
	return n
}

func (s *shell) substitute(part syntax.WordPart) []string {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return s.parameter(part)
	case *syntax.CmdSubst:
		return []string{strings.TrimRight(s.clone().statements(part.Stmts, ""), "\n")}
	case *syntax.ProcSubst:
		name := fmt.Sprint("/dev/fd/", 60+s.steps)
		input := ""
		if part.Op == syntax.CmdOut {
			input = Unknown
		}
		s.files[name] = s.clone().statements(part.Stmts, input)
		return []string{name}
	case *syntax.ArithmExp:
		s.inside(part)
		return []string{"0"}
	case *syntax.ExtGlob:
		return []string{"*"}
	default:
		s.inside(part)
		return []string{Unknown}
	}
}

func (s *shell) positional() []string {
	if len(s.args) == 0 {
		return []string{Unknown}
	}
	return s.args[1:]
}

func (s *shell) variable(name string) []string {
	if n, err := strconv.Atoi(name); err == nil && n < len(s.args) {
		return s.args[n : n+1]
	}
	switch {
	case name == "@" || name == "*":
		return []string{strings.Join(s.positional(), split)}
	case len(s.vars[name]) > 0:
		return s.vars[name]
	case name == "PWD":
		return s.dirs
	default:
		return []string{Unknown}
	}
}

func (s *shell) parameter(p *syntax.ParamExp) []string {
	if p.Slice != nil {
		// The parser's own walk leaves out a slice.
		for _, bound := range []syntax.ArithmExpr{p.Slice.Offset, p.Slice.Length} {
			if bound != nil {
				s.inside(bound)
			}
		}
		return []string{Unknown}
	}
	if p.Param == nil || p.Excl || p.Length || p.Repl != nil || p.Index != nil && !isAll(p.Index) {
		s.inside(p)
		return []string{Unknown}
	}
	values := s.variable(p.Param.Value)
	if p.Exp == nil {
		return values
	}
	operand := s.values(p.Exp.Word)
	switch p.Exp.Op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return values
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if slices.Contains(values, Unknown) || slices.Contains(values, "") {
			return union(values, operand)
		}
		return values
	case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
		return union([]string{""}, operand)
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		// To drop an extension leaves a file in its folder.
		if strings.HasPrefix(operand[0], ".") && !strings.Contains(operand[0], "/") {
			return union(nil, withoutExtension(values))
		}
	}
	return []string{Unknown}
}

func withoutExtension(names []string) (all []string) {
	for _, name := range names {
		all = append(all, strings.TrimSuffix(name, path.Ext(name)))
	}
	return all
}

func isAll(index syntax.ArithmExpr) bool {
	word, ok := index.(*syntax.Word)
	return ok && (word.Lit() == "@" || word.Lit() == "*")
}
