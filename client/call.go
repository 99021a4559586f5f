package client

import "time"

// Call is one thing that a user wants. The driver owns it and sets the exported
// fields, and must neither change nor copy it between [Engine.Submit] and
// [Driver.Release]. After Release it may be submitted again.
type Call struct {
	// Luck names the call's random draws. With the engine's seed it decides all
	// jitter and the idempotency key, so give each call its own.
	Luck uint64
	// Instance is the client process that makes the call, counted from 0.
	Instance int
	// Share is equal for calls that may be given one answer. Cache, dedupe and
	// hedge pass a call through when it is empty. See [Traits.Normalise].
	Share string
	// Deadline is when the caller will stop waiting, or 0 if it will not. Layers
	// start no wait that would pass it; ending the call is left to [Engine.Abort].
	Deadline time.Duration
	// Elapsed is how much of a total timeout was used before the call, by the
	// redirects that led to it.
	Elapsed time.Duration
	// Caching, if set, says what the request and its response allow a cache to do.
	Caching CacheRules
	// Data is the driver's own.
	Data any
	// Write marks a call that is not idempotent, such as a POST.
	Write bool
	// Keyed marks a write to which the caller gave an idempotency key.
	Keyed bool
	// Idempotent marks a write that HTTP defines as harmless to repeat: a PUT or a
	// DELETE. Set Keyed for it too.
	Idempotent bool
	// OneShot marks a call that cannot be sent twice, as its body is used up.
	OneShot bool

	mayHaveCommitted bool  // by one of its attempts
	refs             int32 // its frames; it is released at zero
	attempts         uint32
	draws            uint32 // of random numbers
	serial           int    // tells this submission from a later one of the same Call
	engine           *Engine
	stack            *stack
	root             *Frame // nil once the call has finished
}

// Attempts returns how many attempts have been sent for the call.
func (c *Call) Attempts() int { return int(c.attempts) }

// shareable reports whether one answer may serve this call and others.
func (c *Call) shareable() bool { return c.Share != "" && !c.Write }

// Attempt is one request on the wire.
//
// Attempts are pooled. One is valid from [Driver.Send] until the driver passes
// it to [Engine.Deliver] or [Driver.Drop] returns, whichever is first. After
// that the same pointer may stand for another attempt, so a driver whose work
// outlives a Drop must copy what it needs and forget the pointer.
type Attempt struct {
	// Call is the call that the attempt is made for.
	Call *Call
	// Number counts the call's attempts from 1, across all layers.
	Number int
	// Connect limits the time to connect, or is 0. The driver enforces it, and
	// answers with [ConnectFailed].
	Connect time.Duration
	// Key is the idempotency key that a layer gave the attempt, or 0.
	Key uint64
	// Hedge marks an attempt sent while an earlier one was still awaited.
	Hedge bool
	// Background marks a re-check, made after its call has finished.
	Background bool
	// Data is the driver's own. It is nil in Send.
	Data any

	frame *Frame
}

// Deadline returns the earliest time at which the caller or a timeout gives up on the
// attempt unless its bodies make [Progress], or [Never].
func (a *Attempt) Deadline() time.Duration { return a.frame.Deadline() }

// Progress says how far an attempt's bodies have moved. The zero value is not at all.
type Progress struct {
	// Last is when a part of the request's body last left, or of the response came.
	Last time.Duration
	// Uploading is how long the request's body has been leaving.
	Uploading time.Duration
}

// Driver connects an [Engine] to a wire and to its callers. The engine calls it
// from inside Submit, Deliver, Abort, Advance and Close. It may call the first
// three in turn, which then take effect before the outer one returns.
type Driver interface {
	// Send starts an attempt. The driver answers with Engine.Deliver, once,
	// unless the attempt is dropped first.
	Send(a *Attempt)
	// Drop says that nobody waits for the attempt any more, and whether that is
	// because a timeout passed. The driver must not deliver it.
	Drop(a *Attempt, timedOut bool)
	// Finish gives a call its ending, exactly once, even if it was aborted.
	Finish(c *Call, r Reply)
	// Release says that the engine has let go of the call. It comes exactly
	// once, after Finish: long after, if shared or background work went on.
	Release(c *Call)
	// Event reports what a layer decided.
	Event(e Event)
}

// WireDriver is a [Driver] for a program in production. Under any other, a timeout
// takes no account of bodies, and a panic in a custom layer is not recovered.
type WireDriver interface {
	Driver
	// Progress is asked when a timeout passes, which it may put off.
	Progress(a *Attempt) Progress
	// Panicked is told of a panic in a custom layer, while its stack is still there to
	// be read. It returns the Data of the [Permanent] reply that ends the layer's frame.
	Panicked(layer string, value any) any
}
