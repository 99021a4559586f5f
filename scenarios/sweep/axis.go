package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
)

// MaxValues is the most values that one axis may have.
const MaxValues = 1000

// Axis is one setting and the values that it takes.
type Axis struct {
	// Path names the setting as an override does, such as traffic.0.rate.
	Path string `json:"path"`
	// Values are written as in a scenario file.
	Values []string `json:"values"`
}

var (
	rangeForm    = regexp.MustCompile(`^([-+.\d][^:,]*?)\s*\.\.\s*([^:,]*?)\s*(?::\s*(.*))?$`)
	factorForm   = regexp.MustCompile(`^[x×*]\s*(.+)$`)
	quantityForm = regexp.MustCompile(`^([-+]?[\d._]+(?:[eE][-+]?\d+)?)\s*(.*)$`)
	thousands    = regexp.MustCompile(`^0\d\d`)
)

// ParseAxis reads a setting with its values, in one of these forms:
//
//	client.attempts=1,2,4,8
//	traffic.0.rate=50/s..300/s        in round steps, or in as many values as points says
//	traffic.0.rate=50/s..300/s:10/s   in steps of 10/s
//	client.base=50ms..3.2s:x2         each twice the last
func ParseAxis(text string, points int) (Axis, error) {
	path, values, _ := strings.Cut(text, "=")
	axis := Axis{Path: strings.TrimSpace(path)}
	if guard.IsSecretSetting(text) {
		return Axis{}, fmt.Errorf("%.100q can hold a credential, and a sweep shows and saves its values; vary the tier's size instead", axis.Path)
	}
	var err error
	if form := rangeForm.FindStringSubmatch(strings.TrimSpace(values)); form != nil {
		axis.Values, err = expand(form[1], form[2], form[3], points)
	} else {
		axis.Values = splitList(values)
	}
	if err == nil {
		err = axis.check()
	}
	if err != nil {
		return Axis{}, fmt.Errorf("%.100q: %w", text, err)
	}
	return axis, nil
}

var errTooManyValues = fmt.Errorf("it has more than the limit of %d values", MaxValues)

func (a Axis) check() error {
	switch {
	case a.Path == "" || len(a.Values) < 2:
		return errors.New("write a setting and two or more values, such as traffic.0.rate=50/s..300/s or client.attempts=1,2,4")
	case len(a.Values) > MaxValues:
		return errTooManyValues
	}
	for i, value := range a.Values {
		switch {
		case value == "":
			return fmt.Errorf("value %d is empty", i+1)
		case thousands.MatchString(value):
			return errors.New("a comma separates values: write thousands with no separator")
		case slices.Contains(a.Values[:i], value):
			return fmt.Errorf("it has %q twice", value)
		}
	}
	return nil
}

// splitList splits at the commas that are outside braces and brackets.
func splitList(text string) []string {
	var values []string
	depth, start := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && (depth <= 0 || i == len(text)):
			values, start = append(values, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return values
}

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

// unit is how the values of a range are written, such as "/min".
type unit struct {
	suffix string
	one    quantity
}

// unitOf returns the unit of the first text that has one.
func unitOf(texts ...string) unit {
	for _, text := range texts {
		if form := quantityForm.FindStringSubmatch(text); form != nil && form[2] != "" {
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

// expand lists the values of a range. Whole numbers give whole numbers.
func expand(fromText, toText, stepText string, points int) ([]string, error) {
	u := unitOf(toText, fromText)
	from, fromErr := u.count(fromText)
	to, toErr := u.count(toText)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if from < 0 || to <= from || to > 1e15 {
		return nil, errors.New("a range must rise, from zero or more to at most 1e15")
	}
	whole := u.suffix == "" && !strings.Contains(fromText+toText+stepText, ".")
	counts, err := countsOf(u, from, to, stepText, points, whole)
	var values []string
	for _, count := range counts {
		if whole {
			count = math.Round(count)
		}
		values = append(values, u.format(count))
	}
	return slices.Compact(values), err
}

func countsOf(u unit, from, to float64, stepText string, points int, whole bool) ([]float64, error) {
	switch form := factorForm.FindStringSubmatch(stepText); {
	case form != nil:
		factor, err := settings.ParseNumber(form[1])
		if err != nil || factor <= 1 || from == 0 {
			return nil, errors.New("a range that multiplies needs a start above 0 and a factor above 1, such as 50ms..3.2s:x2")
		}
		return upTo(to, func(i float64) float64 { return render.Round(from*math.Pow(factor, i), 6) })
	case stepText != "":
		step, err := u.count(stepText)
		if err != nil || step <= 0 {
			return nil, cmp.Or(err, errors.New("the step must be above 0"))
		}
		return upTo(to, func(i float64) float64 { return from + i*step })
	case points > 1:
		step := (to - from) / float64(points-1)
		grain := math.Pow(10, math.Floor(math.Log10(step))-1)
		return upTo(to, func(i float64) float64 {
			if i >= float64(points-1) {
				return to + (i-float64(points-1))*step
			}
			return from + math.Round(i*step/grain)*grain
		})
	}
	step := roundStep((to - from) / 15)
	if whole {
		step = max(step, 1)
	}
	counts, err := upTo(to, func(i float64) float64 { return max(from, (math.Floor(from/step)+i)*step) })
	return append(counts, to), err
}

// roundStep returns 1, 2 or 5 times a power of ten: the first not below least.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	i, _ := slices.BinarySearch(steps[:3], least)
	return steps[i]
}

func upTo(limit float64, nth func(float64) float64) ([]float64, error) {
	var counts []float64
	for i := 0.0; nth(i) <= limit*(1+1e-12); i++ {
		if i == MaxValues {
			return nil, errTooManyValues
		}
		counts = append(counts, nth(i))
	}
	return counts, nil
}

// amounts returns the values as numbers, or nil unless they are quantities of
// one kind that rise.
func (a Axis) amounts() []float64 {
	var amounts []float64
	kind := plain
	for i, value := range a.Values {
		q, err := parseQuantity(value)
		if kind = cmp.Or(kind, q.dimension); err != nil || q.dimension != kind && q.amount != 0 || i > 0 && q.amount <= amounts[i-1] {
			return nil
		}
		amounts = append(amounts, q.amount)
	}
	return amounts
}
