package live

import (
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

func planFor(t *testing.T, room int, overrides ...string) (*scenarios.Scenario, plan) {
	t.Helper()
	s, err := scenarios.Load("thundering-herd", overrides...)
	if err != nil {
		t.Fatal(err)
	}
	forecast, err := sim.Run(t.Context(), s, sim.Options{Seeds: []uint64{1}})
	if err != nil {
		t.Fatal(err)
	}
	return s, overlap(forecast.Strategies, 2, room)
}

func TestLightTrialsOverlapWithTheirBurstsApart(t *testing.T) {
	s, p := planFor(t, 100)
	if len(p.groups) != 1 {
		t.Fatalf("groups = %v, want one", p)
	}
	for i, a := range p.offsets {
		for _, b := range p.offsets[:i] {
			if (a - b).Abs() < 200*time.Millisecond {
				t.Errorf("bursts coincide in %v", p)
			}
		}
	}
	if burst := realtime.Connections(s, 1); burst < 400 || burst > 420 {
		t.Errorf("burst = %d, want a little over 400", burst)
	}
}

func TestHeavyTrialsTakeTurns(t *testing.T) {
	if _, p := planFor(t, 100, "traffic.0.rate=3000/s", "duration=11s", "strategies=[none, naive]"); len(p.groups) != 2 {
		t.Errorf("groups at a high rate = %v, want two", p)
	}
	if _, p := planFor(t, 2); len(p.groups) != 3 {
		t.Errorf("groups with room for two = %v, want three", p)
	}
}
