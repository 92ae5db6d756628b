package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
)

// Limits on one expression: its characters, and how deep it nests.
const (
	maxSource  = 100_000
	maxNesting = 100
)

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	root    ast.Expr
	info    *ast.SourceInfo
	numbers map[int64]*Number
	names   []Name
	// offsets has the byte at which each character starts, while it is being compiled.
	offsets []int32
}

// A Name is a variable that an expression needs from its scope.
type Name struct {
	// Path is the variable and the keys that are selected from it outright,
	// such as services, db, url.
	Path []string
	// Offset counts characters from the start of the source.
	Offset int
}

// A SyntaxError is a mistake at a place in the source.
type SyntaxError struct {
	Offset  int
	Message string
	Hint    string
}

func (e *SyntaxError) Error() string { return e.Message }

// Compile parses an expression and checks its calls. Errors are *SyntaxError.
func Compile(source string) (*Expr, error) {
	if utf8.RuneCountInString(source) > maxSource {
		return nil, &SyntaxError{0, fmt.Sprintf("the expression is longer than %d characters", maxSource), "compare with a baseline instead (matches:)"}
	}
	// No macros: all() and its kin stay calls, so a failure can name the element.
	p, err := parser.NewParser(parser.ExpressionSizeCodePointLimit(maxSource), parser.MaxRecursionDepth(maxNesting))
	if err != nil {
		return nil, err
	}
	text := common.NewTextSource(source)
	tree, problems := p.Parse(text)
	if found := problems.GetErrors(); len(found) > 0 {
		offset, _ := text.LocationOffset(found[0].Location)
		message, _, _ := strings.Cut(strings.TrimPrefix(found[0].Message, "Syntax error: "), " expecting {")
		if strings.Contains(message, "recursion") {
			return nil, &SyntaxError{0, fmt.Sprintf("the expression nests more than %d deep", maxNesting), "split it, and save its parts"}
		}
		return nil, &SyntaxError{max(0, int(offset)), "this is not a CEL expression: " + message, syntaxHint(source)}
	}
	e := &Expr{source: source, root: tree.Expr(), info: tree.SourceInfo(), numbers: map[int64]*Number{}}
	if err := e.check(e.root, nil); err != nil {
		return nil, err
	}
	e.offsets = nil
	return e, nil
}

func syntaxHint(source string) string {
	switch {
	case strings.Contains(source, "${{"):
		return "inside an expression, write a variable by its bare name, without ${{ }}"
	case strings.Contains(source, " = "), strings.Contains(source, "==="):
		return "compare with =="
	case strings.Contains(source, " and "), strings.Contains(source, " or "), strings.Contains(source, "not "):
		return "write &&, || and ! for and, or and not"
	default:
		return `write something like status == 200 && json.name == "Ada"; a key with a dash is headers["content-type"]`
	}
}

func (e *Expr) String() string { return e.source }

// Names lists the variables that the expression uses.
func (e *Expr) Names() []Name { return e.names }

func (e *Expr) offset(node ast.Expr) int {
	span, _ := e.info.GetOffsetRange(node.ID())
	return int(span.Start)
}

func (e *Expr) errorAt(node ast.Expr, message, hint string) error {
	return &SyntaxError{e.offset(node), message, hint}
}

// check gathers names and numbers. bound lists the loop variables in force.
func (e *Expr) check(node ast.Expr, bound []string) error {
	if path, start := pathOf(node); path != nil {
		if !slices.Contains(bound, path[0]) {
			e.names = append(e.names, Name{path, e.offset(start)})
		}
		return nil
	}
	switch node.Kind() {
	case ast.LiteralKind:
		return e.checkLiteral(node)
	case ast.CallKind:
		return e.checkCall(node, bound)
	case ast.SelectKind, ast.ListKind, ast.MapKind:
		return e.checkAll(children(node), bound)
	default:
		return e.errorAt(node, "messages cannot be built here", `write a map: {"key": value}`)
	}
}

func (e *Expr) checkAll(nodes []ast.Expr, bound []string) error {
	for _, node := range nodes {
		if err := e.check(node, bound); err != nil {
			return err
		}
	}
	return nil
}

// checkLiteral reads a fraction from the source, as the parser has rounded it.
func (e *Expr) checkLiteral(node ast.Expr) error {
	var text string
	switch literal := node.AsLiteral().(type) {
	case types.Int:
		text = fmt.Sprint(int64(literal))
	case types.Uint:
		text = fmt.Sprint(uint64(literal))
	case types.Double:
		span, _ := e.info.GetOffsetRange(node.ID())
		text = leadingNumber(e.from(int(span.Start)))
	default:
		return nil
	}
	number, err := ParseNumber(text)
	if err != nil {
		return e.errorAt(node, err.Error(), "write a plain decimal")
	}
	e.numbers[node.ID()] = number
	return nil
}

// from returns the source from a character on.
func (e *Expr) from(character int) string {
	if e.offsets == nil {
		for offset := range e.source {
			e.offsets = append(e.offsets, int32(offset))
		}
	}
	return e.source[e.offsets[character]:]
}

func leadingNumber(text string) string {
	sign := ""
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, text = "-", strings.TrimSpace(rest)
	}
	end := 0
	skip := func(set string, most int) bool {
		start := end
		for end < len(text) && end-start < most && strings.IndexByte(set, text[end]) >= 0 {
			end++
		}
		return end > start
	}
	const digits = "0123456789"
	if skip(digits, len(text)); skip(".", 1) {
		skip(digits, len(text))
	}
	if skip("eE", 1) {
		skip("+-", 1)
		skip(digits, len(text))
	}
	return sign + text[:end]
}

func (e *Expr) checkCall(node ast.Expr, bound []string) error {
	name, args := callOf(node)
	switch {
	case isOperator(name):
	case name == "has":
		if len(args) != 1 || args[0].Kind() != ast.SelectKind {
			return e.errorAt(node, "has() takes one selection", `write has(json.name), or "a-b" in json`)
		}
		return e.check(args[0].AsSelect().Operand(), bound)
	case isLoop(name):
		if len(args) != 3 || args[1].Kind() != ast.IdentKind {
			return e.errorAt(node, name+"() takes a name and an expression", "write rows."+name+"(row, row.total > 0)")
		}
		if err := e.check(args[0], bound); err != nil {
			return err
		}
		return e.check(args[2], append(slices.Clip(bound), args[1].AsIdent()))
	case provided(name) > -1:
		if len(args) != provided(name) {
			return e.errorAt(node, fmt.Sprintf("%s() takes %d arguments", name, provided(name)), "see docs/expressions.md")
		}
		e.names = append(e.names, Name{strings.Split(name, "."), e.offset(node)})
	default:
		if err := checkFunction(name, len(args)); err != nil {
			return e.errorAt(node, err.Error(), "docs/expressions.md lists the functions")
		}
	}
	return e.checkAll(args, bound)
}

// pathOf reads a.b.c, and also returns the node for a.
func pathOf(node ast.Expr) ([]string, ast.Expr) {
	switch node.Kind() {
	case ast.IdentKind:
		return []string{node.AsIdent()}, node
	case ast.SelectKind:
		if path, start := pathOf(node.AsSelect().Operand()); path != nil {
			return append(path, node.AsSelect().FieldName()), start
		}
	}
	return nil, nil
}

// callOf gives a call's name and arguments, the receiver first. A receiver that
// is only a namespace, as in random.int(), becomes part of the name.
func callOf(node ast.Expr) (string, []ast.Expr) {
	call := node.AsCall()
	if !call.IsMemberFunction() {
		return call.FunctionName(), call.Args()
	}
	if space := call.Target().AsIdent(); space == "random" || space == "base64" || space == "page" && call.FunctionName() == "find" {
		return space + "." + call.FunctionName(), call.Args()
	}
	return call.FunctionName(), append([]ast.Expr{call.Target()}, call.Args()...)
}

func children(node ast.Expr) []ast.Expr {
	switch node.Kind() {
	case ast.SelectKind:
		return []ast.Expr{node.AsSelect().Operand()}
	case ast.CallKind:
		_, args := callOf(node)
		return args
	case ast.ListKind:
		return node.AsList().Elements()
	case ast.MapKind:
		var nodes []ast.Expr
		for _, entry := range node.AsMap().Entries() {
			nodes = append(nodes, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return nodes
	default:
		return nil
	}
}

// provided gives the number of arguments of a function that scopes supply, or -1.
func provided(name string) int {
	switch name {
	case "random.email", "random.uuid":
		return 0
	case "css", "page.find", "random.choice", "random.text":
		return 1
	case "random.int":
		return 2
	case "random.decimal":
		return 3
	default:
		return -1
	}
}
