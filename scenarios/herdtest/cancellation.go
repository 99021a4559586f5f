package herdtest

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// cancelledFailures are what the cancelled calls meet, since a client may wait in
// another way for each.
var cancelledFailures = []struct {
	status     int
	retryAfter string
}{
	{status: http.StatusServiceUnavailable},
	{status: http.StatusInternalServerError},
	{status: http.StatusTooManyRequests},
	{status: http.StatusServiceUnavailable, retryAfter: "2"},
	{status: http.StatusTooManyRequests, retryAfter: "2"},
}

// cancelledCall is an extra call that is made once the trial has been recorded. Every
// attempt fails, and its context is cancelled just after the first has.
type cancelledCall struct {
	status     int
	retryAfter string
	attempts   atomic.Int64
	failed     chan struct{}
}

type cancelledKey struct{}

// RoundTrip answers an attempt without the provider.
func (c *cancelledCall) RoundTrip(req *http.Request) (*http.Response, error) {
	const maxInstant = 1000
	if req.Body != nil {
		defer req.Body.Close()
	}
	attempt := c.attempts.Add(1)
	if attempt > maxInstant {
		time.Sleep(time.Second) // so that a client that retries for ever lets time move
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	header := http.Header{}
	if c.retryAfter != "" {
		header.Set("Retry-After", c.retryAfter)
	}
	time.Sleep(time.Millisecond)
	if attempt == 1 {
		close(c.failed)
	}
	return &http.Response{StatusCode: c.status, Status: http.StatusText(c.status), Header: header, Body: http.NoBody, Request: req}, nil
}

// checkCancellation finds a client that goes on waiting after its context has ended.
// Its calls are like one that passed its context on and was retried, if there was one.
func (t *trial) checkCancellation(callers []CallFunc) results.Evidence {
	found := results.Evidence{Kind: results.IgnoredCancellation}
	t.mu.Lock()
	model := t.retried
	t.mu.Unlock()
	arrivals := t.scenario.Arrivals(^t.Seed) // whose addresses are in no cache
	if model == nil || arrivals.Next() == scenarios.Never {
		return found
	}
	arrival := new(realtime.Call)
	arrival.Arrival = arrivals.Pop()
	arrival.Write = model.Write
	call := Call{Email: arrival.Email(), Write: arrival.Write, arrival: arrival}
	for _, failure := range cancelledFailures {
		c := &cancelledCall{status: failure.status, retryAfter: failure.retryAfter, failed: make(chan struct{})}
		if waited := t.cancelDuringWait(c, callers[model.Instance(len(callers))], call); waited >= recorder.AtOnce {
			found.Count++
			found.Size = max(found.Size, waited.Seconds())
		}
		t.beat()
	}
	return found
}

// cancelDuringWait returns how long a call took to return once it was cancelled, or 0
// if it made no attempt.
func (t *trial) cancelDuringWait(c *cancelledCall, caller CallFunc, call Call) time.Duration {
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), cancelledKey{}, c))
	defer cancel()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		_ = t.guard(ctx, caller, call)
	}()
	select {
	case <-c.failed:
	case <-returned:
		return 0
	case <-time.After(grace):
		return 0
	}
	time.Sleep(time.Microsecond) // by when the client has begun its wait
	cancel()
	cancelled := time.Now()
	select {
	case <-returned:
	case <-time.After(grace):
	}
	return time.Since(cancelled)
}
