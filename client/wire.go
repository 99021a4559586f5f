package client

// wire is the last layer of every stack: each of its frames is one attempt.
type wire struct{ Passthrough }

func (wire) Start(f *Frame) {
	c := f.call
	if f.usedUp() {
		f.Return(Reply{Failure: Permanent})
		return
	}
	c.attempts++
	a := c.engine.attempts.get()
	a.Call, a.Number, a.Connect, a.Key, a.frame = c, int(c.attempts), f.connect, f.key, f
	a.Hedge, a.Background = f.traits&hedged != 0, f.traits&background != 0
	f.State = a
	c.engine.driver.Send(a)
}

func (wire) Cancel(f *Frame) {
	e, a := f.call.engine, f.State.(*Attempt)
	f.call.doubt = true
	a.frame = nil
	e.driver.Drop(a, e.timedOut)
	e.attempts.put(a)
}
