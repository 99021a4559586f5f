package transport_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client/transport"
)

// The tests in this file cover faults that people have reported in real clients.

func TestRetryAfter(t *testing.T) {
	const s, ms, giveUp = time.Second, time.Millisecond, -1
	const retry = "{retry: {attempts: 2, base: 100ms, cap: 3s, jitter: equal}}"
	for _, c := range []struct {
		name, layers string
		status       int
		value        string
		least, most  time.Duration
	}{
		{"a date is read", retry, 429, "Sat, 01 Jan 2000 00:00:04 GMT", 4 * s, 4*s + 100*ms},
		{"the cap does not undercut it", retry, 429, "10", 10 * s, 10*s + 100*ms},
		{"it outlasts the total timeout", "{timeout: 2s}, " + retry, 503, "86400", giveUp, 0},
		{"it just outlasts the total timeout", "{timeout: 2s}, " + retry, 503, "3", giveUp, 0},
		{"zero keeps the backoff", retry, 429, "0", 50 * ms, 100 * ms},
		{"a past date keeps the backoff", retry, 429, "Fri, 31 Dec 1999 00:00:00 GMT", 50 * ms, 100 * ms},
		{"a fraction", retry, 429, "0.5", 500 * ms, 600 * ms},
		{"negative", retry, 429, "-5", 50 * ms, 100 * ms},
		{"garbled", retry, 429, "soon", 50 * ms, 100 * ms},
		{"huge", retry, 429, "9999999999", giveUp, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr, base := scripted(t, c.layers, always(c.status, "Retry-After", c.value))
				want(t, "status", get(tr).status, c.status)
				if c.least == giveUp {
					want(t, "attempts", len(base.sent()), 1)
					want(t, "time taken", time.Since(base.start), 0)
					return
				}
				between(t, "wait", base.sent()[1].at, c.least, c.most)
			})
		})
	}
}

func TestRetryAfterBeyondTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "retry", always(503, "Retry-After", "5"))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		want(t, "status", do(ctx, tr, http.MethodGet, address, nil).status, 503)
		want(t, "time taken", time.Since(base.start), 0)
	})
}

func TestJitterSpreadsAfterTheHintAndNeverShortensIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "{retry: 2}", always(429, "Retry-After", "2"))
		together(200, func(int) { get(tr) })
		retries := base.sent()[200:]
		between(t, "first retry", retries[0].at, 2*time.Second, 2100*time.Millisecond)
		between(t, "middle retry", retries[100].at, 2350*time.Millisecond, 2650*time.Millisecond)
		between(t, "last retry", retries[199].at, 2900*time.Millisecond, 3*time.Second)
	})
}

func TestResetHeaderForms(t *testing.T) {
	for value, wait := range map[string]time.Duration{
		"5": 5 * time.Second, "946684807": 7 * time.Second, "946684700": 0, // the bubble starts at 946684800
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, base := scripted(t, "{retry: {attempts: 2, retry_after: {forms: [seconds, reset]}}}",
				always(429, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", value))
			get(tr)
			between(t, "wait for "+value, base.sent()[1].at, wait, wait+time.Second)
		})
	}
}

func TestBackoffStaysAtTheCapWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "{retry: 100}", always(503))
		get(tr)
		var waits []time.Duration
		for i, sent := 70, base.sent(); i < 100; i++ {
			waits = append(waits, sent[i].at-sent[i-1].at)
		}
		between(t, "shortest wait", slices.Min(waits), 1, time.Second)
		between(t, "longest wait", slices.Max(waits), 3*time.Second, 4*time.Second)
	})
}

func TestWriteIsResentOnlyWithOneStableKey(t *testing.T) {
	lost := func(int, *http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	post := func(tr http.RoundTripper, header ...string) outcome {
		return do(context.Background(), tr, http.MethodPost, address, strings.NewReader("x"), header...)
	}
	keys := func(base *script) (keys []string) {
		for _, s := range base.sent() {
			keys = append(keys, s.header.Get("Idempotency-Key"))
		}
		return slices.Compact(keys)
	}
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "retry", lost)
		want(t, "error is the base's", errors.Is(post(tr).err, io.ErrUnexpectedEOF), true)
		want(t, "attempts with no key", len(base.sent()), 1)

		tr, base = scripted(t, "retry", lost)
		post(tr, "Acme-Idempotency-Key", "mine")
		want(t, "attempts with a vendor's key", len(base.sent()), 4)

		tr, base = scripted(t, "idempotency, retry", lost)
		post(tr)
		post(tr)
		post(tr, "Idempotency-Key", "mine")
		want(t, "attempts with keys", len(base.sent()), 12)
		first := keys(base)
		if len(first) != 3 || first[0] == "" || first[2] != "mine" {
			t.Errorf("keys = %q, want one for each call", first)
		}

		tr, base = scripted(t, "idempotency, retry", lost)
		post(tr)
		want(t, "a second transport on the same seed has the same key", keys(base)[0] == first[0], false)
	})
}

func TestOneShotBody(t *testing.T) {
	for length, attempts := range map[int64]int{5: 2, 0: 1} {
		synctest.Test(t, func(t *testing.T) {
			tr, base := scripted(t, "{retry: 2}", always(500))
			req, _ := http.NewRequest(http.MethodPost, address, iotest.OneByteReader(strings.NewReader("hello")))
			req.ContentLength = length
			req.Header.Set("Idempotency-Key", "k")
			resp, err := tr.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			want(t, "attempts", len(base.sent()), attempts)
			for _, s := range base.sent() {
				want(t, "body", s.body, "hello")
			}
		})
	}
}

func TestPermanentErrorIsNotRetried(t *testing.T) {
	tr, base := scripted(t, "retry", always(401))
	want(t, "status", get(tr).status, 401)
	want(t, "attempts", len(base.sent()), 1)
}

func TestCancelReturnsAtOnce(t *testing.T) {
	for _, layers := range []string{"retry", "dedupe, retry"} {
		for _, answer := range []answerFunc{always(429, "Retry-After", "30"), after(time.Hour, always(200))} {
			synctest.Test(t, func(t *testing.T) {
				tr, base := scripted(t, layers, answer)
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				want(t, "cancelled", errors.Is(do(ctx, tr, http.MethodGet, address, nil).err, context.Canceled), true)
				want(t, "time taken", time.Since(base.start), time.Second)
				time.Sleep(time.Minute)
				want(t, "attempts", len(base.sent()), 1)
			})
		}
	}
}

func TestFailedResponsesAreDrainedAndTheLastIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var connections, requests atomic.Int32
		serve := func(conn net.Conn) {
			for in := bufio.NewReader(conn); ; {
				if _, err := http.ReadRequest(in); err != nil {
					return
				}
				body := strings.Repeat("x", 100*int(requests.Add(1)))
				fmt.Fprintf(conn, "HTTP/1.1 429 Too Many Requests\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
			}
		}
		base := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			connections.Add(1)
			near, far := net.Pipe()
			go serve(far)
			return near, nil
		}}
		defer base.CloseIdleConnections()
		got := get(build(t, "retry", transport.Options{Base: base}))
		want(t, "status", got.status, 429)
		want(t, "length of the last body", len(got.body), 400)
		want(t, "connections", connections.Load(), 1)
	})
}

// opened returns a transport whose breaker has opened and cooled down.
func opened(t *testing.T, then answerFunc) (*transport.Transport, *script) {
	tr, base := scripted(t, "breaker", func(n int, req *http.Request) (*http.Response, error) {
		if n <= 5 {
			return reply(503), nil
		}
		return then(n, req)
	})
	for range 5 {
		get(tr)
	}
	want(t, "rejected while open", errors.Is(get(tr).err, transport.ErrRejected), true)
	time.Sleep(2 * time.Second)
	return tr, base
}

func TestProbeSlotIsFreed(t *testing.T) {
	probes := map[string]func(*transport.Transport){
		"cancelled": func(tr *transport.Transport) {
			ctx, cancel := context.WithCancel(context.Background())
			time.AfterFunc(time.Millisecond, cancel)
			do(ctx, tr, http.MethodGet, address, nil)
		},
		"hanging": func(tr *transport.Transport) {
			go get(tr)
			time.Sleep(10 * time.Minute)
		},
		"panicking": func(tr *transport.Transport) {
			do(context.Background(), tr, http.MethodOptions, address, nil)
		},
	}
	for name, probe := range probes {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := opened(t, func(n int, req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodOptions {
					panic("in the base")
				}
				if n == 6 {
					return after(time.Hour, always(200))(n, req)
				}
				return reply(200), nil
			})
			probe(tr)
			time.Sleep(2 * time.Second)
			want(t, "status after a "+name+" probe", get(tr).status, 200)
		})
	}
}

func TestHalfOpenAdmitsOneProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := opened(t, after(500*time.Millisecond, always(200)))
		together(20, func(int) { get(tr) })
		want(t, "attempts", len(base.sent()), 6)
	})
}
