// Package baselines_test gates the built-in scenarios against the baselines in
// this folder, and tests the gate itself. To update them:
//
//	go test ./results/baselines -update
package baselines_test

import (
	"context"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/baseline"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

var update = flag.Bool("update", false, "rewrite the baselines")

// gateSeeds keeps this package quick under the race detector.
const gateSeeds = 5

func simulate(t *testing.T, name string, seeds []uint64, overrides ...string) *results.Run {
	t.Helper()
	s, err := scenarios.Builtin(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	run, err := sim.Run(context.Background(), s, sim.Options{Seeds: seeds})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestBuiltinsAreNoWorseThanTheirBaselines(t *testing.T) {
	for _, name := range scenarios.Builtins() {
		t.Run(name, func(t *testing.T) {
			if *update {
				if err := baseline.Save(name+".json", simulate(t, name, scenarios.Seeds(1, sim.DefaultSeeds))); err != nil {
					t.Fatal(err)
				}
			}
			before, err := baseline.Read(name + ".json")
			if err != nil {
				t.Fatal(err)
			}
			if c := baseline.Compare(before, baseline.New(simulate(t, name, scenarios.Seeds(1, gateSeeds)))); !c.Passed {
				t.Errorf("%s\nIf that is intended: go test ./results/baselines -update", strings.Join(c.Failures, "\n"))
			}
		})
	}
}

func TestRegressionsAreCaught(t *testing.T) {
	for _, test := range []struct{ name, scenario, before, after, metric string }{
		{"removing jitter", "thundering-herd", "retry: {base: 1s, cap: 4s}", "retry: {base: 1s, cap: 4s, jitter: none}", "retry_peak"},
		{"ignoring Retry-After", "outage-recovery", "retry: {base: 1s, cap: 4s}", "retry: {base: 1s, cap: 4s, retry_after: ignore}", "early_retries"},
		{"doubling the attempts", "nested-retries", "retry: {attempts: 3, base: 100ms, cap: 1s}", "retry: {attempts: 6, base: 100ms, cap: 1s}", "amplification"},
		{"nesting a second retry", "nested-retries", "retry: {attempts: 3, base: 100ms}", "retry: {attempts: 2, base: 100ms}, retry: {attempts: 3, base: 100ms}", "amplification"},
		{"dropping the idempotency key", "lost-responses", "idempotency, retry: {base: 200ms, writes: always}", "retry: {base: 200ms, writes: always}", "duplicates"},
	} {
		t.Run(test.name, func(t *testing.T) {
			with := func(layers string, firstSeed uint64) *schema.Baseline {
				return baseline.New(simulate(t, test.scenario, scenarios.Seeds(firstSeed, sim.DefaultSeeds),
					"strategies=[{name: mine, layers: ["+layers+", timeout: 1s]}]"))
			}
			before := with(test.before, 1)
			for seeds, first := range map[string]uint64{"the same seeds": 1, "other seeds": 1001} {
				c := baseline.Compare(before, with(test.after, first))
				if !slices.ContainsFunc(c.Failures, func(line string) bool { return strings.HasPrefix(line, "mine: "+test.metric+" went from") }) {
					t.Errorf("on %s, %s was not named: %q", seeds, test.metric, c.Failures)
				}
			}
		})
	}
}

// joined returns the figures that one run would give on the seeds of several.
func joined(runs []*results.Run) *schema.Baseline {
	whole := &results.Run{Engine: results.Sim, Scenario: runs[0].Scenario}
	for i, first := range runs[0].Strategies {
		s := &results.Strategy{Name: first.Name, Sees: first.Sees}
		for _, run := range runs {
			s.Trials = append(s.Trials, run.Strategies[i].Trials...)
			s.Latency.Add(run.Strategies[i].Latency)
		}
		whole.Strategies = append(whole.Strategies, s)
	}
	for _, run := range runs {
		whole.Seeds = append(whole.Seeds, run.Seeds...)
	}
	return baseline.New(whole)
}

// noFalseAlarms runs an unchanged scenario several times, each on five seeds of its own.
// It compares each run with the baseline in this folder and with the run before. It does the same
// for runs of the default 20 seeds, which it gets at no cost by joining each run to the next three.
func noFalseAlarms(t *testing.T, name string, count int) {
	kept, err := baseline.Read(name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	var runs []*results.Run
	for i := range count {
		runs = append(runs, simulate(t, name, scenarios.Seeds(uint64(1000*(i+1)), gateSeeds)))
	}
	runs = slices.Concat(runs, runs)
	for _, size := range []int{1, sim.DefaultSeeds / gateSeeds} {
		for i := range count {
			previous, current := joined(runs[i:i+size]), joined(runs[i+size:i+2*size])
			for _, before := range []*schema.Baseline{kept, previous, current} {
				if c := baseline.Compare(before, current); !c.Passed {
					t.Errorf("seeds %s against %s: %q", current.Seeds, before.Seeds, c.Failures)
				}
			}
		}
	}
}

func TestAnUnchangedPolicyRaisesNoAlarm(t *testing.T) { noFalseAlarms(t, "thundering-herd", 8) }
