package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/harness"
	"github.com/herdlab/herdlab/internal/request"
)

// call is one RoundTrip.
type call struct {
	client.Call
	driver  *driver
	data    any
	caller  *http.Request
	req     *http.Request // the caller's, or a copy that may outlive the RoundTrip
	started time.Duration

	marked     bool // by AsStream
	alone      bool // its credentials are not known, so it shares no answer
	slowUpload bool // its body may take time to leave
	mayBlock   bool // the base may not return when an attempt's context ends

	// The first attempt takes body, if there is one. Others ask getBody.
	body      io.ReadCloser
	getBody   func() (io.ReadCloser, error)
	recording *recording // behind getBody, if the request had no GetBody

	// These are guarded by the transport's lock.
	wake       chan struct{} // nil until the caller has to wait
	first      attempt       // saves most calls an allocation
	next       []*attempt    // for the caller's goroutine to make
	streams    []*response   // open, and not yet given to the caller
	uploadTime time.Duration // of the latest attempt to end
	finished   bool
	reply      client.Reply
	attempts   int
}

// chainKey is where the request of a redirect's response has the time at which the total
// timeout began. An http.Client hands that response back with the request that follows.
type chainKey struct{ t *Transport }

func newCall(d *driver, req *http.Request, origin *harness.Origin) (*call, error) {
	if d == nil {
		return nil, errNotFromNew
	}
	t := d.t
	c := &call{driver: d, data: origin.Data, caller: req, req: req}
	c.Data = c
	c.Luck, c.Instance = origin.Luck, origin.Instance
	c.Write = request.IsWrite(req.Method)
	// A PUT or DELETE is safe to repeat, yet a fallback must not hide its failure.
	c.Idempotent = c.Write && request.IsIdempotent(req.Method)
	c.Keyed = c.Idempotent || c.Write && request.IdempotencyKey(req.Header) != ""
	c.marked = req.Context().Value(streamKey{}) != nil
	if deadline, ok := req.Context().Deadline(); ok {
		c.Deadline = max(deadline.Sub(t.harness.Start), 1)
	}
	if req.Response != nil && req.Response.Request != nil {
		if began, ok := req.Response.Request.Context().Value(chainKey{t}).(time.Duration); ok {
			c.Elapsed = t.now() - began
		}
	}
	if req.URL == nil {
		return nil, errors.New("the request has no URL")
	}
	if d.traits.Shares {
		c.chooseShare(origin)
	}
	if err := c.takeBody(); err != nil {
		return nil, err
	}
	// Even net/http waits for a request's body that blocks.
	c.mayBlock = !t.harness.Exact && (!t.base.standard || !isHTTP(req) || c.slowUpload)
	switch {
	case d.concurrent:
		c.req = req.Clone(context.WithoutCancel(req.Context()))
		c.req.Cancel = nil          //nolint:staticcheck // http.Client.Timeout sets it, and must not end shared work
		c.req.Trailer = req.Trailer // the caller fills it in as the body ends
	case c.mayBlock:
		c.req = req.Clone(req.Context())
		c.req.Trailer = req.Trailer
	}
	return c, nil
}

// closeUnsent closes what the base will not, once the call can have no more attempts.
func (c *call) closeUnsent(attempts int) {
	if c.recording != nil {
		c.recording.release()
	} else if c.body != nil && attempts == 0 {
		c.body.Close()
	}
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
		c.closeUnsent(0)
		if closed {
			return nil, &Error{Failure: client.Aborted, Err: ErrClosed}
		}
		return nil, cause(ctx)
	}
	if d.t.current.Load() != d {
		d.t.drivers[d] = struct{}{} // swapped out since the call was prepared
	}
	c.started = now
	d.engine.Submit(now, &c.Call)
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
	began := c.started - c.Elapsed + c.uploadTime
	d.unlock()
	resp, err := c.result()
	if err == nil && resp.StatusCode/100 == 3 && d.silence > 0 {
		resp.Request = c.caller.WithContext(context.WithValue(ctx, chainKey{d.t}, began))
	}
	return resp, err
}

// result turns the call's ending into what RoundTrip returns.
func (c *call) result() (*http.Response, error) {
	r := &c.reply
	// A response whose body was cut is returned with its status, and fails when it is read.
	if _, answered := r.Data.(*response); r.Failure == 0 || r.Cut && answered {
		return c.respond(r), nil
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
