package axis

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
)

var factorForm = regexp.MustCompile(`^[x×*]\s*(.+)$`)

// expandRange lists the values of a range. Whole numbers give whole numbers.
func expandRange(fromText, toText, stepText string, points int) ([]string, error) {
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
	counts, err := rangeCounts(u, from, to, stepText, points, whole)
	var values []string
	for _, count := range counts {
		if whole {
			count = math.Round(count)
		}
		values = append(values, u.format(count))
	}
	return slices.Compact(values), err
}

// rangeCounts lists a range's values as counts of u: by a factor, by a step, in a
// number of points, or else in round steps.
func rangeCounts(u unit, from, to float64, stepText string, points int, whole bool) ([]float64, error) {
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
		precision := math.Pow(10, math.Floor(math.Log10(step))-1) // two digits of the step
		var counts []float64
		for i := range points - 1 {
			counts = append(counts, from+math.Round(float64(i)*step/precision)*precision)
		}
		return append(counts, to), nil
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
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// upTo lists the terms of a rising sequence that are not above limit, allowing for rounding error.
func upTo(limit float64, nth func(float64) float64) ([]float64, error) {
	var terms []float64
	for i := 0.0; nth(i) <= limit*(1+1e-12); i++ {
		if i == MaxValues {
			return nil, errTooManyValues
		}
		terms = append(terms, nth(i))
	}
	return terms, nil
}
