package luck

import (
	"math"
	"testing"
)

func TestSourceIsSplitMix64(t *testing.T) {
	s := Source(1234567)
	for _, want := range []uint64{6457827717110365317, 3203168211198807973} {
		if got := s.Uint64(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestFirstDrawsOfNeighbouringLabelsHaveTheRightMoments(t *testing.T) {
	for name, c := range map[string]struct {
		draw           func(*Source) float64
		mean, variance float64
	}{
		"uniform":     {(*Source).Float64, 0.5, 1.0 / 12},
		"exponential": {(*Source).Exp, 1, 1},
		"normal":      {(*Source).Norm, 0, 1},
	} {
		const n = 200000
		var sum, squares float64
		for i := range uint64(n) {
			s := Of(1, i/4, i%4)
			x := c.draw(&s)
			sum += x
			squares += x * x
		}
		mean := sum / n
		if variance := squares/n - mean*mean; math.Abs(mean-c.mean) > 0.01 || math.Abs(variance/c.variance-1) > 0.03 {
			t.Errorf("%s: mean %.4f and variance %.4f, want %.4f and %.4f", name, mean, variance, c.mean, c.variance)
		}
	}
}
