package observer

import (
	"maps"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

const (
	// backgroundWindow is how long after a call's end an attempt can still be joined to it.
	backgroundWindow = time.Minute
	// joinedPerUnnamed is how many joined attempts make up for one that names no call.
	// A few of those, such as an app's check at start-up, spoil no figure.
	joinedPerUnnamed = 20
)

// reportedCalls joins attempts to the calls that a driver makes and numbers.
type reportedCalls struct {
	*callRecorder
	byNumber map[int64]*call
	begun    int64
	// Attempts that were joined, that named no call, and that named one not in progress.
	joined, unnamed, late int64
	background            bool // an attempt came after its call had ended
}

func (r *reportedCalls) begin(number int64, due, lag time.Duration) {
	r.begun++
	r.byNumber[number] = &call{number: number, due: due}
	r.recorder.Lag(lag)
}

// record tells the recorder of a call as late as it can, since only the first
// attempt shows whether the call is a write.
func (r *reportedCalls) record(c *call, write bool) {
	if c.record == nil {
		c.record = r.recorder.Begin(c.number, c.due, write)
	}
}

func (r *reportedCalls) end(number int64, at time.Duration, outcome results.Outcome) {
	c := r.byNumber[number]
	if c == nil || c.ended {
		return
	}
	r.record(c, false)
	r.recorder.End(c.record, at, outcome)
	c.ended = true
	r.awaitBackground(c, at)
}

func (r *reportedCalls) arrive(a *Attempt) {
	c := r.byNumber[a.Call]
	var s *step
	switch {
	case c != nil:
		r.joined++
		r.background = r.background || c.ended
		r.record(c, a.write)
		a.named = true
		s = r.stepOf(c, a)
	case a.Call == 0:
		r.unnamed++
	default:
		r.late++
		r.background = true
	}
	r.send(c, s, a)
}

func (r *reportedCalls) complete(a *Attempt) {
	r.receive(a)
	if a.call != nil {
		r.awaitBackground(a.call, a.result.Ended)
	}
}

// awaitBackground has a call that is over wait for background attempts, and releases
// the calls that have waited long enough.
func (r *reportedCalls) awaitBackground(c *call, now time.Duration) {
	if c.ended && c.open == 0 {
		r.idle.Set(&c.timer, now+backgroundWindow, c)
	}
	for old := r.expired(now); old != nil; old = r.expired(now) {
		delete(r.byNumber, old.number)
		r.release(old)
	}
}

func (r *reportedCalls) finish() (joined bool, notes []string) {
	for _, number := range slices.Sorted(maps.Keys(r.byNumber)) {
		r.record(r.byNumber[number], false) // the recorder ends and releases it
	}
	joined = r.joined >= joinedPerUnnamed*r.unnamed
	unjoined := r.unnamed + r.late
	share := render.Count(unjoined) + " of " + render.Plural(r.joined+unjoined, "attempt")
	switch {
	case !joined:
		notes = append(notes, share+" could not be joined to a call, so which were retries is unknown, and amplification is from totals.")
	case unjoined > 0:
		notes = append(notes, share+" belonged to no known call, and count as first attempts.")
	}
	return joined, notes
}
