package serve

import (
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/timers"
	"github.com/herdlab/herdlab/results"
)

// call is a call as its provider knows it.
type call struct {
	record *recorder.Call
	open   int      // attempts without an answer
	latest *attempt // nil once it has its answer
	// The latest answer, and when it came.
	answer results.Answer
	at     time.Duration
	// Of its first attempt.
	endpoint, request, trace, key uint64
	committed                     bool
	mixed                         bool // its attempts went to several endpoints

	id    uint64 // its place in joiner.named, or 0
	due   time.Duration
	given int64
	ended bool
	timer timers.Handle
}

// book writes attempts that have been joined to calls into a Recorder.
type book struct {
	recorder *recorder.Recorder
	habits   *recorder.Habits
	// idle holds the calls that wait for another attempt, by when they stop waiting.
	idle timers.Queue[*call]
	// mixed counts the calls whose attempts went to several endpoints.
	mixed int64
}

// maxIdle is how many calls may wait for another attempt.
const maxIdle = 100_000

// overlap is how late the provider may notice that a client has left.
const overlap = 50 * time.Millisecond

// send notes an attempt of c, which may be nil.
func (b *book) send(c *call, a *attempt) {
	if a.call = c; c == nil {
		a.sent = b.recorder.Send(nil, a.arrived, 0)
		return
	}
	b.idle.Stop(&c.timer)
	if c.endpoint == 0 {
		c.endpoint, c.request, c.trace, c.key = a.endpoint, a.request, a.trace, a.key
	}
	key := a.key
	if a.endpoint != c.endpoint {
		if !c.mixed {
			c.mixed = true
			b.mixed++
		}
		key = c.key // another request rightly has another key
	}
	if c.latest != nil {
		c.latest.followed = a.arrived
	}
	c.open++
	c.latest, a.sent = a, b.recorder.Send(c.record, a.arrived, key)
}

// receive notes how an attempt ended.
func (b *book) receive(a *attempt) {
	c, ended := a.call, a.ended
	if a.abandoned && a.followed > 0 && ended > a.followed && ended < a.followed+overlap {
		ended = a.followed
	}
	var record *recorder.Call
	if c != nil {
		record = c.record
		if c.open--; c.latest == a {
			c.latest, c.answer, c.at = nil, a.answer, ended
		}
		// The provider's own ledger would take two users' identical writes for duplicates.
		if a.work.Committed && a.endpoint == c.endpoint && a.route.once(a.method) {
			a.work.Duplicate, c.committed = c.committed, true
			b.recorder.Commit(record, a.sent.Number)
		}
	}
	if !a.stopped {
		b.recorder.Receive(record, a.sent, ended, a.answer)
	}
	b.recorder.Work(a.work)
}

// forget releases a call that has ended.
func (b *book) forget(c *call) {
	b.habits.See(c.record)
	b.recorder.Release(c.record)
}

// expired returns a call that has waited long enough, or that must make room, or nil.
func (b *book) expired(now time.Duration) *call {
	if b.idle.Next() > now && b.idle.Len() <= maxIdle {
		return nil
	}
	return b.idle.Pop()
}
