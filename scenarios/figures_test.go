package scenarios_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

var acceptFigures = flag.Bool("accept-figures", false, "rewrite testdata/figures.jsonl")

// figures is one strategy's record on seed 1 of a built-in scenario.
type figures struct {
	Scenario string        `json:"scenario"`
	Strategy string        `json:"strategy"`
	Trial    results.Trial `json:"trial"`
}

// Users' baselines rest on a seed keeping its figures. Only mending a wrong figure
// may move one, and then the changelog says which.
func TestASeedKeepsItsFiguresBetweenReleases(t *testing.T) {
	const file = "testdata/figures.jsonl"
	now := map[[2]string]results.Trial{}
	var lines bytes.Buffer
	for _, name := range scenarios.Builtins() {
		s, err := scenarios.Builtin(name)
		if err != nil {
			t.Fatal(err)
		}
		run, err := sim.Run(t.Context(), s, sim.Options{Seeds: []uint64{1}})
		if err != nil {
			t.Fatal(err)
		}
		for _, strategy := range run.Strategies {
			now[[2]string{name, strategy.Name}] = strategy.Trials[0]
			if err := json.NewEncoder(&lines).Encode(figures{name, strategy.Name, strategy.Trials[0]}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if *acceptFigures {
		if err := os.WriteFile(file, lines.Bytes(), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if rows := bytes.Count(saved, []byte("\n")); rows != len(now) {
		t.Errorf("%s has %d rows, and the built-in scenarios %d", file, rows, len(now))
	}
	for line := range bytes.Lines(saved) {
		var was figures
		if err := json.Unmarshal(line, &was); err != nil {
			t.Fatal(err)
		}
		if is := now[[2]string{was.Scenario, was.Strategy}]; !reflect.DeepEqual(is, was.Trial) {
			t.Errorf("%s, %s:\nwas %+v\n is %+v", was.Scenario, was.Strategy, was.Trial, is)
		}
	}
}
