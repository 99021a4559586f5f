package client

import (
	"time"

	"github.com/herdlab/herdlab/internal/luck"
	"github.com/herdlab/herdlab/internal/timers"
)

// Layer is one policy in a stack, written as a state machine. One value serves
// all the calls of one instance, and its methods are never called concurrently.
// They must not block, read a clock or use a global random source.
//
// Every frame that a layer is given ends exactly once: by [Frame.Return], by
// [Frame.Pass], or with a call of Cancel. Embed [Passthrough] to write only the
// methods that matter.
type Layer interface {
	// Start says that a call has entered the layer.
	Start(f *Frame)
	// Reply says that something started with f.Call has finished.
	Reply(f *Frame, r Reply)
	// Wake says that the timer set with f.After has fired.
	Wake(f *Frame)
	// Cancel says that the caller gave up. The frame's timer and inner frames
	// have already gone; release what it holds, such as a permit.
	Cancel(f *Frame)
}

// Passthrough is a Layer that changes nothing.
type Passthrough struct{}

// Start calls the next layer.
func (Passthrough) Start(f *Frame) { f.Call() }

// Reply returns r to the layer outside.
func (Passthrough) Reply(f *Frame, r Reply) { f.Return(r) }

// Wake calls the next layer, for a frame that was held back with After.
func (Passthrough) Wake(f *Frame) { f.Call() }

// Cancel does nothing.
func (Passthrough) Cancel(*Frame) {}

// Frame is one call's passage through one layer. Frames are pooled: a layer must forget
// one as soon as it has ended.
type Frame struct {
	// State is the layer's own data about this call, and starts as nil.
	State any

	call                      *Call
	parent, child, prev, next *Frame // child is the newest; prev and next are siblings
	timer                     timers.Handle
	deadline                  time.Duration // set by this frame alone; Deadline adds the outer ones
	depth                     int16         // the index of the frame's layer
	phase                     phase
	pooledState               bool // State came from newState
	passesReplies             bool // its layer's Reply only returns the reply, and may be skipped

	// The frames that this one starts inherit these, and so do their attempts.
	hedge, background bool
	connect           time.Duration
	key               uint64
}

type phase uint8

const (
	pooled   phase = iota
	running        // its layer has it
	returned       // its reply is in the engine's queue
	orphaned       // the same, but nobody wants that reply any more
	cancelling
)

// newState sets f.State to a zeroed *T and returns it. The engine reuses the value
// once the frame has ended. A layer must always ask for the same T.
func newState[T any](f *Frame) *T {
	plan := f.plan()
	if plan.states == nil {
		plan.states = new(pool[T])
	}
	state := plan.states.(*pool[T]).get()
	f.State = state
	f.pooledState = true
	return state
}

func (f *Frame) recycleState() {
	if f.pooledState {
		f.plan().states.putAny(f.State)
	}
}

// Now returns the time since the driver's start.
func (f *Frame) Now() time.Duration { return f.call.engine.now }

// Request returns the call that the frame works for. Do not change it.
func (f *Frame) Request() *Call { return f.call }

// Rand draws uniformly from [0, 1). The draw depends only on the engine's seed,
// the call's Luck, the layer, and how many draws the call has had.
func (f *Frame) Rand() float64 {
	s := f.draw()
	return s.Float64()
}

func (f *Frame) draw() luck.Source {
	c := f.call
	c.draws++
	// The top bit keeps these draws apart from a provider's, on the same seed.
	return c.engine.seed.With(c.Luck).With(1<<63 | uint64(f.depth)<<32 | uint64(c.draws))
}

// Deadline returns the earliest time at which the caller or an outer timeout will
// give up, or [Never].
func (f *Frame) Deadline() time.Duration {
	deadline := Never
	for ; f != nil; f = f.parent {
		deadline = min(deadline, f.deadline)
	}
	return deadline
}

// Fits reports whether a wait of d would end before the frame's deadline.
func (f *Frame) Fits(d time.Duration) bool { return saturatingAdd(f.Now(), d) < f.Deadline() }

// SafeToResend reports whether the call can be sent again without harm: its body
// is not used up, and it is a read, or keyed, or no attempt can have committed.
func (f *Frame) SafeToResend() bool {
	c := f.call
	return !f.bodyConsumed() && (!c.Write || !c.mayHaveCommitted || f.keyed())
}

// bodyConsumed reports whether the call's body can be sent only once, and has been.
func (f *Frame) bodyConsumed() bool { return f.call.OneShot && f.call.attempts > 0 }

func (f *Frame) keyed() bool { return f.call.Keyed || f.key != 0 }

// Waiting reports whether anything started with Call has yet to reply.
func (f *Frame) Waiting() bool { return f.child != nil }

// Call starts the next layer inwards, or an attempt if there is none. Its ending
// comes later, through the layer's Reply. A second Call before then is a hedge.
func (f *Frame) Call() {
	f.mustRun()
	inner := f.spawn(f, f.depth+1)
	if inner.next != nil {
		inner.hedge = true
	}
	inner.layer().Start(inner)
}

// Pass ends the layer's part and hands the call to the next layer, whose reply
// goes straight outwards. It is cheaper than Call and Return. The frame must not
// be waiting.
func (f *Frame) Pass() {
	f.mustRun()
	if f.Waiting() {
		panic("client: Pass on a frame that is waiting for a reply")
	}
	f.Stop()
	f.recycleState()
	f.State, f.pooledState = nil, false
	f.depth++
	f.layer().Start(f)
}

// After has the layer's Wake called once d has passed. A frame has one timer, so
// this replaces any earlier After.
func (f *Frame) After(d time.Duration) {
	f.mustRun()
	e := f.call.engine
	e.timers.Set(&f.timer, saturatingAdd(e.now, max(d, 0)), f)
}

// Stop cancels the frame's timer, if it is set.
func (f *Frame) Stop() {
	if f.timer.Pending() {
		f.call.engine.timers.Stop(&f.timer)
	}
}

// Return ends the frame with r, and cancels its timer and whatever it still
// waits for.
func (f *Frame) Return(r Reply) {
	f.mustRun()
	e := f.call.engine
	f.phase = returned
	f.Stop()
	for f.child != nil {
		e.cancel(f.child, r.Failure == TimedOut)
	}
	t := e.addTask(returnReply)
	t.frame, t.reply = f, r
}

// Reject ends the frame by refusing the call, and reports the reason.
func (f *Frame) Reject(reason string) {
	f.Emit(Event{Kind: EventReject, Reason: reason})
	f.Return(Reply{Failure: Rejected, By: f.name()})
}

// Detach returns a new frame in the same layer and for the same call, for work
// that is shared or goes on in the background. It has no caller and no deadline,
// and only [Engine.Close] cancels it. The layer ends it with Return, whose reply
// is discarded.
func (f *Frame) Detach() *Frame {
	f.mustRun()
	return f.spawn(&f.call.engine.top, f.depth)
}

// Emit reports a decision to the driver, after filling in who made it and when.
func (f *Frame) Emit(e Event) {
	c := f.call
	e.At = c.engine.now
	e.Call, e.Instance = c, c.Instance
	e.Layer, e.Depth = f.name(), int(f.depth)
	e.Background = f.background
	c.engine.driver.Event(e)
}

func (f *Frame) layer() Layer { return f.call.stack.layers[f.depth] }

func (f *Frame) plan() *plan { return &f.call.engine.plans[f.depth] }

func (f *Frame) name() string { return f.plan().name }

func (f *Frame) mustRun() {
	if f.phase != running {
		panic("client: a layer used a frame that has ended")
	}
}

// spawn makes a frame under parent that inherits from f.
func (f *Frame) spawn(parent *Frame, depth int16) *Frame {
	g := f.call.engine.newFrame(f.call, parent)
	g.depth = depth
	g.hedge, g.background = f.hedge, f.background
	g.connect = f.connect
	g.key = f.key
	return g
}

func (f *Frame) unlink() {
	if f.prev != nil {
		f.prev.next = f.next
	} else {
		f.parent.child = f.next
	}
	if f.next != nil {
		f.next.prev = f.prev
	}
}
