package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"proofrig/internal/spec"
)

func (s *shell) statements(list []*syntax.Stmt, input string) string {
	var out strings.Builder
	for _, statement := range list {
		out.WriteString(s.statement(statement, input))
	}
	return out.String()
}

func (s *shell) statement(statement *syntax.Stmt, input string) string {
	if statement == nil || !s.spend(0) {
		return Unknown
	}
	if statement.Background {
		s = s.clone()
		s.forked = true
	}
	var targets []string
	for _, r := range statement.Redirs {
		input, targets = s.redirect(r, input, targets)
	}
	out := input // as in $(<file)
	if statement.Cmd != nil {
		out = s.command(statement.Cmd, input)
	}
	// A program that passes its input on makes no text of its own, and a loop may repeat it.
	if s.text += len(out); s.text > maxText {
		s.fail(errTooComplex)
		return Unknown
	}
	for _, target := range targets {
		if s.spend(len(s.files[target]) + len(out)) {
			s.files[target] += out
		}
	}
	return out
}

// redirect returns the input and the files of output that a redirection leaves.
func (s *shell) redirect(r *syntax.Redirect, input string, targets []string) (string, []string) {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return s.document(r), targets
	case syntax.WordHdoc:
		return strings.Join(s.values(r.Word), "\n") + "\n", targets
	}
	for _, name := range s.fields(r.Word) {
		switch {
		case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(name, "0123456789-") == "":
		case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
			s.touch(Read, false, name)
			input, _ = s.content(name)
		default:
			s.touch(Write, false, name)
			targets = append(targets, s.key(name))
		}
	}
	return input, targets
}

func (s *shell) command(command syntax.Command, input string) string {
	switch c := command.(type) {
	case *syntax.CallExpr:
		return s.call(c, input)
	case *syntax.BinaryCmd:
		return s.binary(c, input)
	case *syntax.Subshell:
		return s.clone().statements(c.Stmts, input)
	case *syntax.Block:
		return s.statements(c.Stmts, input)
	case *syntax.IfClause:
		return s.conditional(c, input)
	case *syntax.WhileClause:
		return s.statements(c.Cond, input) + s.perhaps(func(s *shell) string { return s.statements(c.Do, input) })
	case *syntax.ForClause:
		return s.loop(c, input)
	case *syntax.CaseClause:
		s.inside(c.Word)
		out := ""
		for _, item := range c.Items {
			for _, pattern := range item.Patterns {
				s.inside(pattern)
			}
			out += s.perhaps(func(s *shell) string { return s.statements(item.Stmts, input) })
		}
		return out
	case *syntax.FuncDecl:
		if c.Name != nil {
			s.define(c.Name.Value, c.Body)
		}
		return ""
	case *syntax.DeclClause:
		s.assign(c.Args)
		return ""
	case *syntax.TimeClause:
		return s.statement(c.Stmt, input)
	default:
		s.inside(c)
		return Unknown
	}
}

// inside follows the commands within something whose own value does not matter.
func (s *shell) inside(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		statement, isStatement := node.(*syntax.Stmt)
		if isStatement {
			s.clone().statement(statement, "")
		}
		return !isStatement && s.spend(0)
	})
}

func (s *shell) binary(c *syntax.BinaryCmd, input string) string {
	switch c.Op {
	case syntax.AndStmt:
		// In a && cd b, what follows is written for b.
		out, dirs := s.statement(c.X, input), s.dirs
		out += s.perhaps(func(s *shell) string {
			defer func() { dirs = s.dirs }()
			s.astray = ""
			return s.statement(c.Y, input)
		})
		s.dirs = dirs
		return out
	case syntax.OrStmt:
		astray := s.astray
		out := s.statement(c.X, input)
		s.astray = astray // as in cd a || exit
		return out + s.perhaps(func(s *shell) string { return s.statement(c.Y, input) })
	default:
		left, right := s.clone(), s.clone()
		left.forked, right.forked = true, true
		return right.statement(c.Y, left.statement(c.X, input))
	}
}

func (s *shell) conditional(c *syntax.IfClause, input string) string {
	astray := s.astray
	out := s.statements(c.Cond, input)
	s.astray = astray
	other := s.clone()
	out += s.perhaps(func(s *shell) string { return s.statements(c.Then, input) })
	if c.Else != nil {
		out += s.perhaps(func(s *shell) string {
			*s = *other
			return s.conditional(c.Else, input)
		})
	}
	return out
}

func (s *shell) loop(c *syntax.ForClause, input string) string {
	each, overWords := c.Loop.(*syntax.WordIter)
	if !overWords {
		s.inside(c.Loop)
		return s.perhaps(func(s *shell) string { return s.statements(c.Do, input) })
	}
	items := s.fields(each.Items...)
	if !each.InPos.IsValid() {
		items = s.positional()
	}
	if len(items) == 0 {
		items = []string{Unknown}
	}
	return s.perhaps(func(s *shell) string {
		var out strings.Builder
		for _, item := range items {
			s.vars[each.Name.Value] = []string{item}
			out.WriteString(s.statements(c.Do, input))
		}
		return out.String()
	})
}

func (s *shell) assign(list []*syntax.Assign) {
	for _, a := range list {
		if a.Index != nil {
			s.inside(a.Index)
		}
		values := s.values(a.Value)
		switch {
		case a.Name == nil, a.Naked:
			continue
		case a.Array != nil:
			var items []string
			for _, element := range a.Array.Elems {
				items = append(items, s.fields(element.Value)...)
			}
			values = []string{strings.Join(items, split)}
		}
		switch old := s.variable(a.Name.Value); {
		case a.Append && a.Array != nil:
			values = s.product(s.product(old, []string{split}), values)
		case a.Append:
			values = s.product(old, values)
		case a.Index != nil:
			values = union(old, values)
		}
		s.vars[a.Name.Value] = values
	}
}

func (s *shell) call(c *syntax.CallExpr, input string) string {
	if len(c.Args) == 0 {
		s.assign(c.Assigns)
		return ""
	}
	lines := []string{""}
	for _, word := range c.Args {
		lines = s.product(lines, s.product(s.expand(word), []string{split}))
	}
	before := map[string][]string{}
	for _, a := range c.Assigns {
		before[a.Name.Value] = s.vars[a.Name.Value]
	}
	s.assign(c.Assigns)
	for name := range before {
		if oneOf(name, "GIT_SSH_COMMAND GIT_PAGER GIT_EDITOR GIT_EXTERNAL_DIFF PAGER EDITOR") {
			s.clone().script(strings.Join(s.vars[name], "\n"), "")
		}
	}
	out := ""
	for _, line := range lines {
		if len(lines) == 1 {
			out = s.run(words(line), input)
		} else {
			out += s.perhaps(func(s *shell) string { return s.run(words(line), input) })
		}
	}
	for name, values := range before {
		s.vars[name] = values
	}
	return out
}

func (s *shell) define(name string, body *syntax.Stmt) {
	if old := s.functions[name]; old != nil && !old.called {
		s.clone().invoke(old, nil, "") // either definition may be the one in force
	}
	s.functions[name] = &function{body: body}
}

func (s *shell) invoke(f *function, words []string, input string) {
	if f.running {
		if s.forked {
			s.note(spec.CheckDestructive, "a function starts copies of itself without end")
		}
		return
	}
	args, forked := s.args, s.forked
	f.called, f.running, s.args, s.forked = true, true, slices.Clone(words), false
	defer func() { f.running, s.args, s.forked = false, args, forked }()
	s.statement(f.body, input)
}
