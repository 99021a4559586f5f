package client

import "time"

// Fallback gives a stand-in answer when the layers inside end in a transient
// failure or a refusal. The call counts as degraded, never as a success.
type Fallback struct {
	Status      int      `yaml:"status" min:"200" max:"299" doc:"The status of the stand-in answer."`
	Body        string   `yaml:"body" doc:"Its body."`
	ContentType string   `yaml:"content_type" doc:"Its Content-Type."`
	Writes      bool     `yaml:"writes" doc:"Stand in for failed writes too. They are never re-checked, so the caller must notice that the answer is degraded."`
	Recheck     *Recheck `yaml:"recheck" doc:"Queue each degraded read to be asked again in the background."`
	origin
}

// SetDefaults answers reads with 200 and an empty JSON object.
func (c *Fallback) SetDefaults() {
	*c = Fallback{Status: 200, Body: "{}", ContentType: "application/json", origin: fromDefaults}
}

// Recheck is the background queue of a [Fallback].
type Recheck struct {
	After    time.Duration `yaml:"after" short:"true" doc:"How long a re-check waits first, or Retry-After if that is longer. Up to as much again is added at random."`
	Rate     float64       `yaml:"rate" unit:"rate" words:"unlimited=0" doc:"The most re-checks that each instance starts."`
	Attempts int           `yaml:"attempts" min:"1" words:"unlimited=-1" doc:"How many times a re-check goes through the layers inside before it is dropped. Its wait doubles each time, up to eight times after."`
	Queue    int           `yaml:"queue" min:"1" doc:"The largest backlog of each instance. More are dropped."`
	origin
}

// SetDefaults starts up to 10 re-checks a second, after 5 s or more.
func (c *Recheck) SetDefaults() {
	*c = Recheck{After: 5 * time.Second, Rate: 10, Attempts: 5, Queue: 10_000, origin: fromDefaults}
}

func (c *Fallback) traits() Traits {
	t := Traits{Detaches: true} // the stand-in answer does not wait for a slow attempt to stop
	if c.Recheck != nil {
		t.KeepsState = true
		t.MostAttempts = c.Recheck.Attempts
		if t.MostAttempts != Unlimited {
			t.MostAttempts++ // the caller's own
		}
	}
	return t
}

func (c *Fallback) factory() func() Layer { return func() Layer { return &fallback{Fallback: c} } }

func (c *Fallback) describe() string {
	var text phrases
	text.add("fall back to a degraded answer")
	if c.Recheck != nil {
		text.add("and re-check after %v", c.Recheck.After)
	}
	return text.String()
}

// longestRecheckHint is the longest Retry-After for which a re-check is kept.
const longestRecheckHint = time.Hour

type fallback struct {
	*Fallback
	backlog  int
	nextSlot time.Duration // the earliest start that the rate allows a further re-check
}

// recheckCall is the state of a re-check's detached frame. A caller's own frame has none.
type recheckCall struct {
	queuedAt time.Duration
	tries    int
	hasSlot  bool // its next try has been counted against the rate
}

func (l *fallback) Start(f *Frame) {
	if f.call.Write && !l.Writes {
		f.Pass()
	} else {
		f.Call()
	}
}

func (l *fallback) Reply(f *Frame, r Reply) {
	switch {
	case f.State != nil:
		l.rechecked(f, &r)
	case r.unavailable():
		f.Emit(Event{Kind: EventFallback, Reason: "gave the fallback answer"})
		if l.Recheck != nil && !f.call.Write && !f.bodyConsumed() {
			l.enqueue(f, &r)
		}
		f.Return(Reply{Status: l.Status, Degraded: true, By: f.name(), Data: l.Fallback})
	default:
		f.Return(r)
	}
}

func (l *fallback) enqueue(f *Frame, r *Reply) {
	f.Emit(Event{Kind: EventRecheckQueued})
	if l.backlog >= l.Recheck.Queue {
		f.Emit(Event{Kind: EventRecheckDropped, Reason: "the queue is full"})
		return
	}
	l.backlog++
	recheck := f.Detach()
	recheck.hedge, recheck.background = false, true
	newState[recheckCall](recheck).queuedAt = f.Now()
	l.backOff(recheck, r)
}

// backOff starts the wait before the next try of a re-check.
func (l *fallback) backOff(f *Frame, r *Reply) {
	if r.RetryAfter > longestRecheckHint {
		l.drop(f, "Retry-After is too long")
		return
	}
	call := f.State.(*recheckCall)
	call.hasSlot = false
	own := max(scale(l.Recheck.After, float64(int(1)<<min(call.tries, 3))), minPause)
	f.After(saturatingAdd(max(own, r.RetryAfter), scale(own, f.Rand())))
}

func (l *fallback) Wake(f *Frame) {
	call := f.State.(*recheckCall)
	if !call.hasSlot && l.Recheck.Rate > 0 {
		call.hasSlot = true
		slot := max(f.Now(), l.nextSlot)
		l.nextSlot = saturatingAdd(slot, scale(time.Second, 1/l.Recheck.Rate))
		if slot > f.Now() {
			f.After(slot - f.Now())
			return
		}
	}
	call.tries++
	f.Call()
}

func (l *fallback) rechecked(f *Frame, r *Reply) {
	call := f.State.(*recheckCall)
	switch {
	case r.OK():
		l.backlog--
		f.Emit(Event{Kind: EventRecheckDone, Wait: f.Now() - call.queuedAt})
		f.Return(*r)
	case !r.unavailable() && !r.Degraded:
		l.drop(f, "it failed for good")
	case call.tries == l.Recheck.Attempts || f.bodyConsumed():
		l.drop(f, "no attempts are left")
	default:
		l.backOff(f, r)
	}
}

func (l *fallback) drop(f *Frame, reason string) {
	l.backlog--
	f.Emit(Event{Kind: EventRecheckDropped, Reason: reason})
	f.Return(Reply{Failure: Aborted})
}

func (l *fallback) Cancel(f *Frame) {
	if f.State != nil {
		l.backlog--
		f.Emit(Event{Kind: EventRecheckDropped, Reason: "the client stopped"})
	}
}
