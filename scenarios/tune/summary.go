package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/expect"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// Outcome is how a search ended.
type Outcome string

// The outcomes.
const (
	Met         Outcome = "met"         // the choice met the expectations on the unseen seeds
	Unconfirmed Outcome = "unconfirmed" // it met them only on the search's seeds
	Unmet       Outcome = "unmet"       // no candidate met them; the choice is the nearest
	Interrupted Outcome = "interrupted" // the choice is the best so far, and was not confirmed
)

// Summary is what --format json prints, and all that the reports draw on.
type Summary struct {
	Kind      string  `json:"kind"`
	Format    int     `json:"format"`
	Outcome   Outcome `json:"outcome"`
	Objective string  `json:"objective"`
	Tried     int     `json:"tried"`
	OutOfTime bool    `json:"out_of_time"`
	// Verdict is a few sentences that follow from the numbers.
	Verdict []string `json:"verdict"`
	// Strategy is the choice as a strategy file, and empty if there is none.
	Strategy    string   `json:"strategy"`
	SearchSeeds []uint64 `json:"search_seeds"`
	UnseenSeeds []uint64 `json:"unseen_seeds"`
	// Scenarios holds what sim would print for each scenario on the unseen seeds.
	Scenarios []*report.Summary `json:"scenarios"`
	// Frontier holds the candidates that no other beat on both success and
	// amplification, as means over the scenarios on the search's seeds. Of two that
	// are close, it has the simpler.
	Frontier []Option `json:"frontier"`

	record    *Record
	choice    *candidate // nil if there is none
	objective *metric.Metric
}

// Option is one place on the trade-off between success and load.
type Option struct {
	Policy        string  `json:"policy"`
	Success       float64 `json:"success"`
	Amplification float64 `json:"amplification"`
	Meets         bool    `json:"meets"`
}

// Summarise judges a valid record.
func Summarise(r *Record) *Summary {
	s := &Summary{
		Kind: string(store.Tune), Format: store.Format, Objective: r.Objective, Tried: r.Tried, OutOfTime: r.OutOfTime,
		SearchSeeds: r.Seeds, UnseenSeeds: r.Runs[0].Seeds, Frontier: []Option{}, record: r,
	}
	s.objective, _ = metric.Find(r.Objective) // Validate has checked it
	for _, run := range r.Runs {
		judged := *run
		if r.Partial {
			judged.Expect = nil // the choice is not there to judge
		}
		s.Scenarios = append(s.Scenarios, report.Summarise(&judged))
	}
	for _, c := range frontier(r.Candidates, (*candidate).penalised) {
		mean := c.overall()
		s.Frontier = append(s.Frontier, Option{
			Policy: c.Policy.String(), Meets: c.Meets,
			Success: render.Round(mean.Success, 6), Amplification: render.Round(mean.Amplification, 6),
		})
	}
	if r.Choice >= 0 {
		s.choice = r.Candidates[r.Choice]
		s.Strategy = s.choice.Policy.YAML(r.Name)
	}
	switch {
	case r.Partial:
		s.Outcome = Interrupted
	case !s.choice.Meets:
		s.Outcome = Unmet
	case slices.ContainsFunc(s.Scenarios, func(scenario *report.Summary) bool { return !scenario.Passed() }):
		s.Outcome = Unconfirmed
	default:
		s.Outcome = Met
	}
	s.Verdict = s.verdict()
	return s
}

// Headline says in one line how the search ended.
func (s *Summary) Headline() string {
	switch {
	case s.Outcome == Interrupted && s.choice == nil:
		return "The search was interrupted before it had tried a policy"
	case s.Outcome == Interrupted:
		return "The search was interrupted: its best policy so far is not confirmed"
	case s.Outcome == Unmet:
		return fmt.Sprintf("No policy meets the expectations, of %s tried", render.Count(s.Tried))
	case s.Outcome == Unconfirmed:
		return "The best policy met the expectations in the search, but not on unseen seeds"
	case slices.ContainsFunc(s.Scenarios, func(scenario *report.Summary) bool {
		return slices.ContainsFunc(scenario.Expectations, s.skippedChoice)
	}):
		return "Found a policy, but not every expectation could be judged"
	case !slices.ContainsFunc(s.record.Runs, func(run *results.Run) bool { return len(run.Expect) > 0 }):
		return "Found a policy, and measured it on seeds that the search never saw"
	}
	return "Found a policy that meets the expectations, on seeds that the search never saw"
}

// skippedChoice reports whether a check on the choice could not be judged.
func (s *Summary) skippedChoice(result expect.Result) bool {
	return result.Status == expect.Skipped && result.Strategy == s.record.Name
}

func (s *Summary) verdict() []string {
	lines := []string{}
	for i, run := range s.record.Runs {
		switch {
		case s.choice == nil:
		case s.Outcome == Interrupted:
			f := s.choice.Figures[i]
			lines = append(lines, fmt.Sprintf("In %s it had %s success at %s amplification, on %d of the search's seeds, which flatter it.",
				run.Scenario.Name, render.Percent(f.Success), render.Ratio(f.Amplification), f.Seeds))
		default:
			lines = append(lines, s.describeChoice(run, s.Scenarios[i])+s.describeHigherSuccess(i))
		}
	}
	severalInstances := func(run *results.Run) bool { return run.Strategy(s.record.Name).Settings["instances"] != "1" }
	if s.Outcome == Met && (s.choice.Policy.hasBreaker() || s.choice.Policy.hasBudget()) && !slices.ContainsFunc(s.record.Runs, severalInstances) {
		lines = append(lines, "These figures are for one client instance. Each instance has its own breaker and budget, so if you run several, set client.instances and search again.")
	}
	if s.Outcome == Unconfirmed {
		lines = append(lines, "Search again with more seeds, or ask for less.")
	}
	if s.OutOfTime {
		lines = append(lines, fmt.Sprintf("Time ran out after %d candidates; --candidates %[1]d in place of --time repeats this search.", s.Tried))
	}
	return lines
}

// describeChoice says how the choice did in one scenario, with what it costs.
func (s *Summary) describeChoice(run *results.Run, summary *report.Summary) string {
	mine := summary.Strategy(s.record.Name)
	text := func(m *metric.Metric) string { return m.Format(mine.Metrics[m.Name]) }
	subject := "it"
	if s.Outcome == Unmet {
		subject = "the nearest"
	}
	sentences := fmt.Sprintf("In %s %s has %s success at %s amplification", run.Scenario.Name, subject, text(metric.Success), text(metric.Amplification))
	switch recovery := mine.Metrics[metric.Recovery.Name]; {
	case recovery.State == metric.Never:
		sentences += ", and fails to recover on one seed or more"
	case recovery.Number > 0:
		sentences += ", and recovers in " + text(metric.Recovery)
	}
	sentences += "."
	if other := s.reference(run, summary); other != nil {
		sentences += " Against " + other.Name + ", " + s.differences(run, mine, other) + "."
	}
	for _, result := range summary.Expectations {
		if result.Status == expect.Failed {
			sentences += fmt.Sprintf(" It misses %s: %s.", result.Expectation, result.Detail)
		} else if s.skippedChoice(result) {
			sentences += fmt.Sprintf(" Not judged: %s, since %s.", result.Expectation, result.Detail)
		}
	}
	return sentences
}

// describeHigherSuccess says if another candidate had clearly higher success than the
// choice in a scenario, or a named strategy than every candidate.
func (s *Summary) describeHigherSuccess(scenario int) string {
	const clearly = 0.03
	most := slices.MaxFunc(s.record.Candidates, func(a, b *candidate) int {
		x, y := a.Figures[scenario], b.Figures[scenario]
		return cmp.Or(cmp.Compare(x.Success, y.Success), cmp.Compare(y.Amplification, x.Amplification))
	}).Figures[scenario]
	var text string
	if most.Success > s.choice.Figures[scenario].Success+clearly {
		text = fmt.Sprintf(" On the search's seeds, another candidate reached %s there, at %s.", render.Percent(most.Success), render.Ratio(most.Amplification))
	}
	var better []string
	for _, other := range s.Scenarios[scenario].Strategies {
		if success := numberOf(other, metric.Success); other.Name != s.record.Name && success > most.Success+clearly {
			better = append(better, fmt.Sprintf("%s (%s)", other.Name, render.Percent(success)))
		}
	}
	if len(better) > 0 {
		text += " No candidate came near the success of " + render.Join(better) + "."
	}
	return text
}

// reference returns the strategy that an expectation compares with, or else the one
// of highest success, or else nil.
func (s *Summary) reference(run *results.Run, summary *report.Summary) *report.StrategySummary {
	for _, text := range run.Expect {
		if e, err := expect.Parse(text); err == nil && e.Other != "" {
			return summary.Strategy(e.Other)
		}
	}
	others := slices.DeleteFunc(slices.Clone(summary.Strategies), func(other *report.StrategySummary) bool { return other.Name == s.record.Name })
	if len(others) == 0 {
		return nil
	}
	return slices.MaxFunc(others, func(a, b *report.StrategySummary) int {
		return cmp.Compare(numberOf(a, metric.Success), numberOf(b, metric.Success))
	})
}

// differences gives the paired differences that matter, good and bad.
func (s *Summary) differences(run *results.Run, mine, other *report.StrategySummary) string {
	var parts, unclear []string
	for _, m := range s.withObjective(metric.Success, metric.Amplification, metric.P50, metric.P95) {
		a, b := mine.Metrics[m.Name], other.Metrics[m.Name]
		d := m.Difference(&run.Scenario, run.Strategy(mine.Name), run.Strategy(other.Name))
		way := "lower"
		if a.Number > b.Number {
			way = "higher"
		}
		switch gap := math.Abs(a.Number - b.Number); {
		case !a.Known() || !b.Known():
		case m.Unit == metric.Seconds && m != s.objective && gap < 0.1*b.Number: // too small to mention
		case !d.Clear || m.Format(a) == m.Format(b):
			unclear = append(unclear, m.Name)
		case m.Unit == metric.Share:
			parts = append(parts, fmt.Sprintf("%s is %.2f points %s", m.Name, 100*gap, way))
		case m.Unit == metric.Ratio && b.Number > 0:
			parts = append(parts, fmt.Sprintf("%s is %s %s", m.Name, render.Percent(gap/b.Number), way))
		default:
			parts = append(parts, fmt.Sprintf("%s is %s rather than %s", m.Name, m.Format(a), m.Format(b)))
		}
	}
	if len(unclear) > 0 {
		parts = append(parts, "there is no clear difference in "+strings.Join(unclear, " or "))
	}
	return render.Join(parts)
}

// withObjective returns the metrics, and the objective if it is not among them.
func (s *Summary) withObjective(metrics ...*metric.Metric) []*metric.Metric {
	return union(metrics, []*metric.Metric{s.objective})
}

func numberOf(strategy *report.StrategySummary, m *metric.Metric) float64 {
	return strategy.Metrics[m.Name].Number
}

func seedRange(seeds []uint64) string {
	if len(seeds) == 0 {
		return "no seeds"
	}
	return fmt.Sprintf("seeds %d to %d", slices.Min(seeds), slices.Max(seeds))
}

// File returns the strategy file with comments that say where it came from and
// how it did.
func (s *Summary) File() []byte {
	var b strings.Builder
	comment := func(format string, args ...any) {
		b.WriteString("# " + render.Plain(fmt.Sprintf(format, args...)) + "\n")
	}
	comment("Found by: %s", cmp.Or(s.record.Command, "herdlab tune"))
	comment("Simulated on %s, which the search never saw:", seedRange(s.UnseenSeeds))
	for _, scenario := range s.Scenarios {
		if mine := scenario.Strategy(s.record.Name); mine != nil {
			var figures []string
			for _, m := range []*metric.Metric{metric.Success, metric.Amplification, metric.P95} {
				figures = append(figures, m.Name+" "+m.Format(mine.Metrics[m.Name]))
			}
			comment("  %s: %s", scenario.Scenario, strings.Join(figures, ", "))
		}
	}
	return []byte(b.String() + s.Strategy)
}
