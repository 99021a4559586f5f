package observer

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// lookahead is how many arrivals and endings go by before an attempt is joined to a
// call. What follows a request shows whether it has many senders.
const lookahead = 1 << 14

// event is an attempt's arrival or its ending.
type event struct {
	attempt *Attempt
	ending  bool
}

// inferredCalls works out from the requests which attempts make up a call.
type inferredCalls struct {
	*callRecorder
	repeats repeats
	delayed []event // a ring
	oldest  int     // in delayed

	byName    map[uint64]*call // by what the client said: its header, trace or idempotency key
	byRequest map[uint64]*call // the latest call with each content
	begun     int64

	// The retries that were joined, by what joined them.
	byHeader, byMark, byTrace, byKey, byRepeat int64
	// Repeats of a failed request that may or may not have been retries: those with
	// no trace, and those with a new one.
	doubtful, newTraces int64
	// evicted counts the failed calls that had to make room.
	evicted int64
}

func (j *inferredCalls) arrive(a *Attempt) {
	if a.Identity.Call == 0 {
		j.repeats.arrive(a)
	}
	j.delay(event{attempt: a})
}

func (j *inferredCalls) complete(a *Attempt) {
	if a.history != nil {
		j.repeats.complete(a)
	}
	j.delay(event{attempt: a, ending: true})
}

func (j *inferredCalls) delay(e event) {
	if len(j.delayed) < lookahead {
		j.delayed = append(j.delayed, e)
		return
	}
	j.handle(j.delayed[j.oldest])
	j.delayed[j.oldest] = e
	j.oldest = (j.oldest + 1) % lookahead
}

func (j *inferredCalls) handle(e event) {
	if e.ending {
		j.receive(e.attempt)
		j.awaitRetry(e.attempt)
	} else {
		j.join(e.attempt)
	}
}

// join records an attempt as a retry of an earlier call, or as the first of a new one.
func (j *inferredCalls) join(a *Attempt) {
	for c := j.expired(a.Arrived); c != nil; c = j.expired(a.Arrived) {
		if !c.answer.OK() && a.Arrived < c.answered+retryWindow {
			j.evicted++
		}
		j.end(c)
	}
	name := callName(a)
	c := j.find(a, name)
	if c == nil {
		j.begun++
		c = &call{record: j.recorder.Begin(j.begun, a.Arrived, a.write)}
	}
	if name != 0 && name != c.name {
		j.forgetName(c)
		c.name = name
		j.byName[name] = c
	}
	j.send(c, a)
	if a.history != nil && !a.history.shared {
		j.byRequest[c.content] = c
	}
}

// callName returns what the client itself says of an attempt's call, or 0. One
// trace can hold many calls, so it names only repeats of one request.
func callName(a *Attempt) uint64 {
	switch {
	case a.Identity.Call != 0:
		return mix(a.Identity.Call, a.Identity.Luck)
	case a.trace != 0:
		return mix(a.trace, a.content)
	case a.key != 0:
		return mix(a.key, a.step)
	}
	return 0
}

// find returns the call that an attempt is a retry of, or nil.
func (j *inferredCalls) find(a *Attempt, name uint64) *call {
	c := j.byName[name]
	switch {
	case c == nil:
		return j.findRepeated(a)
	case a.Identity.Call != 0 && a.Identity.Number == 1:
		return nil
	case a.Identity.Call != 0 && a.Identity.Number == 0:
		j.byMark++
	case a.Identity.Call != 0:
		j.byHeader++
	case a.trace == 0:
		j.byKey++
	case c.failed() || a.key != 0 && a.key == c.key:
		j.byTrace++
	default:
		return nil
	}
	return c
}

// findRepeated returns the call that made the same request and failed, if the
// attempt can be taken for its retry.
func (j *inferredCalls) findRepeated(a *Attempt) *call {
	if !a.afterFailure {
		return nil
	}
	c := j.byRequest[a.content]
	switch {
	case a.trace != 0 && a.key != 0 && c != nil && c.key == a.key:
		j.byKey++
		return c
	case a.trace != 0:
		j.newTraces++
	case c != nil && c.failed() && j.repeats.isRetry(a.history, c.wouldBeFinding(a)):
		j.byRepeat++
		return c
	default:
		j.doubtful++
	}
	return nil
}

// failed reports whether the client has had no real answer, and is not waiting for one.
func (c *call) failed() bool {
	if c.latest != nil {
		return c.latest.result.Abandoned // the lookahead has seen its end
	}
	return !c.answer.OK()
}

// wouldBeFinding reports whether an attempt would be at fault as a retry of c.
func (c *call) wouldBeFinding(a *Attempt) bool {
	if c.latest != nil {
		return a.write
	}
	return c.committed || a.key != c.key || forbidsRetry(c.answer, a.Arrived-c.answered)
}

// awaitRetry has an attempt's call wait for its next attempt, if one could be joined to it.
func (j *inferredCalls) awaitRetry(a *Attempt) {
	switch c := a.call; {
	case c.open > 0:
	case !c.answer.OK() && (c.name != 0 || j.byRequest[c.content] == c):
		j.idle.Set(&c.timer, c.answered+retryWindow+min(c.answer.RetryAfter, time.Hour), c)
	case c.name != 0 && (a.key != 0 || a.Identity.Call != 0):
		// The client may have given up just as the answer left.
		j.idle.Set(&c.timer, c.answered+successWindow, c)
	default:
		j.end(c)
	}
}

func (j *inferredCalls) forgetName(c *call) {
	if c.name != 0 && j.byName[c.name] == c {
		delete(j.byName, c.name)
	}
}

// end gives a call the outcome of its last attempt, and releases it.
func (j *inferredCalls) end(c *call) {
	j.forgetName(c)
	if j.byRequest[c.content] == c {
		delete(j.byRequest, c.content)
	}
	outcome := results.Failed
	switch {
	case c.answer.OK():
		outcome = results.OK
	case c.answer.Open():
		outcome = results.Unfinished
	}
	j.recorder.End(c.record, c.answered, outcome)
	j.release(c)
}

func (j *inferredCalls) finish() (joined bool, notes []string) {
	for i := range j.delayed {
		j.handle(j.delayed[(j.oldest+i)%len(j.delayed)])
	}
	for j.idle.Len() > 0 {
		j.end(j.idle.Pop())
	}
	var retries int64
	var ways []string
	for _, way := range []struct {
		count int64
		words string
	}{
		{j.byHeader, "by the Herdlab-Attempt header"},
		{j.byMark, "by their call's own value"},
		{j.byTrace, "by traceparent"},
		{j.byKey, "by Idempotency-Key"},
		{j.byRepeat, "as the same request after a failure"},
	} {
		if way.count > 0 {
			retries += way.count
			ways = append(ways, render.Count(way.count)+" "+way.words)
		}
	}
	if retries > 0 {
		notes = append(notes, "Retries were recognised: "+render.Join(ways)+".")
	} else if j.repeats.failures > 0 && j.doubtful+j.newTraces == 0 {
		notes = append(notes, "No failed request came again. A retry with another URL or body would count as a first attempt.")
	}
	if j.byTrace == 0 {
		j.doubtful += j.newTraces // the client may start a new trace for each attempt
	}
	joined = j.doubtful*10 <= retries
	if j.doubtful > 0 {
		effect := "They count as first attempts."
		if !joined {
			effect = "So the figures on retries are unknown."
		}
		notes = append(notes, fmt.Sprintf("%s repeated a request that had failed, but could have come from other users. %s "+
			"To tell, send one traceparent or Idempotency-Key with all the attempts of a call.", render.Plural(j.doubtful, "attempt"), effect))
	}
	if j.evicted > 0 {
		notes = append(notes, fmt.Sprintf("More than %s failed calls were waiting at once, so a retry of the oldest %s would count as a first attempt.",
			render.Count(maxIdle), render.Count(j.evicted)))
	}
	return joined, notes
}
