package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Each method here that returns a sentence is one thing that the verdict may say.
// It returns nothing if the numbers do not bear it out.

func (s *Summary) collapse() string {
	collapsed := s.having(results.Collapse)
	if len(collapsed) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s did not recover when the trouble ended", names(collapsed))
	if least(collapsed, by(Amplification)).number(Amplification) >= 1.2 {
		text += ": at " + perCall(collapsed...) + ", the retries themselves kept the overload going"
	}
	if least(collapsed, by(WastedWork)).number(WastedWork) >= 0.25 {
		whole := func(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(100*share)) }
		text += ", and " + between(collapsed, whole, by(WastedWork)) + " of the provider's work went on answers that nobody was waiting for"
	}
	return text + "."
}

func (s *Summary) survivors() string {
	lightest := least(s.having(results.Collapse), by(Amplification))
	recovered := where(s.Strategies, func(s *StrategySummary) bool { return s.has(Recovery) })
	if lightest == nil || len(recovered) == 0 || !s.beats(Amplification, most(recovered, by(Amplification)), lightest) {
		return ""
	}
	return fmt.Sprintf("Sending less is what helped: %s sent %s and recovered in %s.", names(recovered), perCall(recovered...), spread(Recovery, recovered))
}

func (s *Summary) duplicates() string {
	guilty := where(s.Strategies, func(s *StrategySummary) bool { return s.number(Duplicates) > 0 })
	if len(guilty) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s sent writes again that had already taken effect, which made %s duplicates%s", names(guilty), spread(Duplicates, guilty), s.perSeed())
	if clean := where(s.ranked(), func(s *StrategySummary) bool { return s.has(Duplicates) && s.number(Duplicates) == 0 }); len(clean) > 0 {
		text += fmt.Sprintf("; %s made none, and answered %s", clean[0].Name, clean[0].text(Success))
	}
	return text + "."
}

// unequalCalls warns that shares are of different totals, as in a closed loop.
func (s *Summary) unequalCalls() string {
	ranked, calls := s.ranked(), func(s *StrategySummary) float64 { return s.Calls.Number }
	busiest, idlest := most(ranked, calls), least(ranked, calls)
	if busiest == nil || calls(busiest) < 1.25*calls(idlest) {
		return ""
	}
	each := func(strategy *StrategySummary) string { return render.Number(calls(strategy) / float64(s.Seeds)) }
	return fmt.Sprintf("Compare the shares with care: each caller starts a call when its last one ends, so %s was offered %s calls%s and %s only %s.",
		busiest.Name, each(busiest), s.perSeed(), idlest.Name, each(idlest))
}

func (s *Summary) bystanders() string {
	seen := where(s.Strategies, func(s *StrategySummary) bool { return s.has(BystanderSuccess) })
	kindest, harshest := most(seen, by(BystanderSuccess)), least(seen, by(BystanderSuccess))
	if len(seen) < 2 || !s.beats(BystanderSuccess, kindest, harshest) {
		return ""
	}
	return fmt.Sprintf("Other tenants paid for %s: their success was %s beside it, and %s beside %s.",
		harshest.Name, harshest.text(BystanderSuccess), kindest.text(BystanderSuccess), kindest.Name)
}

func (s *Summary) herd() string {
	herder := most(s.having(results.Waves), by(RetryPeak))
	if herder == nil {
		return ""
	}
	size := herder.number(RetryPeak)
	if wave := herder.record.Found(results.Waves).Size * perSecond(1); wave < size/2 {
		size = wave // its densest retries were the tail of a burst, and no wave
	}
	text := fmt.Sprintf("%s made a herd: %s, at up to %s retries a second", herder.Name, herder.causeOfWaves(), render.Number(size))
	calm := where(s.ranked(), func(other *StrategySummary) bool {
		return other.retried() && !found(other.record, results.Waves) && other.share(results.Rejected) < 0.05 &&
			!s.beats(Success, herder, other) && other.number(RetryPeak)*2 <= size
	})
	if len(calm) > 0 {
		text += fmt.Sprintf(", while %s spread them out and peaked at %s", calm[0].Name, render.Number(calm[0].number(RetryPeak)))
	} else if herder.number(Success) == 1 {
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
	stacked := most(s.having(results.StackedRetries), by(Amplification))
	if stacked == nil || !stacked.has(Amplification) {
		return ""
	}
	return fmt.Sprintf("%s ran one retry loop inside another, which multiplied its load to %s.", stacked.Name, perCall(stacked))
}

// habits says what the retries of a real app show it to lack.
func (s *Summary) habits() string {
	worst := most(slices.Concat(s.having(results.InstantRetries), s.having(results.OverdueRetries)), by(Amplification))
	if worst == nil {
		return ""
	}
	var faults []string
	if found(worst.record, results.InstantRetries) {
		faults = append(faults, "with no wait")
	}
	if found(worst.record, results.OverdueRetries) {
		faults = append(faults, "after the deadline had passed")
	}
	text := fmt.Sprintf("%s retried %s", worst.Name, render.Join(faults))
	if worst.has(Amplification) && len(s.Strategies) > 1 {
		text += ", and sent " + perCall(worst)
	}
	return text + "."
}

// control returns a strategy that sent each call once, or nil.
func (s *Summary) control() *StrategySummary {
	for _, strategy := range s.Strategies {
		if strategy.has(Success) && strategy.Attempts == strategy.Calls && strategy.Totals["retries"] == known(0.0) {
			return strategy
		}
	}
	return nil
}

// futile reports whether a strategy added much load and answered no more than the control.
func (s *Summary) futile(strategy *StrategySummary) bool {
	control := s.control()
	return control != nil && strategy.number(Amplification) >= 1.2 && !strategy.onlyRechecked() && !s.beats(Success, strategy, control)
}

func (s *Summary) futileRetries() string {
	futile := where(s.Strategies, func(other *StrategySummary) bool { return s.futile(other) && !found(other.record, results.Collapse) })
	if len(futile) == 0 {
		return ""
	}
	control := s.control()
	if slices.ContainsFunc(s.Strategies, func(other *StrategySummary) bool { return other.retried() && s.beats(Success, other, control) }) {
		result := "gained next to nothing over"
		if s.beats(Success, control, most(futile, by(Success))) {
			result = "did worse than"
		}
		return fmt.Sprintf("%s sent %s and %s %s, which never retries (%s against %s).",
			names(futile), perCall(futile...), result, control.Name, spread(Success, futile), control.text(Success))
	}
	if hedgers := where(futile, (*StrategySummary).hedged); len(hedgers) == len(futile) {
		return fmt.Sprintf("Hedging bought no success: %s sent %s and answered %s.", names(futile), perCall(futile...), spread(Success, futile))
	}
	text := fmt.Sprintf("Retrying bought nothing: %s sent %s and answered %s", names(futile), perCall(futile...), spread(Success, futile))
	if control.number(ThrottledShare) >= (1-control.number(Success))*0.8 && len(s.run.Scenario.Capacities) > 0 {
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
	hedgers, control := where(s.ranked(), (*StrategySummary).hedged), s.control()
	if len(hedgers) == 0 || control == nil || !s.beats(Success, hedgers[0], control) {
		return ""
	}
	return fmt.Sprintf("Hedging paid: by racing a second attempt against a slow one, %s", gain(hedgers[0], control))
}

// gain ends a sentence with what a strategy got for its extra load.
func gain(s, control *StrategySummary) string {
	cost := render.Percent(max(s.number(Amplification)-1, 0)) + " more attempts"
	if s.Calls != control.Calls {
		cost = perCall(s)
	} else if s.number(Amplification) >= 2 {
		cost = render.Number(s.number(Amplification)) + " times the attempts"
	}
	return fmt.Sprintf("%s gained %s of success over %s, for %s.", s.Name, Share.formatGap(s.number(Success)-control.number(Success)), control.Name, cost)
}

func (s *Summary) costlyWaits() string {
	ranked := s.ranked()
	if len(ranked) == 0 || !ranked[0].retried() || ranked[0].Totals["backoff_time"] != known(0.0) || s.futile(ranked[0]) {
		return ""
	}
	best := ranked[0]
	waiters := where(ranked, func(other *StrategySummary) bool {
		gap := best.number(Success) - other.number(Success)
		return other.Totals["backoff_time"].Number > 0 && s.beats(Success, best, other) && other.share(results.Late) >= gap*0.6
	})
	if len(waiters) == 0 {
		return ""
	}
	return fmt.Sprintf("Waiting only cost time here: an instant retry usually worked, while the waits of %s pushed %s of calls past the %s deadline.",
		names(waiters), between(waiters, render.Percent, func(s *StrategySummary) float64 { return s.share(results.Late) }),
		render.Duration(s.run.Scenario.Deadline))
}

func (s *Summary) shedding() string {
	shedder := most(s.Strategies, func(s *StrategySummary) float64 { return s.share(results.Rejected) })
	if shedder == nil || shedder.share(results.Rejected) < 0.1 || !shedder.has(Amplification) {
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
	fastest, slowest := least(leaders, by(P99)), most(leaders, by(P99))
	if !s.beats(P99, fastest, slowest) || slowest.number(P99) < 1.5*fastest.number(P99) {
		return ""
	}
	return fmt.Sprintf("For the same success, %s had the shortest tail: a p99 of %s, against %s for %s.", fastest.Name, fastest.text(P99), slowest.text(P99), slowest.Name)
}

// density compares retry peaks where no herd was found.
func (s *Summary) density() string {
	retriers := where(s.Strategies, func(s *StrategySummary) bool { return s.number(RetryPeak) > 0 && s.share(results.Rejected) == 0 })
	densest, calmest := most(retriers, by(RetryPeak)), least(retriers, by(RetryPeak))
	if densest == nil || len(s.having(results.Waves)) > 0 || !s.beats(RetryPeak, calmest, densest) || densest.number(RetryPeak) < 4*calmest.number(RetryPeak) {
		return ""
	}
	return fmt.Sprintf("Retries were densest under %s, at %s, against %s under %s.", densest.Name, densest.text(RetryPeak), calmest.text(RetryPeak), calmest.Name)
}

func (s *Summary) fallbacks() string {
	top := most(s.Strategies, by(DegradedShare))
	if top == nil || top.number(DegradedShare) < 0.01 {
		return ""
	}
	return fmt.Sprintf("%s gave a fallback to another %s of calls, which does not count as success.", top.Name, top.text(DegradedShare))
}

func (s *Summary) usefulRetries() string {
	control, ranked := s.control(), s.ranked()
	if control == nil {
		return ""
	}
	if best := s.leaders(ranked)[0]; best.retried() && s.beats(Success, best, control) {
		return "By retrying, " + gain(best, control)
	}
	return ""
}

// losses says what became of a lone strategy's other calls.
func (s *Summary) losses() string {
	if len(s.Strategies) != 1 || !s.Strategies[0].has(Success) {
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

// caption says in one sentence what a strategy's panel shows.
func (s *Summary) caption(strategy *StrategySummary) (string, render.Tone) {
	waited := strategy.Totals["backoff_time"]
	switch rejected := strategy.share(results.Rejected); {
	case !s.Valid || strategy.Attempts.Number == 0 || !strategy.has(RetryPeak):
		return "", ""
	case found(strategy.record, results.Collapse):
		return "It does not recover: the overload goes on long after its cause has ended.", render.Bad
	case found(strategy.record, results.Waves):
		return "A herd: " + strategy.causeOfWaves() + ".", render.Bad
	case found(strategy.record, results.InstantRetries):
		return "It retries at once, on top of the load that just failed.", render.Bad
	case found(strategy.record, results.OverdueRetries):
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
	case s.futile(strategy) && s.beats(Success, s.control(), strategy):
		return "Its retries add load, and fewer calls are answered in time than with no retries at all.", render.Bad
	case waited == known(0.0) && s.futile(strategy):
		return "It retries at once, on top of the load that just failed, and gains next to nothing.", render.Bad
	case waited == known(0.0):
		return "It retries at once, with no wait.", ""
	case s.futile(strategy):
		return "Its retries add load, and gain next to nothing.", render.Bad
	case len(s.having(results.Waves)) > 0 && strategy.number(RetryPeak)*2 <= most(s.having(results.Waves), by(RetryPeak)).number(RetryPeak):
		if _, random := strategy.sampledWaits(); random {
			if peak := strategy.number(RetryPeak); slices.ContainsFunc(s.run.Scenario.Capacities, func(c results.Capacity) bool { return peak > 10*c.Rate }) {
				return "Jitter blurs the waves, but retries still reach " + render.Rate(peak) + ", far more than the provider can take.", ""
			}
			return "No waves: jitter makes each wait a different, random length, which spreads the retries out.", render.Good
		}
		return "No waves: its retries are spread out over time.", ""
	}
	return fmt.Sprintf("Retries are %s of its attempts.", render.Percent(strategy.Totals["retries"].Number/strategy.Attempts.Number)), ""
}
