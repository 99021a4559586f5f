package axis

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
)

type dimension uint8

const (
	plain dimension = iota
	percentage
	rate
	duration
)

// quantity is a value in the base unit of its dimension: seconds, or per second.
type quantity struct {
	amount    float64
	dimension dimension
}

func parseQuantity(text string) (quantity, error) {
	if x, err := settings.ParseNumber(text); err == nil {
		return quantity{x, plain}, nil
	}
	if x, err := settings.ParseShare(text); err == nil {
		return quantity{x, percentage}, nil
	}
	if x, err := settings.ParseRate(text); err == nil {
		return quantity{x, rate}, nil
	}
	if d, err := settings.ParseDuration(text); err == nil {
		return quantity{d.Seconds(), duration}, nil
	}
	return quantity{}, fmt.Errorf("%q is not a number, a share, a rate or a duration", text)
}

// Amount returns a value as a number: of seconds, per second, or as a share of 1.
func Amount(value string) (amount float64, ok bool) {
	q, err := parseQuantity(value)
	return q.amount, err == nil
}

// Amounts returns the values as numbers, or nil unless they are rising quantities of
// one dimension. Zero needs no unit.
func Amounts(values []string) []float64 {
	var amounts []float64
	common := plain
	for i, value := range values {
		q, err := parseQuantity(value)
		common = cmp.Or(common, q.dimension)
		if err != nil || q.dimension != common && q.amount != 0 || i > 0 && q.amount <= amounts[i-1] {
			return nil
		}
		amounts = append(amounts, q.amount)
	}
	return amounts
}

// unit is how the values of a range are written, such as "/min".
type unit struct {
	suffix string
	one    quantity
}

var numberAndSuffix = regexp.MustCompile(`^([-+]?[\d._]+(?:[eE][-+]?\d+)?)\s*(.*)$`)

// unitOf returns the unit of the first text that has one.
func unitOf(texts ...string) unit {
	for _, text := range texts {
		if form := numberAndSuffix.FindStringSubmatch(text); form != nil {
			if one, err := parseQuantity("1" + form[2]); err == nil && one.dimension != plain {
				return unit{form[2], one}
			}
		}
	}
	return unit{one: quantity{amount: 1}}
}

// count returns how many of u a text stands for. A bare number is taken to be in u.
func (u unit) count(text string) (float64, error) {
	q, err := parseQuantity(text)
	switch {
	case err != nil || q.dimension == plain:
		return q.amount, err
	case q.dimension != u.one.dimension:
		return 0, fmt.Errorf("%q is not of the same kind as the end of the range", text)
	}
	return render.Round(q.amount/u.one.amount, 12), nil
}

func (u unit) format(count float64) string {
	if u.one.dimension == duration {
		return settings.FormatDuration(time.Duration(math.Round(render.Round(count*u.one.amount, 12) * 1e9)))
	}
	return render.Exact(count) + u.suffix
}
