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

// noFalseAlarms compares runs of an unchanged scenario, each on seeds of its
// own, with the baseline in this folder and with the run before.
func noFalseAlarms(t *testing.T, name string, runs, seeds int) {
	kept, err := baseline.Read(name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	previous := kept
	for i := range runs {
		first := uint64(1000 * (i + 1))
		current := baseline.New(simulate(t, name, scenarios.Seeds(first, seeds)))
		for _, before := range []*schema.Baseline{kept, previous, current} {
			if c := baseline.Compare(before, current); !c.Passed {
				t.Errorf("seed %d: %q", first, c.Failures)
			}
		}
		previous = current
	}
}

func TestAnUnchangedPolicyRaisesNoAlarm(t *testing.T) { noFalseAlarms(t, "thundering-herd", 5, 5) }
