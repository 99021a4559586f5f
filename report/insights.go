package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/chart"
	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/finding"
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
	text := names(collapsed) + " did not recover when the trouble ended"
	if least(collapsed, by(metric.WastedWork)).number(metric.WastedWork) >= 0.25 {
		text += ", and " + quote(metric.WastedWork, collapsed...) + " of the provider's work went on answers that nobody was waiting for"
	}
	return text + "."
}

func (s *Summary) recoveries() string {
	collapsed := s.withFinding(results.Collapse)
	recovers := func(s *StrategySummary) bool { return s.has(metric.Recovery) }
	recovered := where(s.Strategies, recovers)
	if len(collapsed) == 0 || len(recovered) == 0 {
		return ""
	}
	if control := s.control(collapsed[0], "retry", recovers); control != nil && control.Totals["retries"].Number == 0 {
		alike := where(collapsed, func(other *StrategySummary) bool { return onlyDifference(other.record, control.record) == "retry" })
		return fmt.Sprintf("Retrying kept the overload going: %s sent %s, while %s, which differs only in not retrying, recovered in %s.",
			names(alike), perCall(alike...), control.Name, quote(metric.Recovery, control))
	}
	return fmt.Sprintf("%s recovered in %s.", names(recovered), quote(metric.Recovery, recovered...))
}

func (s *Summary) duplicates() string {
	duplicators := where(s.Strategies, func(s *StrategySummary) bool { return s.number(metric.Duplicates) > 0 })
	if len(duplicators) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s had writes take effect again, which came to %s duplicates%s", names(duplicators), quote(metric.Duplicates, duplicators...), s.perSeed())
	if clean := where(s.ranked(), func(s *StrategySummary) bool { return s.has(metric.Duplicates) && s.number(metric.Duplicates) == 0 }); len(clean) > 0 {
		text += fmt.Sprintf("; %s had no duplicates, and answered %s", clean[0].Name, quote(metric.Success, clean[0]))
	}
	return text + "."
}

// unequalCalls warns that shares are of different totals, as in a closed loop.
func (s *Summary) unequalCalls() string {
	calls := func(s *StrategySummary) float64 { return s.Calls.Number }
	busiest, leastBusy := most(s.ranked(), calls), least(s.ranked(), calls)
	if busiest == nil || alikeInCalls(busiest, leastBusy) {
		return ""
	}
	return fmt.Sprintf("Compare the shares with care: %s took %s calls in all, and %s only %s.",
		busiest.Name, metric.Count.Cell(busiest.Calls).Text, leastBusy.Name, metric.Count.Cell(leastBusy.Calls).Text)
}

// alikeInCalls reports whether two strategies took about as many calls, so that their shares can be compared.
func alikeInCalls(a, b *StrategySummary) bool {
	return max(a.Calls.Number, b.Calls.Number) < 1.25*min(a.Calls.Number, b.Calls.Number)
}

func (s *Summary) bystanders() string {
	m := metric.BystanderSuccess
	seen := where(s.Strategies, func(s *StrategySummary) bool { return s.has(m) })
	best, worst := most(seen, by(m)), least(seen, by(m))
	if len(seen) < 2 || !s.beats(m, best, worst) {
		return ""
	}
	return fmt.Sprintf("Other tenants' success was %s beside %s, and %s beside %s.", quote(m, worst), worst.Name, quote(m, best), best.Name)
}

// herd tells of the highest herd that the run explains, or else of the highest.
func (s *Summary) herd() string {
	herds := s.withFinding(results.Waves)
	explained := most(where(herds, func(herd *StrategySummary) bool { return s.jitteredTwin(herd) != nil }), by(metric.RetryPeak))
	highest := most(herds, by(metric.RetryPeak))
	switch {
	case highest == nil:
		return ""
	case explained == nil:
		return fmt.Sprintf("%s made a herd: %s%s.", highest.Name, s.describeWaves(highest), highest.heightOfWaves())
	}
	twin := s.jitteredTwin(explained)
	text := fmt.Sprintf("%s made a herd: %s%s, while %s spread them out", explained.Name, s.describeWaves(explained), explained.heightOfWaves(), twin.Name)
	if explained.heightOfWaves() != "" {
		text += " and peaked at " + bare(metric.RetryPeak, twin)
	}
	if highest != explained {
		text += fmt.Sprintf("; %s made one too%s", highest.Name, highest.heightOfWaves())
	}
	return text + "."
}

// heightOfWaves quotes the retry peak, unless the densest retries were no wave but the tail of a burst.
func (s *StrategySummary) heightOfWaves() string {
	if s.record.Found(results.Waves).Size*metric.PeakRate(1) < s.number(metric.RetryPeak)/2 {
		return ""
	}
	return ", at up to " + bare(metric.RetryPeak, s) + " retries a second"
}

// jitteredTwin returns a strategy that is the herd's with jitter added and that made no waves, or nil.
func (s *Summary) jitteredTwin(herd *StrategySummary) *StrategySummary {
	if !finding.LacksJitter(herd.record) {
		return nil
	}
	return s.control(herd, "retry.jitter", func(twin *StrategySummary) bool {
		return twin.number(metric.RetryPeak) > 0 && twin.record.Found(results.Waves) == nil
	})
}

func (s *Summary) describeWaves(herd *StrategySummary) string {
	switch {
	case s.jitteredTwin(herd) == nil:
		return "its retries came back together, in waves"
	case cameWhenTold(herd.record.Found(results.Waves).Example):
		return "with no jitter, calls came back together at the moment that Retry-After had named"
	}
	return "with no jitter, calls that failed together waited equally long and came back together"
}

// cameWhenTold reports whether a call retried at the time that a Retry-After had
// named. A hint of one second is the same for every call, like a fixed wait.
func cameWhenTold(call *results.Trace) bool {
	for i := 1; call != nil && i < len(call.Attempts); i++ {
		told := &call.Attempts[i-1]
		if late := call.Attempts[i].Sent - told.Ended - told.RetryAfter; told.RetryAfter > time.Second && late >= 0 && late <= results.PeakWindow {
			return true
		}
	}
	return false
}

// retryFaults names the strategy of most load among those that retried wrongly.
func (s *Summary) retryFaults() string {
	faults := []struct {
		kind results.FindingKind
		text string
	}{
		{results.StackedRetries, "in one loop inside another"},
		{results.InstantRetries, "with no wait"},
		{results.OverdueRetries, "after the deadline had passed"},
	}
	var faulty []*StrategySummary
	for _, fault := range faults {
		faulty = append(faulty, s.withFinding(fault.kind)...)
	}
	worst := most(faulty, by(metric.Amplification))
	if worst == nil {
		return ""
	}
	var found []string
	for _, fault := range faults {
		if evidence.Frequent(worst.record, fault.kind) {
			found = append(found, fault.text)
		}
	}
	return fmt.Sprintf("%s retried %s.", worst.Name, render.Join(found))
}

// wasteful returns a contrast in which the subject sent much more than its control and
// answered hardly more, or nil. Answering as many with a shorter tail is no waste.
func (s *Summary) wasteful(subject *StrategySummary) *contrast {
	for _, c := range s.contrasts(subject) {
		mine, theirs := subject.number(metric.Success), c.control.number(metric.Success)
		load := subject.number(metric.Amplification)
		heavier := load >= 1.2*max(c.control.number(metric.Amplification), 1) && s.beats(metric.Amplification, c.control, subject)
		faster := s.beats(metric.P99, subject, c.control) && !s.beats(metric.Success, c.control, subject)
		if heavier && !faster && alikeInCalls(subject, c.control) && mine-theirs < metric.Success.Threshold(mine, theirs) {
			return &c
		}
	}
	return nil
}

// wastedLoad tells of the heaviest wasteful strategy, and of others that are so in the same way.
func (s *Summary) wastedLoad() string {
	wasters := where(s.ranked(), func(one *StrategySummary) bool {
		return s.wasteful(one) != nil && !evidence.Frequent(one.record, results.Collapse)
	})
	if len(wasters) == 0 {
		return ""
	}
	c := s.wasteful(most(wasters, by(metric.Amplification)))
	alike := where(wasters, func(other *StrategySummary) bool {
		return *s.wasteful(other) == contrast{other, c.control, c.difference}
	})
	effect := "bought little or no success"
	if s.beats(metric.Success, c.control, most(alike, by(metric.Success))) {
		effect = "lowered success"
	}
	return s.describeEffect(*c, effect, alike...)
}

// usefulChange tells of the one difference that did most for the success of a leader.
func (s *Summary) usefulChange() string {
	var best contrast
	var gain float64
	for _, leader := range s.leaders(s.ranked()) {
		for _, c := range s.contrasts(leader) {
			if gap := leader.number(metric.Success) - c.control.number(metric.Success); gap > gain && alikeInCalls(leader, c.control) && s.beats(metric.Success, leader, c.control) {
				best, gain = c, gap
			}
		}
	}
	if gain == 0 {
		return ""
	}
	return s.describeEffect(best, "raised success", best.subject)
}

func (s *Summary) describeEffect(c contrast, effect string, subjects ...*StrategySummary) string {
	pronoun := "it"
	if len(subjects) > 1 {
		pronoun = "they"
	}
	return fmt.Sprintf("For %s, %s %s%s: %s answered %s with %s, against %s with %s for %s, which differs in nothing else.",
		names(subjects), c.cause(), effect, s.oneSeed(), pronoun, quote(metric.Success, subjects...), perCall(subjects...),
		quote(metric.Success, c.control), bare(metric.Amplification, c.control), c.control.Name)
}

// notableLosses lists the outcomes that are worth a sentence, from the given share of calls up.
var notableLosses = []struct {
	outcome results.Outcome
	from    float64
	text    string
}{
	{results.Rejected, 0.1, "%s refused %s of calls itself."},
	{results.Degraded, 0.01, "%s gave a fallback to %s of calls, which does not count as success."},
	{results.Late, 0.01, "%s answered %s of calls only after the deadline."},
}

// losses says what became of the calls that did not succeed.
func (s *Summary) losses() string {
	ranked := s.ranked()
	if len(ranked) == 1 {
		return ranked[0].describeLosses()
	}
	for _, loss := range notableLosses {
		share := func(s *StrategySummary) float64 { return chart.ShareOf(s.record, loss.outcome) }
		if worst := most(ranked, share); worst != nil && share(worst) >= loss.from {
			return fmt.Sprintf(loss.text, worst.Name, render.Percent(share(worst)))
		}
	}
	return ""
}

func (s *StrategySummary) describeLosses() string {
	var parts []string
	verb := " ended as "
	for outcome := results.OK + 1; outcome < results.NumOutcomes; outcome++ {
		if share := chart.ShareOf(s.record, outcome); share > 0 {
			parts = append(parts, render.Percent(share)+verb+outcome.String())
			verb = " as "
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Of all calls, " + render.Join(parts) + "."
}

func (s *Summary) slowTail() string {
	leaders := s.leaders(s.ranked())
	fastest, slowest := least(leaders, by(metric.P99)), most(leaders, by(metric.P99))
	if len(leaders) < 2 || !s.beats(metric.P99, fastest, slowest) || slowest.number(metric.P99) < 1.5*fastest.number(metric.P99) {
		return ""
	}
	return fmt.Sprintf("Of those that did best, %s had the shortest tail: a p99 of %s, against %s for %s.",
		fastest.Name, quote(metric.P99, fastest), quote(metric.P99, slowest), slowest.Name)
}

// quote writes a metric of some strategies as their table does: one value, or the lowest
// and the highest. Sentences take their metrics from here alone.
func quote(m *Metric, all ...*StrategySummary) string {
	return strings.Join(slices.Compact([]string{least(all, by(m)).text(m), most(all, by(m)).text(m)}), " to ")
}

var withoutUnits = strings.NewReplacer("×", "", "/s", "")

// bare is quote for a sentence that gives the unit in words.
func bare(m *Metric, all ...*StrategySummary) string { return withoutUnits.Replace(quote(m, all...)) }

func perCall(all ...*StrategySummary) string {
	return bare(metric.Amplification, all...) + " attempts per call"
}
