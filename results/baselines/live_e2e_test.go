//go:build e2e

package baselines_test

import (
	"testing"

	"github.com/herdlab/herdlab/internal/baseline"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// In this scenario timing matters: a burst meets a limit, and timeouts are short.
const noisy = `
duration: 2s
deadline: 1s
traffic: [{rate: 200/s, writes: 20%}, {burst: 60, at: 500ms, over: 200ms}]
provider:
  limits: [{rate: 300/s, burst: 30}]
  faults: [{kind: status, status: 503, share: 8%}]
strategies: [{name: mine, layers: [idempotency, {retry: {attempts: 4, base: 50ms, retry_after: ignore}}, {timeout: 200ms}]}]
`

// liveRun returns a valid run of seed 1. One in which the harness lagged is judged by
// nothing, so it is made again.
func liveRun(t *testing.T, overrides ...string) *schema.Baseline {
	t.Helper()
	s, err := scenarios.Parse("noisy.yaml", []byte(noisy), overrides...)
	if err != nil {
		t.Fatal(err)
	}
	for range 10 {
		run, err := live.Run(t.Context(), s, live.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if run.Valid() {
			return baseline.New(run)
		}
		t.Log(run.Invalid)
	}
	t.Fatal("ten runs in a row were not valid")
	return nil
}

// noFalseAlarmsLive compares each of some live runs with every other, and returns one.
func noFalseAlarmsLive(t *testing.T, count int) *schema.Baseline {
	var runs []*schema.Baseline
	for range count {
		runs = append(runs, liveRun(t))
	}
	for i, before := range runs {
		for j, after := range runs {
			if c := baseline.Compare(before, after); !c.Passed {
				t.Errorf("run %d against run %d: %q", j, i, c.Failures)
			}
		}
	}
	return runs[0]
}

func TestE2EOneLiveSeedFailsOnlyAChangedPolicy(t *testing.T) {
	before := noFalseAlarmsLive(t, 2)
	if c := baseline.Compare(before, liveRun(t, "strategies.0.layers.1.retry.attempts=1")); c.Passed {
		t.Errorf("it passed with no retries; not judged: %q", c.Unjudged)
	}
}
