//go:build !386

package transport_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

func TestAReadThatTheServerTookIsNotResent(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		s := newDropServer(t, (*httptest.Server).Start)
		tr := build(t, "{timeout: 1m}", transport.Options{Base: wrap(s.base(t))})
		do(t.Context(), tr, http.MethodGet, s.URL, nil)
		want(t, "failure", failureOf(do(t.Context(), tr, http.MethodGet, s.URL+"/drop", nil).err), client.Broken)
		want(t, "requests", s.dropped.Load(), 1)
	})
}

// The server closes a connection at the last moment: when the client has chosen it, or
// has the request's headers in its buffer.
func TestARequestThatNeverArrivedIsResent(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		for _, secure := range []bool{false, true} {
			for _, body := range []string{"", "x"} {
				for _, moment := range []string{"chosen", "buffered"} {
					var latest atomic.Pointer[net.Conn]
					s := newDropServer(t, func(s *httptest.Server) {
						s.Config.ConnState = func(conn net.Conn, _ http.ConnState) { latest.Store(&conn) }
						if secure {
							s.StartTLS()
						} else {
							s.Start()
						}
					})
					tr := build(t, "idempotency", transport.Options{Base: wrap(s.base(t))})
					do(t.Context(), tr, http.MethodGet, s.URL, nil)
					closeIdle := sync.OnceFunc(func() { (*latest.Load()).Close() })
					hooks := &httptrace.ClientTrace{WroteHeaders: closeIdle}
					if moment == "chosen" {
						hooks.GotConn = func(httptrace.GotConnInfo) { closeIdle() }
					}
					got := do(httptrace.WithClientTrace(t.Context(), hooks), tr, http.MethodPost, s.URL, strings.NewReader(body))
					want(t, "error when closed as it was "+moment+" at "+s.URL, got.err, nil)
					want(t, "requests", s.served.Load(), 2)
				}
			}
		}
	})
}
