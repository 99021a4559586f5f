package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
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
	trace             *trace // nil for an Exact base

	// These are guarded by the transport's lock.
	pending *client.Attempt // nil once dropped
	dropped client.Failure
}

// run makes the attempt and gives the engine its reply.
func (a *attempt) run() {
	c := a.call
	d := c.driver
	reply, resp, err := a.exchange()
	streaming := resp != nil && resp.stream != nil
	if !streaming {
		a.cancel(nil)
	}

	now := d.lock()
	if err != nil && c.req.Context().Err() != nil {
		d.engine.Abort(now, &c.Call) // the caller gave up, which no layer may count as a failure
	}
	if a.pending != nil {
		if streaming {
			c.streams = append(c.streams, resp)
		}
		if o := d.t.harness.Observer; o != nil {
			o.Ended(c.data, a.at, now, a.number, reply, err)
		}
		d.engine.Deliver(now, a.pending, reply)
	} else {
		if streaming {
			d.t.cleanups = append(d.t.cleanups, resp.close)
		}
		reply = client.Reply{Failure: a.dropped}
		err = &Error{Failure: a.dropped}
	}
	d.unlock()

	if hook := d.t.options.OnAttempt; hook != nil {
		reply.Data = nil
		hook(Attempt{Request: c.req, Number: a.number, Hedge: a.hedge, Background: a.background,
			Took: now - a.at, Reply: reply, Err: err, Resent: a.trace.resent()})
	}
}

// exchange sends the request and reads as much of the response as is kept.
func (a *attempt) exchange() (client.Reply, *response, error) {
	t := a.call.driver.t
	req, err := a.request()
	if err != nil {
		return client.Reply{Failure: client.Permanent, Data: err}, nil, err
	}
	raw, err := t.options.Base.RoundTrip(req)
	a.trace.stop()
	if err != nil {
		if errors.Is(context.Cause(a.ctx), errConnectTimeout) {
			err = errConnectTimeout
		}
		return client.Reply{Failure: a.classify(err), Data: err}, nil, err
	}
	reply := client.Reply{Status: raw.StatusCode}
	reply.ReadHeaders(func(canonical string) string {
		if values := raw.Header[canonical]; len(values) > 0 {
			return values[0]
		}
		return ""
	}, time.Now())
	resp, err := readResponse(raw, req.Method, t.options.MaxBuffer, a.call.driver.traits.TimesOut, a.cancel)
	if err != nil {
		err = fmt.Errorf("reading the body of a %d response: %w", raw.StatusCode, err)
		return client.Reply{Failure: client.Broken, Data: err}, nil, err
	}
	reply.Data = resp
	reply.Unknown = a.call.Share != "" && forbidsCaching(raw.Header)
	// A cookie belongs to the one caller that it was set for.
	reply.Private = resp.stream != nil || len(raw.Header["Set-Cookie"]) > 0
	if unknown := t.options.Unknown; unknown != nil && resp.stream == nil && reply.OK() {
		reply.Unknown = reply.Unknown || unknown(raw.Header, resp.body)
	}
	return reply, resp, nil
}

// request returns the attempt's own copy of the call's request.
func (a *attempt) request() (*http.Request, error) {
	c := a.call
	ctx := a.ctx
	t := c.driver.t
	if !t.harness.Exact {
		ctx, a.trace = withTrace(ctx, a.connect, a.cancel)
	} else if a.connect > 0 {
		ctx = harness.WithConnectTimeout(ctx, a.connect)
	}
	req := c.req.WithContext(ctx)
	if a.number == 1 && c.body != nil {
		req.Body = c.body
	} else if c.getBody != nil {
		var err error
		req.Body, err = c.getBody()
		if err != nil {
			return nil, fmt.Errorf("getting the request's body again: %w", err)
		}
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

// classify says what an error of the base means for a retry. If unsure it is
// Broken, which assumes that the request may have taken effect.
func (a *attempt) classify(err error) client.Failure {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
	)
	switch {
	case a.trace.wrote():
		return client.Broken
	case errors.As(err, &certificate), errors.As(err, &notTLS):
		return client.Permanent
	case errors.Is(err, errConnectTimeout), errors.As(err, &op) && op.Op == "dial":
		return client.ConnectFailed
	case !a.call.driver.t.noResends || a.trace == nil || a.trace.connected.Load():
		return client.Broken
	case a.trace.connecting.Load():
		return client.ConnectFailed
	}
	return client.Permanent // net/http refused the request itself, as for a bad header
}
