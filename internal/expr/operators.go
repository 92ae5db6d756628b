package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
)

func isOperator(name string) bool {
	_, found := operators.FindReverse(name)
	return found
}

func (v *evaluation) operate(name string, args []Value) (Value, error) {
	switch name {
	case operators.LogicalNot:
		if truth, ok := args[0].(Bool); ok {
			return !truth, nil
		}
		return nil, errors.New("! needs true or false, not " + describe(args[0]))
	case operators.Negate:
		return arithmetic(operators.Subtract, Int(0), args[0])
	case operators.Equals:
		same, err := equal(args[0], args[1], v.notes)
		return Bool(same), err
	case operators.NotEquals:
		same, err := equal(args[0], args[1], nil)
		return Bool(!same), err
	case operators.In:
		found, err := contains(args[1], args[0], v.notes)
		return Bool(found), err
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		order, err := compare(args[0], args[1])
		symbol, _ := operators.FindReverse(name)
		return Bool(strings.Contains(symbol, [...]string{"<", "=", ">"}[order+1])), err
	default:
		return arithmetic(name, args[0], args[1])
	}
}

func mismatch(a, b Value) error {
	err := fmt.Errorf("%s cannot be compared with %s", describe(a), describe(b))
	if kinds := a.Kind() + b.Kind(); strings.Contains(kinds, "string") && strings.Contains(kinds, "number") {
		err = fmt.Errorf("%w; if the string is meant, convert it with decimal()", err)
	}
	return err
}

// equal is an error for values of different kinds, at any depth, unless one is
// null. Otherwise != would pass on "400" and 400. If the values are equal, it
// notes their numbers as named.
func equal(a, b Value, notes *Notes) (bool, error) {
	var pairs []*Number
	same, err := deepEqual(a, b, &pairs)
	if same && err == nil && notes != nil {
		for _, number := range pairs {
			notes.named[number] = true
		}
	}
	return same, err
}

func deepEqual(a, b Value, pairs *[]*Number) (bool, error) {
	for _, side := range [][2]Value{{a, b}, {b, a}} {
		if absent, ok := side[0].(Absent); ok {
			return false, errors.New(absent.Reason)
		}
		if _, blank := side[0].(Blank); blank {
			return side[1].Kind() == "null" || side[1].Kind() == "a string" && Text(side[1]) == "", nil
		}
	}
	if a.Kind() == "null" || b.Kind() == "null" {
		return a.Kind() == b.Kind(), nil
	}
	if a.Kind() != b.Kind() {
		return false, mismatch(a, b)
	}
	var left, right List
	var same bool
	switch a := a.(type) {
	case List:
		left, right = a, b.(List)
		same = len(left) == len(right)
	case *Map:
		other := b.(*Map)
		for key, value := range a.All() {
			if twin, ok := other.Get(key); ok {
				left, right = append(left, value), append(right, twin)
			}
		}
		same = len(left) == a.Len() && len(left) == other.Len()
	default:
		if number, ok := a.(*Number); ok && number != b {
			*pairs = append(*pairs, number, b.(*Number))
		}
		order, err := compare(a, b)
		return order == 0, err
	}
	for i := range min(len(left), len(right)) {
		matches, err := deepEqual(left[i], right[i], pairs)
		if err != nil {
			return false, err
		}
		same = same && matches
	}
	return same, nil
}

// contains reports a mismatch only if nothing matches: lists may mix kinds.
func contains(container, item Value, notes *Notes) (bool, error) {
	switch container := container.(type) {
	case *Map:
		key, ok := item.(String)
		if !ok {
			return false, errors.New("a map's keys are strings, not " + describe(item))
		}
		_, found := container.Get(string(key))
		return found, nil
	case List:
		var problem error
		for _, candidate := range container {
			same, err := equal(item, candidate, notes)
			if same && err == nil {
				return true, nil
			}
			problem = cmp.Or(problem, err)
		}
		return false, problem
	default:
		return false, fmt.Errorf("in needs a list or a map, not %s; for text, use contains()", describe(container))
	}
}

// compare returns -1, 0 or 1.
func compare(a, b Value) (int, error) {
	if a.Kind() != b.Kind() {
		return 0, mismatch(a, b)
	}
	switch a := a.(type) {
	case *Number:
		return a.rat.Cmp(b.(*Number).rat), nil
	case String:
		return cmp.Compare(a, b.(String)), nil
	case Bool:
		return cmp.Compare(Text(a), Text(b)), nil
	case opaque:
		if ordered, ok := a.Val.(traits.Comparer); ok {
			if order, ok := ordered.Compare(b.(opaque).Val).(types.Int); ok {
				return int(order), nil
			}
		}
	}
	return 0, errors.New(describe(a) + " has no order")
}

func arithmetic(operator string, a, b Value) (Value, error) {
	symbol, _ := operators.FindReverse(operator)
	switch a := a.(type) {
	case *Number:
		if b, ok := b.(*Number); ok {
			return calculate(symbol, a, b)
		}
	case String:
		if b, ok := b.(String); ok && symbol == "+" {
			return a + b, nil
		}
	case List:
		if b, ok := b.(List); ok && symbol == "+" {
			return append(append(make(List, 0, len(a)+len(b)), a...), b...), nil
		}
	case opaque:
		if b, ok := b.(opaque); ok {
			if adder, ok := a.Val.(traits.Adder); ok && symbol == "+" {
				return fromCEL(adder.Add(b.Val))
			}
			if subtractor, ok := a.Val.(traits.Subtractor); ok && symbol == "-" {
				return fromCEL(subtractor.Subtract(b.Val))
			}
		}
	}
	return nil, fmt.Errorf("%s cannot be applied to %s and %s", symbol, describe(a), describe(b))
}
