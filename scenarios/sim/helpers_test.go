package sim

import (
	"fmt"
	"testing"

	expectation "github.com/herdlab/herdlab/internal/expect"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

func parse(t testing.TB, format string, args ...any) *scenarios.Scenario {
	t.Helper()
	s, err := scenarios.Parse("test.yaml", fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func builtin(t testing.TB, name string, overrides ...string) *scenarios.Scenario {
	t.Helper()
	s, err := scenarios.Builtin(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func simulate(t testing.TB, s *scenarios.Scenario, seeds int) *results.Run {
	t.Helper()
	run, err := Run(t.Context(), s, Options{Seeds: scenarios.Seeds(1, seeds)})
	if err != nil {
		t.Fatal(err)
	}
	if !run.Valid() {
		t.Fatalf("invalid: %v", run.Invalid)
	}
	return run
}

// expect holds a run to expectations in the syntax of a scenario file.
func expect(t *testing.T, run *results.Run, expectations ...string) {
	t.Helper()
	for _, text := range expectations {
		e, err := expectation.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, result := range e.Evaluate(run) {
			if result.Status != expectation.Passed {
				t.Errorf("%s: %v", run.Scenario.Name, result)
			}
		}
	}
}
