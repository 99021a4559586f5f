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
		if w, _ := req.Context().Value(watchKey{}).(*watch); w.wrote() && !w.answered.Load() {
			return nil, errNoResend
		}
		if proxy == nil {
			return nil, nil
		}
		return proxy(req)
	}
	return once
}

type watchKey struct{}

// watch follows one attempt through a base that reports to httptrace. A nil
// watch has seen nothing.
type watch struct {
	connecting, connected atomic.Bool
	// answered tells a resend from a wrapper's own second request, as after a 401.
	answered atomic.Bool
	requests atomic.Int32
	limit    *time.Timer // on connecting; nil if there is none
}

// watched returns a context that reports to a new watch. It calls cancel if
// getting a connection takes longer than a connect that is not zero.
func watched(ctx context.Context, connect time.Duration, cancel context.CancelCauseFunc) (context.Context, *watch) {
	w := new(watch)
	if connect > 0 {
		w.limit = time.AfterFunc(time.Hour, func() { cancel(errConnectTimeout) })
		w.limit.Stop()
	}
	return httptrace.WithClientTrace(context.WithValue(ctx, watchKey{}, w), &httptrace.ClientTrace{
		GetConn: func(string) {
			if !w.connecting.Swap(true) && w.limit != nil {
				w.limit.Reset(connect)
			}
		},
		GotConn: func(httptrace.GotConnInfo) {
			w.connected.Store(true)
			w.stop()
		},
		WroteHeaders: func() {
			w.requests.Add(1)
			w.answered.Store(false)
		},
		GotFirstResponseByte: func() { w.answered.Store(true) },
	}), w
}

func (w *watch) stop() {
	if w != nil && w.limit != nil {
		w.limit.Stop()
	}
}

func (w *watch) wrote() bool { return w != nil && w.requests.Load() > 0 }

func (w *watch) resent() int {
	if w == nil {
		return 0
	}
	return max(int(w.requests.Load())-1, 0)
}
