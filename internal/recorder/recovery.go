package recorder

import (
	"cmp"
	"math"
	"time"

	"github.com/herdlab/herdlab/results"
)

// Recovery returns the time from the end of the scenario's disturbance until
// success, by arrival time, is back and stays back. It returns nil if that never
// happens or there is no disturbance. The timeline must be that of one trial.
//
// Success is back when it is at least 90% of what it was before the disturbance.
// A fixed window would take a few unlucky calls for a relapse, so this is a
// cumulative-sum test run backwards from the last arrival: it finds the end of
// the last stretch whose shortfall is too large to be chance.
func Recovery(t *results.Timeline, s *results.Scenario) *time.Duration {
	from, to, ok := s.Disturbance()
	if !ok {
		return nil
	}
	return recovery(t, successBefore(t, from), to, s.Duration)
}

// recovery scans the calls that were due between to and duration.
func recovery(t *results.Timeline, normal float64, to, duration time.Duration) *time.Duration {
	if normal <= 0 {
		return nil
	}
	back := 0.9 * normal
	// At the normal rate a shortfall of h has a chance near
	// exp(−2h × drift ÷ variance); this h makes that exp(−12).
	significant := 3 + 6*normal*(1-normal)/(normal-back)

	var (
		shortfall  float64
		end        = min(int((duration+t.Step-1)/t.Step), t.Len())
		goodFrom   = end // the steps from here on are free of any shortfall
		calls, oks int64 // in the steps scanned so far
		goodCalls  int64
	)
	for i := end - 1; i >= int(to/t.Step) && shortfall <= significant; i-- {
		n := t.Calls(i)
		calls, oks = calls+n, oks+t.Outcomes[results.OK][i]
		shortfall = max(0, shortfall+back*float64(n)-float64(t.Outcomes[results.OK][i]))
		if shortfall == 0 && (n > 0 || goodFrom == i+1) {
			goodFrom, goodCalls = i, calls
		}
	}
	switch {
	case shortfall <= significant && oks > 0:
		return new(time.Duration(0))
	case float64(goodCalls) < significant:
		return nil
	}
	return new(max(time.Duration(goodFrom)*t.Step-to, 0))
}

// successBefore returns a cautious estimate of success among the calls due
// before the given time, or 1 if there were none.
func successBefore(t *results.Timeline, at time.Duration) float64 {
	var calls, oks float64
	for i := range min(int(at/t.Step), t.Len()) {
		calls += float64(t.Calls(i))
		oks += float64(t.Outcomes[results.OK][i])
	}
	if calls == 0 {
		return 1
	}
	p := oks / calls
	return p - 2*math.Sqrt(p*(1-p)/calls)
}

// closeUp keeps, in a run whose steps are long, how the calls ended that were due
// in the first minutes after the disturbance. Most recoveries take less than a
// step. It has no steps in any other run.
type closeUp struct {
	from     time.Duration
	timeline results.Timeline
}

func newCloseUp(s *results.Scenario, step time.Duration) closeUp {
	_, to, ok := s.Disturbance()
	if !ok || step == results.PeakWindow {
		return closeUp{}
	}
	c := closeUp{to, results.Timeline{Step: results.PeakWindow}}
	c.timeline.Resize(int(min((s.Duration-to+results.PeakWindow-1)/results.PeakWindow, results.MaxSteps)))
	return c
}

func (c *closeUp) note(due time.Duration, outcome results.Outcome) {
	if since := due - c.from; since >= 0 && since < c.length() {
		c.timeline.Outcomes[outcome][since/results.PeakWindow]++
	}
}

func (c *closeUp) length() time.Duration { return time.Duration(c.timeline.Len()) * results.PeakWindow }

// recovery is whole.Recovery, made exact if it falls within the close-up.
func (c *closeUp) recovery(whole *results.Timeline, s *results.Scenario) *time.Duration {
	rough := Recovery(whole, s)
	if rough == nil || c.length() == 0 || *rough > max(c.length(), whole.Step) {
		return rough
	}
	disturbed, _, _ := s.Disturbance()
	return cmp.Or(recovery(&c.timeline, successBefore(whole, disturbed), 0, c.length()), rough)
}
