package sim

import (
	"testing"

	"github.com/herdlab/herdlab/scenarios"
)

// benchmark simulates on one core, so that attempts/s is per CPU second.
func benchmark(b *testing.B, s *scenarios.Scenario, seeds int) {
	b.ReportAllocs()
	var attempts int64
	for b.Loop() {
		run, err := Run(b.Context(), s, Options{Seeds: scenarios.Seeds(1, seeds), Workers: 1})
		if err != nil {
			b.Fatal(err)
		}
		for _, strategy := range run.Strategies {
			attempts += strategy.Total().Attempts
		}
	}
	b.ReportMetric(float64(attempts)/b.Elapsed().Seconds(), "attempts/s")
}

func BenchmarkBuiltins(b *testing.B) {
	for _, name := range scenarios.Builtins() {
		b.Run(name, func(b *testing.B) {
			s, err := scenarios.Builtin(name)
			if err != nil {
				b.Fatal(err)
			}
			benchmark(b, s, 4)
		})
	}
}

// BenchmarkQueue is the work that make bench sets beside SimPy, for profiling.
func BenchmarkQueue(b *testing.B) {
	s, err := scenarios.Load("../../cmd/herdlab/testdata/bench/queue.yaml")
	if err != nil {
		b.Fatal(err)
	}
	benchmark(b, s, 2)
}
