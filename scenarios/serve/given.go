package serve

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// givenCalls joins attempts to the calls that a driver makes and names.
type givenCalls struct {
	book
	calls            map[int64]*call
	joined, unjoined int64
}

// background is how long after a call's end an attempt can still be joined to it.
const background = time.Minute

func (g *givenCalls) begin(number int64, due time.Duration) {
	g.calls[number] = &call{given: number, due: due}
}

// open tells the recorder of a call as late as it can, since only the first
// attempt shows whether the call is a write.
func (g *givenCalls) open(c *call, write bool) {
	if c.record == nil {
		c.record = g.recorder.Begin(c.given, c.due, write)
	}
}

func (g *givenCalls) end(number int64, at time.Duration, outcome results.Outcome) {
	c := g.calls[number]
	if c == nil || c.ended {
		return
	}
	g.open(c, false)
	g.recorder.End(c.record, at, outcome)
	c.ended = true
	g.rest(c, at)
}

func (g *givenCalls) arrive(a *attempt) {
	c := g.calls[a.given]
	if c == nil {
		g.unjoined++
	} else {
		g.joined++
		g.open(c, a.write)
	}
	g.send(c, a)
}

func (g *givenCalls) finish(a *attempt) {
	g.receive(a)
	if a.call != nil {
		g.rest(a.call, a.ended)
	}
}

// rest lets a call that is over wait for background attempts, and releases those that have.
func (g *givenCalls) rest(c *call, now time.Duration) {
	if c.ended && c.open == 0 {
		g.idle.Set(&c.timer, now+background, c)
	}
	for c := g.expired(now); c != nil; c = g.expired(now) {
		delete(g.calls, c.given)
		g.forget(c)
	}
}

func (g *givenCalls) close() (joined bool, notes []string) {
	for _, number := range slices.Sorted(maps.Keys(g.calls)) {
		c := g.calls[number]
		g.open(c, false)
		g.habits.See(c.record)
	}
	// A few attempts of no call, such as an app's check at start-up, spoil nothing.
	joined = g.unjoined*20 <= g.joined
	switch all := g.joined + g.unjoined; {
	case !joined:
		notes = append(notes, fmt.Sprintf("%s of %s could not be joined to a call, so which were retries is unknown, and amplification is from totals.",
			render.Count(g.unjoined), render.Plural(all, "attempt")))
	case g.unjoined > 0:
		notes = append(notes, fmt.Sprintf("%s of %s belonged to no known call, and count as first attempts.", render.Count(g.unjoined), render.Plural(all, "attempt")))
	}
	if g.mixed > 0 {
		notes = append(notes, fmt.Sprintf("%s used more than one of the provider's endpoints. Every attempt after a call's first counts as a retry.", render.Plural(g.mixed, "call")))
	}
	return joined, notes
}
