package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"sync/atomic"
	"time"
)

var (
	errConnectTimeout error = &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}
	errNoResend             = errors.New("the connection closed before any response")
)

// Once returns a clone of base that sends one request for each attempt.
//
// When a reused connection drops, an http.Transport silently sends a GET, or any
// request with an idempotency key, again on each idle connection in turn. Those
// retries have no backoff and no budget. [New] applies Once by itself, so call it
// only for a transport that you wrap in another before passing it as the base.
func Once(base *http.Transport) *http.Transport {
	once := base.Clone()
	// Proxy is the one hook that runs before every such resend and can refuse it.
	proxy := base.Proxy
	once.Proxy = func(req *http.Request) (*url.URL, error) {
		if t, _ := req.Context().Value(traceKey{}).(*trace); t.wrote() && !t.answered.Load() {
			return nil, errNoResend
		}
		if proxy == nil {
			return nil, nil
		}
		return proxy(req)
	}
	return once
}

type traceKey struct{}

// trace follows one attempt through a base that reports to httptrace. A nil
// trace has seen nothing.
type trace struct {
	connecting, connected atomic.Bool
	// answered tells a resend from a wrapper's own second request, as after a 401.
	answered atomic.Bool
	requests atomic.Int32
	limit    *time.Timer // on connecting; nil if there is none
}

// withTrace returns a context that reports to a new trace. It calls cancel if
// getting a connection takes longer than a connect that is not zero.
func withTrace(ctx context.Context, connect time.Duration, cancel context.CancelCauseFunc) (context.Context, *trace) {
	t := new(trace)
	if connect > 0 {
		t.limit = time.AfterFunc(time.Hour, func() { cancel(errConnectTimeout) })
		t.limit.Stop()
	}
	return httptrace.WithClientTrace(context.WithValue(ctx, traceKey{}, t), &httptrace.ClientTrace{
		GetConn: func(string) {
			if !t.connecting.Swap(true) && t.limit != nil {
				t.limit.Reset(connect)
			}
		},
		GotConn: func(httptrace.GotConnInfo) {
			t.connected.Store(true)
			t.stop()
		},
		WroteHeaders: func() {
			t.requests.Add(1)
			t.answered.Store(false)
		},
		GotFirstResponseByte: func() { t.answered.Store(true) },
	}), t
}

func (t *trace) stop() {
	if t != nil && t.limit != nil {
		t.limit.Stop()
	}
}

func (t *trace) wrote() bool { return t != nil && t.requests.Load() > 0 }

func (t *trace) resent() int {
	if t == nil {
		return 0
	}
	return max(int(t.requests.Load())-1, 0)
}
