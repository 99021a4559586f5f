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
)

const keyHeader = "Idempotency-Key"

// sending is one attempt on its way through the base.
type sending struct {
	call              *call
	number            int
	key               uint64
	connect           time.Duration
	hedge, background bool
	at                time.Duration
	ctx               context.Context
	cancel            context.CancelCauseFunc
	watch             *watch // nil if the base needs no watching

	// These are guarded by the transport's lock.
	attempt *client.Attempt // nil once dropped
	dropped client.Failure
}

// run makes the attempt and gives the engine its reply.
func (s *sending) run() {
	c := s.call
	p := c.policy
	reply, resp, err := s.exchange()
	streaming := resp != nil && resp.stream != nil
	if !streaming {
		s.cancel(nil)
	}

	now := p.lock()
	if err != nil && c.req.Context().Err() != nil {
		p.engine.Abort(now, &c.Call) // the caller's doing, which no layer must count as a failure
	}
	if a := s.attempt; a != nil {
		if streaming {
			c.streams = append(c.streams, resp)
		}
		if o := p.t.harness.Observer; o != nil {
			o.Ended(c.data, s.at, now, s.number, reply, err)
		}
		p.engine.Deliver(now, a, reply)
	} else {
		if streaming {
			p.t.cleanups = append(p.t.cleanups, resp.close)
		}
		reply, err = client.Reply{Failure: s.dropped}, &Error{Failure: s.dropped}
	}
	p.unlock()

	if hook := p.t.options.OnAttempt; hook != nil {
		reply.Data = nil
		hook(Attempt{Request: c.req, Number: s.number, Hedge: s.hedge, Background: s.background,
			Took: now - s.at, Reply: reply, Err: err, Resent: s.watch.resent()})
	}
}

// exchange sends the request and reads as much of the response as is kept.
func (s *sending) exchange() (client.Reply, *response, error) {
	t := s.call.policy.t
	req, err := s.request()
	if err != nil {
		return client.Reply{Failure: client.Permanent, Data: err}, nil, err
	}
	raw, err := t.options.Base.RoundTrip(req)
	s.watch.stop()
	if err != nil {
		if errors.Is(context.Cause(s.ctx), errConnectTimeout) {
			err = errConnectTimeout
		}
		return client.Reply{Failure: s.classify(err), Data: err}, nil, err
	}
	reply := client.Reply{Status: raw.StatusCode}
	reply.ReadHeaders(func(canonical string) string {
		if values := raw.Header[canonical]; len(values) > 0 {
			return values[0]
		}
		return ""
	}, time.Now())
	resp, err := readResponse(raw, req.Method, t.options.MaxBuffer, s.call.policy.traits.TimesOut, s.cancel)
	if err != nil {
		err = fmt.Errorf("reading the body of a %d response: %w", raw.StatusCode, err)
		return client.Reply{Failure: client.Broken, Data: err}, nil, err
	}
	reply.Data = resp
	reply.Unknown = s.call.Share != "" && forbidsCaching(raw.Header)
	// A cookie belongs to the one caller that it was set for.
	reply.Private = reply.Private || resp.stream != nil || len(raw.Header["Set-Cookie"]) > 0
	if unknown := t.options.Unknown; unknown != nil && resp.stream == nil && reply.OK() {
		reply.Unknown = reply.Unknown || unknown(raw.Header, resp.body)
	}
	return reply, resp, nil
}

// request returns the attempt's own copy of the call's request.
func (s *sending) request() (*http.Request, error) {
	c, ctx := s.call, s.ctx
	t := c.policy.t
	if !t.harness.Exact {
		ctx, s.watch = watched(ctx, s.connect, s.cancel)
	} else if s.connect > 0 {
		ctx = harness.WithConnectTimeout(ctx, s.connect)
	}
	req := c.req.WithContext(ctx)
	if s.number == 1 && c.body != nil {
		req.Body = c.body
	} else if c.getBody != nil {
		var err error
		if req.Body, err = c.getBody(); err != nil {
			return nil, fmt.Errorf("getting the request's body again: %w", err)
		}
	}
	keyed := s.key != 0 && !c.Keyed
	if keyed || t.harness.Prepare != nil {
		req.Header = make(http.Header, len(c.req.Header)+1)
		maps.Copy(req.Header, c.req.Header)
	}
	if keyed {
		req.Header.Set(keyHeader, fmt.Sprintf("%016x%016x", t.keySpace, s.key))
	}
	if t.harness.Prepare != nil {
		t.harness.Prepare(req, c.data, s.number)
	}
	return req, nil
}

// classify says what an error of the base means for a retry. In doubt it is
// Broken, which assumes that the request may have taken effect.
func (s *sending) classify(err error) client.Failure {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		op          *net.OpError
	)
	switch {
	case s.watch.wrote():
		return client.Broken
	case errors.As(err, &certificate), errors.As(err, &notTLS):
		return client.Permanent
	case errors.Is(err, errConnectTimeout), errors.As(err, &op) && op.Op == "dial":
		return client.ConnectFailed
	case !s.call.policy.t.guarded || s.watch == nil || s.watch.connected.Load():
		return client.Broken
	case s.watch.connecting.Load():
		return client.ConnectFailed
	}
	return client.Permanent // net/http refused the request itself, as for a bad header
}
