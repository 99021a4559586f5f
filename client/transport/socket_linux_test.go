//go:build !386

package transport_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

// overEachBase runs a test with a base given as it is, under a wrapper, and as the default.
func overEachBase(t *testing.T, test func(t *testing.T, give func(*http.Transport) http.RoundTripper)) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		test(t, func(base *http.Transport) http.RoundTripper { return wrap(base) })
	})
	t.Run("default", func(t *testing.T) {
		defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
		test(t, func(base *http.Transport) http.RoundTripper {
			base.ForceAttemptHTTP2 = true
			base.DialContext = new(net.Dialer).DialContext
			base.MaxIdleConns = idleConns
			http.DefaultTransport = base
			return nil
		})
	})
}

func TestAReadThatTheServerTookIsNotResent(t *testing.T) {
	overEachBase(t, func(t *testing.T, give func(*http.Transport) http.RoundTripper) {
		for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
			s := newDropServer(t, start)
			tr := build(t, "{retry: {attempts: 3, base: 1ms}}", transport.Options{Base: give(s.base(t))})
			s.warm(t, tr)
			want(t, "failure", failureOf(do(t.Context(), tr, http.MethodGet, s.URL+"/drop", nil).err), client.Broken)
			s.Close()
			want(t, "requests of three attempts to "+s.URL, s.dropped.Load(), 3)
		}
	})
}

func TestTheDefaultBaseHoldsNoSecondDescriptor(t *testing.T) {
	var (
		mu     sync.Mutex
		opened []int
	)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		opened = append(opened, repeatedSockets())
	}))
	defer server.Close()
	for _, base := range []http.RoundTripper{nil, server.Client().Transport} {
		tr := build(t, "retry", transport.Options{Base: base})
		for range 2 {
			want(t, "error", do(t.Context(), tr, http.MethodGet, server.URL, nil).err, nil)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	want(t, "second descriptors during each request", fmt.Sprint(opened), "[0 0 0 1]")
	want(t, "second descriptors afterwards", repeatedSockets(), 0)
}

// repeatedSockets counts the descriptors, beyond the standard three, whose socket has another.
func repeatedSockets() (repeats int) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	seen := map[string]bool{}
	for _, path := range paths {
		target, _ := os.Readlink(path)
		if fd, _ := strconv.Atoi(filepath.Base(path)); fd > 2 && strings.HasPrefix(target, "socket:") {
			if seen[target] {
				repeats++
			}
			seen[target] = true
		}
	}
	return repeats
}

// The server closes or resets a connection at the last moment: when the client has chosen
// it, or has the request's headers in its buffer.
func TestARequestThatNeverArrivedIsResent(t *testing.T) {
	overEachBase(t, func(t *testing.T, give func(*http.Transport) http.RoundTripper) {
		for _, ending := range []string{"a close", "a reset", "a close of TLS"} {
			for _, c := range []struct{ method, body string }{{"GET", ""}, {"POST", ""}, {"POST", "x"}} {
				for _, moment := range []string{"chosen", "buffered"} {
					var latest atomic.Pointer[net.Conn]
					s := newDropServer(t, func(s *httptest.Server) {
						s.Config.ConnState = func(conn net.Conn, _ http.ConnState) { latest.Store(&conn) }
						if ending == "a close of TLS" {
							s.StartTLS()
						} else {
							s.Start()
						}
					})
					tr := build(t, "idempotency", transport.Options{Base: give(s.base(t))})
					do(t.Context(), tr, http.MethodGet, s.URL, nil)
					closeIdle := sync.OnceFunc(func() {
						conn := *latest.Load()
						if ending == "a reset" {
							_ = conn.(*net.TCPConn).SetLinger(0)
						}
						conn.Close()
					})
					hooks := &httptrace.ClientTrace{WroteHeaders: closeIdle}
					if moment == "chosen" {
						hooks.GotConn = func(httptrace.GotConnInfo) { closeIdle() }
					}
					got := do(httptrace.WithClientTrace(t.Context(), hooks), tr, c.method, s.URL, strings.NewReader(c.body))
					want(t, fmt.Sprintf("error of %v after %s when %s", c, ending, moment), got.err, nil)
					want(t, "requests", s.served.Load(), 2)
				}
			}
		}
	})
}
