package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// A collapse or a stuck breaker must last this long after the disturbance.
	// Ordinary backoff and cool-downs are over sooner.
	aftermathLeast = 5 * time.Second
	// aftermathCalls is the fewest calls from which a share of success is believed.
	aftermathCalls = 20
)

// closing is the last third of the time between the disturbance and the end of
// arrivals, by when a sound client is back to normal.
type closing struct {
	from    time.Duration  // 0 if there is no such stretch
	example *results.Trace // its first call to fail
}

func newClosing(s *results.Scenario) closing {
	_, to, ok := s.Disturbance()
	if !ok || s.Duration-to < aftermathLeast {
		return closing{}
	}
	return closing{from: s.Duration - (s.Duration-to)/3}
}

func (c *closing) offer(t *results.Trace) {
	if t.Outcome != results.OK && c.from > 0 && c.example == nil && t.Arrived >= c.from && t.Outcome != results.NotSent {
		c.example = new(clone(t))
	}
}

// aftermath finds a trial that never got over its disturbance: a Collapse if the
// client was still sending, and a StuckBreaker if it had all but stopped.
func (r *Recorder) aftermath(recovered bool) results.Evidence {
	t, c, sees := &r.timeline, r.detectors.closing, r.options.Sees
	if recovered || c.example == nil {
		return results.Evidence{}
	}
	disturbed, _, _ := r.scenario.Disturbance()
	from, to := min(int(c.from/t.Step), t.Len()), min(int(r.scenario.Duration/t.Step), t.Len())
	before := min(int(disturbed/t.Step), t.Len())
	normal, callsBefore := success(t, 0, before)
	success, calls := success(t, from, to)
	if min(calls, callsBefore) < aftermathCalls || normal < 0.5 || success > normal/2 {
		return results.Evidence{}
	}
	// Success also falls when traffic outgrows a limit, but then the answers per second do not.
	if ok := t.Outcomes[results.OK]; 2*total(ok[from:to])*int64(before) > total(ok[:before])*int64(to-from) {
		return results.Evidence{}
	}
	e := results.Evidence{Kind: results.Collapse, Count: 1, At: c.from, Size: success, Normal: normal, Example: c.example}
	attempts := total(t.First[from:to]) + total(t.Retries[from:to])
	if sees.Attempts && attempts*5 < calls && (!sees.Layers || len(r.layers.openSince) > 0) {
		e.Kind = results.StuckBreaker
	}
	return e
}

// success returns the share of ok among the calls that were due in the given
// steps and were sent, and how many those were.
func success(t *results.Timeline, from, to int) (share float64, calls int64) {
	for i := from; i < to; i++ {
		calls += t.Calls(i) - t.Outcomes[results.NotSent][i]
	}
	return float64(total(t.Outcomes[results.OK][from:to])) / float64(max(calls, 1)), calls
}
