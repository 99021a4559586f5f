package main

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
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
	case string:
		// A key's hash, or a user, gives way to its label.
		_, setting, _ := strings.Cut(path, ".world.")
		label, _ := now.(string)
		isLabel := keyhash.IsName(setting) && strings.HasPrefix(label, "REDACTED_") || strings.HasSuffix(path, ".source") && label == keyhash.HideYAML(old)
		if old != now && !isLabel {
			return []string{path}
		}
	default:
		if !reflect.DeepEqual(old, now) {
			return []string{path}
		}
	}
	return paths
}

// printed runs a command in this process, and returns its standard output.
func printed(args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	err := root.Execute()
	return out.String(), err
}

func jsonIn(t *testing.T, path string) (value map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(contentOf(t, path)), &value); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

func TestRecordsOfFormat1AreSavedAgainWhole(t *testing.T) {
	for name, savedAs := range map[string]string{
		"sim.json": "run.json", "run.json": "run.json", "serve.json": "run.json", "rehearse.json": "run.json",
		"sweep.json": "run.json", "tune.json": "run.json", "audit.json": "audit.json",
		"shards/sim-0.json": "run.json", "shards/run-0.json": "run.json", "shards/sweep-0.json": "run.json",
	} {
		dir := t.TempDir()
		_, _ = printed("report", format1+name, "--out", dir) // the audit failed its checks; a file that does not open is not saved
		if paths := lost("", jsonIn(t, format1+name), jsonIn(t, filepath.Join(dir, savedAs))); len(paths) > 0 {
			t.Errorf("%s loses %d values, such as %s", name, len(paths), paths[0])
		}
	}
}

func TestABaselineOfFormat1IsReadWhole(t *testing.T) {
	dir := t.TempDir()
	if _, err := printed("report", format1+"sim.json", "--baseline", format1+"baseline.json", "--out", dir); err != nil {
		t.Fatal(err)
	}
	if paths := lost("", jsonIn(t, format1+"baseline.json"), jsonIn(t, filepath.Join(dir, "run.json"))["baseline"]); len(paths) > 0 {
		t.Errorf("it loses %d values, such as %s", len(paths), paths[0])
	}
}

func TestShardsOfFormat1Merge(t *testing.T) {
	for want, files := range map[string][]string{
		"2 seeds":             {"shards/sim-0.json", "shards/sim-1.json"},
		"client.attempts":     {"shards/sweep-0.json", "shards/sweep-1.json"},
		"the provider saw 25": {"shards/run-0.json", "shards/run-1.json", "serve.json"},
	} {
		args := []string{"merge", "--out", t.TempDir()}
		for _, file := range files {
			args = append(args, format1+file)
		}
		if out, err := printed(args...); err != nil || !strings.Contains(out, want) {
			t.Errorf("%v: %v\n%s", files, err, out)
		}
	}
}

func TestACallOfFormat1IsReplayed(t *testing.T) {
	if out, err := printed("explain", format1+"sim.json", "--call", "20", "--strategy", "mine"); err != nil || !strings.Contains(out, "call 20 of seed 1") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestRecordsOfFormat1AreShownInEveryFormat(t *testing.T) {
	named := regexp.MustCompile("format-1|mine") // the scenario, or its strategy
	for _, command := range [][]string{
		{"report", format1 + "sim.json", "--baseline", format1 + "baseline.json"},
		{"report", format1 + "run.json"},
		{"report", format1 + "serve.json"},
		{"report", format1 + "rehearse.json"},
		{"report", format1 + "sweep.json"},
		{"report", format1 + "tune.json"},
	} {
		for _, format := range render.Formats() {
			if out, err := printed(append(command, "--format", format)...); err != nil || !named.MatchString(out) {
				t.Errorf("%s as %s: %v\n%.300s", command[1], format, err, out)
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
