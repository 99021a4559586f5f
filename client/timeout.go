package client

import (
	"slices"
	"time"
)

// Timeout limits the time that the layers inside it may take. Inside a retry it
// is an attempt timeout, and outside one a total timeout.
//
// Under a [WireDriver], an attempt timeout starts again whenever a body moves, and a
// total timeout does not count the time for which a request's body is leaving.
type Timeout struct {
	After   time.Duration `yaml:"after" short:"true" words:"none=0" doc:"How long the layers inside may take: per attempt inside a retry, in total outside one."`
	Connect time.Duration `yaml:"connect" words:"none=0" doc:"How long each attempt may take to connect."`
}

// SetDefaults does nothing: a timeout limits only what it is told to.
func (c *Timeout) SetDefaults() {}

func (c *Timeout) traits() Traits { return Traits{} }

func (c *Timeout) factory() func() Layer { return func() Layer { return &timeout{Timeout: *c} } }

func (c *Timeout) describe() string {
	var text phrases
	text.addIf(c.After > 0, "time out after %v", c.After)
	text.addIf(c.Connect > 0, "connect within %v", c.Connect)
	text.addIf(len(text) == 0, "no timeout")
	return text.String()
}

// timeoutScope says what a timeout limits. The only timeout of a stack that never
// retries limits both.
type timeoutScope struct {
	attempt bool // no retry or other timeout is inside it
	total   bool // none is outside it
}

func scopeAt(layers []LayerConfig, depth int) timeoutScope {
	bounds := func(l LayerConfig) bool { return l.Retry != nil || l.Timeout != nil && l.Timeout.After > 0 }
	return timeoutScope{
		attempt: !slices.ContainsFunc(layers[depth+1:], bounds),
		total:   !slices.ContainsFunc(layers[:depth], bounds),
	}
}

type timeout struct {
	Passthrough
	Timeout
}

func (t *timeout) Start(f *Frame) {
	if t.Connect > 0 && (f.connect == 0 || t.Connect < f.connect) {
		f.connect = t.Connect
	}
	if t.After == 0 {
		f.Pass()
		return
	}
	left := t.After
	if f.call.Elapsed > 0 && f.plan().scope.total && !f.background {
		left -= f.call.Elapsed
	}
	if left <= 0 {
		t.expire(f)
		return
	}
	if f.call.engine.wire != nil {
		*newState[time.Duration](f) = saturatingAdd(f.Now(), left)
	}
	f.deadline = min(f.deadline, saturatingAdd(f.Now(), left))
	f.passesReplies = true
	f.After(left)
	f.Call()
}

func (t *timeout) Wake(f *Frame) {
	// Under a WireDriver, the state is when the timeout passes if no body moves.
	if end, ok := f.State.(*time.Duration); ok {
		moved := progressInside(f)
		due := saturatingAdd(*end, moved.Uploading)
		if f.plan().scope.attempt && moved.Last > 0 {
			due = saturatingAdd(moved.Last, t.After)
		}
		if due > f.Now() {
			f.After(due - f.Now())
			return
		}
	}
	t.expire(f)
}

// progressInside returns the most progress of the attempts that f waits for.
func progressInside(f *Frame) Progress {
	switch state := f.State.(type) {
	case *Attempt:
		if f.phase == running {
			return f.call.engine.wire.Progress(state)
		}
	case *dedupeCall:
		if f.phase == running {
			return progressInside(state.flight.work)
		}
	}
	var most Progress
	for inner := f.child; inner != nil; inner = inner.next {
		p := progressInside(inner)
		most.Last = max(most.Last, p.Last)
		most.Uploading = max(most.Uploading, p.Uploading)
	}
	return most
}

func (t *timeout) expire(f *Frame) {
	f.Emit(Event{Kind: EventTimeout, Wait: t.After})
	f.Return(Reply{Failure: TimedOut, By: f.name()})
}
