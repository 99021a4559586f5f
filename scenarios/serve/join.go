package serve

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// hindsight is how many arrivals and endings go by before an attempt is joined
// to a call. What follows a request shows whether it has many senders.
const hindsight = 1 << 14

// step is an attempt's arrival or its ending.
type step struct {
	*attempt
	ending bool
}

// joiner works out by itself which attempts make up a call.
type joiner struct {
	book
	recycle func(*attempt)
	repeats repeats
	waiting []step // a ring
	oldest  int

	named  map[uint64]*call // by what the client said: its header, trace or idempotency key
	latest map[uint64]*call // by request
	spare  []*call
	calls  int64

	// The retries that were joined, by what joined them.
	byHeader, byMark, byTrace, byKey, byRepeat int64
	// The attempts that may or may not have been retries, and those of them that had a new trace.
	doubtful, retraced int64
	// forgotten counts the failed calls that had to make room.
	forgotten int64
}

func (j *joiner) arrive(a *attempt) {
	if a.identity.Call == 0 {
		j.repeats.arrive(a)
	}
	j.delay(step{a, false})
}

func (j *joiner) finish(a *attempt) {
	if a.sighting != nil {
		j.repeats.finish(a)
	}
	j.delay(step{a, true})
}

func (j *joiner) delay(s step) {
	if len(j.waiting) < hindsight {
		j.waiting = append(j.waiting, s)
		return
	}
	j.take(j.waiting[j.oldest])
	j.waiting[j.oldest], j.oldest = s, (j.oldest+1)%hindsight
}

func (j *joiner) take(s step) {
	a := s.attempt
	if s.ending {
		j.receive(a)
		j.rest(a.call, a)
		j.recycle(a)
		return
	}
	for c := j.expired(a.arrived); c != nil; c = j.expired(a.arrived) {
		if !c.answer.OK() && a.arrived < c.at+patience {
			j.forgotten++
		}
		j.release(c)
	}
	name := nameOf(a)
	c := j.find(a, name)
	if c == nil {
		c = j.begin(a)
	}
	if name != 0 && name != c.id {
		j.unname(c)
		j.named[name], c.id = c, name
	}
	j.send(c, a)
	if a.sighting != nil && !a.sighting.common {
		j.latest[c.request] = c
	}
}

// nameOf returns what the client itself says of an attempt's call, or 0. One
// trace can hold many calls, so it names only repeats of one request.
func nameOf(a *attempt) uint64 {
	switch {
	case a.identity.Call != 0:
		return mix(a.identity.Call, a.identity.Luck)
	case a.trace != 0:
		return mix(a.trace, a.request)
	case a.key != 0:
		return mix(a.key, a.endpoint)
	}
	return 0
}

// find returns the call that an attempt is a retry of, or nil.
func (j *joiner) find(a *attempt, name uint64) *call {
	c := j.named[name]
	switch {
	case a.identity.Call != 0:
		if c == nil || a.identity.Number == 1 {
			return nil
		}
		if a.identity.Number == 0 {
			j.byMark++
		} else {
			j.byHeader++
		}
		return c
	case c == nil:
	case a.trace == 0:
		j.byKey++
		return c
	case c.unanswered() || a.key != 0 && a.key == c.key:
		j.byTrace++
		return c
	default:
		return nil
	}
	if !a.follows {
		return nil
	}
	switch c = j.latest[a.request]; {
	case a.trace != 0 && (a.key == 0 || c == nil || c.key != a.key):
		j.retraced++
	case a.trace != 0:
		j.byKey++
		return c
	case c != nil && c.unanswered() && j.repeats.believes(a.sighting, c.accuses(a)):
		j.byRepeat++
		return c
	default:
		j.doubtful++
	}
	return nil
}

// unanswered reports whether the client has had no real answer, and is not waiting for one.
func (c *call) unanswered() bool {
	if c.latest != nil {
		return c.latest.abandoned // known by hindsight
	}
	return !c.answer.OK()
}

func (c *call) accuses(a *attempt) bool {
	if c.latest != nil {
		return a.write
	}
	return accuses(c.answer, a.arrived-c.at, c.committed, a.key != c.key)
}

func (j *joiner) begin(a *attempt) *call {
	var c *call
	if n := len(j.spare); n > 0 {
		c, j.spare = j.spare[n-1], j.spare[:n-1]
	} else {
		c = new(call)
	}
	j.calls++
	*c = call{record: j.recorder.Begin(j.calls, a.arrived, a.write)}
	return c
}

// rest has a call wait for its next attempt, if one could be joined to it.
func (j *joiner) rest(c *call, a *attempt) {
	switch {
	case c.open > 0:
	case !c.answer.OK() && (c.id != 0 || j.latest[c.request] == c):
		j.idle.Set(&c.timer, c.at+patience+min(c.answer.RetryAfter, time.Hour), c)
	case c.id != 0 && (a.key != 0 || a.identity.Call != 0):
		// The client may have given up just as the answer left.
		j.idle.Set(&c.timer, c.at+soon, c)
	default:
		j.release(c)
	}
}

func (j *joiner) unname(c *call) {
	if c.id != 0 && j.named[c.id] == c {
		delete(j.named, c.id)
	}
}

func (j *joiner) release(c *call) {
	j.unname(c)
	if j.latest[c.request] == c {
		delete(j.latest, c.request)
	}
	outcome := results.Failed
	switch {
	case c.answer.OK():
		outcome = results.OK
	case c.answer.Open():
		outcome = results.Unfinished
	}
	j.recorder.End(c.record, c.at, outcome)
	j.forget(c)
	j.spare = append(j.spare, c)
}

func (j *joiner) close() (joined bool, notes []string) {
	for i := range j.waiting {
		j.take(j.waiting[(j.oldest+i)%len(j.waiting)])
	}
	for j.idle.Len() > 0 {
		j.release(j.idle.Pop())
	}
	var ways []string
	for _, way := range []struct {
		count int64
		words string
	}{
		{j.byHeader, "by the Herdlab-Attempt header"}, {j.byMark, "by their call's own value"}, {j.byTrace, "by traceparent"},
		{j.byKey, "by Idempotency-Key"}, {j.byRepeat, "as the same request after a failure"},
	} {
		if way.count > 0 {
			ways = append(ways, render.Count(way.count)+" "+way.words)
		}
	}
	if len(ways) > 0 {
		notes = append(notes, "Retries were recognised: "+render.Join(ways)+".")
	} else if j.repeats.failures > 0 && j.doubtful+j.retraced == 0 {
		notes = append(notes, "No failed request came again. A retry with another URL or body would count as a first attempt.")
	}
	if j.byTrace == 0 {
		j.doubtful += j.retraced // the client may start a new trace for each attempt
	}
	joined = j.doubtful*10 <= j.byHeader+j.byMark+j.byTrace+j.byKey+j.byRepeat
	if j.doubtful > 0 {
		effect := "They count as first attempts."
		if !joined {
			effect = "So the figures on retries are unknown."
		}
		notes = append(notes, fmt.Sprintf("%s repeated a request that had failed, but could have come from other users. %s "+
			"To tell, send one traceparent or Idempotency-Key with all the attempts of a call.", render.Plural(j.doubtful, "attempt"), effect))
	}
	if j.forgotten > 0 {
		notes = append(notes, fmt.Sprintf("More than %s failed calls were waiting at once, so a retry of the oldest %s would count as a first attempt.",
			render.Count(maxIdle), render.Count(j.forgotten)))
	}
	return joined, notes
}
