package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/results"
)

// describeProvider replaces what the shards supposed of their provider with what it
// recorded, faults that were started by hand included.
func (m *Merger) describeProvider(run *results.Run, shard *results.Shard) error {
	p := m.provider
	switch {
	case len(p.Strategies) != 1 || len(p.Strategies[0].Trials) != 1:
		return fmt.Errorf("%s is damaged: a provider's recording holds one trial", m.providerName)
	case (p.Started.Sub(shard.Start)).Abs() > time.Millisecond:
		return fmt.Errorf("%s is not on the shards' clock: it starts at %s, and they start at %s; give serve the same --start-at",
			m.providerName, p.Started.UTC().Format(time.RFC3339Nano), shard.Start.UTC().Format(time.RFC3339Nano))
	}
	supposed := func(line string) bool { return slices.Contains(shard.AssumedProvider, line) }
	s := &run.Scenario
	run.Notes = slices.DeleteFunc(run.Notes, supposed)
	s.Assumptions = append(slices.DeleteFunc(s.Assumptions, supposed), p.Scenario.Assumptions...)
	s.Capacities = p.Scenario.Capacities

	world := map[string]string{}
	for i, from := range []map[string]string{s.Conditions, p.Scenario.Conditions} {
		for path, value := range from {
			if strings.HasPrefix(path, "provider") == (i == 1) {
				world[path] = value
			}
		}
	}
	if !maps.Equal(world, s.Conditions) {
		s.Conditions, s.Source = world, "" // no one file describes both ends
	}
	s.Windows = slices.DeleteFunc(s.Windows, func(w results.Window) bool { return w.Kind != results.Burst })
	for _, w := range p.Scenario.Windows {
		if w.To = min(w.To, s.Duration); w.From < w.To && (w.From > 0 || w.To < s.Duration) {
			s.Windows = append(s.Windows, w)
		}
	}
	slices.SortStableFunc(s.Windows, func(a, b results.Window) int { return cmp.Compare(a.From, b.From) })
	return nil
}

// addProvider adds what only the provider saw.
func (m *Merger) addProvider(run *results.Run, trials []*liveTrial) {
	p, served := m.provider, m.provider.Strategies[0]
	invalid := func(format string, args ...any) { run.Invalid = append(run.Invalid, fmt.Sprintf(format, args...)) }
	for _, reason := range p.Invalid {
		invalid("the provider: %s", reason)
	}
	if p.Scenario.Duration < run.Scenario.Duration {
		invalid("the provider stopped after %v, while calls were still arriving", p.Scenario.Duration)
	}
	t := trials[0]
	if run.Engine == results.Rehearse {
		t.addAttempts(served)
		for _, note := range p.Notes {
			run.Notes = append(run.Notes, "The provider: "+note)
		}
	} else if seen, least, most := served.Trials[0].Attempts, answered(trials), attempts(trials); seen < least || seen > most {
		invalid("the counts do not agree: the shards sent %d attempts, of which %d were answered, and the provider saw %d; "+
			"something else may have called it, or a shard may have run twice or called another", most, least, seen)
		return
	} else {
		run.Notes = append(run.Notes, fmt.Sprintf("The shards sent %d attempts, and the provider saw %d.", most, seen))
	}
	if len(m.shards[0].Strategies) == 1 {
		t.addWork(served)
	} else if slices.ContainsFunc(p.Scenario.Windows, func(w results.Window) bool { return w.Kind != results.Burst }) {
		invalid("the strategies took turns at one provider, so they did not all meet its timed faults; run them one at a time, with --strategy")
	}
}

func answered(trials []*liveTrial) (n int64) {
	for _, t := range trials {
		n += t.answered
	}
	return n
}

func attempts(trials []*liveTrial) (n int64) {
	for _, t := range trials {
		n += t.trial.Attempts
	}
	return n
}

func (t *liveTrial) addWork(served *results.Strategy) {
	mine, theirs := &t.trial, &served.Trials[0]
	t.strategy.Sees.Provider = served.Sees.Provider
	mine.ServiceSeconds, mine.WastedSeconds, mine.Commits, mine.Duplicates = theirs.ServiceSeconds, theirs.WastedSeconds, theirs.Commits, theirs.Duplicates
	if e := served.Found(results.DuplicateWrites); e != nil && t.strategy.Found(results.DuplicateWrites) == nil {
		t.strategy.AddEvidence(*e)
	}
}

// addAttempts is for shards that saw only an app's front door. The provider saw
// every attempt, so its peaks are the run's.
func (t *liveTrial) addAttempts(served *results.Strategy) {
	counts := served.Trials[0].Counts
	counts.Calls, counts.Outcomes, counts.EndingSeconds = 0, results.PerOutcome[int64]{}, results.PerOutcome[float64]{}
	t.trial.Add(&counts)
	t.strategy.Sees.Attempts, t.strategy.Sees.Joined = served.Sees.Attempts, served.Sees.Joined

	line := &served.Timeline
	for _, outcomes := range line.Outcomes {
		clear(outcomes)
	}
	// It may have gone on serving long after.
	steps := line.Len()
	for steps > 0 && line.First[steps-1]+line.Retries[steps-1] == 0 {
		steps--
	}
	for _, series := range line.Series() {
		*series = (*series)[:steps]
	}
	line.Latency = make([]results.Histogram, results.Latencies(steps))
	t.timeline.Add(line)

	t.addCallEvidence(served)
	if e := served.Found(results.Waves); e != nil {
		// Its mean rate of calls may count time in which the shards were not running.
		waves := *e
		waves.Normal = t.usual()
		t.strategy.AddEvidence(waves)
	}
	t.calls = served.Kept(served.Trials[0].Seed)
}
