package sim

import (
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/herdlab/herdlab/results"
)

var long = flag.Bool("long", false, "check against outside results with as many seeds as docs/validation.md uses")

func seeds(short, full int) int {
	if *long {
		return full
	}
	return short
}

type reference map[string]string

func (r reference) number(column string) float64 {
	x, err := strconv.ParseFloat(r[column], 64)
	if err != nil {
		panic(err)
	}
	return x
}

func references(t *testing.T, name string) (rows []reference) {
	file, err := os.Open("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := reference{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func perTrial(s *results.Strategy, figure func(*results.Trial) float64) (values stats.Float64Data) {
	for i := range s.Trials {
		values = append(values, figure(&s.Trials[i]))
	}
	return values
}

// agree requires two means to be within four standard errors of their
// difference, by the reference's own deviation, plus its rounding.
func agree(t *testing.T, what string, ours stats.Float64Data, mean, sd, runs, rounding float64) float64 {
	t.Helper()
	got, _ := ours.Mean()
	if tolerance := 4*sd*math.Sqrt(1/runs+1/float64(len(ours))) + rounding; math.Abs(got-mean) > tolerance {
		t.Errorf("%s: got %.2f, want %.2f ± %.2f", what, got, mean, tolerance)
	}
	return got
}

func TestPublishedAWSBackoff(t *testing.T) {
	waits := map[string]string{
		"None": "base: 0s, jitter: none", "Exponential": "base: 10ms, jitter: none", "EqualJitter": "base: 10ms, jitter: equal",
		"FullJitter": "base: 10ms, jitter: full", "Decorr": "base: 5ms, jitter: decorrelated",
	}
	rows := references(t, "aws-backoff.csv")
	if len(rows) != 20 {
		t.Fatalf("%d rows", len(rows))
	}
	for _, row := range rows {
		s := builtin(t, "contention", "deadline=4m", "traffic.0.burst="+row["clients"],
			"strategies={name: s, layers: [retry: {attempts: unlimited, on: [409], writes: always, cap: 2s, "+waits[row["algorithm"]]+"}]}")
		run := simulate(t, s, seeds(12, 400))
		expect(t, run, "success == 100%", "duplicates == 0")
		what := row["algorithm"] + " with " + row["clients"]
		attempts := agree(t, what+", attempts", perTrial(run.Strategies[0], func(t *results.Trial) float64 { return float64(t.Attempts) }),
			row.number("mean_calls"), row.number("sd_calls"), row.number("runs"), 0.05)
		took := agree(t, what+", time", perTrial(run.Strategies[0], func(t *results.Trial) float64 { return t.LastAnswer.Seconds() * 1000 }),
			row.number("mean_time_ms"), row.number("sd_time_ms"), row.number("runs"), 0.05)
		t.Logf("| %s | %s | %.1f | %s | %.0f | %.0f |", row["clients"], row["algorithm"], attempts, row["mean_calls"], took, row.number("mean_time_ms"))
	}
}

func TestPublishedBrookerRetries(t *testing.T) {
	retries := map[string]string{
		"no_retries": "attempts: 1", "three_retries": "attempts: 4", "adaptive_10pct": "attempts: unlimited, budget: {ratio: 10%, burst: 5}",
	}
	checked := 0
	for _, row := range references(t, "brooker-retry.csv") {
		retry, ok := retries[row["strategy"]]
		if !ok {
			continue
		}
		checked++
		// Each of the 100 clients makes one call at the very start, and 10 a second after.
		run := simulate(t, parse(t, `
duration: 10s
traffic: [{rate: 1000/s}, {burst: 100, over: 20ms}]
provider: {latency: 0s, network: {dist: exponential, mean: 10ms}, faults: [{kind: status, status: 500, share: %s}]}
strategies: {name: s, instances: 100, layers: [retry: {base: 0s, jitter: none, %s}]}`, row["failure_rate"], retry), seeds(2, 100))
		what := row["strategy"] + " at " + row["failure_rate"]
		success := agree(t, what+", success", perTrial(run.Strategies[0], func(t *results.Trial) float64 { return 100 * float64(t.Outcomes[results.OK]) / float64(t.Calls) }),
			row.number("success_pct"), row.number("sd_success_pct"), row.number("runs"), 0.005)
		load := agree(t, what+", load", perTrial(run.Strategies[0], func(t *results.Trial) float64 { return 100 * float64(t.Attempts) / float64(t.Calls) }),
			row.number("load_pct"), row.number("sd_load_pct"), row.number("runs"), 0.005)
		t.Logf("| %s | %s | %.2f | %s | %.2f | %s |", row["failure_rate"], row["strategy"], success, row["success_pct"], load, row["load_pct"])
	}
	if checked != 15 {
		t.Errorf("checked %d rows", checked)
	}
}

// The example of Bronson, Aghayev, Charapko and Zhu, "Metastable Failures in
// Distributed Systems" (HotOS 2021), as one server with a FIFO queue.
func TestPublishedMetastableFailure(t *testing.T) {
	for _, c := range []struct {
		rate, attempts int64
		lastTimeout    time.Duration // 0 for no recovery
	}{{280, 2, 0}, {160, 2, 0}, {140, 2, 158 * time.Second}, {100, 2, 56 * time.Second}, {280, 1, 165 * time.Second}} {
		s := simulate(t, parse(t, `
duration: 300s
deadline: 3s
traffic: {rate: %d/s, pacing: even}
provider: {workers: 1, latency: 3.333333ms, faults: {kind: stall, from: 30s, to: 40s}}
client: {attempts: %d, timeout: 1s}
strategies: naive`, c.rate, c.attempts), 1).Strategies[0]
		var lastTimeout time.Duration
		var offered, good int64 // in the last 100 s
		for i := range s.Timeline.Len() {
			at := time.Duration(i) * s.Timeline.Step
			if s.Timeline.Failures[i] > 0 {
				lastTimeout = at
			}
			if at >= 200*time.Second && at < 300*time.Second {
				offered, good = offered+s.Timeline.First[i]+s.Timeline.Retries[i], good+s.Timeline.Outcomes[results.OK][i]
			}
		}
		outcome, recovered := fmt.Sprintf("%d/s offered, goodput %d/s", offered/100, good/100), s.Trials[0].Recovery != nil
		if c.lastTimeout == 0 && (recovered || offered/100 != 2*c.rate || good != 0) ||
			c.lastTimeout != 0 && (!recovered || (lastTimeout-c.lastTimeout).Abs() > 2*time.Second || good/100 != c.rate) {
			t.Errorf("%+v: %s, last timeout at %v, recovered %v", c, outcome, lastTimeout, recovered)
		}
		t.Logf("| %d/s | %d | %s | %v |", c.rate, c.attempts-1, outcome, lastTimeout)
	}
}
