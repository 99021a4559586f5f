package fakeprovider

import "time"

// Port says what the provider's port does at now: Refused, Unreachable, or ""
// if it takes connections. That holds at least until the time returned.
func (p *Provider) Port(now time.Duration) (mode Mode, until time.Duration) {
	p.now = now
	if on := p.active(&p.faults.port); len(on) > 0 {
		mode = on[0].Mode
	}
	return mode, p.faults.port.until
}

// connect lets an attempt in, if the port is open.
func (p *Provider) connect(a *Attempt) {
	if a.stage == connecting && a.ConnectTimeout > 0 && p.now >= a.since+a.ConnectTimeout {
		a.Response.Failure = ConnTimeout
		p.finish(a)
		return
	}
	if len(p.faults.port.all) > 0 {
		if mode, _ := p.Port(p.now); mode != "" {
			p.refuseOrHang(a, mode)
			return
		}
	}
	a.Report.Reached = true
	a.Report.Arrived = p.now
	a.Report.Cause = Dropped
	if p.opts.MaxPending > 0 && p.pending > p.opts.MaxPending {
		p.answer(a, QueueFull, statusUnavailable)
		return
	}
	p.receive(a)
}

// refuseOrHang refuses a connection or lets it hang. One that hangs tries again
// about 1, 3, 7 and 15 s after it began and so on, as TCP does (RFC 6298).
func (p *Provider) refuseOrHang(a *Attempt, mode Mode) {
	a.Report.Cause = Faulted
	if mode == Refused || a.Report.Abandoned {
		a.Response.Failure = ConnRefused
		p.send(a)
		return
	}
	again := p.now + min(p.now-a.since+time.Second, time.Minute)
	if a.ConnectTimeout > 0 {
		again = max(p.now, min(again, a.since+a.ConnectTimeout))
	}
	p.held.add(a, connecting, again)
}
