package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

// Metric defines one figure by which strategies are judged. Summaries,
// expectations, baselines and searches all take their numbers from here.
type Metric struct {
	Name string
	// About says what it is in a few words.
	About          string
	Unit           Unit
	HigherIsBetter bool

	seen  func(results.Observed) bool
	trial func(*results.Scenario, *results.Trial) Value
	// span is nil for a metric that only a whole run has.
	span func(span) Value
	// quantile is set for a percentile, which is taken from merged histograms.
	quantile float64
	// matters is zero for a metric that baselines do not hold.
	matters margin
}

// margin is the least change worth a reader's attention: an amount, and also a
// share of the value that it is compared with.
type margin struct{ amount, share float64 }

func seesCalls(s results.Observed) bool    { return s.Calls }
func seesAttempts(s results.Observed) bool { return s.Attempts }
func seesBoth(s results.Observed) bool     { return s.Calls && s.Attempts }
func seesRetries(s results.Observed) bool  { return s.Attempts && s.Joined }
func seesLayers(s results.Observed) bool   { return s.Layers }
func seesCommits(s results.Observed) bool  { return s.Provider }

// The metrics.
var (
	Success = &Metric{
		Name: "success", About: "answered in time", Unit: Share, HigherIsBetter: true,
		seen: seesCalls, matters: margin{amount: 0.01},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ratio(t.Outcomes[results.OK], t.Calls) },
		span:  func(s span) Value { return ratio(s.sum(s.Outcomes[results.OK]), s.calls()) },
	}
	Amplification = &Metric{
		Name: "amplification", About: "attempts per call", Unit: Ratio,
		seen: seesBoth, matters: margin{0.02, 0.05},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ratio(t.Attempts, t.Calls) },
		span: func(s span) Value {
			if !s.joined {
				return ratio(s.attempts(), s.calls())
			}
			return ratio(s.sum(s.Spent), s.calls())
		},
	}
	Peak = &Metric{
		Name: "peak", About: "attempts at their densest", Unit: Rate,
		seen: seesAttempts, matters: margin{50, 0.2},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return known(perSecond(t.Peak)) },
		span: func(s span) Value {
			return known(s.meanPeak(func(p results.TrialPeaks) []int64 { return p.Attempts }))
		},
	}
	RetryPeak = &Metric{
		Name: "retry_peak", About: "retries at their densest", Unit: Rate,
		seen: seesRetries, matters: margin{50, 0.2},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return known(perSecond(t.RetryPeak)) },
		span: func(s span) Value {
			return known(s.meanPeak(func(p results.TrialPeaks) []int64 { return p.Retries }))
		},
	}
	P50 = percentile("p50", "median answer", 0.5, func(t *results.Trial) time.Duration { return t.P50 })
	P95 = percentile("p95", "95% of answers", 0.95, func(t *results.Trial) time.Duration { return t.P95 })
	P99 = percentile("p99", "99% of answers", 0.99, func(t *results.Trial) time.Duration { return t.P99 })

	Recovery = &Metric{
		Name: "recovery", About: "after the trouble", Unit: Seconds,
		seen: seesCalls, matters: margin{1, 0.25},
		trial: func(s *results.Scenario, t *results.Trial) Value {
			if _, _, disturbed := s.Disturbance(); !disturbed || t.Calls == 0 {
				return notApplicable
			}
			if t.Recovery == nil {
				return never
			}
			return known(t.Recovery.Seconds())
		},
	}
	WastedWork = &Metric{
		Name: "wasted_work", About: "service time for unused answers", Unit: Share,
		seen: func(s results.Observed) bool { return s.Provider }, matters: margin{0.02, 0.1},
		trial: func(_ *results.Scenario, t *results.Trial) Value {
			if t.ServiceSeconds == 0 {
				return known(0.0)
			}
			return ratio(t.WastedSeconds, t.ServiceSeconds)
		},
	}
	EarlyRetries = &Metric{
		Name: "early_retries", About: "sent before Retry-After",
		seen: seesRetries, matters: margin{1, 0.2},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return known(t.EarlyRetries) },
		span:  func(s span) Value { return known(float64(s.sum(s.Early)) / s.trials) },
	}
	Duplicates = &Metric{
		Name: "duplicates", About: "writes committed again",
		seen: seesCommits, matters: margin{0.5, 0.2},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return known(t.Duplicates) },
	}
	BystanderSuccess = &Metric{
		Name: "bystander_success", About: "of other tenants", Unit: Share, HigherIsBetter: true,
		seen: seesCalls, matters: margin{amount: 0.02},
		trial: func(_ *results.Scenario, t *results.Trial) Value {
			var ok, calls int64
			for _, b := range t.Bystanders {
				ok, calls = ok+b.OK, calls+b.Calls
			}
			return ratio(ok, calls)
		},
	}
	DegradedShare = &Metric{
		Name: "degraded_share", About: "calls given a fallback", Unit: Share, seen: seesCalls,
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ratio(t.Outcomes[results.Degraded], t.Calls) },
		span:  func(s span) Value { return ratio(s.sum(s.Outcomes[results.Degraded]), s.calls()) },
	}
	ThrottledShare = &Metric{
		Name: "throttled_share", About: "attempts answered 429", Unit: Share, seen: seesAttempts,
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ratio(t.Throttled, t.Attempts) },
		span:  func(s span) Value { return ratio(s.sum(s.Throttled), s.attempts()) },
	}
	Backlog = &Metric{
		Name: "backlog", About: "most re-checks waiting", seen: seesLayers,
		trial: func(_ *results.Scenario, t *results.Trial) Value { return known(t.Backlog) },
	}
	DrainTime = &Metric{
		Name: "drain_time", About: "to clear the re-checks", Unit: Seconds, seen: seesLayers,
		trial: func(s *results.Scenario, t *results.Trial) Value {
			if t.Rechecks == 0 {
				return notApplicable
			}
			if t.Drained == nil {
				return never
			}
			from := s.Duration
			if _, to, disturbed := s.Disturbance(); disturbed {
				from = to
			}
			return known(max(*t.Drained-from, 0).Seconds())
		},
	}
	LastAnswer = &Metric{
		Name: "last_answer", About: "from the start of the run", Unit: Seconds, seen: seesCalls,
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ifAnswered(t, t.LastAnswer) },
	}
)

// Metrics lists every metric, in the order in which reports show them.
var Metrics = []*Metric{
	Success, Amplification, Peak, RetryPeak, P50, P95, P99, Recovery, WastedWork, EarlyRetries, Duplicates,
	BystanderSuccess, DegradedShare, ThrottledShare, Backlog, DrainTime, LastAnswer,
}

func percentile(name, about string, q float64, of func(*results.Trial) time.Duration) *Metric {
	return &Metric{
		Name: name, About: about, Unit: Seconds, seen: seesCalls, quantile: q, matters: margin{0.025, 0.25},
		trial: func(_ *results.Scenario, t *results.Trial) Value { return ifAnswered(t, of(t)) },
		span:  func(s span) Value { return quantile(s.latency(), q) },
	}
}

func ifAnswered(t *results.Trial, d time.Duration) Value {
	if t.Outcomes[results.OK]+t.Outcomes[results.Late] == 0 {
		return notApplicable
	}
	return known(d.Seconds())
}

func quantile(h results.Histogram, q float64) Value {
	if h.Count() == 0 {
		return notApplicable
	}
	return known(h.Quantile(q).Seconds())
}

// perSecond turns a count in one results.PeakWindow into a rate.
func perSecond(count int64) float64 { return float64(count) * float64(time.Second/results.PeakWindow) }

// FindMetric returns the metric with the given name, or an error that suggests one.
func FindMetric(name string) (*Metric, error) {
	names := make([]string, len(Metrics))
	for i, m := range Metrics {
		names[i] = m.Name
	}
	match, ok := settings.Match(name, names)
	if !ok {
		return nil, fmt.Errorf("unknown metric %q: %s", name, settings.Suggest(name, names))
	}
	return Metrics[slices.Index(names, match)], nil
}

// PerSeed returns the metric's value in each of the strategy's trials.
func (m *Metric) PerSeed(scenario *results.Scenario, s *results.Strategy) []Value {
	values := make([]Value, len(s.Trials))
	if m.seen(s.Sees) {
		for i := range s.Trials {
			values[i] = m.trial(scenario, &s.Trials[i])
		}
	}
	return values
}

// Of returns the metric for a strategy: the mean over seeds, or for a percentile
// that of all answers together. It is Never if it is so on any seed.
func (m *Metric) Of(scenario *results.Scenario, s *results.Strategy) Value {
	if m.quantile > 0 && m.seen(s.Sees) {
		return quantile(s.Latency, m.quantile)
	}
	return meanOf(m.PerSeed(scenario, s))
}

// Within returns the metric for the calls that were due, or the attempts that
// were sent, between two times. The window is widened to the timeline's whole
// steps, and the seeds are pooled, except for a peak. It is NotApplicable for a metric that only a
// whole run has.
func (m *Metric) Within(s *results.Strategy, from, to time.Duration) Value {
	switch {
	case !m.seen(s.Sees):
		return Value{}
	case m.span == nil || len(s.Trials) == 0 || s.Timeline.Len() == 0:
		return notApplicable
	}
	from, to = m.widen(s, from, to)
	return m.span(spanOf(s, from, to))
}

// grain is the shortest stretch of time for which the metric was recorded.
func (m *Metric) grain(s *results.Strategy) time.Duration {
	step := max(s.Timeline.Step, results.PeakWindow)
	if m.quantile > 0 {
		return step * results.LatencySteps
	}
	return step
}

func (m *Metric) widen(s *results.Strategy, from, to time.Duration) (time.Duration, time.Duration) {
	grain := m.grain(s)
	return from.Truncate(grain), (to + grain - 1).Truncate(grain)
}

// Format writes a value of this metric for people: 73.2%, 3,592/s, "never".
func (m *Metric) Format(v Value) string { return m.Unit.text(v) }

// Cell returns a value of this metric as a cell of a table.
func (m *Metric) Cell(v Value) render.Cell { return m.Unit.cell(v) }

// Column returns the column of a table that holds this metric.
func (m *Metric) Column() render.Column {
	return render.Column{Title: m.Name, Help: m.About, Right: true}
}

// gain turns a rise in the metric into an amount by which it got better.
func (m *Metric) gain(rise float64) float64 {
	if m.HigherIsBetter {
		return rise
	}
	return -rise
}

// threshold is the least change that matters between two values.
func (m *Metric) threshold(a, b float64) float64 {
	if m == Success {
		// Near 100%, what counts is how many more calls fail.
		return min(m.matters.amount, max(0.002, 1-max(a, b)))
	}
	return max(m.matters.amount, m.matters.share*min(a, b))
}
