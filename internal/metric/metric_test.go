package metric_test

import (
	"math"
	"os"
	"regexp"
	"testing"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/runtest"
	"github.com/herdlab/herdlab/results"
)

func TestIntervalsFollowStudentsT(t *testing.T) {
	run := runtest.Scripted(results.SeesAll, 5)
	once, twice := run.Strategies[0], run.Strategies[1]
	for i, attempts := range []int64{100, 110, 120, 130, 140} {
		once.Trials[i].Attempts = attempts
	}
	// The standard error is √(0.025 ÷ 5), and tables give t = 2.776 for 4 degrees of freedom.
	half := 2.776 * math.Sqrt(0.005)
	if got := metric.Amplification.Interval(&run.Scenario, once); math.Abs(got.Low.Number-(1.2-half)) > 1e-4 || math.Abs(got.High.Number-(1.2+half)) > 1e-4 {
		t.Errorf("interval = %+v, want 1.2 ± %.4f", got, half)
	}
	if d := metric.Amplification.Difference(&run.Scenario, once, twice); d.Clear {
		t.Errorf("equal means differ clearly: %+v", d)
	}
	// Pairing shows a small, steady gap that the spread between seeds would hide.
	for i := range twice.Trials {
		twice.Trials[i].Attempts = once.Trials[i].Attempts + 2 + int64(i%2)
	}
	if d := metric.Amplification.Difference(&run.Scenario, twice, once); !d.Clear {
		t.Errorf("a steady gap is not clear: %+v", d)
	}
}

func TestTheManualHasARowForEveryMetric(t *testing.T) {
	for page, needsRow := range map[string]func(*metric.Metric) bool{
		"reports.md": func(*metric.Metric) bool { return true },
		"ci.md":      func(m *metric.Metric) bool { return m.Margin() > 0 },
	} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range metric.All {
			row := regexp.MustCompile(`(?m)^\| [^|]*` + "`" + m.Name + "`")
			if has := row.Match(text); has != needsRow(m) {
				t.Errorf("%s has a row for %s: %v", page, m.Name, has)
			}
		}
	}
}
