package report_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

func TestMetricsOfAScriptedRun(t *testing.T) {
	summary := report.Summarise(scripted(results.SeesAll, 3))
	for strategy, want := range map[string]map[string]float64{
		"once":  {"success": 0.8, "amplification": 1, "peak": 10, "retry_peak": 0, "p99": 0.05, "recovery": 0},
		"twice": {"success": 1, "amplification": 1.2, "peak": 20, "retry_peak": 10, "p50": 0.05, "p95": 2.05, "last_answer": 9.95},
	} {
		for metric, number := range want {
			if got := summary.Strategy(strategy).Metrics[metric]; !got.Known() || math.Abs(got.Number-number) > 0.004*number {
				t.Errorf("%s of %s = %v, want %v", metric, strategy, got, number)
			}
		}
	}
	once := summary.Strategy("once")
	if once.Calls.Number != 300 || once.Outcomes[results.Failed].Number != 60 || once.Totals["other_failures"].Number != 60 {
		t.Errorf("counts are not totals over seeds: %+v", once)
	}
	if d := once.Versus.Differences["success"]; once.Versus.Strategy != "twice" || !d.Clear || math.Abs(d.Mean.Number+0.2) > 1e-9 {
		t.Errorf("once against the best: %+v", once.Versus)
	}
}

func TestWhatADriverCannotSeeIsNull(t *testing.T) {
	runs := oddRuns(t)
	for name, want := range map[string]struct{ null, known string }{
		"attempts only": {"success amplification retry_peak p50 recovery early_retries", "peak wasted_work"},
		"unjoined":      {"retry_peak early_retries backlog", "success amplification peak p95 recovery"},
		"calls only":    {"amplification peak retry_peak wasted_work duplicates", "success p95"},
		"no calls":      {"success amplification p50 recovery", "peak"},
	} {
		var summary struct {
			Strategies []struct{ Metrics map[string]*float64 }
		}
		if err := json.Unmarshal([]byte(written(runs[name], render.JSON)), &summary); err != nil {
			t.Fatal(err)
		}
		metrics := summary.Strategies[0].Metrics
		if len(metrics) != len(report.Metrics) {
			t.Errorf("%s: %d metrics, want all %d", name, len(metrics), len(report.Metrics))
		}
		for metric := range strings.FieldsSeq(want.null + " " + want.known) {
			if isNull := metrics[metric] == nil; isNull != strings.Contains(" "+want.null+" ", " "+metric+" ") {
				t.Errorf("%s: %s is null: %v", name, metric, isNull)
			}
		}
	}
}

func TestOneSeedThatNeverRecoversIsEnough(t *testing.T) {
	run := scripted(results.SeesAll, 3)
	run.Strategies[0].Trials[1].Recovery = nil
	if got := report.Recovery.Of(&run.Scenario, run.Strategies[0]); got.State != report.Never {
		t.Errorf("recovery = %v, want never", got)
	}
	if table := written(run, render.Terminal); !strings.Contains(table, "never in 1/3") {
		t.Errorf("the table does not say so:\n%s", table)
	}
	run.Scenario.Windows = nil
	if got := report.Recovery.Of(&run.Scenario, run.Strategies[0]); got.State != report.NotApplicable {
		t.Errorf("with no disturbance, recovery = %v", got)
	}
	run = simulate("thundering-herd", 1, "traffic=[{burst: 40, at: 500ms, over: 400ms}]", "provider.faults=[]")
	if got := report.Recovery.Of(&run.Scenario, run.Strategies[0]); got.State != report.NotApplicable {
		t.Errorf("with no calls after the burst, recovery = %v", got)
	}
}

func TestIntervalsFollowStudentsT(t *testing.T) {
	run := scripted(results.SeesAll, 5)
	once, twice := run.Strategies[0], run.Strategies[1]
	for i, attempts := range []int64{100, 110, 120, 130, 140} {
		once.Trials[i].Attempts = attempts
	}
	// The standard error is √(0.025 ÷ 5), and tables give t = 2.776 for 4 degrees of freedom.
	half := 2.776 * math.Sqrt(0.005)
	if got := report.Amplification.Interval(&run.Scenario, once); math.Abs(got.Low.Number-(1.2-half)) > 1e-4 || math.Abs(got.High.Number-(1.2+half)) > 1e-4 {
		t.Errorf("interval = %+v, want 1.2 ± %.4f", got, half)
	}
	if d := report.Amplification.Difference(&run.Scenario, once, twice); d.Clear {
		t.Errorf("equal means differ clearly: %+v", d)
	}
	// Pairing shows a small, steady gap that the spread between seeds would hide.
	for i := range twice.Trials {
		twice.Trials[i].Attempts = once.Trials[i].Attempts + 2 + int64(i%2)
	}
	if d := report.Amplification.Difference(&run.Scenario, twice, once); !d.Clear {
		t.Errorf("a steady gap is not clear: %+v", d)
	}
}

func TestEveryFormatCopesWithOddRuns(t *testing.T) {
	for name, run := range oddRuns(t) {
		t.Run(name, func(t *testing.T) {
			run.Baseline = report.NewBaseline(scripted(results.SeesAll, 2))
			again := must(results.Decode(must(run.Encode())))
			for _, format := range render.Formats() {
				text := written(run, report.Format(format))
				if text != written(again, report.Format(format)) {
					t.Errorf("%s differs once the run has been saved", format)
				}
				own, _, _ := strings.Cut(text, "<script>") // less the libraries
				for _, unwanted := range []string{"NaN", "+Inf", "%!", "\x1b"} {
					if strings.Contains(own, unwanted) {
						t.Errorf("%s holds %q", format, unwanted)
					}
				}
			}
			for line := range strings.Lines(written(run, render.Terminal)) {
				if utf8.RuneCountInString(line) > 101 {
					t.Errorf("a line is wider than 100 columns: %s", line)
				}
			}
			rows := must(csv.NewReader(strings.NewReader(written(run, render.CSV))).ReadAll())
			if len(rows) != 1+len(run.Strategies) || len(rows) > 1 && strings.HasPrefix(rows[1][0], "=") {
				t.Errorf("CSV: %q", rows)
			}
			if err := xml.Unmarshal([]byte(written(run, render.JUnit)), &struct{}{}); err != nil {
				t.Error(err)
			}
			if strings.Contains(written(run, render.HTML), "<img") {
				t.Error("a name became markup")
			}
		})
	}
}

func TestVerdictsTellEachStory(t *testing.T) {
	for scenario, want := range map[string][]string{
		"thundering-herd": {"backoff+jitter did best", "backoff made a herd: with no jitter", "naive sent 2.5"},
		"metastable":      {"breaker did best", "naive, backoff and backoff+jitter did not recover", "Sending less is what helped"},
		"signup-spike":    {"none answered", "Retrying bought nothing", "breaker held its load"},
		"flaky":           {"naive did best", "Waiting only cost time", "By retrying, naive gained"},
		"lost-responses":  {"keyed did best", "naive sent writes again"},
		"slow-tail":       {"hedged did best", "Hedging paid"},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			verdict := report.Summarise(simulate(scenario, 3)).Verdict
			for i, start := range want {
				if i >= len(verdict) || len(verdict) > 3 || !strings.HasPrefix(verdict[i], start) {
					t.Fatalf("sentence %d should start %q:\n%s", i+1, start, strings.Join(verdict, "\n"))
				}
			}
		})
	}
}

func TestVerdictsClaimNoMoreThanIsKnown(t *testing.T) {
	runs := oddRuns(t)
	for name, want := range map[string]string{
		"one seed":          "twice did best on this one seed",
		"one strategy":      "once answered 80.0% of calls in time, with 1.00 attempts per call. Of all calls, 20.0% ended as failed.",
		"twenty strategies": "and 7 others did best, with no clear difference",
		"attempts only":     "Success is unknown",
		"invalid":           "There is no verdict",
		"partial":           "The run was interrupted",
		"no calls":          "No calls were made",
	} {
		if got := strings.Join(report.Summarise(runs[name]).Verdict, " "); !strings.Contains(got, want) {
			t.Errorf("%s: %s\nwant: %s", name, got, want)
		}
	}
}

func TestASpikeDoesNotFlattenTheWaves(t *testing.T) {
	charts := report.Charts(simulate("thundering-herd", 2))
	if charts.Top < 3600 || charts.Top > 5000 {
		t.Errorf("the axis goes to %v: it should hold backoff's waves, and not naive's 15,000/s", charts.Top)
	}
	var waves []float64
	for _, mark := range charts.Panels[2].Load.Marks {
		waves = append(waves, math.Floor(mark.At))
	}
	if len(waves) != 3 || waves[0] != 2 || waves[1] != 4 || waves[2] != 8 {
		t.Errorf("backoff's waves are marked at %v s, want 2, 4 and 8", waves)
	}
}

// dayLong has one burst of 100 ms in 24 hours.
func dayLong(rate string) *results.Run {
	return simulate("thundering-herd", 1, "duration=24h", "traffic.0.rate="+rate, "traffic.1.at=13h")
}

func TestADayLongRunIsSmallAndKeepsItsPeak(t *testing.T) {
	run := dayLong("5/min")
	if size := len(written(run, render.HTML)); size > 1<<20 {
		t.Errorf("the page takes %d bytes", size)
	}
	load := report.Charts(run).Panels[0].Load
	if peak := load.Peak[int(13*time.Hour.Seconds()/load.Step)]; peak < 4000 {
		t.Errorf("the burst of 4,000/s shows as %v/s", peak)
	}
}

func BenchmarkReport(b *testing.B) {
	for name, run := range map[string]*results.Run{"default": simulate("thundering-herd", 20), "24h": dayLong("30/s")} {
		for _, format := range []report.Format{render.Terminal, render.HTML} {
			b.Run(name+"/"+string(format), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(float64(len(written(run, format))), "bytes")
				}
			})
		}
	}
}

func TestVerdictsDoNotMislead(t *testing.T) {
	outage := "provider.faults=[{kind: outage, from: 4s, to: 6s}]"
	for _, test := range []struct {
		run       *results.Run
		want, not string
	}{
		{simulate("flaky", 3, "provider.faults=[{kind: outage, from: 5s, to: 16200ms}]", "strategies=[naive, breaker]"), "naive answered the most, but at a price", "did best"},
		{simulate("window-reset", 3), "at the moment that Retry-After had named", "waited equally long"},
		{simulate("contention", 1), "at up to 870 retries a second", "coped"},
		{simulate("thundering-herd", 1, "duration=4m", "traffic.0.rate=140/s", "provider.limits.0.rate=500/s", "strategies=[backoff]"), "made a herd", "though"},
		{simulate("flaky", 2, "traffic=[{clients: 5}]", outage), "Compare the shares with care", "more attempts"},
		{simulate("flaky", 10, "provider.faults.0.share=0.15%", "strategies=[none, naive]"), "little difference", "no clear difference"},
		{simulate("flaky", 2, "traffic.0.rate=20/s", "provider.faults.0.share=50%", "strategies=[none, {name: later, layers: [{fallback: {recheck: 1s}}]}]"),
			"Its further attempts are re-checks", "Retrying bought nothing"},
	} {
		if page := written(test.run, "html"); !strings.Contains(page, test.want) || strings.Contains(strings.Join(report.Summarise(test.run).Verdict, " "), test.not) {
			t.Errorf("want %q and not %q: %q", test.want, test.not, report.Summarise(test.run).Verdict)
		}
	}
}
