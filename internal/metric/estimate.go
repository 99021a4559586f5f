package metric

import (
	"math"

	"github.com/montanaflynn/stats"
)

// Estimate is a mean with its standard error. It has no degrees of freedom, and
// so no error, when it rests on one seed.
type Estimate struct {
	Mean            float64
	stdErr, freedom float64
}

// EstimateOf estimates the mean from a sample. That of an empty one is zero.
func EstimateOf(sample []float64) Estimate {
	var e Estimate
	n := float64(len(sample))
	if n > 0 {
		e.Mean, _ = stats.Mean(sample) // these fail only on an empty sample
	}
	if n > 1 {
		deviation, _ := stats.StandardDeviationSample(sample)
		e.stdErr = deviation / math.Sqrt(n)
		e.freedom = n - 1
	}
	return e
}

// SumOfSeries estimates the sum of a series in time. Its error comes from the differences
// between nearby values, so a slow drift adds little to it and a spike adds all its height.
// They are taken two apart, since one event can raise two neighbours alike.
func SumOfSeries(series []float64) Estimate {
	var e Estimate
	var squares float64
	for i, x := range series {
		e.Mean += x
		if i >= 2 {
			squares += (x - series[i-2]) * (x - series[i-2])
		}
	}
	if n := float64(len(series)); n > 3 {
		e.stdErr = math.Sqrt(squares / 2 * n / (n - 2))
		e.freedom = (n - 2) * 2 / 3 // the differences overlap
	}
	return e
}

// Dispersion is the variance over the mean. For a count, that is the size of the
// clusters in which its events come. It is zero if there are none.
func (e Estimate) Dispersion() float64 {
	return Quotient(e.stdErr*e.stdErr, math.Abs(e.Mean)).Number
}

// Minus estimates e less other by Welch's method, for independent samples whose
// variances may differ.
func (e Estimate) Minus(other Estimate) Estimate {
	d := Estimate{Mean: e.Mean - other.Mean, stdErr: math.Hypot(other.stdErr, e.stdErr), freedom: min(e.freedom, other.freedom)}
	if d.freedom > 0 && d.stdErr > 0 {
		d.freedom = 1 / (math.Pow(other.stdErr/d.stdErr, 4)/other.freedom + math.Pow(e.stdErr/d.stdErr, 4)/e.freedom)
	}
	return d
}

// MarginOfError is the error in one direction that is exceeded with the given probability.
func (e Estimate) MarginOfError(probability float64) float64 {
	if e.freedom == 0 {
		return math.Inf(1)
	}
	return e.stdErr * criticalT(probability, e.freedom)
}

// Interval returns the 95% confidence interval, or nil for one seed.
func (e Estimate) Interval() *Interval {
	if e.freedom == 0 {
		return nil
	}
	half := e.MarginOfError(0.025)
	return &Interval{Low: Number(e.Mean - half), High: Number(e.Mean + half)}
}
