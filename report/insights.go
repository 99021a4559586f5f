package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Each method here that returns a sentence is one thing that the verdict may say.
// It returns nothing if the numbers do not bear it out.

func (s *Summary) collapse() string {
	collapsed := s.withFinding(results.Collapse)
	if len(collapsed) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s did not recover when the trouble ended", names(collapsed))
	if least(collapsed, by(metric.Amplification)).number(metric.Amplification) >= 1.2 {
		text += ": at " + perCall(collapsed...) + ", the retries themselves kept the overload going"
	}
	if least(collapsed, by(metric.WastedWork)).number(metric.WastedWork) >= 0.25 {
		whole := func(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(100*share)) }
		text += ", and " + figureRange(collapsed, whole, by(metric.WastedWork)) + " of the provider's work went on answers that nobody was waiting for"
	}
	return text + "."
}

func (s *Summary) recoveries() string {
	lightest := least(s.withFinding(results.Collapse), by(metric.Amplification))
	recovered := where(s.Strategies, func(s *StrategySummary) bool { return s.has(metric.Recovery) })
	if lightest == nil || len(recovered) == 0 || !s.beats(metric.Amplification, most(recovered, by(metric.Amplification)), lightest) {
		return ""
	}
	return fmt.Sprintf("Sending less is what helped: %s sent %s and recovered in %s.", names(recovered), perCall(recovered...), metricRange(metric.Recovery, recovered))
}

func (s *Summary) duplicates() string {
	duplicators := where(s.Strategies, func(s *StrategySummary) bool { return s.number(metric.Duplicates) > 0 })
	if len(duplicators) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s sent writes again that had already taken effect, which made %s duplicates%s", names(duplicators), metricRange(metric.Duplicates, duplicators), s.perSeed())
	if clean := where(s.ranked(), func(s *StrategySummary) bool { return s.has(metric.Duplicates) && s.number(metric.Duplicates) == 0 }); len(clean) > 0 {
		text += fmt.Sprintf("; %s made none, and answered %s", clean[0].Name, clean[0].text(metric.Success))
	}
	return text + "."
}

// unequalCalls warns that shares are of different totals, as in a closed loop.
func (s *Summary) unequalCalls() string {
	ranked := s.ranked()
	calls := func(s *StrategySummary) float64 { return s.Calls.Number }
	busiest, leastBusy := most(ranked, calls), least(ranked, calls)
	if busiest == nil || calls(busiest) < 1.25*calls(leastBusy) {
		return ""
	}
	each := func(strategy *StrategySummary) string { return render.Number(calls(strategy) / float64(s.Seeds)) }
	return fmt.Sprintf("Compare the shares with care: each caller starts a call when its last one ends, so %s was offered %s calls%s and %s only %s.",
		busiest.Name, each(busiest), s.perSeed(), leastBusy.Name, each(leastBusy))
}

func (s *Summary) bystanders() string {
	seen := where(s.Strategies, func(s *StrategySummary) bool { return s.has(metric.BystanderSuccess) })
	best, worst := most(seen, by(metric.BystanderSuccess)), least(seen, by(metric.BystanderSuccess))
	if len(seen) < 2 || !s.beats(metric.BystanderSuccess, best, worst) {
		return ""
	}
	return fmt.Sprintf("Other tenants paid for %s: their success was %s beside it, and %s beside %s.",
		worst.Name, worst.text(metric.BystanderSuccess), best.text(metric.BystanderSuccess), best.Name)
}

func (s *Summary) herd() string {
	worst := most(s.withFinding(results.Waves), by(metric.RetryPeak))
	if worst == nil {
		return ""
	}
	size := worst.number(metric.RetryPeak)
	if wave := worst.record.Found(results.Waves).Size * metric.PeakRate(1); wave < size/2 {
		size = wave // its densest retries were the tail of a burst, and no wave
	}
	text := fmt.Sprintf("%s made a herd: %s, at up to %s retries a second", worst.Name, worst.causeOfWaves(), render.Number(size))
	spreadOut := where(s.ranked(), func(other *StrategySummary) bool {
		return other.retried() && !evidence.Frequent(other.record, results.Waves) && other.share(results.Rejected) < 0.05 &&
			!s.beats(metric.Success, worst, other) && other.number(metric.RetryPeak)*2 <= size
	})
	if len(spreadOut) > 0 {
		text += fmt.Sprintf(", while %s spread them out and peaked at %s", spreadOut[0].Name, render.Number(spreadOut[0].number(metric.RetryPeak)))
	} else if worst.number(metric.Success) == 1 {
		text += ", though every call was still answered in time"
	}
	return text + "."
}

// causeOfWaves names a cause only if the client's own decisions show it.
func (s *StrategySummary) causeOfWaves() string {
	if waits, random := s.sampledWaits(); !waits || random {
		return "many calls came back at the same moment"
	}
	example := s.record.Found(results.Waves).Example
	if example != nil && cameWhenTold(*example) || slices.ContainsFunc(s.record.Samples, cameWhenTold) {
		return "with no jitter, calls came back together at the moment that Retry-After had named"
	}
	return "with no jitter, calls that failed together waited equally long and came back together"
}

// cameWhenTold reports whether a call retried at the time that a Retry-After had
// named. A hint of one second is the same for every call, like a fixed wait.
func cameWhenTold(call results.Trace) bool {
	for i := 1; i < len(call.Attempts); i++ {
		told := &call.Attempts[i-1]
		if late := call.Attempts[i].Sent - told.Ended - told.RetryAfter; told.RetryAfter > time.Second && late >= 0 && late <= results.PeakWindow {
			return true
		}
	}
	return false
}

func (s *Summary) stacking() string {
	stacked := most(s.withFinding(results.StackedRetries), by(metric.Amplification))
	if stacked == nil || !stacked.has(metric.Amplification) {
		return ""
	}
	return fmt.Sprintf("%s ran one retry loop inside another, which multiplied its load to %s.", stacked.Name, perCall(stacked))
}

// retryTiming names a real client that retries too soon or too late.
func (s *Summary) retryTiming() string {
	worst := most(slices.Concat(s.withFinding(results.InstantRetries), s.withFinding(results.OverdueRetries)), by(metric.Amplification))
	if worst == nil {
		return ""
	}
	var faults []string
	if evidence.Frequent(worst.record, results.InstantRetries) {
		faults = append(faults, "with no wait")
	}
	if evidence.Frequent(worst.record, results.OverdueRetries) {
		faults = append(faults, "after the deadline had passed")
	}
	text := fmt.Sprintf("%s retried %s", worst.Name, render.Join(faults))
	if worst.has(metric.Amplification) && len(s.Strategies) > 1 {
		text += ", and sent " + perCall(worst)
	}
	return text + "."
}

// control returns a strategy that sent each call once, or nil.
func (s *Summary) control() *StrategySummary {
	for _, strategy := range s.Strategies {
		if strategy.has(metric.Success) && strategy.Attempts == strategy.Calls && strategy.Totals["retries"] == metric.Number(0.0) {
			return strategy
		}
	}
	return nil
}

// futile reports whether a strategy added much load and answered no more than the control.
func (s *Summary) futile(strategy *StrategySummary) bool {
	control := s.control()
	return control != nil && strategy.number(metric.Amplification) >= 1.2 && !strategy.onlyRechecked() && !s.beats(metric.Success, strategy, control)
}

func (s *Summary) futileRetries() string {
	futile := where(s.Strategies, func(other *StrategySummary) bool {
		return s.futile(other) && !evidence.Frequent(other.record, results.Collapse)
	})
	if len(futile) == 0 {
		return ""
	}
	control := s.control()
	if slices.ContainsFunc(s.Strategies, func(other *StrategySummary) bool { return other.retried() && s.beats(metric.Success, other, control) }) {
		result := "gained next to nothing over"
		if s.beats(metric.Success, control, most(futile, by(metric.Success))) {
			result = "did worse than"
		}
		return fmt.Sprintf("%s sent %s and %s %s, which never retries (%s against %s).",
			names(futile), perCall(futile...), result, control.Name, metricRange(metric.Success, futile), control.text(metric.Success))
	}
	if hedgers := where(futile, (*StrategySummary).hedged); len(hedgers) == len(futile) {
		return fmt.Sprintf("Hedging bought no success: %s sent %s and answered %s.", names(futile), perCall(futile...), metricRange(metric.Success, futile))
	}
	text := fmt.Sprintf("Retrying bought nothing: %s sent %s and answered %s", names(futile), perCall(futile...), metricRange(metric.Success, futile))
	if control.number(metric.ThrottledShare) >= (1-control.number(metric.Success))*0.8 && len(s.run.Scenario.Capacities) > 0 {
		text += ", because the provider's limit was already used up, and only sending less can help with that"
	}
	return text + "."
}

func (s *Summary) sharing() string {
	sharer := most(s.Strategies, (*StrategySummary).shared)
	if sharer == nil || sharer.shared() < 0.05 {
		return ""
	}
	return fmt.Sprintf("%s gave %s of calls the answer to an earlier one, so they put no load on the provider.", sharer.Name, render.Percent(sharer.shared()))
}

func (s *Summary) hedging() string {
	hedgers := where(s.ranked(), (*StrategySummary).hedged)
	control := s.control()
	if len(hedgers) == 0 || control == nil || !s.beats(metric.Success, hedgers[0], control) {
		return ""
	}
	return fmt.Sprintf("Hedging paid: by racing a second attempt against a slow one, %s", describeGain(hedgers[0], control))
}

// describeGain ends a sentence with what a strategy got for its extra load.
func describeGain(s, control *StrategySummary) string {
	cost := render.Percent(max(s.number(metric.Amplification)-1, 0)) + " more attempts"
	if s.Calls != control.Calls {
		cost = perCall(s)
	} else if s.number(metric.Amplification) >= 2 {
		cost = render.Number(s.number(metric.Amplification)) + " times the attempts"
	}
	return fmt.Sprintf("%s gained %s of success over %s, for %s.", s.Name, metric.Share.FormatGap(s.number(metric.Success)-control.number(metric.Success)), control.Name, cost)
}

func (s *Summary) costlyWaits() string {
	ranked := s.ranked()
	if len(ranked) == 0 || !ranked[0].retried() || ranked[0].Totals["backoff_time"] != metric.Number(0.0) || s.futile(ranked[0]) {
		return ""
	}
	best := ranked[0]
	waiters := where(ranked, func(other *StrategySummary) bool {
		gap := best.number(metric.Success) - other.number(metric.Success)
		return other.Totals["backoff_time"].Number > 0 && s.beats(metric.Success, best, other) && other.share(results.Late) >= gap*0.6
	})
	if len(waiters) == 0 {
		return ""
	}
	return fmt.Sprintf("Waiting only cost time here: an instant retry usually worked, while the waits of %s pushed %s of calls past the %s deadline.",
		names(waiters), figureRange(waiters, render.Percent, func(s *StrategySummary) float64 { return s.share(results.Late) }),
		render.Duration(s.run.Scenario.Deadline))
}

func (s *Summary) shedding() string {
	shedder := most(s.Strategies, func(s *StrategySummary) float64 { return s.share(results.Rejected) })
	if shedder == nil || shedder.share(results.Rejected) < 0.1 || !shedder.has(metric.Amplification) {
		return ""
	}
	return fmt.Sprintf("%s held its load to %s by refusing %s of calls itself.", shedder.Name, perCall(shedder), render.Percent(shedder.share(results.Rejected)))
}

func (s *Summary) slowTail() string {
	ranked := s.ranked()
	if len(ranked) < 2 {
		return ""
	}
	leaders := s.leaders(ranked)
	fastest, slowest := least(leaders, by(metric.P99)), most(leaders, by(metric.P99))
	if !s.beats(metric.P99, fastest, slowest) || slowest.number(metric.P99) < 1.5*fastest.number(metric.P99) {
		return ""
	}
	return fmt.Sprintf("For the same success, %s had the shortest tail: a p99 of %s, against %s for %s.", fastest.Name, fastest.text(metric.P99), slowest.text(metric.P99), slowest.Name)
}

// retryPeaks compares retry peaks where no herd was found.
func (s *Summary) retryPeaks() string {
	retriers := where(s.Strategies, func(s *StrategySummary) bool { return s.number(metric.RetryPeak) > 0 && s.share(results.Rejected) == 0 })
	highest, lowest := most(retriers, by(metric.RetryPeak)), least(retriers, by(metric.RetryPeak))
	if highest == nil || len(s.withFinding(results.Waves)) > 0 || !s.beats(metric.RetryPeak, lowest, highest) || highest.number(metric.RetryPeak) < 4*lowest.number(metric.RetryPeak) {
		return ""
	}
	return fmt.Sprintf("Retries were densest under %s, at %s, against %s under %s.", highest.Name, highest.text(metric.RetryPeak), lowest.text(metric.RetryPeak), lowest.Name)
}

func (s *Summary) fallbacks() string {
	top := most(s.Strategies, by(metric.DegradedShare))
	if top == nil || top.number(metric.DegradedShare) < 0.01 {
		return ""
	}
	return fmt.Sprintf("%s gave a fallback to another %s of calls, which does not count as success.", top.Name, top.text(metric.DegradedShare))
}

func (s *Summary) usefulRetries() string {
	control := s.control()
	if control == nil {
		return ""
	}
	if best := s.leaders(s.ranked())[0]; best.retried() && s.beats(metric.Success, best, control) {
		return "By retrying, " + describeGain(best, control)
	}
	return ""
}

// losses says what became of a lone strategy's other calls.
func (s *Summary) losses() string {
	if len(s.Strategies) != 1 || !s.Strategies[0].has(metric.Success) {
		return ""
	}
	var parts []string
	for outcome := results.OK + 1; outcome < results.NumOutcomes; outcome++ {
		if share := s.Strategies[0].share(outcome); share > 0 {
			parts = append(parts, render.Percent(share)+" ended as "+outcome.String())
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Of all calls, " + render.Join(parts) + "."
}
