package client

// Dedupe lets equal reads that overlap in time share one answer. The shared work
// goes on for as long as any of them waits.
type Dedupe struct {
	Normalise []string `yaml:"normalise" doc:"Query parameters, such as email, whose values are trimmed and lower-cased before calls are compared."`
}

// SetDefaults compares calls exactly.
func (c *Dedupe) SetDefaults() { *c = Dedupe{} }

func (c *Dedupe) traits() Traits {
	return Traits{KeepsState: true, Shares: true, Detaches: true, Normalise: c.Normalise}
}

func (c *Dedupe) factory() func() Layer { return func() Layer { return new(dedupe) } }

func (c *Dedupe) describe() string { return "share equal reads in flight" }

// flight is one piece of shared work, kept in the State of its detached frame.
type flight struct {
	work    *Frame
	waiting line
}

type dedupe struct {
	Passthrough
	flights map[string]*flight
}

func (d *dedupe) Start(f *Frame) {
	if !f.call.shareable() {
		f.Pass()
		return
	}
	if fl := d.flights[f.call.Share]; fl != nil {
		fl.waiting.join(f).flight = fl
		fl.work.deadline = max(fl.work.deadline, f.Deadline())
		f.Emit(Event{Kind: EventDedupeHit})
		return
	}
	if d.flights == nil {
		d.flights = make(map[string]*flight)
	}
	fl := f.call.engine.flights.get()
	fl.work = f.Detach()
	fl.work.State, fl.work.deadline = fl, f.Deadline()
	fl.waiting.join(f).flight = fl
	d.flights[f.call.Share] = fl
	fl.work.Call()
}

func (d *dedupe) Reply(work *Frame, r Reply) {
	fl := work.State.(*flight)
	for f := fl.waiting.first(); f != nil; f = fl.waiting.first() {
		f.leaveLine()
		if r.Private && f.call != work.call {
			f.Pass()
		} else {
			f.Return(r)
		}
	}
	d.land(fl)
	work.Return(r)
}

func (d *dedupe) Cancel(f *Frame) {
	switch state := f.State.(type) {
	case *place:
		fl := state.flight
		f.leaveLine()
		if fl.waiting.len == 0 {
			work, why := fl.work, Aborted
			if f.call.engine.timedOut {
				why = TimedOut
			}
			d.land(fl)
			work.Return(Reply{Failure: why})
		}
	case *flight: // the engine is closing
		for waiter := state.waiting.first(); waiter != nil; waiter = state.waiting.first() {
			waiter.leaveLine()
			waiter.Return(Reply{Failure: Aborted})
		}
		d.land(state)
	}
}

func (d *dedupe) land(fl *flight) {
	c := fl.work.call
	delete(d.flights, c.Share)
	c.engine.flights.put(fl)
}
