package live

import (
	"testing"
	"time"

	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

func planFor(t *testing.T, room int, overrides ...string) (*scenarios.Scenario, [][]slot) {
	t.Helper()
	s, err := scenarios.Load("thundering-herd", overrides...)
	if err != nil {
		t.Fatal(err)
	}
	forecast, err := sim.Run(t.Context(), s, sim.Options{Seeds: []uint64{1}})
	if err != nil {
		t.Fatal(err)
	}
	return s, plan(forecast.Strategies, 2, room)
}

func TestLightTrialsOverlapWithTheirBurstsApart(t *testing.T) {
	s, heats := planFor(t, 100)
	if len(heats) != 1 {
		t.Fatalf("heats = %v, want one", heats)
	}
	for i, a := range heats[0] {
		for _, b := range heats[0][:i] {
			if (a.offset - b.offset).Abs() < 200*time.Millisecond {
				t.Errorf("bursts coincide in %v", heats)
			}
		}
	}
	if burst := Burst(s, 1); burst < 400 || burst > 420 {
		t.Errorf("burst = %d, want a little over 400", burst)
	}
}

func TestHeavyTrialsTakeTurns(t *testing.T) {
	if _, heats := planFor(t, 100, "traffic.0.rate=3000/s", "duration=11s", "strategies=[none, naive]"); len(heats) != 2 {
		t.Errorf("heats at a high rate = %v, want two", heats)
	}
	if _, heats := planFor(t, 2); len(heats) != 3 {
		t.Errorf("heats with room for two = %v, want three", heats)
	}
}
