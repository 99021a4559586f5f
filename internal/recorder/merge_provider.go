package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
)

// describeProvider replaces what the shards assumed of their provider with what it
// recorded, faults that were started by hand included.
func (m *Merger) describeProvider(run *results.Run, shard *schema.Shard) error {
	p := m.provider
	switch {
	case len(p.Strategies) != 1 || len(p.Strategies[0].Trials) != 1:
		return fmt.Errorf("%s is damaged: a provider's recording holds one trial", m.providerName)
	case (p.Started.Sub(shard.Start)).Abs() > time.Millisecond:
		return fmt.Errorf("%s is not on the shards' clock: it starts at %s, and they start at %s; give serve the same --start-at",
			m.providerName, p.Started.UTC().Format(time.RFC3339Nano), shard.Start.UTC().Format(time.RFC3339Nano))
	}
	assumed := func(line string) bool { return slices.Contains(shard.AssumedProvider, line) }
	s := &run.Scenario
	run.Notes = slices.DeleteFunc(run.Notes, assumed)
	s.Assumptions = append(slices.DeleteFunc(s.Assumptions, assumed), p.Scenario.Assumptions...)
	s.Capacities = p.Scenario.Capacities

	conditions := map[string]string{}
	maps.Copy(conditions, s.Conditions)
	maps.DeleteFunc(conditions, func(path, _ string) bool { return strings.HasPrefix(path, "provider") })
	for path, value := range p.Scenario.Conditions {
		if strings.HasPrefix(path, "provider") {
			conditions[path] = value
		}
	}
	if !maps.Equal(conditions, s.Conditions) {
		s.Conditions, s.Source = conditions, "" // no one file describes both ends
	}
	s.Windows = slices.DeleteFunc(s.Windows, func(w results.Window) bool { return w.Kind != results.Burst })
	for _, w := range p.Scenario.Windows {
		w.To = min(w.To, s.Duration)
		if w.From < w.To && (w.From > 0 || w.To < s.Duration) {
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
	var sent, answered int64
	for _, t := range trials {
		sent += t.trial.Attempts
		answered += t.answered
	}
	switch seen := served.Trials[0].Attempts; {
	case run.Engine == results.Rehearse:
		trials[0].addAttempts(served)
		for _, note := range p.Notes {
			run.Notes = append(run.Notes, "The provider: "+note)
		}
	case seen < answered || seen > sent:
		invalid("the counts do not agree: the shards sent %d attempts, of which %d were answered, and the provider saw %d; "+
			"something else may have called it, or a shard may have run twice or called another", sent, answered, seen)
		return
	default:
		run.Notes = append(run.Notes, fmt.Sprintf("The shards sent %d attempts, and the provider saw %d.", sent, seen))
	}
	if len(m.shards[0].Strategies) == 1 {
		trials[0].addWork(served)
	} else if slices.ContainsFunc(p.Scenario.Windows, func(w results.Window) bool { return w.Kind != results.Burst }) {
		invalid("the strategies took turns at one provider, so they did not all meet its timed faults; run them one at a time, with --strategy")
	}
}

// addWork takes the provider's service time and commits.
func (t *liveTrial) addWork(served *results.Strategy) {
	mine, theirs := &t.trial, &served.Trials[0]
	t.strategy.Sees.Provider = served.Sees.Provider
	mine.ServiceSeconds, mine.WastedSeconds = theirs.ServiceSeconds, theirs.WastedSeconds
	mine.Commits, mine.Duplicates = theirs.Commits, theirs.Duplicates
	if e := served.Found(results.DuplicateWrites); e != nil && t.strategy.Found(results.DuplicateWrites) == nil {
		t.strategy.AddEvidence(*e)
	}
}

// addAttempts is for shards that saw only the calls to an app. The provider saw
// every attempt, so its peaks are the run's.
func (t *liveTrial) addAttempts(served *results.Strategy) {
	counts := served.Trials[0].Counts
	counts.Calls = 0 // the shards have counted the calls
	clear(counts.Outcomes[:])
	clear(counts.EndingSeconds[:])
	t.trial.Add(&counts)
	t.addCallsByAttempts(&served.Trials[0])
	t.strategy.Sees.Attempts, t.strategy.Sees.Joined = served.Sees.Attempts, served.Sees.Joined

	timeline := &served.Timeline
	for _, outcomes := range timeline.Outcomes {
		clear(outcomes)
	}
	// It may have gone on serving long after.
	steps := timeline.Len()
	for steps > 0 && timeline.First[steps-1]+timeline.Retries[steps-1] == 0 {
		steps--
	}
	timeline.Resize(steps)
	clear(timeline.Latency)
	t.timeline.Add(timeline)

	t.addCallEvidence(served)
	if e := served.Found(results.Waves); e != nil {
		// Its mean rate of calls may count time in which the shards were not running.
		waves := *e
		waves.Normal = t.meanFirstAttempts()
		t.strategy.AddEvidence(waves)
	}
	t.calls = served.Kept(served.Trials[0].Seed)
}
