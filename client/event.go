package client

import (
	"strconv"
	"strings"
	"time"
)

// EventKind is the kind of decision that a layer made.
type EventKind uint8

// The decisions that layers report.
const (
	// EventWait begins a wait before a retry. Wait, which may be zero, is the
	// sum of Hint, Backoff and Jitter.
	EventWait EventKind = iota + 1
	// EventGiveUp means that a retry layer returns a failure; Reason says why.
	EventGiveUp
	// EventTimeout means that a timeout passed after Wait.
	EventTimeout
	// EventReject means that a layer refused the call; Reason says why.
	EventReject
	// EventQueue means that a rate limit or bulkhead holds the call back.
	EventQueue
	// EventBreakerOpen means that a breaker opened, or opened again, for Wait.
	EventBreakerOpen
	// EventBreakerHalfOpen comes with the first call after the open time.
	EventBreakerHalfOpen
	// EventBreakerClose means that a breaker's probes succeeded.
	EventBreakerClose
	// EventCacheHit means that the call was given a fresh answer from the cache.
	EventCacheHit
	// EventDedupeHit means that the call joined an equal one in flight.
	EventDedupeHit
	// EventHedge means that another attempt starts, as none answered in Wait.
	EventHedge
	// EventFallback means that the call was given a fallback or stale answer.
	EventFallback
	// EventRecheckQueued adds the call to the backlog of background re-checks.
	EventRecheckQueued
	// EventRecheckDone takes it off the backlog with an answer, after Wait.
	EventRecheckDone
	// EventRecheckDropped takes it off the backlog with none; Reason says why.
	// Every EventRecheckQueued is followed by one of these two.
	EventRecheckDropped
	// EventNote is for a layer of your own, and says only its Reason.
	EventNote
)

var eventNames = [...]string{
	"", "wait", "give-up", "timeout", "reject", "queue", "breaker-open", "breaker-half-open", "breaker-close",
	"cache-hit", "dedupe-hit", "hedge", "fallback", "recheck-queued", "recheck-done", "recheck-dropped", "note",
}

// String returns a name fit for a log field or a metric label, such as "give-up".
func (k EventKind) String() string {
	if int(k) >= len(eventNames) {
		return "event-" + strconv.Itoa(int(k))
	}
	return eventNames[k]
}

// Event is one decision of one layer. Its strings are constants, so it costs no
// allocation.
type Event struct {
	Kind EventKind
	// Background marks a decision about a re-check, after the call has finished.
	Background bool
	// At is the engine's time.
	At time.Duration
	// Call is the call that led to the decision. Do not use it after its Release.
	Call *Call
	// Instance is the instance whose layer decided.
	Instance int
	// Layer is the layer's name, such as "retry".
	Layer string
	// Depth is the layer's place in the stack, from 0 for the outermost.
	Depth int
	// Reason says why, in a few words.
	Reason string
	// Wait is the length of time that the decision is about.
	Wait time.Duration
	// Hint, Backoff and Jitter are the parts of an EventWait: what Retry-After
	// asked for, what the fixed backoff added to that, and the random rest.
	Hint, Backoff, Jitter time.Duration
}

// String describes the event as a step in a call's trace, such as
// "waited 1.42 s: Retry-After 1 s + jitter 0.42 s".
func (e Event) String() string {
	switch e.Kind {
	case EventWait:
		return e.describeWait()
	case EventGiveUp:
		return "gave up: " + e.Reason
	case EventTimeout:
		return "timed out after " + seconds(e.Wait)
	case EventReject:
		return "rejected by " + e.Layer + ": " + e.Reason
	case EventQueue:
		return "queued by " + e.Layer + ": " + e.Reason
	case EventBreakerOpen:
		return "breaker opened for " + seconds(e.Wait) + ": " + e.Reason
	case EventBreakerHalfOpen:
		return "breaker half-open: this call is a probe"
	case EventBreakerClose:
		return "breaker closed"
	case EventCacheHit:
		return "answered from the cache"
	case EventDedupeHit:
		return "joined an equal call in flight"
	case EventHedge:
		return "hedged: no answer after " + seconds(e.Wait)
	case EventFallback:
		return "degraded: " + e.Reason
	case EventRecheckQueued:
		return "re-check queued"
	case EventRecheckDone:
		return "re-check done after " + seconds(e.Wait)
	case EventRecheckDropped:
		return "re-check dropped: " + e.Reason
	}
	return e.Layer + ": " + e.Reason
}

func (e Event) describeWait() string {
	if e.Wait == 0 {
		return "retried at once"
	}
	var parts []string
	names := [...]string{"Retry-After ", "backoff ", "jitter "}
	for i, d := range [...]time.Duration{e.Hint, e.Backoff, e.Jitter} {
		if d > 0 {
			parts = append(parts, names[i]+seconds(d))
		}
	}
	return "waited " + seconds(e.Wait) + ": " + strings.Join(parts, " + ")
}

// seconds writes d to the millisecond, with no trailing zeros.
func seconds(d time.Duration) string {
	if d >= time.Millisecond {
		d = d.Round(time.Millisecond)
	}
	return strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + " s"
}
