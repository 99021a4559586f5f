package metric

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/herdlab/herdlab/internal/render"
)

// Value is a figure, or the reason why there is none. In JSON it is a number or
// null. The zero value is Unseen.
type Value struct {
	Number float64
	State  State
}

// State says whether a Value has a number.
type State uint8

// The states.
const (
	Unseen        State = iota // the driver could not observe it
	NotApplicable              // there was nothing to measure, such as latency with no answers
	Never                      // it did not happen before the run ended, as with a recovery
	Known
)

func (s State) String() string { return [...]string{"not seen", "n/a", "never", "known"}[s] }

// Number returns a value that is Known.
func Number[N int64 | float64](x N) Value { return Value{Number: float64(x), State: Known} }

// Quotient returns part ÷ whole, which is NotApplicable if whole is zero.
func Quotient[N int64 | float64](part, whole N) Value {
	if whole == 0 {
		return Value{State: NotApplicable}
	}
	return Number(float64(part) / float64(whole))
}

// Known reports whether there is a number.
func (v Value) Known() bool { return v.State == Known }

// Measured reports whether there is a result: a number, or Never.
func (v Value) Measured() bool { return v.State == Known || v.State == Never }

// MarshalJSON writes the number, or null.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Known() || math.IsInf(v.Number, 0) || math.IsNaN(v.Number) {
		return []byte("null"), nil
	}
	return []byte(render.Exact(v.Number)), nil
}

// UnmarshalJSON reads a number, or null as Unseen.
func (v *Value) UnmarshalJSON(data []byte) error {
	var number *float64
	err := json.Unmarshal(data, &number)
	*v = Value{State: Unseen}
	if number != nil {
		*v = Number(*number)
	}
	return err
}

// KnownNumbers returns the numbers of the values that have one.
func KnownNumbers(values []Value) []float64 {
	sample := make([]float64, 0, len(values))
	for _, v := range values {
		if v.Known() {
			sample = append(sample, v.Number)
		}
	}
	return sample
}

// CountNever returns how many of the values are Never.
func CountNever(values []Value) (n int) {
	for _, v := range values {
		if v.State == Never {
			n++
		}
	}
	return n
}

// Mean is the mean of the known values, unless one is Never. A mean of zero is Unseen
// if any value is, since that one may not be zero.
func Mean(values []Value) Value {
	var result Value
	for _, v := range values {
		if v.State == Never {
			return Value{State: Never}
		}
		result.State = max(result.State, v.State)
	}
	result.Number = EstimateOf(KnownNumbers(values)).Mean
	if result.Number == 0 && slices.Contains(values, Value{State: Unseen}) {
		return Value{State: Unseen}
	}
	return result
}

// CSV returns a cell that holds the value's number, or is empty.
func CSV(v Value) render.Cell { return render.Cell{Number: Count.Cell(v).Number} }
