package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/harness"
	"github.com/herdlab/herdlab/internal/request"
)

// attempt is one attempt on its way through the base.
type attempt struct {
	call              *call
	number            int
	key               uint64
	connect           time.Duration
	hedge, background bool
	at                time.Duration
	ctx               context.Context
	cancel            context.CancelCauseFunc
	trace             trace // not started under an Exact base

	// When the response last moved, and the request's body first and last did.
	heard, uploadFirst, uploadLast                      atomic.Int64
	uploadBegun, uploadDone, uploadClosed, uploadFailed atomic.Bool

	// These are guarded by the transport's lock.
	pending *client.Attempt // nil once dropped
	dropped client.Failure
}

// result is how an exchange with the base ended.
type result struct {
	reply    client.Reply
	response *response // nil if no headers came
	err      error
}

func (r *result) isOpen() bool { return r.response != nil && r.response.isOpen() }

// run makes the attempt and gives the engine its reply.
func (a *attempt) run() {
	c := a.call
	d := c.driver
	var r result
	if c.mayBlock && !d.concurrent {
		r = a.exchangeOrLeave()
	} else {
		r = a.exchange()
	}
	if r.response == nil || r.response.stream == nil {
		a.cancel(nil)
	}

	now := d.lock()
	if r.err != nil && c.req.Context().Err() != nil {
		d.engine.Abort(now, &c.Call) // the caller gave up, which no layer may count as a failure
	}
	if pending := a.pending; pending != nil {
		a.pending = nil
		c.uploadTime = a.progress().Uploading
		if r.isOpen() {
			c.streams = append(c.streams, r.response)
		}
		if o := d.t.harness.Observer; o != nil {
			o.Ended(c.data, a.at, now, a.number, r.reply, r.err)
		}
		d.engine.Deliver(now, pending, r.reply)
	} else {
		if r.isOpen() {
			d.t.cleanups = append(d.t.cleanups, r.response.close)
		}
		r = result{reply: client.Reply{Failure: a.dropped}, err: &Error{Failure: a.dropped}}
	}
	d.unlock()

	if hook := d.t.options.OnAttempt; hook != nil {
		r.reply.Data = nil
		report := Attempt{Request: c.req, Number: a.number, Hedge: a.hedge, Background: a.background,
			Took: now - a.at, Reply: r.reply, Err: r.err, Resent: a.trace.snapshot().resent}
		_ = protect("OnAttempt", func() { hook(report) })
	}
}

// exchangeOrLeave is exchange, but returns when the attempt's context ends even if the
// base does not. A response that comes later is closed.
func (a *attempt) exchangeOrLeave() result {
	done := make(chan result)
	go func() {
		r := a.exchange()
		select {
		case done <- r:
		case <-a.ctx.Done():
			if r.isOpen() {
				_ = protect("the response's body", r.response.close)
			}
		}
	}()
	select {
	case r := <-done:
		return r
	case <-a.ctx.Done():
		return a.failed(context.Cause(a.ctx))
	}
}

// exchange sends the request and reads as much of the response as is kept.
func (a *attempt) exchange() (r result) {
	var header http.Header
	defer func() {
		if value := recover(); value != nil {
			a.trace.end()
			r = a.failed(logPanic("an attempt", value))
		}
		if a.call.Write && r.reply.MayHaveCommitted() {
			a.call.invalidate(header)
		}
	}()
	req, err := a.request()
	if err != nil {
		return result{reply: client.Reply{Failure: client.Permanent, Data: err}, err: err}
	}
	raw, err := a.send(req)
	if err != nil {
		return a.failed(err)
	}
	header = raw.Header
	return a.receive(raw)
}

// send gives req to the base, and returns either a response that is still wanted or an error.
func (a *attempt) send(req *http.Request) (*http.Response, error) {
	returned := false
	defer func() {
		if !returned && req.Body != nil {
			req.Body.Close() // the base panicked
		}
	}()
	raw, err := a.roundTrip(req)
	returned = true
	a.trace.end()
	switch {
	case err != nil:
		return nil, err
	case raw == nil:
		return nil, errors.New("the base returned neither a response nor an error")
	case a.ctx.Err() != nil:
		if raw.Body != nil {
			raw.Body.Close()
		}
		return nil, context.Cause(a.ctx)
	}
	return raw, nil
}

// receive turns the base's response into a reply.
func (a *attempt) receive(raw *http.Response) result {
	c := a.call
	t := c.driver.t
	wall := time.Now()
	now := wall.Sub(t.harness.Start)
	a.heard.Store(int64(now))
	reply := client.Reply{Status: raw.StatusCode}
	reply.ReadHTTPHeader(raw.Header, wall)
	private := c.Share != "" && c.isPrivate(raw)
	resp := a.readResponse(raw)
	reply.Data = resp
	reply.Private = private || resp.isOpen()
	if c.Caching != nil {
		resp.freshness = readFreshness(raw.Header, a.at, now, wall)
	} else if c.Share != "" {
		stated := readDirectives(raw.Header)
		reply.Unknown = stated.noStore || stated.noCache
	}
	if resp.cut != nil {
		err := fmt.Errorf("reading the body of a %d response: %w", raw.StatusCode, resp.cut)
		reply.Cut = true
		if reply.Status < 300 {
			reply.Status, reply.Failure = 0, client.Broken
			if t.harness.Exact {
				reply.Data = err
			}
		}
		return result{reply, resp, err}
	}
	if unknown := t.options.Unknown; unknown != nil && !resp.isOpen() && reply.OK() {
		reply.Unknown = reply.Unknown || unknown(raw.Header, resp.body)
	}
	return result{reply: reply, response: resp}
}

// request returns the attempt's own copy of the call's request.
func (a *attempt) request() (*http.Request, error) {
	c := a.call
	t := c.driver.t
	// The body of a keyed write is watched too, to learn whether any of it was sent.
	watched := !t.harness.Exact && hasBody(c.req) && (c.slowUpload || a.key != 0 || c.Keyed && !c.Idempotent)
	ctx := a.ctx
	if !t.harness.Exact {
		ctx = a.trace.start(a, watched)
	} else if a.connect > 0 {
		ctx = harness.WithConnectTimeout(ctx, a.connect)
	}
	req := c.req.WithContext(ctx)
	req.GetBody = c.getBody
	if a.number == 1 && c.body != nil {
		req.Body = c.body
	} else if c.getBody != nil {
		var err error
		req.Body, err = c.getBody()
		if err != nil {
			return nil, fmt.Errorf("getting the request's body again: %w", err)
		}
	}
	if watched {
		a.watchUpload(req)
	}
	keyed := a.key != 0 && !c.Keyed
	if keyed || t.harness.Prepare != nil {
		req.Header = make(http.Header, len(c.req.Header)+1)
		maps.Copy(req.Header, c.req.Header)
	}
	if keyed {
		req.Header.Set(request.KeyHeader, fmt.Sprintf("%016x%016x", t.keySpace, a.key))
	}
	if t.harness.Prepare != nil {
		t.harness.Prepare(req, c.data, a.number)
	}
	return req, nil
}

// progress says how far the attempt's bodies have moved.
func (a *attempt) progress() client.Progress {
	t := a.call.driver.t
	if t.harness.Exact {
		return client.Progress{}
	}
	last := time.Duration(a.uploadLast.Load())
	first := time.Duration(a.uploadFirst.Load())
	if first > 0 && a.call.marked && a.uploading() {
		last = t.now()
	}
	return client.Progress{Last: max(last, time.Duration(a.heard.Load())), Uploading: max(last-first, 0)}
}
