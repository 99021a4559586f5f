package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"os"
	"sync"
	"time"
)

var errConnectTimeout error = &net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded}

// stage is how far the latest request of an attempt has got.
type stage uint8

const (
	idle stage = iota // none has begun, or it has been answered
	connecting
	connected
	written
)

// traced is what a trace has seen. It stays zero under a base that reports nothing.
type traced struct {
	stage            stage
	wrote            bool // some request, if only one for a token
	handshakeRefused bool // TLS failed, and not for the network's sake
	resent           int
}

// trace follows an attempt through httptrace, which reaches net/http under any wrapper.
// A wrapper may send requests of its own with the attempt's context, at any time.
type trace struct {
	attempt *attempt
	hooks   httptrace.ClientTrace

	mu sync.Mutex
	traced
	ended        bool        // the base has returned
	connectLimit *time.Timer // nil if there is none
	latest       wireRequest
	resend       resendState
}

// start returns the context in which the base reports to the trace.
func (t *trace) start(a *attempt, wrapsBody bool) context.Context {
	t.attempt = a
	t.hooks = httptrace.ClientTrace{
		GetConn: t.getConn, TLSHandshakeDone: t.handshakeDone, GotConn: t.gotConn,
		WroteHeaders: t.wroteHeaders, GotFirstResponseByte: t.answered,
	}
	if !a.call.driver.t.base.standard {
		t.hooks.WroteHeaderField = t.wroteField
	}
	if wrapsBody {
		t.hooks.WroteRequest = t.wroteRequest
	}
	return httptrace.WithClientTrace(a.ctx, &t.hooks)
}

func (t *trace) snapshot() traced {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.traced
}

// end says that the base has returned.
func (t *trace) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	t.stopConnectLimit()
	t.latest.socket.close()
}

func (t *trace) stopConnectLimit() {
	if t.connectLimit != nil {
		t.connectLimit.Stop()
		t.connectLimit = nil
	}
}

func (t *trace) getConn(host string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	if t.stage == written && host == t.latest.host {
		t.judgeResend()
	}
	t.latest.socket.close()
	t.latest = wireRequest{host: host}
	t.stage = connecting
	if a := t.attempt; a.connect > 0 && t.connectLimit == nil {
		t.connectLimit = time.AfterFunc(a.connect, func() { a.cancel(errConnectTimeout) })
	}
}

func (t *trace) handshakeDone(_ tls.ConnectionState, err error) {
	if err == nil || isNetworkError(err) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handshakeRefused = t.stage == connecting // a dial may outlive the wait for it
}

func (t *trace) gotConn(info httptrace.GotConnInfo) {
	t.mu.Lock()
	t.stopConnectLimit()
	t.stage = connected
	t.handshakeRefused = false
	t.latest.conn = info
	t.latest.withheld = t.mustWithhold(info)
	withheld := t.latest.withheld
	t.mu.Unlock()
	if withheld {
		info.Conn.Close()
	}
}

// wroteField tells what a wrapper has made of the request. HTTP/2 has no Host field, and
// writes every name in lower case.
func (t *trace) wroteField(name string, _ []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.http1 = t.latest.http1 || name == "Host"
	t.latest.keyed = t.latest.keyed || name == keyHeaders[0] || name == keyHeaders[1]
}

// wroteHeaders comes when the headers are in a buffer, before any have to be on the wire.
func (t *trace) wroteHeaders() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest.withheld || t.ended {
		return
	}
	if t.resend.pending {
		t.resent++
		t.resend.pending = false
	}
	t.stage = written
	t.wrote = true
	t.attempt.uploadBegun.Store(false)
	t.watchForResend()
}

// wroteRequest notes a failure to send the headers, which net/http flushes before it
// reads a body that is wrapped.
func (t *trace) wroteRequest(info httptrace.WroteRequestInfo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest.unsent = info.Err != nil && !t.attempt.uploadBegun.Load()
}

func (t *trace) answered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stage = idle
	t.resend.freshAfter = time.Time{}
}
