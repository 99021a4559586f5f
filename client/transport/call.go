package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/harness"
)

// call is one RoundTrip.
type call struct {
	client.Call
	policy *policy
	data   any
	caller *http.Request
	req    *http.Request // the caller's, or a copy that may outlive the RoundTrip
	// The first attempt takes body, if there is one. Others ask getBody.
	body    io.ReadCloser
	getBody func() (io.ReadCloser, error)

	// These are guarded by the transport's lock.
	wake     chan struct{} // nil until the caller has to wait
	first    sending       // saves most calls an allocation
	next     []*sending    // for the caller's goroutine to make
	streams  []*response   // open, and not yet given to the caller
	finished bool
	reply    client.Reply
	attempts int
}

func newCall(p *policy, req *http.Request, origin harness.Origin) (*call, error) {
	c := &call{policy: p, data: origin.Data, caller: req, req: req}
	c.Data, c.Luck, c.Instance = c, origin.Luck, origin.Instance
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
	case http.MethodPut, http.MethodDelete:
		c.Write, c.Keyed = true, true // safe to repeat, yet a fallback must not hide its failure
	default:
		c.Write, c.Keyed = true, req.Header.Get(keyHeader) != "" || req.Header.Get("X-"+keyHeader) != ""
	}
	if deadline, ok := req.Context().Deadline(); ok {
		c.Deadline = max(deadline.Sub(p.t.harness.Start), 1)
	}
	if p.traits.Shares && shareable(req) {
		if c.Share = origin.Share; c.Share == "" {
			c.Share = shareKey(req, p.traits.Normalise)
		}
	}
	if p.concurrent {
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
	small := req.ContentLength > 0 && req.ContentLength <= c.policy.t.options.MaxBuffer
	if !small || req.GetBody != nil && !c.policy.concurrent {
		c.body, c.getBody, c.OneShot = req.Body, req.GetBody, req.GetBody == nil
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

// run submits the call, makes its attempts unless they are detached, and waits
// for its ending.
func (c *call) run() (*http.Response, error) {
	p, ctx := c.policy, c.caller.Context()
	now := p.lock()
	if closed := p.t.closed; closed || ctx.Err() != nil {
		p.unlock()
		if c.body != nil {
			c.body.Close()
		}
		if closed {
			return nil, &Error{Failure: client.Aborted, Err: ErrClosed}
		}
		return nil, cause(ctx)
	}
	if p.t.current.Load() != p {
		p.t.policies[p] = struct{}{} // swapped out since the call was prepared
	}
	p.engine.Submit(now, &c.Call)

	// Should the base or a hook panic, the call must not keep a permit or a probe slot.
	returned := false
	defer func() {
		if !returned {
			p.engine.Abort(p.lock(), &c.Call)
			p.unlock()
		}
	}()
	for len(c.next) > 0 || !c.finished {
		if len(c.next) > 0 {
			s := c.next[0]
			c.next = append(c.next[:0], c.next[1:]...)
			p.unlock()
			s.run()
			p.lock()
			continue
		}
		if c.wake == nil {
			c.wake = make(chan struct{}, 1)
		}
		p.unlock()
		select {
		case <-c.wake:
			p.lock()
		case <-ctx.Done():
			p.engine.Abort(p.lock(), &c.Call)
		}
	}
	returned = true
	p.unlock()
	return c.result()
}

// result turns the call's ending into what RoundTrip returns.
func (c *call) result() (*http.Response, error) {
	r := c.reply
	if r.Failure == 0 {
		return respond(c.caller, r, c.policy.traits.Shares), nil
	}
	if r.Failure == client.Aborted && c.caller.Context().Err() != nil {
		return nil, cause(c.caller.Context())
	}
	err := &Error{Failure: r.Failure, By: r.By, Attempts: c.attempts}
	if err.Err, _ = r.Data.(error); r.Failure == client.Aborted {
		err.Err = ErrClosed
	}
	return nil, err
}

// dropStreams lets go of the call's open responses, and closes all but kept.
func (c *call) dropStreams(kept *response) {
	for _, r := range c.streams {
		if r != kept {
			c.policy.t.cleanups = append(c.policy.t.cleanups, r.close)
		}
	}
	c.streams = nil
}
