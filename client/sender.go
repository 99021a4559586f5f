package client

// sender is the last layer of every stack: each of its frames is one attempt.
type sender struct{ Passthrough }

func (sender) Start(f *Frame) {
	c := f.call
	if f.bodyConsumed() {
		f.Return(Reply{Failure: Permanent})
		return
	}
	c.attempts++
	a := c.engine.attempts.get()
	a.Call, a.frame = c, f
	a.Number = int(c.attempts)
	a.Connect = f.connect
	a.Key = f.key
	a.Hedge, a.Background = f.hedge, f.background
	f.State = a
	c.engine.driver.Send(a)
}

func (sender) Cancel(f *Frame) {
	e := f.call.engine
	a := f.State.(*Attempt)
	f.call.mayHaveCommitted = true
	a.frame = nil
	e.driver.Drop(a, e.cancelIsTimeout)
	e.attempts.put(a)
}
