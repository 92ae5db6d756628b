package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// An evaluation is one run of an expression.
type evaluation struct {
	*Expr
	ctx   context.Context
	scope Scope
	loops []binding
	steps int
	// held counts the values that it has built and may still hold.
	held Budget
	// values holds the latest value of each node, for explanations.
	values map[int64]Value
	notes  *Notes
	// symptoms marks the nodes whose list is also true or false.
	symptoms map[int64]bool
}

type binding struct {
	name  string
	value Value
}

// Notes gather what expectations took an interest in.
type Notes struct {
	named map[*Number]bool
	read  map[string]bool
}

// Named reports whether == or in found this very number equal to another.
func (n *Notes) Named(number *Number) bool { return n.named[number] }

// Read reports whether a variable was evaluated.
func (n *Notes) Read(name string) bool { return n.read[name] }

// Selected reports whether a key of that name was taken from any map.
func (n *Notes) Selected(key string) bool { return n.read["."+key] }

// Eval returns the expression's value in a scope.
func (e *Expr) Eval(ctx context.Context, scope Scope) (Value, error) {
	return e.start(ctx, scope, new(Notes)).eval(e.root)
}

func (e *Expr) start(ctx context.Context, scope Scope, notes *Notes) *evaluation {
	if notes.read == nil {
		notes.named, notes.read = map[*Number]bool{}, map[string]bool{}
	}
	return &evaluation{Expr: e, ctx: ctx, scope: scope, values: map[int64]Value{}, notes: notes, symptoms: map[int64]bool{}}
}

func (v *evaluation) eval(node ast.Expr) (Value, error) {
	if err := v.advance(1); err != nil {
		return nil, err
	}
	value, err := v.compute(node)
	if absent, ok := value.(Absent); ok && err == nil {
		err = errors.New(absent.Reason)
	}
	if err != nil {
		delete(v.values, node.ID())
		return nil, err
	}
	if list, ok := value.(Symptoms); ok {
		value, v.symptoms[node.ID()] = List(list), true
	}
	v.values[node.ID()] = value
	return value, nil
}

func (v *evaluation) evalAll(nodes []ast.Expr) (List, error) {
	values := make(List, len(nodes))
	for i, node := range nodes {
		var err error
		if values[i], err = v.eval(node); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (v *evaluation) compute(node ast.Expr) (Value, error) {
	switch node.Kind() {
	case ast.LiteralKind:
		if number, ok := v.numbers[node.ID()]; ok {
			return number, nil
		}
		return fromCEL(node.AsLiteral())
	case ast.IdentKind:
		return v.lookup(node.AsIdent())
	case ast.CallKind:
		return v.call(node)
	}
	values, err := v.evalAll(children(node))
	switch {
	case err != nil:
		return nil, err
	case node.Kind() == ast.SelectKind:
		return v.index(node.AsSelect().Operand(), values[0], String(node.AsSelect().FieldName()))
	}
	if err := v.keep(values); err != nil || node.Kind() == ast.ListKind {
		return values, err
	}
	return pairUp(values)
}

func (v *evaluation) lookup(name string) (Value, error) {
	for i := len(v.loops) - 1; i >= 0; i-- {
		if v.loops[i].name == name {
			return v.loops[i].value, nil
		}
	}
	value, ok := v.scope[name]
	if !ok {
		return nil, fmt.Errorf("%s has no value here", name)
	}
	v.notes.read[name] = true
	return value, nil
}

func (v *evaluation) index(from ast.Expr, container, key Value) (Value, error) {
	switch container := container.(type) {
	case *Map:
		name, ok := key.(String)
		if !ok {
			break
		}
		if value, ok := container.Get(string(name)); ok {
			v.notes.read["."+string(name)] = true
			return value, nil
		}
		return nil, fmt.Errorf("%s has no key %s; its keys are %s", v.text(from), Show(name), Show(Strings(container.keys)))
	case List:
		number, ok := key.(*Number)
		if !ok {
			break
		}
		if i, whole := number.Int64(); whole && i >= 0 && i < int64(len(container)) {
			return container[i], nil
		}
		return nil, fmt.Errorf("%s has no item %s; its size is %d", v.text(from), number, len(container))
	}
	return nil, fmt.Errorf("%s is %s, which has no %s", v.text(from), describe(container), Show(key))
}

func (v *evaluation) call(node ast.Expr) (Value, error) {
	name, nodes := callOf(node)
	switch {
	case name == operators.LogicalAnd, name == operators.LogicalOr, name == operators.Conditional:
		return v.choose(name, nodes)
	case name == "has":
		return v.has(nodes[0].AsSelect())
	case isLoop(name):
		return v.loop(name, nodes)
	}
	args, err := v.evalAll(nodes)
	switch {
	case err != nil:
		return nil, err
	case name == operators.Index:
		return v.index(nodes[0], args[0], args[1])
	case isOperator(name):
		return v.apply(name, v.truths(name, nodes, args), func(args []Value) (Value, error) { return v.operate(name, args) })
	case provided(name) > -1:
		value, err := v.callProvided(name, args)
		if err != nil {
			return nil, err
		}
		return value, v.keep(value)
	default:
		return v.apply(name, args, func(args []Value) (Value, error) { return callFunction(name, args) })
	}
}

func (v *evaluation) callProvided(name string, args []Value) (Value, error) {
	space, member, _ := strings.Cut(name, ".")
	value, err := v.lookup(space)
	if functions, ok := value.(*Map); ok {
		value, _ = functions.Get(member)
	}
	if function, ok := value.(Func); ok {
		return function(args)
	}
	if absent, ok := value.(Absent); ok {
		err = errors.New(absent.Reason)
	}
	return nil, errors.Join(fmt.Errorf("%s() cannot be called here", name), err)
}

func (v *evaluation) truth(node ast.Expr) (bool, error) {
	value, err := v.eval(node)
	if err != nil {
		return false, err
	}
	truth, ok := v.asTruth(node, value).(Bool)
	if !ok {
		return false, fmt.Errorf("%s is %s, not true or false", v.text(node), describe(value))
	}
	return bool(truth), nil
}

// choose evaluates from left to right. Unlike in stock CEL, an error on the left
// is never outvoted by the right.
func (v *evaluation) choose(operator string, nodes []ast.Expr) (Value, error) {
	first, err := v.truth(nodes[0])
	switch {
	case err != nil:
		return nil, err
	case operator == operators.Conditional && first:
		return v.eval(nodes[1])
	case operator == operators.Conditional:
		return v.eval(nodes[2])
	case first == (operator == operators.LogicalOr):
		return Bool(first), nil
	}
	second, err := v.truth(nodes[1])
	return Bool(second), err
}

func (v *evaluation) has(selection ast.SelectExpr) (Value, error) {
	container, err := v.eval(selection.Operand())
	if err != nil {
		return nil, err
	}
	m, ok := container.(*Map)
	if !ok {
		return nil, fmt.Errorf("%s is %s, not a map", v.text(selection.Operand()), describe(container))
	}
	_, found := m.Get(selection.FieldName())
	return Bool(found), nil
}

func isLoop(name string) bool {
	return name == "all" || name == "exists" || name == "exists_one" || name == "filter" || name == "map"
}

// loop stops at the element that decides, so that its values are the ones shown.
func (v *evaluation) loop(name string, nodes []ast.Expr) (Value, error) {
	items, err := v.items(nodes[0])
	if err != nil {
		return nil, err
	}
	v.loops = append(v.loops, binding{name: nodes[1].AsIdent()})
	defer func() { v.loops = v.loops[:len(v.loops)-1] }()
	results, held := List{}, v.held
	for _, item := range items {
		// What the last element built is let go, but for its result.
		v.loops[len(v.loops)-1].value, v.held = item, held
		v.forget(nodes[2])
		if name == "map" {
			result, err := v.eval(nodes[2])
			if err != nil {
				return nil, err
			}
			v.held = held
			if err := v.keep(result); err != nil {
				return nil, err
			}
			results, held = append(results, result), v.held
			continue
		}
		holds, err := v.truth(nodes[2])
		switch {
		case err != nil:
			return nil, err
		case name == "all" && !holds, name == "exists" && holds:
			return Bool(holds), nil
		case holds:
			results = append(results, item)
		}
	}
	v.forget(nodes[2]) // no one element decided
	switch name {
	case "all", "exists":
		return Bool(name == "all"), nil
	case "exists_one":
		return Bool(len(results) == 1), nil
	case "filter":
		return results, v.held.spend(len(results) * slotWeight)
	default:
		return results, nil
	}
}

func (v *evaluation) forget(node ast.Expr) {
	if _, known := v.values[node.ID()]; known {
		delete(v.values, node.ID())
		for _, child := range children(node) {
			v.forget(child)
		}
	}
}

func (v *evaluation) items(node ast.Expr) (List, error) {
	value, err := v.eval(node)
	switch value := value.(type) {
	case nil:
		return nil, err
	case List:
		return value, nil
	case *Map:
		return Strings(value.keys), nil
	default:
		return nil, fmt.Errorf("%s is %s, not a list", v.text(node), describe(value))
	}
}
