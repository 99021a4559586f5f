package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/report/render"
	"github.com/herdlab/herdlab/results"
)

// verdict says who did best, and then the two weightiest things that explain
// the result. Each sentence has a condition on the numbers, and none looks at a
// strategy's name.
func (s *Summary) verdict() []string {
	if len(s.Invalid) > 0 {
		return []string{"There is no verdict, because the harness did not deliver the scenario."}
	}
	ranked := s.ranked()
	var sentences []string
	if len(ranked) == 0 {
		sentences = []string{s.withoutCalls()}
	} else {
		sentences = []string{s.ranking(ranked)}
	}
	if s.Partial {
		// Calls that were cut off would pass for a collapse, or for failures.
		return append(sentences, "The run was interrupted, so this may not hold for the whole scenario.")
	}
	for _, insight := range []func() string{
		s.collapse, s.duplicates, s.bystanders, s.herd, s.stacking, s.futileRetries,
		s.costlyWaits, s.shedding, s.slowTail, s.fallbacks, s.usefulRetries, s.losses,
	} {
		if sentence := insight(); sentence != "" && len(sentences) < 3 {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

func (s *Summary) withoutCalls() string {
	busiest := most(s.Strategies, func(s *StrategySummary) float64 { return s.Attempts.Number })
	if busiest == nil || busiest.Attempts.Number == 0 {
		return "No calls were made, so there is nothing to judge."
	}
	return fmt.Sprintf("The provider saw %s, at up to %s; it answered %s with 429, and %s failed in other ways. Success is unknown, because no calls were seen.",
		render.Plural(int64(busiest.Attempts.Number), "attempt"), busiest.text(Peak), busiest.text(ThrottledShare),
		render.Percent(busiest.Totals["other_failures"].Number/busiest.Attempts.Number))
}

// beats reports whether a is better than b by enough to matter, and clearly so
// if there are seeds to tell by.
func (s *Summary) beats(m *Metric, a, b *StrategySummary) bool {
	if !a.has(m) || !b.has(m) || m.gain(a.number(m)-b.number(m)) < m.threshold(a.number(m), b.number(m)) {
		return false
	}
	d := m.Difference(&s.run.Scenario, a.record, b.record)
	return d.Clear || d.Interval == nil
}

// leaders returns the strategies that the highest success does not beat, the
// one that sent least first.
func (s *Summary) leaders(ranked []*StrategySummary) []*StrategySummary {
	leaders := where(ranked, func(other *StrategySummary) bool { return !s.beats(Success, ranked[0], other) })
	slices.SortStableFunc(leaders, func(a, b *StrategySummary) int {
		return cmp.Compare(a.number(Amplification), b.number(Amplification))
	})
	return leaders
}

func (s *Summary) ranking(ranked []*StrategySummary) string {
	leaders := s.leaders(ranked)
	best := leaders[0]
	result := best.text(Success) + " of calls in time"
	if best.has(Amplification) {
		result += ", with " + perCall(best)
	}
	switch heavier := where(leaders, func(other *StrategySummary) bool { return s.beats(Amplification, best, other) }); {
	case len(ranked) == 1:
		return fmt.Sprintf("%s answered %s.", best.Name, result)
	case ranked[0].number(Success) == 0:
		return "No strategy answered any call in time."
	case len(leaders) == 1:
		seeds := ""
		if len(best.record.Trials) == 1 {
			seeds = " on this one seed"
		}
		return fmt.Sprintf("%s did best%s: it answered %s; next came %s, at %s.", best.Name, seeds, result, ranked[1].Name, ranked[1].text(Success))
	case len(heavier) == len(leaders)-1:
		return fmt.Sprintf("%s answered %s; %s answered about as many, but with %s.", best.Name, result, names(heavier), perCall(heavier...))
	case len(heavier) > 0:
		return fmt.Sprintf("There is no clear difference in success between %s (%s), and %s sent least: %s, against up to %.2f.",
			names(leaders), spread(Success, leaders), best.Name, perCall(best), leaders[len(leaders)-1].number(Amplification))
	case len(leaders) == len(ranked):
		return fmt.Sprintf("There is no clear difference in success: %s answered %s of calls in time.", names(leaders), spread(Success, leaders))
	}
	return fmt.Sprintf("%s did best, with no clear difference between them: they answered %s of calls in time.", names(leaders), spread(Success, leaders))
}

func (s *Summary) collapse() string {
	collapsed := s.having(results.Collapse)
	if len(collapsed) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s did not recover when the trouble ended", names(collapsed))
	retried := !slices.ContainsFunc(collapsed, func(s *StrategySummary) bool { return s.number(Amplification) < 1.2 })
	if retried {
		text += ": at " + perCall(collapsed...) + ", the retries themselves kept the provider overloaded"
	}
	if !slices.ContainsFunc(collapsed, func(s *StrategySummary) bool { return s.number(WastedWork) < 0.25 }) {
		text += ", and " + spread(WastedWork, collapsed) + " of its work went on answers that nobody was waiting for"
	}
	text += "."
	recovered := where(s.Strategies, func(s *StrategySummary) bool { return s.has(Recovery) })
	if len(recovered) > 0 && retried && most(recovered, by(Amplification)).number(Amplification) < least(collapsed, by(Amplification)).number(Amplification) {
		text += fmt.Sprintf(" Sending less is what helped: %s recovered in %s.", names(recovered), spread(Recovery, recovered))
	}
	return text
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
	cause := "calls that failed together"
	if waits, random := herder.sampledWaits(); waits && !random {
		cause = "with no jitter, calls that failed together waited equally long and"
	}
	text := fmt.Sprintf("%s made a herd: %s came back together, at up to %s retries a second", herder.Name, cause, render.Number(herder.number(RetryPeak)))
	calm := where(s.ranked(), func(other *StrategySummary) bool {
		return other.retried() && !found(other.record, results.Waves) && other.share(results.Rejected) < 0.05 &&
			!s.beats(Success, herder, other) && other.number(RetryPeak)*2 <= herder.number(RetryPeak)
	})
	if len(calm) > 0 {
		text += fmt.Sprintf(", while %s spread them out and peaked at %s", calm[0].Name, render.Number(calm[0].number(RetryPeak)))
	}
	return text + "."
}

func (s *Summary) stacking() string {
	stacked := most(s.having(results.StackedRetries), by(Amplification))
	if stacked == nil || !stacked.has(Amplification) {
		return ""
	}
	return fmt.Sprintf("%s ran one retry loop inside another, which multiplied its load to %s.", stacked.Name, perCall(stacked))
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
	return control != nil && strategy.number(Amplification) >= 1.2 && !s.beats(Success, strategy, control)
}

func (s *Summary) futileRetries() string {
	futile := where(s.Strategies, func(other *StrategySummary) bool { return s.futile(other) && !found(other.record, results.Collapse) })
	if len(futile) == 0 {
		return ""
	}
	control := s.control()
	if slices.ContainsFunc(s.Strategies, func(other *StrategySummary) bool { return other.retried() && s.beats(Success, other, control) }) {
		return fmt.Sprintf("%s sent %s and answered no more than %s, which never retries (%s against %s).",
			names(futile), perCall(futile...), control.Name, spread(Success, futile), control.text(Success))
	}
	text := fmt.Sprintf("Retrying bought nothing: %s sent %s and answered %s", names(futile), perCall(futile...), spread(Success, futile))
	if control.number(ThrottledShare) >= (1-control.number(Success))*0.8 && len(s.run.Scenario.Capacities) > 0 {
		text += ", because the provider's limit was already used up, and only sending less can help with that"
	}
	return text + "."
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

func (s *Summary) fallbacks() string {
	top := most(s.Strategies, by(DegradedShare))
	if top == nil || top.number(DegradedShare) < 0.01 {
		return ""
	}
	return fmt.Sprintf("%s gave a fallback to another %s of calls, which does not count as success.", top.Name, top.text(DegradedShare))
}

func (s *Summary) usefulRetries() string {
	control, ranked := s.control(), s.ranked()
	if control == nil || !ranked[0].retried() || !s.beats(Success, ranked[0], control) {
		return ""
	}
	return fmt.Sprintf("Retrying paid: %s gained %s of success over %s, for %s more attempts.", ranked[0].Name,
		Share.formatGap(ranked[0].number(Success)-control.number(Success)), control.Name, render.Percent(max(ranked[0].number(Amplification)-1, 0)))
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
		if waits, random := strategy.sampledWaits(); waits && !random {
			return "A herd: with no jitter, calls that fail together wait equally long, so they all return at once.", render.Bad
		}
		return "A herd: calls that fail together return together.", render.Bad
	case rejected >= 0.05:
		return "It refuses " + render.Percent(rejected) + " of calls itself, so the provider never sees them.", ""
	case strategy.Totals["cache_hits"].Number+strategy.Totals["dedupe_hits"].Number >= 0.05*strategy.Calls.Number && strategy.has(Success):
		return "Repeated calls share an answer, so fewer reach the provider.", ""
	case strategy.Totals["hedges"].Number > strategy.Totals["retries"].Number/2:
		return "It sends a second attempt when the first is slow.", ""
	case strategy.Totals["retries"].Number == 0:
		return "No retries: this is the load of the calls alone.", ""
	case waited == known(0.0) && s.futile(strategy):
		return "It retries at once, on top of the load that just failed, and gains nothing by it.", render.Bad
	case waited == known(0.0):
		return "It retries at once, with no wait.", ""
	case s.futile(strategy):
		return "Its retries add load, and no more calls are answered.", render.Bad
	case len(s.having(results.Waves)) > 0 && strategy.number(RetryPeak)*2 <= most(s.having(results.Waves), by(RetryPeak)).number(RetryPeak):
		if _, random := strategy.sampledWaits(); random {
			return "No waves: jitter makes each wait a different, random length, which spreads the retries out.", render.Good
		}
		return "No waves: its retries are spread out over time.", ""
	}
	return fmt.Sprintf("Retries are %s of its attempts.", render.Percent(strategy.Totals["retries"].Number/strategy.Attempts.Number)), ""
}

// found reports whether a strategy has a finding, on average on at least every other seed.
func found(s *results.Strategy, kind results.FindingKind) bool {
	evidence := s.Found(kind)
	return evidence != nil && evidence.Count > 0 && 2*evidence.Count >= int64(len(s.Trials))
}

func (s *Summary) having(kind results.FindingKind) []*StrategySummary {
	return where(s.Strategies, func(strategy *StrategySummary) bool { return found(strategy.record, kind) })
}

func (s *Summary) perSeed() string {
	if s.Seeds > 1 {
		return " per seed"
	}
	return ""
}

func (s *StrategySummary) share(outcome results.Outcome) float64 {
	return ratio(s.Outcomes[outcome].Number, s.Calls.Number).Number
}

// sampledWaits reports whether the calls kept as samples waited, and whether any wait had jitter.
func (s *StrategySummary) sampledWaits() (waits, random bool) {
	for _, call := range s.record.Samples {
		for _, d := range call.Decisions {
			waits, random = waits || d.Kind == results.Waited, random || d.Kind == results.Waited && d.Jitter != 0
		}
	}
	return waits, random
}

// retried reports whether retries were more than a trace of the strategy's load.
func (s *StrategySummary) retried() bool { return s.Totals["retries"].Number > 0.01*s.Attempts.Number }

func by(m *Metric) func(*StrategySummary) float64 {
	return func(s *StrategySummary) float64 { return s.number(m) }
}

// most returns the first strategy with the highest figure, or nil if there are none.
func most(all []*StrategySummary, figure func(*StrategySummary) float64) *StrategySummary {
	if len(all) == 0 {
		return nil
	}
	return slices.MaxFunc(all, func(a, b *StrategySummary) int { return cmp.Compare(figure(a), figure(b)) })
}

func least(all []*StrategySummary, figure func(*StrategySummary) float64) *StrategySummary {
	return most(all, func(s *StrategySummary) float64 { return -figure(s) })
}

// between writes a figure of some strategies: one value, or the lowest and the highest.
func between(all []*StrategySummary, format func(float64) string, figure func(*StrategySummary) float64) string {
	return strings.Join(slices.Compact([]string{format(figure(least(all, figure))), format(figure(most(all, figure)))}), " to ")
}

func spread(m *Metric, all []*StrategySummary) string { return between(all, m.Unit.Format, by(m)) }

func perCall(all ...*StrategySummary) string {
	return between(all, func(x float64) string { return fmt.Sprintf("%.2f", x) }, by(Amplification)) + " attempts per call"
}

func names(all []*StrategySummary) string {
	var list []string
	for _, s := range all {
		list = append(list, s.Name)
	}
	return some(list)
}

// some lists a few names, and counts the rest.
func some(names []string) string {
	if len(names) > 5 {
		names = append(names[:3:3], render.Plural(len(names)-3, "other"))
	}
	return render.Join(names)
}
