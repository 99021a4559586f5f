// Package harness is how herdlab's own drivers seed and observe a
// client/transport.Transport. Production programs need none of it.
package harness

import (
	"context"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
)

// Base is an Options.Base that makes its Transport repeatable and observable, so
// that a live run draws the same jitter as a simulation.
type Base struct {
	// RoundTripper sends each attempt.
	http.RoundTripper
	// Seed decides all jitter, with each call's Luck.
	Seed uint64
	// Start is the instant from which times are counted.
	Start time.Time
	// Observer, if set, is told of every attempt, decision and ending, in order.
	Observer Observer
	// Prepare, if set, may change an attempt's own copy of the request and its
	// header map. Data is that of the call's Origin.
	Prepare func(req *http.Request, data any, number int)
	// Exact promises that RoundTripper sends one request for each RoundTrip, returns
	// when the context ends, and enforces [ConnectTimeout] itself, so the Transport need
	// not trace it. As in a simulation, a timeout then limits the whole of a small body.
	Exact bool
	Direct
}

// Direct is embedded in a base that sends a request with no credentials but those that
// it came with, so that calls through it may share answers.
type Direct struct{}

func (Direct) direct() {}

// IsDirect reports whether base embeds [Direct].
func IsDirect(base http.RoundTripper) bool {
	_, ok := base.(interface{ direct() })
	return ok
}

// Observer follows a Transport's calls. Its methods are called one at a time
// under the transport's lock, so they must be quick and must not use the
// transport. Data is that of the call's Origin.
type Observer interface {
	// Sent says that an attempt starts. The attempt must not be kept.
	Sent(data any, now time.Duration, a *client.Attempt)
	// Ended comes once for each Sent. A dropped attempt has the failure TimedOut
	// or Aborted. Err is the base's error, if any.
	Ended(data any, sent, now time.Duration, number int, r client.Reply, err error)
	// Decided reports a decision of a layer.
	Decided(data any, e client.Event)
	// Finished gives a call its ending.
	Finished(data any, now time.Duration, r client.Reply)
	// Released says that a call will have no more attempts.
	Released(data any)
}

// Origin says who makes a call. See [client.Call] for the first three fields.
type Origin struct {
	Luck     uint64
	Instance int
	// Share, if set, replaces the key that the request would have had.
	Share string
	// Data is given back to the Observer.
	Data any
}

type (
	originKey         struct{}
	connectTimeoutKey struct{}
)

// WithOrigin returns a context for a request that is made by origin.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns the origin that [WithOrigin] put in ctx, if there is one.
func OriginOf(ctx context.Context) (Origin, bool) {
	origin, ok := ctx.Value(originKey{}).(Origin)
	return origin, ok
}

// WithConnectTimeout returns a context for an attempt that must connect within limit.
func WithConnectTimeout(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, connectTimeoutKey{}, limit)
}

// ConnectTimeout tells an Exact base how long the attempt with this context may
// take to connect. Zero is no limit.
func ConnectTimeout(ctx context.Context) time.Duration {
	limit, _ := ctx.Value(connectTimeoutKey{}).(time.Duration)
	return limit
}
