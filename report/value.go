package report

import (
	"encoding/json"
	"math"
	"strings"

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

var (
	notApplicable = Value{State: NotApplicable}
	never         = Value{State: Never}
)

func known[N int64 | float64](x N) Value { return Value{float64(x), Known} }

func ratio[N int64 | float64](part, whole N) Value {
	if whole == 0 {
		return notApplicable
	}
	return known(float64(part) / float64(whole))
}

// Known reports whether there is a number.
func (v Value) Known() bool { return v.State == Known }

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
	if *v = (Value{}); number != nil {
		*v = known(*number)
	}
	return err
}

// csv is a cell that holds the number, or is empty.
func (v Value) csv() render.Cell { return render.Cell{Number: Count.cell(v).Number} }

// Unit is what a metric is measured in.
type Unit uint8

// The units.
const (
	Count   Unit = iota
	Share        // from 0 to 1
	Ratio        // attempts per call
	Rate         // per second
	Seconds      // a time
)

// Format writes a number in this unit for people.
func (u Unit) Format(x float64) string {
	return [...]func(float64) string{render.Number, render.Percent, render.Ratio, render.Rate, render.Seconds}[u](x)
}

// formatGap writes the size of a difference. That between shares is in points.
func (u Unit) formatGap(x float64) string {
	if u == Share {
		return render.Number(math.Abs(x)*100) + " points"
	}
	return u.Format(math.Abs(x))
}

// formatChange writes a difference with its sign.
func (u Unit) formatChange(x float64) string {
	if x < 0 {
		return "−" + u.formatGap(x)
	}
	return "+" + u.formatGap(x)
}

func (u Unit) text(v Value) string {
	if !v.Known() {
		return v.State.String()
	}
	return u.Format(v.Number)
}

func (u Unit) cell(v Value) render.Cell {
	cell := render.Cell{Text: u.text(v)}
	switch v.State {
	case Known:
		cell.Number = &v.Number
	case Never:
		cell.Tone = render.Bad
	default:
		cell.Tone = render.Muted
	}
	return cell
}

// formatInterval writes the interval of a difference, or nothing.
func (u Unit) formatInterval(i *Interval) string {
	if i == nil || i.Low == i.High {
		return ""
	}
	return strings.TrimSuffix(u.formatChange(i.Low.Number), " points") + " to " + u.formatChange(i.High.Number)
}
