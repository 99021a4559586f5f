package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"
)

// When a reused HTTP/1 connection closes with no response, net/http sends a read, or a
// request with one of keyHeaders, again on each idle connection in turn. This file decides
// which of those resends go ahead:
//
//	the request       a read   a write
//	never arrived     yes      yes
//	arrived           no       no
//	may have arrived  once     no
//
// The last row is for when nothing tells a request that was dropped from one that met a dead
// connection. Its resend goes on a new connection, as the other idle ones are as old.
// Every other resend of net/http goes ahead: it has written nothing, or an HTTP/2 server has
// turned the request away.

var keyHeaders = [2]string{"Idempotency-Key", "X-Idempotency-Key"}

var errNoResend = errors.New("the connection closed before any response")

// delivery is what became of a request whose connection closed with no response.
type delivery uint8

const (
	mayHaveArrived delivery = iota
	neverArrived
	arrived
)

// wireRequest is one request that net/http sends for an attempt.
type wireRequest struct {
	host         string
	conn         httptrace.GotConnInfo
	http1, keyed bool
	replayable   bool // net/http would resend it even if it had arrived
	withheld     bool // its connection was closed so that nothing could be written
	unsent       bool // writing its headers failed
	socket       socket
}

// resendState is what has been decided about an attempt's resends.
type resendState struct {
	pending    bool      // the next request to be written is a resend
	forbidden  bool      // no further request may be written
	usedOnce   bool      // a read that may have arrived has been resent
	freshAfter time.Time // a connection that has been idle since before this is not to be used
}

// watchForResend starts to gather evidence about a request that is about to leave.
func (t *trace) watchForResend() {
	r, a := &t.latest, t.attempt
	if !r.conn.Reused || r.conn.Conn == nil {
		return
	}
	if a.call.driver.t.base.standard {
		header := a.call.req.Header
		r.keyed = a.key != 0 || header[keyHeaders[0]] != nil || header[keyHeaders[1]] != nil
		r.http1 = !agreedOnHTTP2(r.conn.Conn)
	}
	r.replayable = r.http1 && (r.keyed || !a.call.Write)
	if r.replayable {
		r.socket.open(r.conn.Conn)
	}
}

// judgeResend is called when a connection is sought though the latest request has no answer.
func (t *trace) judgeResend() {
	r := &t.latest
	t.resend.pending = true
	// While its connection is open, the new request is a wrapper's own and no resend.
	if !r.replayable || r.unsent || r.conn.Conn.SetReadDeadline(time.Time{}) == nil {
		return
	}
	switch fate := r.socket.delivery(); {
	case fate == neverArrived:
	case fate == mayHaveArrived && !t.attempt.call.Write && !t.resend.usedOnce:
		t.resend.usedOnce = true
		t.resend.freshAfter = time.Now()
	default:
		t.resend.forbidden = true
		t.attempt.cancel(errNoResend)
	}
}

// takeUndelivered reports whether a request that failed never arrived, and if so expects it
// again. net/http does not resend one whose writing fails part of the way through.
func (t *trace) takeUndelivered() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stage != written || t.latest.socket.delivery() != neverArrived {
		return false
	}
	t.stage = idle
	t.resend.pending = true
	return true
}

// roundTrip gives req to the base, and again for as long as it provably never arrives. That
// takes a reused connection each time, so it ends with the pool.
func (a *attempt) roundTrip(req *http.Request) (*http.Response, error) {
	for {
		raw, err := a.call.driver.t.base.RoundTrip(req)
		if err == nil || a.ctx.Err() != nil || a.call.OneShot || !a.trace.takeUndelivered() {
			return raw, err
		}
		if hasBody(req) {
			req = req.WithContext(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// mustWithhold reports whether the connection must be closed before the request is written
// to it. Cancelling is not enough: HTTP/1 writes first, and then looks at the context.
func (t *trace) mustWithhold(info httptrace.GotConnInfo) bool {
	stale := info.WasIdle && !t.resend.freshAfter.IsZero() && info.IdleTime >= time.Since(t.resend.freshAfter)
	return (t.resend.forbidden || stale) && !agreedOnHTTP2(info.Conn)
}

func agreedOnHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}
