package fakeprovider

import (
	"cmp"
	"time"
)

// faults is the state of a Config's faults, in the order that an attempt meets them.
type faults struct {
	any                 bool
	port, stalls, other schedule
}

// schedule knows which of some faults are on, so that an attempt pays only for those.
type schedule struct {
	all, on []*fault
	until   time.Duration // when on must be worked out again
}

type fault struct {
	Fault
	purpose uint64
	extra   sampler
	seen    int           // attempts that its script has counted
	until   time.Duration // when it goes off, while it is on
}

func newFaults(list []Fault) faults {
	fs := faults{any: len(list) > 0}
	for i, cfg := range list {
		f := &fault{Fault: cfg, purpose: forFault + 2*uint64(i), extra: newSampler(Delay{})}
		if cfg.Extra != nil {
			f.extra = newSampler(*cfg.Extra)
		}
		s := &fs.other
		if cfg.ClosesPort() {
			s = &fs.port
		} else if cfg.Kind == Stall {
			s = &fs.stalls
		}
		s.all = append(s.all, f)
	}
	return fs
}

func (p *Provider) active(s *schedule) []*fault {
	if p.now >= s.until {
		s.refresh(p.now, p.zero)
	}
	return s.on
}

func (s *schedule) refresh(now, zero time.Duration) {
	s.on, s.until = s.on[:0], Never
	for _, f := range s.all {
		on, until := f.At(now - zero)
		if until != Never {
			until += zero
		}
		if on {
			s.on = append(s.on, f)
		}
		f.until, s.until = until, min(s.until, until)
	}
}

// strikes reports whether a fault that is on applies to an attempt.
func (p *Provider) strikes(f *fault, a *Attempt) bool {
	if !f.Only.includes(a) {
		return false
	}
	f.seen++
	switch {
	case f.seen <= f.After || f.First != nil && f.seen-f.After > *f.First:
		return false
	case f.Share == nil:
		return true
	case f.Per != PerCall:
		return chance(a.dice.With(f.purpose), *f.Share)
	case a.Call == 0 && a.Payload != 0:
		return chance(p.seed.With(a.Payload).With(f.purpose), *f.Share)
	}
	return chance(p.seed.With(a.Luck).With(f.purpose), *f.Share)
}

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
			p.turnAway(a, mode)
			return
		}
	}
	a.Report.Reached, a.Report.Arrived, a.Report.Cause = true, p.now, Dropped
	if p.opts.MaxPending > 0 && p.pending > p.opts.MaxPending {
		p.answer(a, QueueFull, statusUnavailable)
		return
	}
	p.receive(a)
}

// turnAway refuses a connection or lets it hang. One that hangs tries again
// about 1, 3, 7 and 15 s after it began and so on, as TCP does (RFC 6298).
func (p *Provider) turnAway(a *Attempt, mode Mode) {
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

// inject applies the faults that are on, and reports whether one stopped the
// attempt. Every fault counts the attempt, so scripts do not shift each other.
// The first listed that ends it wins, as does the first response fault.
func (p *Provider) inject(a *Attempt) (stopped bool) {
	for _, f := range p.active(&p.faults.stalls) {
		if p.strikes(f, a) {
			if a.Report.Abandoned && (p.cfg.DropAbandoned || f.until == Never) {
				p.finish(a)
			} else {
				p.held.add(a, stalled, f.until)
			}
			return true
		}
	}
	var fatal *fault
	for _, f := range p.active(&p.faults.other) {
		if !p.strikes(f, a) {
			continue
		}
		switch f.Kind {
		case Outage, Status:
			fatal = cmp.Or(fatal, f)
		case Slowdown:
			a.factor = cmp.Or(a.factor, 1) * cmp.Or(f.Factor, 1)
			a.extra = min(a.extra+p.draw(&f.extra, a, f.purpose+1), longest)
		default:
			a.damage = cmp.Or(a.damage, f)
		}
	}
	if fatal == nil {
		return false
	}
	if p.limits != nil && fatal.mode() == AsStatus {
		p.limits.consult(p, a)
		p.limits.advertise(p, a)
	}
	a.Report.Cause = Faulted
	p.fail(a, fatal)
	return true
}

// fail ends an attempt in the fault's mode.
func (p *Provider) fail(a *Attempt, f *fault) {
	switch f.mode() {
	case Silent:
		p.ignore(a)
		return
	case Reset:
		a.Response = Response{Failure: ConnReset}
	default:
		a.Response = Response{Status: f.status(), Quota: a.Response.Quota}
		wait := time.Second
		if f.Kind == Outage && f.until != Never {
			wait = f.until - p.now
		}
		if cfg := f.retryAfter(p.retryAfter); cfg != nil {
			a.Response.RetryAfter = p.hint(cfg, wait)
		}
	}
	p.send(a)
}

// damage applies a response fault to a success.
func (p *Provider) damage(a *Attempt) {
	switch f := a.damage; f.Kind {
	case Truncate:
		a.Response.Failure = BodyTruncated
	case Dribble:
		a.Response.Dribble = f.Over
	default:
		p.fail(a, f)
		return
	}
	p.send(a)
}
