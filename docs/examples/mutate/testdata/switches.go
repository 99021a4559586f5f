// Package switches is added to the package under test, under that package's name.
package switches

import (
	"fmt"
	"os"
	"reflect"
	"strconv"
	"time"
)

var (
	mutantActive, _   = strconv.Atoi(os.Getenv("MUTANT"))
	mutantMaxSteps, _ = strconv.Atoi(os.Getenv("MUTANT_MAX_STEPS"))
	mutantSteps       int
	mutantTraced      [1 << 16]bool
	mutantDefaults    [1 << 16]any
)

// mutantWatched counts a step, and reports whether the mutant is active or has yet to be
// traced. With no active mutant, the count is printed each time that it doubles.
func mutantWatched(id int) bool {
	mutantSteps++
	if mutantActive == 0 {
		if mutantSteps&(mutantSteps-1) == 0 {
			fmt.Fprintln(os.Stderr, "mutant-steps", mutantSteps)
		}
		return !mutantTraced[id]
	}
	if mutantSteps > mutantMaxSteps {
		os.Exit(1) // the mutant loops
	}
	return id == mutantActive
}

// mutantApplies is called when a watched mutant would alter a value.
func mutantApplies(id int) bool {
	if mutantActive == 0 {
		mutantTraced[id] = true
		fmt.Fprintln(os.Stderr, "mutant-alters", id)
	}
	return id == mutantActive
}

func mutantChoose[T comparable](id int, original, mutated T) T {
	if mutantWatched(id) && original != mutated && mutantApplies(id) {
		return mutated
	}
	return original
}

type mutantNumber interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func mutantNegate(id int, b bool) bool                   { return mutantChoose(id, b, !b) }
func mutantLess[T mutantNumber](id int, a, b T) bool     { return mutantChoose(id, a < b, a <= b) }
func mutantMore[T mutantNumber](id int, a, b T) bool     { return mutantChoose(id, a > b, a >= b) }
func mutantAdd[T mutantNumber](id int, a, b T) T         { return mutantChoose(id, a+b, a-b) }
func mutantSubtract[T mutantNumber](id int, a, b T) T    { return mutantChoose(id, a-b, a+b) }
func mutantPlusOne[T mutantNumber](id int, n T) T        { return mutantChoose(id, n, n+1) }
func mutantDouble(id int, d time.Duration) time.Duration { return mutantChoose(id, d, 2*d) }
func mutantZero[T comparable](id int, v T) T             { return mutantChoose(id, v, *new(T)) }

func mutantDefault[Owner, T any](id int, field string, v T) T {
	if mutantWatched(id) {
		if value := *mutantLookUp[Owner, T](id, field); !mutantEqual(v, value) && mutantApplies(id) {
			return value
		}
	}
	return v
}

// mutantDefaultAt alters an address, and so counts even if the values there are equal.
func mutantDefaultAt[Owner, T any](id int, field string, v *T) *T {
	if mutantWatched(id) && mutantApplies(id) {
		return mutantLookUp[Owner, T](id, field)
	}
	return v
}

func mutantLookUp[Owner, T any](id int, field string) *T {
	if mutantDefaults[id] == nil {
		owner := new(Owner)
		if o, ok := any(owner).(interface{ SetDefaults() }); ok {
			o.SetDefaults()
		}
		mutantDefaults[id] = reflect.ValueOf(owner).Elem().FieldByName(field).Addr().Interface()
	}
	return mutantDefaults[id].(*T)
}

// mutantEqual does not allocate, as tests count allocations. A list's default is empty.
func mutantEqual[T any](v, value T) bool {
	if reflect.TypeFor[T]().Kind() == reflect.Slice {
		return reflect.ValueOf(&v).Elem().Len() == 0
	}
	return reflect.TypeFor[T]().Comparable() && any(v) == any(value)
}
