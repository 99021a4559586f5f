package recorder

import (
	"cmp"
	"math"
	"time"

	"github.com/herdlab/herdlab/results"
)

// timeToRecover returns the time from to until success, by arrival time, is back and
// stays back until duration, or nil if it never is. The timeline is that of one trial.
//
// Success is back when it is at least 90% of normal. A fixed window would take a
// few unlucky calls for a relapse, so this is a cumulative-sum test run backwards
// from the last arrival: it finds the end of the last stretch whose shortfall is
// too large to be chance.
func timeToRecover(t *results.Timeline, normal float64, to, duration time.Duration) *time.Duration {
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
		calls += n
		oks += t.Outcomes[results.OK][i]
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

// maxFineTime is how long after the disturbance a recoveryTimer counts in PeakWindows.
const maxFineTime = 5 * time.Minute

// recoveryTimer measures recovery. Most recoveries take less than one of a long
// run's steps, so there it also counts outcomes in short steps after the disturbance.
type recoveryTimer struct {
	from, length time.Duration    // of fine, which is empty in a run whose steps are short
	fine         results.Timeline // only Outcomes is filled
}

func newRecoveryTimer(s *results.Scenario, step time.Duration) recoveryTimer {
	_, to, ok := s.Disturbance()
	if !ok || step == results.PeakWindow {
		return recoveryTimer{}
	}
	steps := (min(s.Duration-to, maxFineTime) + results.PeakWindow - 1) / results.PeakWindow
	r := recoveryTimer{from: to, length: steps * results.PeakWindow, fine: results.Timeline{Step: results.PeakWindow}}
	r.fine.Resize(int(steps))
	return r
}

func (r *recoveryTimer) count(due time.Duration, outcome results.Outcome) {
	if since := due - r.from; since >= 0 && since < r.length {
		r.fine.Outcomes[outcome][since/results.PeakWindow]++
	}
}

// measure returns Trial.Recovery for the trial whose timeline is whole.
func (r *recoveryTimer) measure(whole *results.Timeline, s *results.Scenario) *time.Duration {
	from, to, ok := s.Disturbance()
	if !ok {
		return nil
	}
	normal := successBefore(whole, from)
	rough := timeToRecover(whole, normal, to, s.Duration)
	if rough == nil || r.length == 0 || *rough > max(r.length, whole.Step) {
		return rough
	}
	return cmp.Or(timeToRecover(&r.fine, normal, 0, r.length), rough)
}
