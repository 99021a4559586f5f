package client

import "time"

// Bulkhead limits how many of an instance's calls are inside it at once.
type Bulkhead struct {
	Limit   int           `yaml:"limit" short:"true" min:"1" doc:"The most calls inside at once."`
	Queue   int           `yaml:"queue" words:"unlimited=-1" doc:"How many more may wait their turn. The rest are rejected."`
	MaxWait time.Duration `yaml:"max_wait" words:"none=9223372036854775807" doc:"Reject a call that has waited this long."`

	origin
}

// SetDefaults admits 100 calls, with no queue.
func (c *Bulkhead) SetDefaults() { *c = Bulkhead{origin: fromDefaults, Limit: 100, MaxWait: Never} }

func (c *Bulkhead) traits() Traits { return Traits{KeepsState: true} }

func (c *Bulkhead) factory() func() Layer { return func() Layer { return &bulkhead{Bulkhead: c} } }

func (c *Bulkhead) describe() string {
	var text phrases
	text.add("at most %d at once", c.Limit)
	text.addIf(c.Queue > 0, "with %d more waiting", c.Queue)
	text.addIf(c.Queue == Unlimited, "with the rest waiting")
	text.addIf(c.Queue != 0 && c.MaxWait != Never, "for up to %v", c.MaxWait)
	return text.String()
}

// bulkhead counts permits. A frame holds one unless it is in the queue. The state of
// a call that has had to wait is its queueEntry.
type bulkhead struct {
	*Bulkhead
	inside  int
	waiting queue
}

func (b *bulkhead) Start(f *Frame) {
	switch {
	case b.inside < b.Limit:
		b.inside++
		f.Call()
	case b.Queue != Unlimited && b.waiting.len >= b.Queue:
		f.Reject("it is full")
	default:
		b.waiting.push(f, newState[queueEntry](f))
		f.Emit(Event{Kind: EventQueue, Reason: "too many calls are in progress"})
		if b.MaxWait != Never {
			f.After(b.MaxWait)
		}
	}
}

func (b *bulkhead) Wake(f *Frame) {
	if b.dequeue(f) {
		f.Reject("the call waited too long for its turn")
	} else {
		f.Call()
	}
}

func (b *bulkhead) Reply(f *Frame, r Reply) {
	b.Cancel(f)
	f.Return(r)
}

func (b *bulkhead) Cancel(f *Frame) {
	if b.dequeue(f) {
		return
	}
	if b.waiting.len == 0 {
		b.inside--
		return
	}
	// The permit passes on through a timer, so that a call that is about to be
	// cancelled at this same instant sends nothing.
	b.waiting.pop().After(0)
}

// dequeue takes f out of the queue, and reports whether it was in it.
func (b *bulkhead) dequeue(f *Frame) bool {
	entry, ok := f.State.(*queueEntry)
	return ok && b.waiting.remove(entry)
}
