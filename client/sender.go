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
	*a = Attempt{
		Call: c, Number: int(c.attempts), Connect: f.connect, Key: f.key,
		Hedge: f.hedge, Background: f.background, frame: f,
	}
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
