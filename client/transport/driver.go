package transport

import (
	"cmp"
	"context"
	"time"

	"github.com/herdlab/herdlab/client"
)

// driver runs one strategy's engine and its timer. Its client.WireDriver methods
// run under the transport's lock.
type driver struct {
	t      *Transport
	engine *client.Engine
	traits client.Traits
	// concurrent says that each attempt has its own goroutine, and may outlive its
	// caller. Otherwise the caller's goroutine makes the attempts.
	concurrent bool
	// silence is the longest that a stream may be silent: the stack's shortest timeout, or 0.
	silence time.Duration
	// cacheEntries is no less than the number of answers that the stack can keep.
	cacheEntries int

	timer *time.Timer
	due   time.Duration // of the timer
	now   time.Duration // when the lock was taken
}

func newDriver(t *Transport, s client.Strategy) (*driver, error) {
	s, err := s.Resolve(*client.Default[client.Shared]())
	if err != nil {
		return nil, err
	}
	traits := s.Traits()
	d := &driver{t: t, traits: traits, concurrent: traits.Detaches || traits.Shares, due: client.Never}
	d.cacheEntries = leastVersions
	for _, l := range s.Layers {
		if l.Timeout != nil && l.Timeout.After > 0 {
			d.silence = min(l.Timeout.After, cmp.Or(d.silence, longestDelta))
		}
		if l.Cache != nil {
			d.cacheEntries = max(d.cacheEntries, l.Cache.Entries)
		}
	}
	d.engine, err = client.NewEngine(s, t.harness.Seed, d)
	if err != nil {
		return nil, err
	}
	d.timer = time.AfterFunc(time.Hour, d.wake)
	d.timer.Stop()
	return d, nil
}

// lock takes the transport's lock, which guards the engine, and returns the time.
func (d *driver) lock() time.Duration {
	d.now = d.t.lock()
	return d.now
}

func (d *driver) unlock() { d.t.unlock(d) }

func (d *driver) wake() {
	now := d.lock()
	defer d.unlock()
	d.due = client.Never
	d.engine.Advance(now)
}

// schedule brings the timer forward if need be. It never puts it back: most
// timeouts are cancelled, and one idle wake costs less than a reset for each.
func (d *driver) schedule() {
	if d.t.current.Load() != d && d.engine.Calls() == 0 {
		delete(d.t.drivers, d)
		d.timer.Stop()
		d.due = client.Never
	} else if next := d.engine.Next(); next < d.due {
		d.due = next
		d.timer.Reset(next - d.t.now())
	}
}

func (d *driver) Send(pending *client.Attempt) {
	c := pending.Call.Data.(*call)
	if !pending.Hedge {
		c.dropStreams(nil) // the responses that led to this retry
	}
	a := &c.first
	if a.call != nil {
		a = new(attempt)
	}
	a.call, a.pending = c, pending
	a.number = pending.Number
	a.key = pending.Key
	a.connect = pending.Connect
	a.hedge, a.background = pending.Hedge, pending.Background
	a.at = d.now
	a.ctx, a.cancel = context.WithCancelCause(c.req.Context())
	pending.Data = a
	if o := d.t.harness.Observer; o != nil {
		o.Sent(c.data, d.now, pending)
	}
	if d.concurrent {
		go a.run()
		return
	}
	c.next = append(c.next, a)
	c.signal()
}

func (d *driver) Drop(pending *client.Attempt, timedOut bool) {
	a := pending.Data.(*attempt)
	a.pending = nil
	a.dropped = client.Aborted
	why := context.Canceled
	if timedOut {
		a.dropped = client.TimedOut
		why = context.DeadlineExceeded
	}
	a.cancel(why)
	a.call.invalidate(nil)
	if o := d.t.harness.Observer; o != nil {
		o.Ended(a.call.data, a.at, d.now, a.number, client.Reply{Failure: a.dropped}, nil)
	}
}

func (d *driver) Finish(engineCall *client.Call, r client.Reply) {
	c := engineCall.Data.(*call)
	c.finished = true
	c.reply = r
	c.attempts = c.Attempts()
	kept, _ := r.Data.(*response)
	c.dropStreams(kept)
	if o := d.t.harness.Observer; o != nil {
		o.Finished(c.data, d.now, r)
	}
	c.signal()
}

func (d *driver) Release(engineCall *client.Call) {
	c := engineCall.Data.(*call)
	c.dropStreams(nil)
	if attempts := c.Attempts(); c.recording != nil || c.body != nil && attempts == 0 {
		d.t.cleanups = append(d.t.cleanups, func() { c.closeUnsent(attempts) })
	}
	if o := d.t.harness.Observer; o != nil {
		o.Released(c.data)
	}
}

func (d *driver) Progress(pending *client.Attempt) client.Progress {
	return pending.Data.(*attempt).progress()
}

func (d *driver) Panicked(layer string, value any) any { return logPanic("the layer "+layer, value) }

func (d *driver) Event(e client.Event) {
	if o := d.t.harness.Observer; o != nil {
		o.Decided(e.Call.Data.(*call).data, e)
	}
	if d.t.options.OnEvent != nil {
		e.Call = nil // the engine may be changing it while the hook runs
		d.t.events = append(d.t.events, e)
	}
}
