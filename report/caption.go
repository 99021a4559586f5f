package report

import (
	"fmt"
	"slices"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// caption says in one sentence what a strategy's panel shows.
func (s *Summary) caption(strategy *StrategySummary) (string, render.Tone) {
	waited := strategy.Totals["backoff_time"]
	rejected := strategy.share(results.Rejected)
	switch {
	case !s.Valid || strategy.Attempts.Number == 0 || !strategy.has(metric.RetryPeak):
		return "", ""
	case evidence.Frequent(strategy.record, results.Collapse):
		return "It does not recover: the overload goes on long after its cause has ended.", render.Bad
	case evidence.Frequent(strategy.record, results.Waves):
		return "A herd: " + strategy.causeOfWaves() + ".", render.Bad
	case evidence.Frequent(strategy.record, results.InstantRetries):
		return "It retries at once, on top of the load that just failed.", render.Bad
	case evidence.Frequent(strategy.record, results.OverdueRetries):
		return "It goes on retrying after the deadline, when no answer can help.", render.Bad
	case rejected >= 0.05:
		return "It refuses " + render.Percent(rejected) + " of calls itself, so the provider never sees them.", ""
	case strategy.shared() >= 0.05:
		return "Repeated calls share an answer, so fewer reach the provider.", ""
	case strategy.hedged():
		return "It sends a second attempt when the first is slow.", ""
	case strategy.onlyRechecked():
		return "Its further attempts are re-checks, sent in the background after a fallback.", ""
	case strategy.Totals["retries"].Number == 0 && strategy.Attempts != strategy.Calls:
		return "It sent no retries.", ""
	case strategy.Totals["retries"].Number == 0:
		return "No retries: this is the load of the calls alone.", ""
	case s.futile(strategy) && s.beats(metric.Success, s.control(), strategy):
		return "Its retries add load, and fewer calls are answered in time than with no retries at all.", render.Bad
	case waited == metric.Number(0.0) && s.futile(strategy):
		return "It retries at once, on top of the load that just failed, and gains next to nothing.", render.Bad
	case waited == metric.Number(0.0):
		return "It retries at once, with no wait.", ""
	case s.futile(strategy):
		return "Its retries add load, and gain next to nothing.", render.Bad
	case len(s.withFinding(results.Waves)) > 0 && strategy.number(metric.RetryPeak)*2 <= most(s.withFinding(results.Waves), by(metric.RetryPeak)).number(metric.RetryPeak):
		if _, random := strategy.sampledWaits(); random {
			if peak := strategy.number(metric.RetryPeak); slices.ContainsFunc(s.run.Scenario.Capacities, func(c results.Capacity) bool { return peak > 10*c.Rate }) {
				return "Jitter blurs the waves, but retries still reach " + render.Rate(peak) + ", far more than the provider can take.", ""
			}
			return "No waves: jitter makes each wait a different, random length, which spreads the retries out.", render.Good
		}
		return "No waves: its retries are spread out over time.", ""
	}
	return fmt.Sprintf("Retries are %s of its attempts.", render.Percent(strategy.Totals["retries"].Number/strategy.Attempts.Number)), ""
}
