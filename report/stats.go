package report

import (
	"math"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/herdlab/herdlab/results"
)

// Interval is a 95% confidence interval, by Student's t with the seed as the
// sampling unit.
type Interval struct {
	Low  Value `json:"low"`
	High Value `json:"high"`
}

// ends returns no values for a nil interval.
func (i *Interval) ends() (low, high Value) {
	if i == nil {
		return Value{}, Value{}
	}
	return i.Low, i.High
}

// estimate is a mean with its standard error. It has no degrees of freedom, and
// so no error, when it rests on one seed.
type estimate struct{ mean, stdErr, freedom float64 }

func estimateOf(sample []float64) estimate {
	var e estimate
	if n := float64(len(sample)); n > 0 {
		e.mean, _ = stats.Mean(sample) // these fail only on an empty sample
		if n > 1 {
			deviation, _ := stats.StandardDeviationSample(sample)
			e.stdErr, e.freedom = deviation/math.Sqrt(n), n-1
		}
	}
	return e
}

// reach is how far chance alone takes the mean, in one direction, with the
// given probability.
func (e estimate) reach(chance float64) float64 {
	if e.freedom == 0 {
		return math.Inf(1)
	}
	return e.stdErr * distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Quantile(1-chance)
}

func (e estimate) interval() *Interval {
	if e.freedom == 0 {
		return nil
	}
	half := e.reach(0.025)
	return &Interval{known(e.mean - half), known(e.mean + half)}
}

func numbers(values []Value) []float64 {
	sample := make([]float64, 0, len(values))
	for _, v := range values {
		if v.Known() {
			sample = append(sample, v.Number)
		}
	}
	return sample
}

// meanOf is the mean of the known values, unless one is Never.
func meanOf(values []Value) Value {
	var result Value
	for _, v := range values {
		if v.State == Never {
			return never
		}
		result.State = max(result.State, v.State)
	}
	result.Number = estimateOf(numbers(values)).mean
	return result
}

// Interval returns the interval around the metric's value for a strategy, or
// nil if there is no value or only one seed. That of a percentile has the width
// that the seeds' own percentiles give.
func (m *Metric) Interval(scenario *results.Scenario, s *results.Strategy) *Interval {
	value, e := m.Of(scenario, s), estimateOf(numbers(m.PerSeed(scenario, s)))
	e.mean = value.Number
	interval := e.interval()
	if !value.Known() || interval == nil {
		return nil
	}
	interval.Low.Number = max(interval.Low.Number, 0)
	if m.Unit == Share {
		interval.High.Number = min(interval.High.Number, 1)
	}
	return interval
}

// Difference is by how much one strategy's metric exceeds another's, seed by seed.
type Difference struct {
	Mean Value `json:"mean"`
	// Interval is nil with one seed.
	Interval *Interval `json:"interval"`
	// Clear is false when the interval spans zero, or there is none.
	Clear bool `json:"clear"`
}

// Difference returns the metric for s less that for other, over the seeds on
// which both have it.
func (m *Metric) Difference(scenario *results.Scenario, s, other *results.Strategy) Difference {
	mine, theirs := m.PerSeed(scenario, s), m.PerSeed(scenario, other)
	var gaps []float64
	for i := range min(len(mine), len(theirs)) {
		if mine[i].Known() && theirs[i].Known() && s.Trials[i].Seed == other.Trials[i].Seed {
			gaps = append(gaps, mine[i].Number-theirs[i].Number)
		}
	}
	if len(gaps) == 0 {
		return Difference{}
	}
	e := estimateOf(gaps)
	d := Difference{Mean: known(e.mean), Interval: e.interval()}
	d.Clear = d.Interval != nil && (d.Interval.Low.Number > 0 || d.Interval.High.Number < 0)
	return d
}
