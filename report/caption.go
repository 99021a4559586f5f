package report

import (
	"slices"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// caption says in one sentence what a strategy's panel shows.
func (s *Summary) caption(strategy *StrategySummary) (string, render.Tone) {
	found := func(kind results.FindingKind) bool { return evidence.Frequent(strategy.record, kind) }
	endsWaves := slices.ContainsFunc(s.withFinding(results.Waves), func(herd *StrategySummary) bool { return s.jitteredTwin(herd) == strategy })
	overloads := slices.ContainsFunc(s.run.Scenario.Capacities, func(c results.Capacity) bool { return strategy.number(metric.RetryPeak) > 10*c.Rate })
	waste := s.wasteful(strategy)
	switch {
	case !s.Valid || strategy.Attempts.Number == 0:
		return "", ""
	case found(results.Collapse) || found(results.StuckBreaker):
		return "It does not recover: success is still low long after the trouble has ended.", render.Bad
	case found(results.Waves):
		return "A herd: " + s.describeWaves(strategy) + ".", render.Bad
	case found(results.InstantRetries):
		return "It retries at once, with no wait.", render.Bad
	case found(results.OverdueRetries):
		return "It goes on retrying after the deadline.", render.Bad
	case endsWaves && overloads:
		return "Jitter blurs the waves, but retries still reach " + quote(metric.RetryPeak, strategy) + ", far more than the provider can take.", ""
	case endsWaves:
		return "No waves: jitter makes each wait a different, random length, which spreads the retries out.", render.Good
	case waste != nil:
		return "Here " + waste.cause() + " adds load, and buys little or no success.", render.Bad
	case strategy.has(metric.Success):
		return "It " + strategy.describeLosses() + ".", ""
	}
	return "", ""
}
