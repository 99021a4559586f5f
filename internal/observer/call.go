package observer

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/timers"
	"github.com/herdlab/herdlab/results"
)

const (
	// maxIdle is how many calls may wait for another attempt.
	maxIdle = 100_000
	// leaveDelay is how late the provider may notice that a client has left.
	leaveDelay = 50 * time.Millisecond
)

// call is a call as its provider knows it.
type call struct {
	record *recorder.Call // nil once it is released
	timer  timers.Handle  // its place in callRecorder.idle
	open   int            // attempts without an answer

	// Of its first attempt.
	step, content, key uint64
	severalSteps       bool

	// The latest attempt is nil once it has ended, and its answer is then kept.
	latest   *Attempt
	answer   results.Answer
	answered time.Duration

	committed  bool
	commitKeys []uint64 // only with Options.HonourKeys

	// Set by inferredCalls.
	name uint64 // its key in byName, or 0

	// Set by reportedCalls.
	number int64
	due    time.Duration
	ended  bool
}

// callRecorder writes attempts that have been joined to calls into a Recorder.
type callRecorder struct {
	recorder   *recorder.Recorder
	honourKeys bool
	// idle holds the calls that wait for another attempt, by when they stop waiting.
	idle timers.Queue[*call]
	// severalSteps counts the calls whose attempts went to more than one step.
	severalSteps int64
}

// send notes an attempt of c, which may be nil.
func (r *callRecorder) send(c *call, a *Attempt) {
	a.call = c
	if c == nil {
		a.sent = r.recorder.Send(nil, a.Arrived, 0)
		return
	}
	r.idle.Stop(&c.timer)
	if c.step == 0 {
		c.step, c.content, c.key = a.step, a.content, a.key
	}
	key := a.key
	if a.step != c.step {
		key = c.key // another step rightly has another key
		if !c.severalSteps {
			c.severalSteps = true
			r.severalSteps++
		}
	}
	if c.latest != nil {
		c.latest.nextArrived = a.Arrived
	}
	c.open++
	c.latest = a
	a.sent = r.recorder.Send(c.record, a.Arrived, key)
}

// receive notes an attempt's result.
func (r *callRecorder) receive(a *Attempt) {
	result := &a.result
	ended := result.Ended
	// A client that timed out and retried at once had left by the time that it retried.
	if result.Abandoned && a.nextArrived > 0 && ended > a.nextArrived && ended < a.nextArrived+leaveDelay {
		ended = a.nextArrived
	}
	var record *recorder.Call
	if c := a.call; c != nil {
		record = c.record
		c.open--
		if c.latest == a {
			c.latest = nil
			c.answer, c.answered = result.Answer, ended
		}
	}
	if !result.Stopped {
		r.recorder.Receive(record, a.sent, ended, result.Answer)
	}
	r.work(a, result.Route, result.Work)
}

// work notes the provider's side of an attempt, which may outlast its call.
func (r *callRecorder) work(a *Attempt, route *Route, work recorder.Work) {
	c := a.call
	if work.Committed && c != nil && r.honourKeys && a.key != 0 {
		work.Committed = !slices.Contains(c.commitKeys, a.key)
		c.commitKeys = append(c.commitKeys, a.key)
	}
	if work.Committed && c != nil && a.step == c.step && !route.safeToRepeat(a.Method) {
		work.Duplicate = c.committed
		c.committed = true
		if c.record != nil {
			r.recorder.Commit(c.record, a.sent.Number)
		}
	}
	r.recorder.Work(work)
}

// release says that a call that has ended will have no more attempts.
func (r *callRecorder) release(c *call) {
	r.recorder.Release(c.record)
	c.record = nil
}

// expired returns a call that has waited long enough, or that must make room, or nil.
func (r *callRecorder) expired(now time.Duration) *call {
	if r.idle.Next() > now && r.idle.Len() <= maxIdle {
		return nil
	}
	return r.idle.Pop()
}
