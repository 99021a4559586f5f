package metric

import "github.com/herdlab/herdlab/results"

// Interval is a 95% confidence interval, by Student's t with the seed as the
// sampling unit.
type Interval struct {
	Low  Value `json:"low"`
	High Value `json:"high"`
}

// Ends returns Low and High, which are Unseen for a nil interval.
func (i *Interval) Ends() (low, high Value) {
	if i == nil {
		return Value{}, Value{}
	}
	return i.Low, i.High
}

// Interval returns the interval around the metric's value for a strategy, or
// nil if there is no value, only one seed, or no mean to estimate. That of a percentile
// has the width that the seeds' own percentiles give.
func (m *Metric) Interval(scenario *results.Scenario, s *results.Strategy) *Interval {
	value := m.Of(scenario, s)
	e := EstimateOf(KnownNumbers(m.PerSeed(scenario, s)))
	e.Mean = value.Number
	interval := e.Interval()
	if !value.Known() || interval == nil || m.highest {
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
	e := EstimateOf(gaps)
	d := Difference{Mean: Number(e.Mean), Interval: e.Interval()}
	d.Clear = d.Interval != nil && (d.Interval.Low.Number > 0 || d.Interval.High.Number < 0)
	return d
}

// Versus holds a strategy's paired differences from another, by metric.
type Versus struct {
	Strategy    string                `json:"strategy"`
	Differences map[string]Difference `json:"differences"`
}

// Compare returns s less other in each of the Compared metrics.
func Compare(scenario *results.Scenario, s, other *results.Strategy) *Versus {
	v := &Versus{Strategy: other.Name, Differences: map[string]Difference{}}
	for _, m := range Compared {
		v.Differences[m.Name] = m.Difference(scenario, s, other)
	}
	return v
}
