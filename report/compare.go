package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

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

	before, after *results.Baseline
	// scenario gives the charts their windows and limits, if it is known.
	scenario *results.Scenario
}

// StrategyChange is what became of one strategy.
type StrategyChange struct {
	Name string `json:"name"`
	// Judgement is Added or Missing, or else the gravest of its metrics'.
	Judgement Judgement `json:"judgement"`
	// Settings lists those that differ, as "path: old → new".
	Settings []string `json:"settings,omitempty"`
	Metrics  []Change `json:"metrics,omitempty"`

	before, after *results.BaselineStrategy
}

// Change is what became of one metric.
type Change struct {
	Metric string `json:"metric"`
	Before Value  `json:"before"`
	After  Value  `json:"after"`
	// Interval is that of After less Before.
	Interval  *Interval `json:"interval"`
	Judgement Judgement `json:"judgement"`

	metric *Metric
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

var gravity = []Judgement{Same, Unclear, Shifted, Better, Worse, Missing}

func (j Judgement) fails() bool { return j == Worse || j == Missing }

// A comparison makes some fifty tests, on every pull request, so a test that
// cried wolf once in twenty times would be useless. These are the chances that
// one test takes noise for a change. Paired seeds need less care, as an
// unchanged policy then gives the very same figures in the simulator.
const (
	pairedChance      = 1e-4
	independentChance = 1e-6
	// With fewer than fewSeeds a t test can show little. A change then counts as
	// clear also if, on every pair, it is grossFactor times what matters.
	fewSeeds    = 10
	grossFactor = 4
)

// Diff compares two saved runs or baseline files. It is an error if they were
// made under different conditions.
func Diff(oldPath, newPath string) (*Comparison, error) {
	before, _, err := readEither(oldPath)
	if err != nil {
		return nil, err
	}
	after, run, err := readEither(newPath)
	if err != nil {
		return nil, err
	}
	if err := checkAlike(before, after); err != nil {
		return nil, err
	}
	c := Compare(before, after)
	if run != nil {
		c.scenario = &run.Scenario
	}
	return c, nil
}

// checkSeeds makes sure that a change could show: the two share seeds, or both
// have enough to stand alone.
func checkSeeds(before, after *results.Baseline) error {
	const enough = 5
	old, seeds := strings.Fields(before.Seeds), strings.Fields(after.Seeds)
	if len(after.Invalid) == 0 && len(pairSeeds(old, seeds)) == 0 && min(len(old), len(seeds)) < enough {
		return fmt.Errorf("the baseline has other seeds, and %d against %d are too few to tell a change from chance: use its seeds (--seed %s --seeds %[2]d), or at least %[4]d on each side",
			len(seeds), len(old), strings.Join(old[:min(len(old), 1)], ""), enough)
	}
	return nil
}

// pairSeeds returns the places of the seeds that both lists hold, or nothing if
// pairing would throw away most of the evidence.
func pairSeeds(before, after []string) (pairs [][2]int) {
	places := map[string]int{}
	for i, seed := range before {
		places[seed] = i
	}
	for j, seed := range after {
		if i, ok := places[seed]; ok {
			pairs = append(pairs, [2]int{i, j})
		}
	}
	if 2*len(pairs) < min(len(before), len(after)) {
		return nil
	}
	return pairs
}

// Compare judges after against before. What CheckBaseline would refuse
// is a failure here.
func Compare(before, after *results.Baseline) *Comparison {
	c := &Comparison{Scenario: after.Scenario, Valid: len(after.Invalid) == 0, Failures: []string{}, before: before, after: after}
	for _, err := range []error{checkAlike(before, after), checkWhole(before)} {
		if err != nil {
			c.Failures = append(c.Failures, err.Error())
			return c
		}
	}
	if !c.Valid {
		c.Failures = append(c.Failures, "the run is not valid, so it cannot be compared with the baseline: "+after.Invalid[0])
		return c
	}
	seedsBefore, seedsAfter := strings.Fields(before.Seeds), strings.Fields(after.Seeds)
	test := changeTest{pairs: pairSeeds(seedsBefore, seedsAfter), before: len(seedsBefore), after: len(seedsAfter)}
	duration, _ := settings.ParseDuration(after.Conditions["duration"]) // 0 if unreadable
	test.never, c.PairedSeeds = duration.Seconds(), len(test.pairs)

	for i := range before.Strategies {
		s := &StrategyChange{Name: before.Strategies[i].Name, Judgement: Missing, before: &before.Strategies[i]}
		c.Strategies = append(c.Strategies, s)
		if s.after = strategyIn(after, s.Name); s.after == nil {
			c.Failures = append(c.Failures, s.Name+": "+vanished)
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

func strategyIn(b *results.Baseline, name string) *results.BaselineStrategy {
	if i := slices.IndexFunc(b.Strategies, func(s results.BaselineStrategy) bool { return s.Name == name }); i >= 0 {
		return &b.Strategies[i]
	}
	return nil
}

const vanished = "it is in the baseline, but not in this run"

func (s *StrategyChange) compare(test changeTest) {
	s.Judgement, s.Settings = Same, changedSettings(s.before.Settings, s.after.Settings)
	var success Judgement
	for _, m := range gated() {
		before, _ := perSeed(s.before, m, test.before) // a metric that cannot be read is missing
		after, _ := perSeed(s.after, m, test.after)
		change := Change{Metric: m.Name, metric: m, Before: headline(s.before, m, before), After: headline(s.after, m, after)}
		if change.Before.State < Never && change.After.State < Never {
			continue
		}
		change.Judgement, change.Interval = test.judge(m, before, after)
		switch moved := change.Judgement == Worse || change.Judgement == Better; {
		case change.After.State == Unseen:
			change.Judgement = Missing
		case m == Success:
			success = change.Judgement
		case m.quantile > 0 && moved && (success == Worse || success == Better) && success != change.Judgement:
			change.Judgement = Shifted
		}
		if change.Before.State == Never || change.After.State == Never {
			change.Interval = nil
		}
		s.Metrics = append(s.Metrics, change)
		if slices.Index(gravity, change.Judgement) > slices.Index(gravity, s.Judgement) {
			s.Judgement = change.Judgement
		}
	}
}

// headline is the metric as Metric.Of gave it.
func headline(s *results.BaselineStrategy, m *Metric, perSeed []Value) Value {
	if shown, ok := s.Metrics[m.Name]; ok && m.quantile > 0 {
		return readShown(m, shown)
	}
	return meanOf(perSeed)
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
	case c.metric.Unit == Share || before == 0 || after == 0:
		return c.metric.Unit.formatChange(after - before)
	case after >= 2*before:
		return Count.Format(after/before) + " times as much"
	}
	return Count.formatChange(100*(after-before)/before) + "%"
}

// changeTest tells a change from chance.
type changeTest struct {
	pairs         [][2]int
	before, after int // how many seeds each side has
	// never stands in for a recovery that did not come: longer than any that did.
	never float64
}

func (t changeTest) sample(values []Value) []float64 {
	values = slices.Clone(values)
	for i, v := range values {
		if v.State == Never {
			values[i] = known(t.never)
		}
	}
	return numbers(values)
}

func (t changeTest) judge(m *Metric, before, after []Value) (Judgement, *Interval) {
	var olds, news, gaps []float64
	if t.pairs == nil {
		olds, news = t.sample(before), t.sample(after)
	} else if before != nil && after != nil {
		for _, pair := range t.pairs {
			if both := t.sample([]Value{before[pair[0]], after[pair[1]]}); len(both) == 2 {
				olds, news, gaps = append(olds, both[0]), append(news, both[1]), append(gaps, both[1]-both[0])
			}
		}
	}
	if len(olds) == 0 || len(news) == 0 {
		return Same, nil
	}
	was, is := estimateOf(olds), estimateOf(news)
	change, chance := welch(was, is), independentChance
	if t.pairs != nil {
		change, chance = estimateOf(gaps), pairedChance
	}
	matters := m.threshold(was.mean, is.mean)
	gross := len(gaps) > 0 && len(gaps) < fewSeeds && !slices.ContainsFunc(gaps, func(gap float64) bool {
		return gap*math.Copysign(1, change.mean) < grossFactor*max(matters, m.matters.amount)
	})
	switch size := math.Abs(change.mean); {
	case size < matters:
		return Same, change.interval()
	case size <= change.reach(chance) && !gross:
		return Unclear, change.interval()
	case m.gain(change.mean) > 0:
		return Better, change.interval()
	}
	return Worse, change.interval()
}

// welch estimates b less a from independent samples, whose variances may differ.
func welch(a, b estimate) estimate {
	e := estimate{mean: b.mean - a.mean, stdErr: math.Hypot(a.stdErr, b.stdErr), freedom: min(a.freedom, b.freedom)}
	if e.freedom > 0 && e.stdErr > 0 {
		e.freedom = 1 / (math.Pow(a.stdErr/e.stdErr, 4)/a.freedom + math.Pow(b.stdErr/e.stdErr, 4)/b.freedom)
	}
	return e
}
