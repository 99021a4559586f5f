// Package transport turns a [client.Strategy] into an http.RoundTripper, so that
// the policy that you tested is the policy that you ship.
//
// Most programs need only [New] and [Transport.Client]. The package links
// nothing of the simulator or the load generator.
package transport

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/harness"
)

// DefaultMaxBuffer is the default of [Options.MaxBuffer].
const DefaultMaxBuffer = 1 << 20

// Options adjust a Transport. The zero value suits production.
type Options struct {
	// Base sends each attempt, and is used as it is. The default is like
	// http.DefaultTransport, but keeps 100 idle connections to a host.
	Base http.RoundTripper
	// Caller names whose credentials Base adds to a request: a user's ID from its
	// context, or a constant if they are the same for all. Calls share an answer only
	// if their names are equal and not empty. Without Caller, they share only if Base
	// is an *http.Transport that has no callback that can tell calls apart.
	Caller func(*http.Request) string
	// MaxBuffer is the largest body, in bytes, that is held in memory. A larger
	// response is streamed to its own caller, and a larger request is sent again
	// only if it has GetBody.
	MaxBuffer int64
	// Unknown, if set, picks successful answers that must not be cached. It must
	// not change or keep its arguments.
	Unknown func(header http.Header, body []byte) bool
	// OnAttempt is called as each attempt ends, and OnEvent after each decision
	// of a layer. They may be called concurrently, and never under a lock. A panic
	// in either is logged, and changes no call.
	OnAttempt func(Attempt)
	OnEvent   func(client.Event)
}

// Transport is an http.RoundTripper that applies a strategy. It stands for one
// instance, so give each provider its own. It is safe for concurrent use.
// Make one with [New]: the zero value refuses every call.
type Transport struct {
	options   Options
	harness   harness.Base
	base      base
	versions  versions
	keySpace  uint64 // keeps idempotency keys apart from those of any other Transport
	luck      atomic.Uint64
	loneCalls atomic.Uint64 // counts the calls whose credentials are not known
	current   atomic.Pointer[driver]

	mu       sync.Mutex
	drivers  map[*driver]struct{} // the current one, and older ones that still have calls
	closed   bool
	events   []client.Event // for OnEvent, once mu is free
	cleanups []func()       // to run once mu is free
}

// New returns a Transport for s, which may be just a name:
//
//	transport.New(client.Strategy{Name: "backoff+jitter"}, transport.Options{})
func New(s client.Strategy, options Options) (*Transport, error) {
	if base, ok := options.Base.(*http.Transport); ok && base == nil {
		return nil, errors.New("transport: Options.Base is a nil *http.Transport; leave it out for the default")
	}
	t := &Transport{options: options, keySpace: rand.Uint64(), drivers: map[*driver]struct{}{}}
	t.harness = harness.Base{Seed: rand.Uint64(), Start: time.Now()}
	t.versions.seed = maphash.MakeSeed()
	t.base = newBase(options.Base)
	if observed, ok := options.Base.(*harness.Base); ok {
		t.harness = *observed
		t.base.RoundTripper = observed.RoundTripper
	}
	if options.MaxBuffer <= 0 {
		t.options.MaxBuffer = DefaultMaxBuffer
	}
	if err := t.Swap(s); err != nil {
		return nil, err
	}
	return t, nil
}

// Client returns an http.Client that uses t.
func (t *Transport) Client() *http.Client { return &http.Client{Transport: t} }

// Swap applies s to calls that start from now on, with fresh breakers, budgets
// and caches. Calls in progress end under the strategy that they began with. If
// s is invalid, nothing changes.
func (t *Transport) Swap(s client.Strategy) error {
	if t.drivers == nil {
		return errNotFromNew
	}
	d, err := newDriver(t, s)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drivers[d] = struct{}{}
	if old := t.current.Swap(d); old != nil {
		old.schedule()
	}
	return nil
}

// RoundTrip makes one call. When the strategy gives up on a response, such as a
// 429, that response is returned. With none to return, the error is an [*Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	origin, ok := harness.OriginOf(req.Context())
	if !ok {
		origin.Luck = t.luck.Add(1)
	}
	var (
		c   *call
		err error
	)
	panicked := protect("Caller or the request's body", func() { c, err = newCall(t.current.Load(), req, &origin) })
	if err = cmp.Or(panicked, err); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &Error{Failure: client.Permanent, Err: err}
	}
	return c.run()
}

// CloseIdleConnections closes those of the base.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base.RoundTripper.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// Close ends every call and all background work with [ErrClosed], and refuses
// later calls. Responses that have been returned can still be read.
func (t *Transport) Close() error {
	now := t.lock()
	t.closed = true
	for d := range t.drivers {
		d.now = now
		d.engine.Close(now)
		d.timer.Stop()
	}
	t.unlock(nil)
	if t.base.owned {
		t.CloseIdleConnections()
	}
	return nil
}

// lock takes the lock and then reads the clock, so that engines and the observer
// see times in order.
func (t *Transport) lock() time.Duration {
	t.mu.Lock()
	return t.now()
}

func (t *Transport) now() time.Duration { return time.Since(t.harness.Start) }

// unlock sets d's timer, frees the lock, and then runs what must not run under it.
func (t *Transport) unlock(d *driver) {
	if d != nil {
		d.schedule()
	}
	events, cleanups := t.events, t.cleanups
	t.events, t.cleanups = nil, nil
	t.mu.Unlock()
	for _, cleanup := range cleanups {
		_ = protect("the Close of a body", cleanup)
	}
	for _, e := range events {
		_ = protect("OnEvent", func() { t.options.OnEvent(e) })
	}
}

// Attempt tells [Options.OnAttempt] how one request on the wire went.
type Attempt struct {
	// Request is the call's request, and must not be changed. Its URL and headers
	// may hold secrets.
	Request *http.Request
	// Number counts the call's attempts from 1.
	Number int
	// Hedge marks an attempt sent beside an earlier one, and Background a re-check.
	Hedge, Background bool
	// Took is the time from sending to the ending.
	Took time.Duration
	// Reply holds the status or the kind of failure, and what the headers asked
	// for. An attempt that was no longer needed has [client.Aborted].
	Reply client.Reply
	// Err is the cause of a failure.
	Err error
	// Resent counts the times that the base sent the request again by itself, as when
	// a server closed an idle connection or sent GOAWAY.
	Resent int
}

// cause returns why ctx ended, as an error that matches both its cause and its Err.
func cause(ctx context.Context) error {
	return &Error{Failure: client.Aborted, Err: context.Cause(ctx), contextErr: ctx.Err()}
}
