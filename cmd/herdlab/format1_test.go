package main

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/cmd/internal/audit"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sweep"
	"github.com/herdlab/herdlab/scenarios/tune"
)

// These files were written in format 1, and every release must open them. Never
// write them again.
const format1 = checkout + "/results/testdata/format1/"

// lost returns the paths of the values in old that differ, or are missing, in now.
func lost(path string, old, now any) (paths []string) {
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key := range old {
			paths = append(paths, lost(path+"."+key, old[key], now[key])...)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			return []string{path}
		}
		for i := range old {
			paths = append(paths, lost(fmt.Sprint(path, ".", i), old[i], now[i])...)
		}
	default:
		if !reflect.DeepEqual(old, now) {
			return []string{path}
		}
	}
	return paths
}

func TestRecordsOfFormat1OpenWhole(t *testing.T) {
	for name, open := range map[string]func(path string) (any, error){
		"sim.json":      func(path string) (any, error) { return results.Read(path) },
		"run.json":      func(path string) (any, error) { return results.Read(path) },
		"baseline.json": func(path string) (any, error) { return report.ReadBaseline(path) },
		"audit.json":    func(path string) (any, error) { return audit.Read(path) },
		"sweep.json":    func(path string) (any, error) { return sweep.Decode([]byte(contentOf(t, path))) },
		"tune.json":     func(path string) (any, error) { return tune.Decode([]byte(contentOf(t, path))) },
	} {
		record, err := open(format1 + name)
		if err != nil {
			t.Fatal(err)
		}
		var old, now any
		written, _ := json.Marshal(record) // a failure shows below
		if json.Unmarshal([]byte(contentOf(t, format1+name)), &old) != nil || json.Unmarshal(written, &now) != nil {
			t.Fatalf("%s is not JSON, or cannot be written back", name)
		}
		if paths := lost("", old, now); len(paths) > 0 {
			t.Errorf("%s loses %d values, such as %s", name, len(paths), paths[0])
		}
	}
}

func TestRecordsOfFormat1AreShownInEveryFormat(t *testing.T) {
	named := regexp.MustCompile("format-1|mine") // the scenario, or its strategy
	for _, command := range [][]string{
		{"report", format1 + "sim.json", "--baseline", format1 + "baseline.json"},
		{"report", format1 + "run.json"},
		{"report", format1 + "sweep.json"},
		{"report", format1 + "tune.json"},
	} {
		for _, format := range render.Formats() {
			var out strings.Builder
			root := rootCommand()
			root.SetArgs(append(command, "--format", format))
			root.SetOut(&out)
			root.SetErr(io.Discard)
			if err := root.Execute(); err != nil || !named.MatchString(out.String()) {
				t.Errorf("%s as %s: %v\n%.300s", command[1], format, err, &out)
			}
		}
	}
}

// The reader refuses a key that it does not know, so a scenario that loads is whole.
func TestAScenarioOfFormat1StillMeansTheSame(t *testing.T) {
	run, err := results.Read(format1 + "sim.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{contentOf(t, format1+"scenario.yaml"), run.Scenario.Source} {
		s, err := scenarios.Parse("scenario.yaml", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		if world := s.Record().Conditions; !reflect.DeepEqual(world, run.Scenario.Conditions) {
			t.Errorf("read as %v, and was %v", world, run.Scenario.Conditions)
		}
	}
}
