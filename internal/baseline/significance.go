package baseline

import (
	"math"
	"slices"

	"github.com/herdlab/herdlab/internal/metric"
)

// A comparison makes some fifty tests on every pull request, so the usual 5% of
// false alarms would be far too many. These are the probabilities that one test
// takes noise for a change. That for paired seeds can be higher, as an unchanged
// policy then gives the very same figures in the simulator.
const (
	pairedSignificance      = 1e-4
	independentSignificance = 1e-6
	// With fewer than fewSeeds a t test can show little. A change then counts as
	// clear also if, on every pair, it is grossFactor times the metric's threshold.
	fewSeeds    = 10
	grossFactor = 4
)

// changeTest tells a change from chance.
type changeTest struct {
	// pairs is nil if the two sides are independent samples.
	pairs                   []seedPair
	seedsBefore, seedsAfter int
	// never stands in for a recovery that did not come: longer than any that did.
	never float64
}

// seedPair is the index of one seed on each side.
type seedPair struct{ before, after int }

// pairSeeds finds the seeds that both lists hold. It returns nothing if pairing
// would throw away most of the evidence.
func pairSeeds(before, after []string) (pairs []seedPair) {
	indexes := map[string]int{}
	for i, seed := range before {
		indexes[seed] = i
	}
	for j, seed := range after {
		if i, ok := indexes[seed]; ok {
			pairs = append(pairs, seedPair{before: i, after: j})
		}
	}
	if 2*len(pairs) < min(len(before), len(after)) {
		return nil
	}
	return pairs
}

func (t changeTest) numbers(values ...metric.Value) (sample []float64) {
	for _, v := range values {
		switch v.State {
		case metric.Known:
			sample = append(sample, v.Number)
		case metric.Never:
			sample = append(sample, t.never)
		}
	}
	return sample
}

// samples returns the numbers of each side and, if the seeds are paired, their differences.
func (t changeTest) samples(before, after []metric.Value) (olds, news, gaps []float64) {
	if t.pairs == nil || before == nil || after == nil {
		return t.numbers(before...), t.numbers(after...), nil
	}
	for _, pair := range t.pairs {
		if both := t.numbers(before[pair.before], after[pair.after]); len(both) == 2 {
			olds = append(olds, both[0])
			news = append(news, both[1])
			gaps = append(gaps, both[1]-both[0])
		}
	}
	return olds, news, gaps
}

// judge takes a metric's values per seed, and also returns the interval of its change.
func (t changeTest) judge(m *metric.Metric, before, after []metric.Value) (Judgement, *metric.Interval) {
	olds, news, gaps := t.samples(before, after)
	if len(olds) == 0 || len(news) == 0 {
		return Same, nil
	}
	was, is := metric.EstimateOf(olds), metric.EstimateOf(news)
	change, significance := is.Minus(was), independentSignificance
	if t.pairs != nil {
		change, significance = metric.EstimateOf(gaps), pairedSignificance
	}
	threshold := m.Threshold(was.Mean, is.Mean)
	slight := func(gap float64) bool {
		return gap*math.Copysign(1, change.Mean) < grossFactor*max(threshold, m.Margin())
	}
	gross := len(gaps) > 0 && len(gaps) < fewSeeds && !slices.ContainsFunc(gaps, slight)
	size := math.Abs(change.Mean)
	switch {
	case size < threshold:
		return Same, change.Interval()
	case size <= change.MarginOfError(significance) && !gross:
		return Unclear, change.Interval()
	case m.Gain(change.Mean) > 0:
		return Better, change.Interval()
	}
	return Worse, change.Interval()
}
