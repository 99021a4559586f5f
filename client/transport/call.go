package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/harness"
	"github.com/herdlab/herdlab/internal/request"
)

// call is one RoundTrip.
type call struct {
	client.Call
	driver *driver
	data   any
	caller *http.Request
	req    *http.Request // the caller's, or a copy that may outlive the RoundTrip
	// The first attempt takes body, if there is one. Others ask getBody.
	body    io.ReadCloser
	getBody func() (io.ReadCloser, error)

	// These are guarded by the transport's lock.
	wake     chan struct{} // nil until the caller has to wait
	first    attempt       // saves most calls an allocation
	next     []*attempt    // for the caller's goroutine to make
	streams  []*response   // open, and not yet given to the caller
	finished bool
	reply    client.Reply
	attempts int
}

func newCall(d *driver, req *http.Request, origin harness.Origin) (*call, error) {
	c := &call{driver: d, data: origin.Data, caller: req, req: req}
	c.Data = c
	c.Luck, c.Instance = origin.Luck, origin.Instance
	c.Write = request.IsWrite(req.Method)
	// A PUT or DELETE is safe to repeat, yet a fallback must not hide its failure.
	c.Keyed = c.Write && (request.IsIdempotent(req.Method) || request.IdempotencyKey(req.Header) != "")
	if deadline, ok := req.Context().Deadline(); ok {
		c.Deadline = max(deadline.Sub(d.t.harness.Start), 1)
	}
	if d.traits.Shares && shareable(req) {
		c.Share = origin.Share
		if c.Share == "" {
			c.Share = shareKey(req, d.traits.Normalise)
		}
	}
	if d.concurrent {
		c.req = req.Clone(context.WithoutCancel(req.Context()))
		c.req.Cancel = nil //nolint:staticcheck // http.Client.Timeout sets it, and must not end shared work
	}
	return c, c.takeBody()
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// takeBody arranges for each attempt to have the same body, or marks the call as
// one that can be sent only once.
func (c *call) takeBody() error {
	req := c.caller
	if !hasBody(req) {
		return nil
	}
	// Work that outlives the caller needs a copy: GetBody may read a buffer that
	// the caller is then free to reuse.
	small := req.ContentLength > 0 && req.ContentLength <= c.driver.t.options.MaxBuffer
	if !small || req.GetBody != nil && !c.driver.concurrent {
		c.body, c.getBody = req.Body, req.GetBody
		c.OneShot = req.GetBody == nil
		return nil
	}
	stop := context.AfterFunc(req.Context(), func() { req.Body.Close() })
	content, err := io.ReadAll(io.LimitReader(req.Body, req.ContentLength+1))
	if !stop() {
		return cause(req.Context())
	}
	req.Body.Close()
	if err == nil && int64(len(content)) != req.ContentLength {
		err = fmt.Errorf("its length is not the ContentLength of %d", req.ContentLength)
	}
	if err != nil {
		return &Error{Failure: client.Permanent, Err: fmt.Errorf("reading the request's body: %w", err)}
	}
	c.getBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	return nil
}

func (c *call) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// run submits the call, makes its attempts unless they run concurrently, and waits
// for its ending.
func (c *call) run() (*http.Response, error) {
	d := c.driver
	ctx := c.caller.Context()
	now := d.lock()
	if closed := d.t.closed; closed || ctx.Err() != nil {
		d.unlock()
		if c.body != nil {
			c.body.Close()
		}
		if closed {
			return nil, &Error{Failure: client.Aborted, Err: ErrClosed}
		}
		return nil, cause(ctx)
	}
	if d.t.current.Load() != d {
		d.t.drivers[d] = struct{}{} // swapped out since the call was prepared
	}
	d.engine.Submit(now, &c.Call)

	// Should the base or a hook panic, the call must not keep a permit or a probe slot.
	returned := false
	defer func() {
		if !returned {
			d.engine.Abort(d.lock(), &c.Call)
			d.unlock()
		}
	}()
	for len(c.next) > 0 || !c.finished {
		if len(c.next) > 0 {
			a := c.next[0]
			c.next = append(c.next[:0], c.next[1:]...)
			d.unlock()
			a.run()
			d.lock()
			continue
		}
		if c.wake == nil {
			c.wake = make(chan struct{}, 1)
		}
		d.unlock()
		select {
		case <-c.wake:
			d.lock()
		case <-ctx.Done():
			d.engine.Abort(d.lock(), &c.Call)
		}
	}
	returned = true
	d.unlock()
	return c.result()
}

// result turns the call's ending into what RoundTrip returns.
func (c *call) result() (*http.Response, error) {
	r := c.reply
	if r.Failure == 0 {
		return respond(c.caller, r, c.driver.traits.Shares), nil
	}
	if r.Failure == client.Aborted && c.caller.Context().Err() != nil {
		return nil, cause(c.caller.Context())
	}
	err := &Error{Failure: r.Failure, By: r.By, Attempts: c.attempts}
	err.Err, _ = r.Data.(error)
	if r.Failure == client.Aborted {
		err.Err = ErrClosed
	}
	return nil, err
}

// dropStreams forgets the call's open responses, and closes all but kept.
func (c *call) dropStreams(kept *response) {
	for _, r := range c.streams {
		if r != kept {
			c.driver.t.cleanups = append(c.driver.t.cleanups, r.close)
		}
	}
	c.streams = nil
}
