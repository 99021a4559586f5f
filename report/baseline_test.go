package report_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// figures makes a baseline of one strategy from lines such as "success 0.9 0.8".
func figures(seeds string, lines ...string) *results.Baseline {
	s := results.BaselineStrategy{Name: "mine", PerSeed: map[string]string{}}
	for _, line := range lines {
		metric, values, _ := strings.Cut(line, " ")
		s.PerSeed[metric] = values
	}
	return &results.Baseline{Seeds: seeds, Conditions: map[string]string{"duration": "1m"}, Strategies: []results.BaselineStrategy{s}}
}

func TestOnlyAClearAndLargeChangeCounts(t *testing.T) {
	const five, others = "1 2 3 4 5", "6 7 8 9 10"
	for _, test := range []struct {
		name          string
		before, after *results.Baseline
		want          report.Judgement
	}{
		{"clear and large", figures(five, "success .90 .80 .70 .60 .50"), figures(five, "success .88 .78 .68 .58 .48"), report.Worse},
		{"the same, but unpaired", figures(five, "success .90 .80 .70 .60 .50"), figures(others, "success .88 .78 .68 .58 .48"), report.Unclear},
		{"unpaired and plain", figures(five, "retry_peak 500 510 490 520 480"), figures(others, "retry_peak 3600 3610 3590 3620 3580"), report.Worse},
		{"clear but small", figures(five, "success .9"), figures(five, "success .895"), report.Same},
		{"small, but six times the failures", figures(five, "success .999"), figures(five, "success .994"), report.Worse},
		{"large but noisy", figures(five, "success .9"), figures(five, "success .95 .7 .92 .85 .9"), report.Unclear},
		{"better", figures(five, "amplification 2"), figures(five, "amplification 1.5"), report.Better},
		{"one seed, gross", figures("1", "retry_peak 500"), figures("1", "retry_peak 3600"), report.Worse},
		{"one seed, slight", figures("1", "retry_peak 500"), figures("1", "retry_peak 700"), report.Unclear},
		{"stopped recovering", figures(five, "recovery 1 2 1 2 1"), figures(five, "recovery never"), report.Worse},
		{"never did", figures(five, "recovery never"), figures(five, "recovery never"), report.Same},
		{"slower", figures(five, "success .9", "p95 1"), figures(five, "success .9", "p95 2"), report.Worse},
		{"slower, as more are answered", figures(five, "success .7", "p95 1"), figures(five, "success .9", "p95 2"), report.Better},
		{"no longer seen", figures(five, "success .9", "retry_peak 5"), figures(five, "success .9"), report.Missing},
	} {
		c := report.Compare(test.before, test.after)
		passes := test.want != report.Worse && test.want != report.Missing
		if len(c.Strategies) != 1 || c.Strategies[0].Judgement != test.want || c.Passed != passes {
			t.Errorf("%s: want %s, got %+v and %v", test.name, test.want, c.Strategies[0], c.Failures)
		}
	}
}

func TestAVanishedStrategyFailsAndANewOnePasses(t *testing.T) {
	both, one := scripted(results.SeesAll, 2), scripted(results.SeesAll, 2)
	one.Strategies, one.Omitted = one.Strategies[:1], []string{"twice"}
	if c := report.Compare(report.NewBaseline(both), report.NewBaseline(one)); c.Passed || !strings.HasPrefix(c.Failures[0], "twice: ") {
		t.Errorf("vanished: %v", c.Failures)
	}
	if c := report.Compare(report.NewBaseline(one), report.NewBaseline(both)); !c.Passed || c.Strategies[1].Judgement != report.Added {
		t.Errorf("added: %v", c.Failures)
	}
}

func TestOtherConditionsAreRefusedByName(t *testing.T) {
	baseline := report.NewBaseline(scripted(results.SeesAll, 2))
	for want, change := range map[string]func(*results.Run){
		"engine: sim → run":                  func(r *results.Run) { r.Engine = results.Live },
		"deadline: 3s → 6s":                  func(r *results.Run) { r.Scenario.Deadline *= 2 },
		"provider.workers: not set → 3":      func(r *results.Run) { r.Scenario.Conditions = map[string]string{"provider.workers": "3"} },
		"use its seeds (--seed 1 --seeds 2)": func(r *results.Run) { r.Seeds = scenarios.Seeds(50, 2) },
	} {
		run := scripted(results.SeesAll, 2)
		change(run)
		if err := report.CheckBaseline(baseline, run); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
		if run.Baseline = baseline; report.Summarise(run).Passed() {
			t.Errorf("%s: passed when nobody checked first", want)
		}
	}
}

func TestABaselineFileIsReadAsPeopleSaveIt(t *testing.T) {
	run, path := scripted(results.SeesAll, 2), filepath.Join(t.TempDir(), "new", "baseline.json")
	if err := report.SaveBaseline(path, run); err != nil {
		t.Fatal(err)
	}
	clean := string(must(os.ReadFile(path)))
	for name, test := range map[string]struct{ text, want string }{
		"clean":    {clean, ""},
		"Windows":  {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), ""},
		"conflict": {strings.Replace(clean, `  "engine"`, "<<<<<<< HEAD\n", 1), "line 4"},
		"cut":      {clean[:len(clean)/2], "damaged"},
		"newer":    {strings.Replace(clean, `_format": 1`, `_format": 2`, 1), "newer herdlab"},
		"edited":   {strings.Replace(clean, `"80.0%"`, `"60%"`, 1), "values per seed give 80.0%"},
		"short":    {strings.Replace(clean, `"success": "0.8"`, `"success": "0.8 0.8 0.8"`, 1), "3 values for 2 seeds"},
	} {
		_ = os.WriteFile(path, []byte(test.text), 0o666)
		got, err := report.ReadBaseline(path)
		if test.want == "" && (err != nil || !reflect.DeepEqual(got, report.NewBaseline(run))) || test.want != "" && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: %v, want %q", name, err, test.want)
		}
		if err := report.SaveBaseline(path, run); err != nil {
			t.Errorf("%s cannot be updated: %v", name, err)
		}
	}
}

func TestSavingABaselineReplacesNothingElse(t *testing.T) {
	run, dir := scripted(results.SeesAll, 1), t.TempDir()
	run.Baseline = report.NewBaseline(run)
	if err := report.Save(dir, run, false); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, results.FileName), filepath.Join(dir, report.PageName)} {
		if err := report.SaveBaseline(path, run); err == nil {
			t.Errorf("replaced %s", path)
		}
	}
	if run.Partial = true; report.SaveBaseline(filepath.Join(dir, "b.json"), run) == nil {
		t.Error("a partial run became a baseline")
	}
}

// The fixtures were written in format 1. Never rewrite them.
func TestFormat1StillOpens(t *testing.T) {
	c := must(report.Diff("testdata/format1/baseline.json", "testdata/format1"))
	if !c.Passed || c.PairedSeeds != 2 || len(c.Strategies) != 2 {
		t.Errorf("%+v", c)
	}
	if table := written(must(results.Read("testdata/format1")), render.Terminal); !strings.Contains(table, "backoff made a herd") {
		t.Error(table)
	}
}

func FuzzReadBaseline(f *testing.F) {
	const fixture = "testdata/format1/baseline.json"
	f.Add(must(os.ReadFile(fixture)))
	f.Add([]byte(`{"baseline_format": 1, "seeds": "1", "strategies": [{"per_seed": {"success": "never"}, "load": {"step": 1, "first": "0", "waves": true}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "baseline.json")
		_ = os.WriteFile(path, data, 0o666)
		if c, err := report.Diff(path, path); err == nil && c.Valid && !c.Passed {
			t.Errorf("a baseline is worse than itself: %v", c.Failures)
		}
		if c, err := report.Diff(fixture, path); err == nil {
			for _, format := range render.Formats() {
				if err := c.Write(io.Discard, report.Format(format), report.Options{}); err != nil {
					t.Error(err)
				}
			}
		}
	})
}

func TestSaveReplacesOnlyWhenToldAndOnlyItsOwnFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	listing := func() (names []string) {
		for _, entry := range must(os.ReadDir(dir)) {
			names = append(names, entry.Name())
		}
		return names
	}
	first, second := scripted(results.SeesAll, 1), scripted(results.SeesAll, 2)
	if err := report.CheckSave(dir, false); err != nil || len(must(os.ReadDir(filepath.Dir(filepath.Dir(dir))))) != 0 {
		t.Fatalf("the check failed or left something behind: %v", err)
	}
	if err := errors.Join(report.Save(dir, first, false), os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	if err := report.Save(dir, second, false); !errors.Is(err, report.ErrExists) || len(must(results.Read(dir)).Seeds) != 1 {
		t.Errorf("saving over a run: %v", err)
	}
	if err := report.Save(dir, second, true); err != nil || len(must(results.Read(dir)).Seeds) != 2 {
		t.Errorf("replacing a run: %v", err)
	}
	if !bytes.Equal(must(os.ReadFile(filepath.Join(dir, report.PageName))), []byte(written(second, render.HTML))) {
		t.Error("the page is not that of the new run")
	}
	if got := listing(); !slices.Equal(got, []string{"notes.txt", "report.html", "run.json"}) {
		t.Errorf("the folder holds %v", got)
	}
	if err := report.CheckSave(filepath.Join(dir, "notes.txt", "c"), true); err == nil || !strings.Contains(err.Error(), "is a file") {
		t.Errorf("saving under a file: %v", err)
	}
}
