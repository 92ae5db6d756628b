package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

const (
	// maxSteps bounds one evaluation, so that nested loops over a large response
	// end in an error and not in a hang.
	maxSteps = 20_000_000
	// stepWeight is how much an operator or a function may look through in one step.
	stepWeight = 256
	// maxWeight bounds the values that an expression, a template or a piece of data builds.
	maxWeight = 128 << 20
	// slotWeight is what each value weighs, besides its text.
	slotWeight = 16
)

// A Budget bounds values that are built together. The zero Budget is unspent.
//
// A value weighs what it would if it shared nothing, as it must when it is compared
// or written out: forty lists that each hold the last one twice are a terabyte.
type Budget struct{ spent int }

// Add counts a value, and fails once they are too large together.
func (b *Budget) Add(value Value) error { return b.spend(weigh(value, maxWeight-b.spent)) }

func (b *Budget) spend(weight int) error {
	if b.spent += weight; b.spent > maxWeight {
		return fmt.Errorf("the values come to more than %d MiB", maxWeight>>20)
	}
	return nil
}

// weigh gives up soon after it has passed limit.
func weigh(value Value, limit int) int {
	weight := slotWeight
	switch value := value.(type) {
	case String:
		weight += len(value)
	case *Number:
		if weight += value.rat.Num().BitLen() / 3; !value.rat.IsInt() {
			weight += value.rat.Denom().BitLen() / 3
		}
	case opaque:
		bytes, _ := value.Val.(types.Bytes)
		weight += len(bytes)
	case List:
		for i := 0; i < len(value) && weight <= limit; i++ {
			weight += weigh(value[i], limit-weight)
		}
	case *Map:
		for i := 0; i < len(value.keys) && weight <= limit; i++ {
			weight += len(value.keys[i]) + weigh(value.values[value.keys[i]], limit-weight)
		}
	}
	return weight
}

// advance counts steps, and looks at the context now and then.
func (v *evaluation) advance(steps int) error {
	const between = 1024
	before := v.steps
	switch v.steps += steps; {
	case v.steps > maxSteps:
		return errors.New("the expression takes too many steps")
	case v.steps/between > before/between:
		return v.ctx.Err()
	}
	return nil
}

// keep counts a value that the expression has built.
func (v *evaluation) keep(value Value) error {
	weight := weigh(value, maxWeight-v.held.spent)
	if err := v.held.spend(weight); err != nil {
		return err
	}
	return v.advance(weight / stepWeight)
}

// apply calls an operator or a function, and counts what that reads and builds.
func (v *evaluation) apply(name string, args []Value, call Func) (Value, error) {
	if err := v.advance(effort(name, args) / stepWeight); err != nil {
		return nil, err
	}
	if err := new(Budget).spend(growth(name, args)); err != nil {
		return nil, err
	}
	result, err := call(args)
	if err != nil {
		return nil, err
	}
	return result, v.keep(result)
}

// effort is the weight of what a call has to look through.
func effort(name string, args []Value) (weight int) {
	last := args[len(args)-1] // every function takes something
	_, isText := last.(String)
	_, isMap := last.(*Map)
	switch {
	case name == "type", name == "size" && !isText, name == operators.In && isMap:
		return 0
	case name == operators.Equals, name == operators.NotEquals:
		// A comparison ends with the smaller side, so neither is weighed far beyond that.
		for limit := stepWeight; ; limit *= 8 {
			if weight = min(weigh(args[0], limit), weigh(last, limit)); weight <= limit {
				return weight
			}
		}
	}
	return weigh(List(args), maxWeight)
}

// growth foretells the weight of a result that may be far larger than the arguments.
func growth(name string, args []Value) int {
	if len(args) < 2 {
		return 0
	}
	text, _ := args[0].(String)
	part, _ := args[1].(String)
	// replace and split may be told to stop after some.
	count := func() int {
		found := strings.Count(string(text), string(part))
		if number, ok := args[len(args)-1].(*Number); ok {
			if most, _ := number.Int64(); most >= 0 {
				return min(found, int(most))
			}
		}
		return found
	}
	switch name {
	case "replace":
		with, _ := args[2].(String)
		return len(text) + count()*(len(with)-len(part))
	case "split":
		return count() * 4 * slotWeight // the library holds each piece in several forms
	case operators.Add:
		return weigh(List(args), maxWeight)
	case "join":
		list, _ := args[0].(List)
		return len(list) * len(part)
	}
	return 0
}
