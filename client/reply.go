package client

import (
	"strconv"
	"time"
)

// Failure says why there is no response. The zero value means that there is one.
type Failure uint8

// The ways to end without a response.
const (
	// TimedOut means that a timeout passed. The request may have taken effect.
	TimedOut Failure = iota + 1
	// ConnectFailed means that nothing was sent: the connection was refused, or
	// not made in time.
	ConnectFailed
	// Broken means that the connection broke before a whole response came. The
	// request may have taken effect.
	Broken
	// Permanent is a transport error that will recur, such as a bad certificate.
	Permanent
	// Rejected means that one of the client's own layers refused the call.
	Rejected
	// Aborted means that the caller gave up.
	Aborted
)

// String returns a few plain words, such as "timed out".
func (f Failure) String() string {
	names := [...]string{"no failure", "timed out", "could not connect", "connection broke", "transport error", "rejected", "aborted"}
	if int(f) >= len(names) {
		return "failure " + strconv.Itoa(int(f))
	}
	return names[f]
}

// HintForm is the way in which a Retry-After was written. Real clients differ in
// the forms that they can read.
type HintForm uint8

// The forms of a Retry-After.
const (
	// NoHint means that there was none. Beside a positive RetryAfter it is read
	// as HintSeconds.
	NoHint HintForm = iota
	// HintSeconds is whole seconds.
	HintSeconds
	// HintFraction is seconds with a decimal point.
	HintFraction
	// HintDate is an HTTP date in today's format. A past one gives zero.
	HintDate
	// HintOldDate is a date in one of the two obsolete HTTP formats.
	HintOldDate
	// HintMillis is a Retry-After-Ms header.
	HintMillis
	// HintUnreadable is negative or garbled, and gives zero.
	HintUnreadable
)

// advice is what X-Should-Retry or Stripe-Should-Retry says.
type advice uint8

const (
	noAdvice advice = iota
	adviseRetry
	adviseNoRetry
)

// Reply is how an attempt, a frame or a call ended: with a Status or a Failure.
// [Reply.ReadHeaders] fills in what response headers say.
type Reply struct {
	// Status is the HTTP status, or 0 when there is a Failure.
	Status int
	// Failure says why there is no response.
	Failure Failure
	// Degraded marks a fallback or stale answer.
	Degraded bool
	// Unknown marks an answer that must not be cached.
	Unknown bool
	// Private marks a response that only the call that fetched it may have. It is
	// not cached, and calls that were waiting to share it fetch their own.
	Private bool
	// Cut marks a response whose headers came and whose body then broke. With a status
	// under 300 the reply is [Broken]; any other keeps its Status.
	Cut bool
	// Hint is the form in which RetryAfter came.
	Hint HintForm
	// HasQuota reports whether Remaining and Reset are known.
	HasQuota bool
	advice   advice
	// RetryAfter is how long the provider asked the client to wait, from now.
	RetryAfter time.Duration
	// Remaining is how many more requests the provider's limit will admit.
	Remaining int
	// Reset is the time from now until the limit gives more, or 0 if not stated.
	Reset time.Duration
	// By names the layer that made the reply, such as "breaker", "timeout",
	// "cache" or "fallback". It is empty for a reply from the wire.
	By string
	// Data is the driver's response. Cache and dedupe hand one Data to many
	// calls, and layers discard replies freely, so it must be read-only and need
	// no closing. The fallback layer's answer has its [*Fallback] here.
	Data any
}

// OK reports whether the reply is a real answer: a status under 400 that is not
// degraded.
func (r Reply) OK() bool { return r.answered() && !r.Degraded }

// Transient reports whether the same request might succeed later: 408, 429, any
// 5xx but 501, a timeout, or a failed or broken connection.
func (r Reply) Transient() bool {
	if r.Failure != 0 {
		return r.Failure == TimedOut || r.Failure == ConnectFailed || r.Failure == Broken
	}
	return transientStatus(r.Status)
}

func (r *Reply) answered() bool { return r.Failure == 0 && r.Status < 400 }

// unavailable reports whether the provider is unreachable or refusing, for now.
func (r *Reply) unavailable() bool { return r.Failure == Rejected || r.Transient() }

func transientStatus(s int) bool { return s == 408 || s == 429 || s >= 500 && s != 501 }

// MayHaveCommitted reports whether a write that ended so may have taken effect.
// A 4xx, 501 or 503 turns a request away; any other 5xx can follow the commit.
func (r *Reply) MayHaveCommitted() bool {
	if r.Failure != 0 {
		return r.Failure != ConnectFailed
	}
	return r.Status < 400 || r.Status >= 500 && r.Status != 501 && r.Status != 503
}

// String returns the status or the failure, such as "429" or "rejected by breaker".
func (r Reply) String() string {
	switch {
	case r.Failure == Rejected && r.By != "":
		return "rejected by " + r.By
	case r.Failure != 0:
		return r.Failure.String()
	case r.Degraded:
		return "degraded answer from " + r.By
	}
	return strconv.Itoa(r.Status)
}
