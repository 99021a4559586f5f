package baseline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

// Comparison sets a run against a baseline.
type Comparison struct {
	Scenario string `json:"scenario"`
	// Valid is false if the later run was not, and then it has not Passed.
	Valid  bool `json:"valid"`
	Passed bool `json:"passed"`
	// PairedSeeds is 0 if the two were compared as independent samples.
	PairedSeeds int `json:"paired_seeds"`
	// Failures has one line for each thing that got worse or is missing.
	Failures   []string          `json:"failures"`
	Strategies []*StrategyChange `json:"strategies"`

	after *schema.Baseline
	// scenario gives the charts their windows and limits, if it is known.
	scenario *results.Scenario
}

// StrategyChange is what became of one strategy.
type StrategyChange struct {
	Name string `json:"name"`
	// Judgement is Added or Missing, or else the most severe of its metrics'.
	Judgement Judgement `json:"judgement"`
	// Settings lists those that differ, as "path: old → new".
	Settings []string `json:"settings,omitempty"`
	Metrics  []Change `json:"metrics,omitempty"`

	before, after *schema.BaselineStrategy
}

// Change is what became of one metric.
type Change struct {
	Metric string       `json:"metric"`
	Before metric.Value `json:"before"`
	After  metric.Value `json:"after"`
	// Interval is that of After less Before.
	Interval  *metric.Interval `json:"interval"`
	Judgement Judgement        `json:"judgement"`

	metric *metric.Metric
}

// Judgement says how something compares with the baseline. Only Worse and
// Missing fail.
type Judgement string

// The judgements.
const (
	Same    Judgement = "same"    // no change large enough to matter
	Unclear Judgement = "unclear" // large enough, but it could be chance
	// Shifted is a percentile that moved along with success. It now covers other
	// calls, so it is neither better nor worse.
	Shifted Judgement = "shifted"
	Better  Judgement = "better"
	Worse   Judgement = "worse"
	Missing Judgement = "missing" // in the baseline only
	Added   Judgement = "added"   // not in the baseline
)

// bySeverity lists the judgements of a metric, mildest first.
var bySeverity = []Judgement{Same, Unclear, Shifted, Better, Worse, Missing}

func (j Judgement) moved() bool { return j == Worse || j == Better }
func (j Judgement) fails() bool { return j == Worse || j == Missing }

// Diff compares two saved runs or baseline files. It is an error if they were
// made under different conditions.
func Diff(oldPath, newPath string) (*Comparison, error) {
	before, _, err := open(oldPath)
	if err != nil {
		return nil, err
	}
	after, scenario, err := open(newPath)
	if err != nil {
		return nil, err
	}
	if err := checkComparable(before, after); err != nil {
		return nil, err
	}
	return compare(before, after, scenario), nil
}

// CompareRun judges a run against the baseline that it holds.
func CompareRun(run *results.Run) *Comparison { return compare(run.Baseline, New(run), &run.Scenario) }

// Compare judges after against before. What Check would refuse is a failure here.
func Compare(before, after *schema.Baseline) *Comparison { return compare(before, after, nil) }

func compare(before, after *schema.Baseline, scenario *results.Scenario) *Comparison {
	c := &Comparison{Scenario: after.Scenario, Valid: len(after.Invalid) == 0, Failures: []string{}, after: after, scenario: scenario}
	if err := cmp.Or(checkComparable(before, after), validate(before)); err != nil {
		c.Failures = append(c.Failures, err.Error())
		return c
	}
	if !c.Valid {
		c.Failures = append(c.Failures, "the run is not valid, so it cannot be compared with the baseline: "+after.Invalid[0])
		return c
	}
	seedsBefore, seedsAfter := strings.Fields(before.Seeds), strings.Fields(after.Seeds)
	duration, _ := settings.ParseDuration(after.Conditions["duration"]) // 0 if unreadable
	test := changeTest{
		pairs: pairSeeds(seedsBefore, seedsAfter), seedsBefore: len(seedsBefore), seedsAfter: len(seedsAfter), never: duration.Seconds(),
	}
	c.PairedSeeds = len(test.pairs)

	for i := range before.Strategies {
		s := &StrategyChange{Name: before.Strategies[i].Name, Judgement: Missing, before: &before.Strategies[i]}
		c.Strategies = append(c.Strategies, s)
		s.after = strategyIn(after, s.Name)
		if s.after == nil {
			c.Failures = append(c.Failures, s.Name+": "+missingStrategy)
			continue
		}
		s.compare(test)
		for _, change := range s.Metrics {
			if change.Judgement.fails() {
				c.Failures = append(c.Failures, s.Name+": "+change.String())
			}
		}
	}
	for _, s := range after.Strategies {
		if strategyIn(before, s.Name) == nil {
			c.Strategies = append(c.Strategies, &StrategyChange{Name: s.Name, Judgement: Added, after: &s})
		}
	}
	c.Passed = len(c.Failures) == 0
	return c
}

func strategyIn(b *schema.Baseline, name string) *schema.BaselineStrategy {
	if i := slices.IndexFunc(b.Strategies, func(s schema.BaselineStrategy) bool { return s.Name == name }); i >= 0 {
		return &b.Strategies[i]
	}
	return nil
}

const missingStrategy = "it is in the baseline, but not in this run"

func (s *StrategyChange) compare(test changeTest) {
	s.Judgement = Same
	s.Settings = changedSettings(s.before.Settings, s.after.Settings)
	var success Judgement
	for _, m := range gated() {
		before, _ := perSeed(s.before, m, test.seedsBefore) // a metric that cannot be read is missing
		after, _ := perSeed(s.after, m, test.seedsAfter)
		change := Change{Metric: m.Name, metric: m, Before: overall(s.before, m, before), After: overall(s.after, m, after)}
		if !change.Before.Measured() && !change.After.Measured() {
			continue
		}
		change.Judgement, change.Interval = test.judge(m, before, after)
		switch {
		case change.After.State == metric.Unseen:
			change.Judgement = Missing
		case m == metric.Success:
			success = change.Judgement
		case m.IsPercentile() && change.Judgement.moved() && success.moved() && success != change.Judgement:
			change.Judgement = Shifted
		}
		if change.Before.State == metric.Never || change.After.State == metric.Never {
			change.Interval = nil
		}
		s.Metrics = append(s.Metrics, change)
		if slices.Index(bySeverity, change.Judgement) > slices.Index(bySeverity, s.Judgement) {
			s.Judgement = change.Judgement
		}
	}
}

// overall is the metric over all seeds, as Metric.Of gave it.
func overall(s *schema.BaselineStrategy, m *metric.Metric, perSeed []metric.Value) metric.Value {
	if shown, ok := s.Metrics[m.Name]; ok && m.IsPercentile() {
		return readShown(m, shown)
	}
	return metric.Mean(perSeed)
}

func (c Change) String() string {
	if c.Judgement == Missing {
		return c.Metric + " is in the baseline, but this run could not observe it"
	}
	text := fmt.Sprintf("%s went from %s to %s", c.Metric, c.metric.Format(c.Before), c.metric.Format(c.After))
	if size := c.size(); size != "" {
		text += " (" + size + ")"
	}
	return text
}

// size writes the change in the way that is easiest to picture.
func (c Change) size() string {
	before, after := c.Before.Number, c.After.Number
	switch {
	case !c.Before.Known() || !c.After.Known() || before == after:
		return ""
	case c.metric.Unit == metric.Share || before == 0 || after == 0:
		return c.metric.Unit.FormatChange(after - before)
	case after >= 2*before:
		return metric.Count.Format(after/before) + " times as much"
	}
	return metric.Count.FormatChange(100*(after-before)/before) + "%"
}
