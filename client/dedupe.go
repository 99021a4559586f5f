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

func (c *Dedupe) factory() func() Layer {
	spare := new(pool[flight])
	return func() Layer { return &dedupe{flights: map[string]*flight{}, spare: spare} }
}

func (c *Dedupe) describe() string { return "share equal reads in flight" }

type dedupe struct {
	Passthrough
	flights map[string]*flight // by Call.Share
	spare   *pool[flight]      // of all the engine's instances
}

// flight is one read in progress, and the state of the detached frame that makes it.
type flight struct {
	work    *Frame
	waiting queue
}

// dedupeCall is the state of one call that waits for a flight.
type dedupeCall struct {
	queueEntry
	flight *flight
}

func (fl *flight) join(f *Frame) {
	call := newState[dedupeCall](f)
	call.flight = fl
	fl.waiting.push(f, &call.queueEntry)
}

func (d *dedupe) Start(f *Frame) {
	if !f.call.shareable() || f.call.Caching != nil && f.call.Caching.WantsOwnAnswer() {
		f.Pass()
		return
	}
	if fl := d.flights[f.call.Share]; fl != nil {
		fl.join(f)
		fl.work.deadline = max(fl.work.deadline, f.Deadline())
		f.Emit(Event{Kind: EventDedupeHit})
		return
	}
	fl := d.spare.get()
	fl.work = f.Detach()
	fl.work.State = fl
	fl.work.deadline = f.Deadline()
	fl.join(f)
	d.flights[f.call.Share] = fl
	fl.work.Call()
}

func (d *dedupe) Reply(work *Frame, r Reply) {
	fl := work.State.(*flight)
	for fl.waiting.len > 0 {
		f := fl.waiting.pop()
		if r.Private && f.call != work.call {
			f.Pass()
		} else {
			f.Return(r)
		}
	}
	work.Return(r)
	d.remove(fl)
}

func (d *dedupe) Cancel(f *Frame) {
	switch state := f.State.(type) {
	case *dedupeCall:
		fl := state.flight
		fl.waiting.remove(&state.queueEntry)
		if fl.waiting.len == 0 {
			why := Aborted
			if f.call.engine.cancelIsTimeout {
				why = TimedOut
			}
			fl.work.Return(Reply{Failure: why})
			d.remove(fl)
		}
	case *flight: // the engine is closing
		for state.waiting.len > 0 {
			state.waiting.pop().Return(Reply{Failure: Aborted})
		}
		d.remove(state)
	}
}

func (d *dedupe) remove(fl *flight) {
	delete(d.flights, fl.work.call.Share)
	d.spare.put(fl)
}
