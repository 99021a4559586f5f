package transport

import (
	"context"
	"time"

	"github.com/herdlab/herdlab/client"
)

// policy is one strategy's engine and its timer. It is the engine's driver, and
// all its methods run under the transport's lock.
type policy struct {
	t      *Transport
	engine *client.Engine
	traits client.Traits
	// concurrent says that each attempt has its own goroutine, and may outlive its
	// caller. Otherwise the caller's goroutine makes the attempts.
	concurrent bool

	timer *time.Timer
	due   time.Duration // of the timer
	now   time.Duration // of the current visit to the engine
}

func newPolicy(t *Transport, s client.Strategy) (*policy, error) {
	s, err := s.Resolve(*client.Default[client.Shared]())
	if err != nil {
		return nil, err
	}
	traits := s.Traits()
	p := &policy{t: t, traits: traits, concurrent: traits.Detaches || traits.Shares, due: client.Never}
	if p.engine, err = client.NewEngine(s, t.harness.Seed, p); err != nil {
		return nil, err
	}
	p.timer = time.AfterFunc(time.Hour, p.wake)
	p.timer.Stop()
	return p, nil
}

// lock begins a visit to the engine, which unlock ends.
func (p *policy) lock() time.Duration {
	p.now = p.t.lock()
	return p.now
}

func (p *policy) unlock() { p.t.unlock(p) }

func (p *policy) wake() {
	now := p.lock()
	defer p.unlock()
	p.due = client.Never
	p.engine.Advance(now)
}

// schedule brings the timer forward if need be. It never puts it back: most
// timeouts are cancelled, and one idle wake costs less than a reset for each.
func (p *policy) schedule() {
	if p.t.current.Load() != p && p.engine.Calls() == 0 {
		delete(p.t.policies, p)
		p.timer.Stop()
		p.due = client.Never
	} else if next := p.engine.Next(); next < p.due {
		p.due = next
		p.timer.Reset(next - time.Since(p.t.harness.Start))
	}
}

func (p *policy) Send(a *client.Attempt) {
	c := a.Call.Data.(*call)
	if !a.Hedge {
		c.dropStreams(nil) // the responses that led to this retry
	}
	s := &c.first
	if s.call != nil {
		s = new(sending)
	}
	*s = sending{call: c, attempt: a, number: a.Number, key: a.Key, connect: a.Connect,
		hedge: a.Hedge, background: a.Background, at: p.now}
	s.ctx, s.cancel = context.WithCancelCause(c.req.Context())
	a.Data = s
	if o := p.t.harness.Observer; o != nil {
		o.Sent(c.data, p.now, a)
	}
	if p.concurrent {
		go s.run()
		return
	}
	c.next = append(c.next, s)
	c.signal()
}

func (p *policy) Drop(a *client.Attempt, timedOut bool) {
	s := a.Data.(*sending)
	s.attempt, s.dropped = nil, client.Aborted
	why := context.Canceled
	if timedOut {
		s.dropped, why = client.TimedOut, context.DeadlineExceeded
	}
	s.cancel(why)
	if o := p.t.harness.Observer; o != nil {
		o.Ended(s.call.data, s.at, p.now, s.number, client.Reply{Failure: s.dropped}, nil)
	}
}

func (p *policy) Finish(engineCall *client.Call, r client.Reply) {
	c := engineCall.Data.(*call)
	c.finished, c.reply, c.attempts = true, r, c.Attempts()
	kept, _ := r.Data.(*response)
	c.dropStreams(kept)
	if o := p.t.harness.Observer; o != nil {
		o.Finished(c.data, p.now, r)
	}
	c.signal()
}

func (p *policy) Release(engineCall *client.Call) {
	c := engineCall.Data.(*call)
	c.dropStreams(nil)
	if c.body != nil && c.Attempts() == 0 {
		p.t.cleanups = append(p.t.cleanups, func() { c.body.Close() })
	}
	if o := p.t.harness.Observer; o != nil {
		o.Released(c.data)
	}
}

func (p *policy) Event(e client.Event) {
	if o := p.t.harness.Observer; o != nil {
		o.Decided(e.Call.Data.(*call).data, e)
	}
	if p.t.options.OnEvent != nil {
		e.Call = nil // the engine may be changing it while the hook runs
		p.t.events = append(p.t.events, e)
	}
}
