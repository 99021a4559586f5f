package transport

import (
	"context"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
)

// Harness makes a Transport repeatable and observable, so that a live run draws
// the same jitter as a simulation. Production programs need none.
type Harness struct {
	// Seed decides all jitter, with each call's Luck.
	Seed uint64
	// Start is the instant from which times are counted.
	Start time.Time
	// Observer, if set, hears of everything in order.
	Observer Observer
	// Prepare, if set, may change an attempt's own copy of the request and its
	// header map. Data is that of the call's Origin.
	Prepare func(req *http.Request, data any, number int)
	// Exact promises that the base sends one request for each RoundTrip, and
	// enforces [ConnectTimeout] itself. That spares the cost of watching it.
	Exact bool
}

type connectKey struct{}

// ConnectTimeout tells an Exact base how long the attempt with this context may
// take to connect. Zero is no limit.
func ConnectTimeout(ctx context.Context) time.Duration {
	limit, _ := ctx.Value(connectKey{}).(time.Duration)
	return limit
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
