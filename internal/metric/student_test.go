package metric

import (
	"math"
	"testing"
)

// The usual printed table of Student's t, by degrees of freedom. Its last row is the normal distribution.
func TestCriticalTMatchesTheTable(t *testing.T) {
	tails := []float64{0.1, 0.025, 0.005, 0.001}
	for freedom, row := range map[float64][]float64{
		1:   {3.078, 12.706, 63.657, 318.309},
		2:   {1.886, 4.303, 9.925, 22.327},
		4:   {1.533, 2.776, 4.604, 7.173},
		9:   {1.383, 2.262, 3.250, 4.297},
		19:  {1.328, 2.093, 2.861, 3.579},
		30:  {1.310, 2.042, 2.750, 3.385},
		100: {1.290, 1.984, 2.626, 3.174},
		1e6: {1.282, 1.960, 2.576, 3.090},
	} {
		for i, want := range row {
			if got := criticalT(tails[i], freedom); !(math.Abs(got-want) <= 0.0005) {
				t.Errorf("tail %v with %v degrees of freedom: %v, want %v", tails[i], freedom, got, want)
			}
		}
	}
}

// One and two degrees of freedom have closed forms, which reach the tails that baselines use.
func TestCriticalTHasEveryDigitThatJSONShows(t *testing.T) {
	for _, tail := range []float64{0.025, 1e-4, 1e-6} {
		for freedom, want := range map[float64]float64{1: 1 / math.Tan(math.Pi*tail), 2: (1 - 2*tail) / math.Sqrt(2*tail*(1-tail))} {
			if got := criticalT(tail, freedom); !(math.Abs(got/want-1) < 1e-14) {
				t.Errorf("tail %v with %v degrees of freedom: %v, want %v", tail, freedom, got, want)
			}
		}
	}
}

// Welch's test has fractional degrees of freedom, and gammaRatio changes its method at 200.
func TestCriticalTFallsAsFreedomGrows(t *testing.T) {
	for _, pair := range [][2]float64{{1, 1.5}, {1.5, 2}, {7.3, 7.4}, {200 - 1e-6, 200}, {200, 200 + 1e-6}, {1e3, 25e4}} {
		if a, b := criticalT(0.025, pair[0]), criticalT(0.025, pair[1]); !(a > b) {
			t.Errorf("%v degrees of freedom give %v and %v", pair, a, b)
		}
	}
}
