package results

import "time"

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
	from    time.Duration // 0 if there is no such stretch
	example *Trace        // its first call to fail
}

func newClosing(s *Scenario) closing {
	_, to, ok := s.Disturbance()
	if !ok || s.Duration-to < aftermathLeast {
		return closing{}
	}
	return closing{from: s.Duration - (s.Duration-to)/3}
}

func (c *closing) offer(t *Trace) {
	if t.Outcome != OK && c.from > 0 && c.example == nil && t.Arrived >= c.from && t.Outcome != NotSent {
		c.example = new(t.clone())
	}
}

// aftermath finds a trial that never got over its disturbance: a Collapse if the
// client was still sending, and a StuckBreaker if it had all but stopped.
func (r *Recorder) aftermath(recovered bool) Evidence {
	t, c, sees := &r.timeline, r.detectors.closing, r.options.Sees
	if recovered || c.example == nil {
		return Evidence{}
	}
	disturbed, _, _ := r.scenario.Disturbance()
	from, to := min(int(c.from/t.Step), t.Len()), min(int(r.scenario.Duration/t.Step), t.Len())
	before := min(int(disturbed/t.Step), t.Len())
	normal, callsBefore := t.success(0, before)
	success, calls := t.success(from, to)
	if min(calls, callsBefore) < aftermathCalls || normal < 0.5 || success > normal/2 {
		return Evidence{}
	}
	// Success also falls when traffic outgrows a limit, but then the answers per second do not.
	if ok := t.Outcomes[OK]; 2*sum(ok[from:to])*int64(before) > sum(ok[:before])*int64(to-from) {
		return Evidence{}
	}
	e := Evidence{Kind: Collapse, Count: 1, At: c.from, Size: success, Normal: normal, Example: c.example}
	attempts := sum(t.First[from:to]) + sum(t.Retries[from:to])
	if sees.Attempts && attempts*5 < calls && (!sees.Layers || len(r.layers.openSince) > 0) {
		e.Kind = StuckBreaker
	}
	return e
}

// success returns the share of ok among the calls that were due in the given
// steps and were sent, and how many those were.
func (t *Timeline) success(from, to int) (share float64, calls int64) {
	for i := from; i < to; i++ {
		calls += t.Calls(i) - t.Outcomes[NotSent][i]
	}
	return float64(sum(t.Outcomes[OK][from:to])) / float64(max(calls, 1)), calls
}
