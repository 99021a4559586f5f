package recorder

import (
	"fmt"
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
)

// liveTrial is one strategy's trial, put together from its shards. Its Recorder is
// filled as if it had seen them all, so that the usual detectors can read it.
type liveTrial struct {
	*Recorder
	strategy *results.Strategy
	// calls are all that the shards kept whole, among which to find a wave's example.
	calls    []results.Trace
	answered int64
	// draining says that some shard's background re-checks never ended.
	draining bool
}

// finishLive joins shards that each sent some of one seed's calls.
func (m *Merger) finishLive(run *results.Run, shard *results.Shard) error {
	run.Seeds, run.Started = shard.Seeds, shard.Start
	if m.provider != nil {
		if err := m.describeProvider(run, shard); err != nil {
			return err
		}
	}
	var trials []*liveTrial
	for i, first := range m.shards[0].Strategies {
		t := &liveTrial{Recorder: New(&run.Scenario, results.Options{}), strategy: &results.Strategy{Name: first.Name, About: first.About, Settings: first.Settings}}
		for _, r := range m.shards {
			t.add(r.Strategies[i])
		}
		if !t.strategy.Sees.Calls { // no shard got as far as this strategy
			run.Omitted = append(slices.Clip(run.Omitted), first.Name)
			continue
		}
		t.sum(m.sums[first.Name])
		trials = append(trials, t)
	}
	if shard.Count > 1 {
		run.Notes = append(run.Notes, fmt.Sprintf("Merged from %d shards.", shard.Count))
	}
	switch {
	case len(trials) == 0:
		run.Seeds = nil
	case m.provider != nil:
		m.addProvider(run, trials)
	case run.Engine == results.Rehearse:
		run.Notes = append(run.Notes, "The provider's recording was not merged, so attempts are unknown.")
	}
	for _, t := range trials {
		run.Strategies = append(run.Strategies, t.finish())
	}
	return nil
}

// add adds what the Merger kept of one shard's record.
func (t *liveTrial) add(s *results.Strategy) {
	if len(s.Trials) == 0 {
		return
	}
	mine, theirs, d := &t.trial, &s.Trials[0], s.Detail
	t.strategy.Sees, mine.Seed = s.Sees, theirs.Seed
	mine.Add(&theirs.Counts)
	mine.LastAnswer = max(mine.LastAnswer, theirs.LastAnswer)
	t.answered += d.Answered
	t.draining = t.draining || theirs.Rechecks > 0 && theirs.Drained == nil
	if theirs.Drained != nil && (mine.Drained == nil || *theirs.Drained > *mine.Drained) {
		mine.Drained = theirs.Drained
	}
	for _, b := range theirs.Bystanders {
		all := bystander(&mine.Bystanders, b.Name)
		all.Calls, all.OK = all.Calls+b.Calls, all.OK+b.OK
	}
	for i := range s.Samples {
		t.samples.offer(&s.Samples[i], nil)
	}
	if t.calls = append(t.calls, s.Samples...); d.DensestRetry != nil {
		t.calls = append(t.calls, *d.DensestRetry)
	}
	if c := &t.detectors.closing; d.Closing != nil && d.Closing.Arrived >= c.from && c.from > 0 && (c.example == nil || d.Closing.Arrived < c.example.Arrived) {
		c.example = d.Closing
	}
	if d.BreakerOpen {
		t.layers.openSince = map[breakerID]time.Duration{{}: 0}
	}
	t.addCallEvidence(s)
}

// addCallEvidence adds the findings that are about single calls or instances. The
// others depend on the whole timeline, and are sought again.
func (t *liveTrial) addCallEvidence(s *results.Strategy) {
	for _, e := range s.Evidence {
		if e.Kind != results.Waves && e.Kind != results.Collapse && e.Kind != results.StuckBreaker {
			t.strategy.AddEvidence(e)
		}
	}
}

// sum works out again what does not add up.
func (t *liveTrial) sum(sum *strategySum) {
	t.timeline, t.strategy.Latency = sum.timeline, sum.latency
	tick := tickOf(t.scenario)
	slide(t.timeline.Peak, t.timeline.Step, sum.attempts, tick)
	slide(t.timeline.RetryPeak, t.timeline.Step, sum.retries, tick)
	t.detectors.swells.replay(sum.attempts, sum.retries, tick)

	trial, backlog := &t.trial, int64(0)
	trial.P50, trial.P95, trial.P99 = sum.latency.Quantile(0.5), sum.latency.Quantile(0.95), sum.latency.Quantile(0.99)
	trial.Recovery = Recovery(&t.timeline, t.scenario)
	if sum.lag.Count() > 0 {
		trial.Lag = &results.Lag{P99: sum.lag.Quantile(0.99), Max: sum.lag.Quantile(1)}
	}
	for i, n := range sum.queued {
		backlog += int64(n)
		if trial.Backlog = max(trial.Backlog, backlog); i < len(sum.dequeued) {
			backlog -= int64(sum.dequeued[i])
		}
	}
	if t.draining {
		trial.Drained = nil
	}
}

// slide sets each step's peak to the most events in a PeakWindow that ends with
// an event in that step.
func slide(peaks []int64, step time.Duration, counts []int32, tick time.Duration) {
	clear(peaks)
	width, recent := int(results.PeakWindow/tick), int64(0)
	for i, n := range counts {
		if recent += int64(n); i >= width {
			recent -= int64(counts[i-width])
		}
		if n > 0 && len(peaks) > 0 {
			at := min(int(time.Duration(i)*tick/step), len(peaks)-1)
			peaks[at] = max(peaks[at], recent)
		}
	}
}

func (t *liveTrial) finish() *results.Strategy {
	s := t.strategy
	s.Samples, t.samples = t.samples.list(), samples{kept: t.calls}
	if t.timeline.Len() > 0 {
		t.trial.Peak, t.trial.RetryPeak = slices.Max(t.timeline.Peak), slices.Max(t.timeline.RetryPeak)
	}
	t.options.Sees, t.detectors.crest.retries = s.Sees, -1 // no one shard's crest is the run's
	s.AddEvidence(t.waves(), t.aftermath(t.trial.Recovery != nil))
	// A provider numbers calls as they reach it, and one number must tell one story.
	s.Samples = slices.DeleteFunc(s.Samples, func(call results.Trace) bool {
		return slices.ContainsFunc(s.Evidence, func(e results.Evidence) bool { return e.Example != nil && e.Example.Number == call.Number })
	})
	s.Trials, s.Timeline = []results.Trial{t.trial}, t.timeline
	return s
}
