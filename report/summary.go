// Package report draws conclusions from a saved run: its metrics, a verdict,
// findings, expectations and the comparison with a baseline. It writes them for
// a terminal, a browser, a pull request or a program.
//
// Everything here is a pure function of the run, so a report made later is the
// same as the one made at once.
package report

import (
	"cmp"
	"slices"

	"github.com/herdlab/herdlab/results"
)

// Summary is what --format json prints. Counts are totals over seeds, shares
// run from 0 to 1 and times are seconds.
type Summary struct {
	Format   int            `json:"format"`
	Scenario string         `json:"scenario"`
	Engine   results.Engine `json:"engine"`
	Seeds    int            `json:"seeds"`
	Valid    bool           `json:"valid"`
	Partial  bool           `json:"partial"`
	Invalid  []string       `json:"invalid,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
	// Verdict is a few sentences that follow from the numbers.
	Verdict      []string           `json:"verdict"`
	Strategies   []*StrategySummary `json:"strategies"`
	Findings     []Finding          `json:"findings"`
	Expectations []Result           `json:"expectations,omitempty"`
	// Baseline is nil for a run that has none.
	Baseline *Comparison `json:"baseline,omitempty"`

	run *results.Run
}

// StrategySummary holds one strategy's figures. The keys of Metrics and
// Intervals are the names of all the Metrics.
type StrategySummary struct {
	Name      string                    `json:"name"`
	Calls     Value                     `json:"calls"`
	Attempts  Value                     `json:"attempts"`
	Outcomes  results.PerOutcome[Value] `json:"outcomes"`
	Metrics   map[string]Value          `json:"metrics"`
	Intervals map[string]*Interval      `json:"intervals"`
	// Totals holds further counts and times, summed over seeds.
	Totals map[string]Value `json:"totals"`
	// TimeToEnd is the mean time from a call's arrival to its end, for each outcome.
	TimeToEnd results.PerOutcome[Value] `json:"time_to_end"`
	// Bystanders holds the success of each other tenant.
	Bystanders map[string]Value `json:"bystanders,omitempty"`
	// Versus compares the strategy with the one of highest success, for which it is nil.
	Versus *Versus `json:"versus,omitempty"`

	record *results.Strategy
}

// Versus holds a strategy's paired differences from another, by metric.
type Versus struct {
	Strategy    string                `json:"strategy"`
	Differences map[string]Difference `json:"differences"`
}

// compared lists the metrics of a Versus.
var compared = []*Metric{Success, Amplification, RetryPeak, P95}

// totals lists what is recorded besides the metrics.
var totals = []struct {
	name, title string
	unit        Unit
	seen        func(results.Observed) bool
	of          func(*results.Counts) Value
}{
	{"retries", "retries", Count, seesRetries, func(c *results.Counts) Value { return known(c.Retries) }},
	{"calls_retried", "calls retried", Count, seesRetries, func(c *results.Counts) Value { return known(c.CallsRetried) }},
	{"throttled", "429s", Count, seesAttempts, func(c *results.Counts) Value { return known(c.Throttled) }},
	{"throttled_with_retry_after", "429s with Retry-After", Count, seesAttempts, func(c *results.Counts) Value { return known(c.Hinted) }},
	{"other_failures", "other failed attempts", Count, seesAttempts, func(c *results.Counts) Value { return known(c.Failures) }},
	{"backoff_time", "time in backoff", Seconds, seesLayers, func(c *results.Counts) Value { return known(c.BackoffSeconds) }},
	{"breaker_openings", "breaker openings", Count, seesLayers, func(c *results.Counts) Value { return known(c.BreakerOpenings) }},
	{"breaker_open_time", "time with a breaker open", Seconds, seesLayers, func(c *results.Counts) Value { return known(c.BreakerOpenSeconds) }},
	{"cache_hits", "cache hits", Count, seesLayers, func(c *results.Counts) Value { return known(c.CacheHits) }},
	{"dedupe_hits", "dedupe hits", Count, seesLayers, func(c *results.Counts) Value { return known(c.DedupeHits) }},
	{"hedges", "hedges", Count, seesLayers, func(c *results.Counts) Value { return known(c.Hedges) }},
	{"rechecks", "re-checks queued", Count, seesLayers, func(c *results.Counts) Value { return known(c.Rechecks) }},
	{"rechecks_done", "re-checks done", Count, seesLayers, func(c *results.Counts) Value { return known(c.RechecksDone) }},
	{"commits", "writes committed", Count, func(s results.Observed) bool { return s.Provider }, func(c *results.Counts) Value { return known(c.Commits) }},
}

// Summarise works out a run's figures, and judges it by its expectations and
// its baseline.
func Summarise(run *results.Run) *Summary {
	s := &Summary{
		Format: results.Format, Scenario: run.Scenario.Name, Engine: run.Engine, Seeds: len(run.Seeds),
		Valid: run.Valid(), Partial: run.Partial, Invalid: run.Invalid, Notes: run.Notes,
		Strategies: []*StrategySummary{}, Findings: append([]Finding{}, Findings(run)...),
		Expectations: Evaluate(run), run: run,
	}
	for _, record := range run.Strategies {
		s.Strategies = append(s.Strategies, summariseStrategy(&run.Scenario, record))
	}
	if ranked := s.ranked(); len(ranked) > 0 {
		for _, other := range ranked[1:] {
			other.Versus = &Versus{ranked[0].Name, map[string]Difference{}}
			for _, m := range compared {
				other.Versus.Differences[m.Name] = m.Difference(&run.Scenario, other.record, ranked[0].record)
			}
		}
	}
	if run.Baseline != nil {
		s.Baseline = Compare(run.Baseline, NewBaseline(run))
		s.Baseline.scenario = &run.Scenario
	}
	s.Verdict = s.verdict()
	return s
}

func summariseStrategy(scenario *results.Scenario, record *results.Strategy) *StrategySummary {
	s := &StrategySummary{
		Name: record.Name, record: record,
		Metrics: map[string]Value{}, Intervals: map[string]*Interval{}, Totals: map[string]Value{},
	}
	total := record.Total()
	if record.Sees.Attempts {
		s.Attempts = known(total.Attempts)
	}
	if record.Sees.Calls {
		s.Calls = known(total.Calls)
		for outcome, n := range total.Outcomes {
			s.Outcomes[outcome], s.TimeToEnd[outcome] = known(n), ratio(total.EndingSeconds[outcome], float64(n))
		}
	}
	for _, m := range Metrics {
		s.Metrics[m.Name], s.Intervals[m.Name] = m.Of(scenario, record), m.Interval(scenario, record)
	}
	for _, t := range totals {
		if s.Totals[t.name] = (Value{}); t.seen(record.Sees) {
			s.Totals[t.name] = t.of(&total)
		}
	}
	shares := map[string][]Value{}
	for _, trial := range record.Trials {
		for _, b := range trial.Bystanders {
			shares[b.Name] = append(shares[b.Name], ratio(b.OK, b.Calls))
		}
	}
	s.Bystanders = map[string]Value{}
	for name, values := range shares {
		s.Bystanders[name] = meanOf(values)
	}
	return s
}

// Strategy returns the figures of the strategy with the given name, or nil.
func (s *Summary) Strategy(name string) *StrategySummary {
	for _, strategy := range s.Strategies {
		if strategy.Name == name {
			return strategy
		}
	}
	return nil
}

// Passed reports whether the run is valid, met its expectations and is no worse
// than its baseline.
func (s *Summary) Passed() bool { return s.Valid && len(s.Failures()) == 0 }

// Failures returns one line for each check that failed.
func (s *Summary) Failures() []string {
	var lines []string
	for _, r := range s.Expectations {
		if r.Status == Failed {
			lines = append(lines, r.String())
		}
	}
	if s.Baseline != nil {
		lines = append(lines, s.Baseline.Failures...)
	}
	return lines
}

// ranked returns the strategies whose success is known: highest first, and of
// equals the one that sent least.
func (s *Summary) ranked() []*StrategySummary {
	ranked := where(s.Strategies, func(one *StrategySummary) bool { return one.has(Success) && !bypassed(s.run, one.record) })
	slices.SortStableFunc(ranked, func(a, b *StrategySummary) int {
		return cmp.Or(cmp.Compare(b.number(Success), a.number(Success)), cmp.Compare(a.number(Amplification), b.number(Amplification)))
	})
	return ranked
}

func (s *StrategySummary) has(m *Metric) bool       { return s.Metrics[m.Name].Known() }
func (s *StrategySummary) number(m *Metric) float64 { return s.Metrics[m.Name].Number }
func (s *StrategySummary) text(m *Metric) string    { return m.Format(s.Metrics[m.Name]) }

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
