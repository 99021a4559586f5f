package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// A collapse or a stuck breaker must last this long after the disturbance.
	// Ordinary backoff and cool-downs are over sooner.
	minCollapseTime = 5 * time.Second
	// minCollapseCalls is the fewest calls from which a share of success is believed.
	minCollapseCalls = 20
)

// collapseDetector finds a trial that never recovers from its disturbance: a Collapse
// if the client is still sending, and a StuckBreaker if it has all but stopped.
//
// It measures the closing stretch, which is the last third of the time between the
// disturbance and the end of arrivals. By then a sound client is back to normal.
type collapseDetector struct {
	from    time.Duration  // the start of the closing stretch, or 0 if there is none
	example *results.Trace // the first call in it to fail
}

func newCollapseDetector(s *results.Scenario) collapseDetector {
	_, to, ok := s.Disturbance()
	if !ok || s.Duration-to < minCollapseTime {
		return collapseDetector{}
	}
	return collapseDetector{from: s.Duration - (s.Duration-to)/3}
}

func (d *collapseDetector) isClosing(t *results.Trace) bool { return d.from > 0 && t.Arrived >= d.from }

func (d *collapseDetector) released(t *results.Trace) {
	if d.example == nil && d.isClosing(t) && t.Outcome != results.OK && t.Outcome != results.NotSent {
		d.example = copyTrace(nil, t)
	}
}

func (d *collapseDetector) evidence(r *Recorder) results.Evidence {
	if r.trial.Recovery != nil || d.example == nil {
		return results.Evidence{}
	}
	t := &r.timeline
	step := func(at time.Duration) int { return min(int(at/t.Step), t.Len()) }
	disturbed, _, _ := r.scenario.Disturbance()
	before, from, to := step(disturbed), step(d.from), step(r.scenario.Duration)
	normal, callsBefore := successIn(t, 0, before)
	success, calls := successIn(t, from, to)
	if min(calls, callsBefore) < minCollapseCalls || normal < 0.5 || success > normal/2 {
		return results.Evidence{}
	}
	// Success also falls when traffic outgrows a limit, but then the answers per second do not.
	if ok := t.Outcomes[results.OK]; 2*total(ok[from:to])*int64(before) > total(ok[:before])*int64(to-from) {
		return results.Evidence{}
	}
	e := results.Evidence{Kind: results.Collapse, Count: 1, At: d.from, Size: success, Normal: normal, Example: d.example}
	attempts := total(t.First[from:to]) + total(t.Retries[from:to])
	if sees := r.options.Sees; sees.Attempts && attempts*5 < calls && (!sees.Layers || len(r.layers.openSince) > 0) {
		e.Kind = results.StuckBreaker
	}
	return e
}

// successIn returns the share of ok among the calls that were due in the given
// steps and were sent, and how many those were.
func successIn(t *results.Timeline, from, to int) (share float64, calls int64) {
	for i := from; i < to; i++ {
		calls += t.Calls(i) - t.Outcomes[results.NotSent][i]
	}
	return float64(total(t.Outcomes[results.OK][from:to])) / float64(max(calls, 1)), calls
}

func total(values []int64) (sum int64) {
	for _, v := range values {
		sum += v
	}
	return sum
}
