package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

func TestSharingIsByExactURLAndCredentials(t *testing.T) {
	const base = "http://provider.test/?email=a@example.com&id=x"
	for _, c := range []struct {
		name, method, url string
		header            []string
		attempts          int
	}{
		{"equal", "GET", base, nil, 1},
		{"a named parameter", "GET", "http://provider.test/?email=+A%40Example.com&id=x", nil, 1},
		{"a trace", "GET", base, []string{"Traceparent", "00-1"}, 1},
		{"a credential named like a trace", "GET", base, []string{"X-Request-Identity", "bob"}, 2},
		{"a tracing vendor's API key", "GET", base, []string{"X-Datadog-Api-Key", "bob"}, 2},
		{"another parameter", "GET", "http://provider.test/?email=a@example.com&id=X", nil, 2},
		{"another host", "GET", "http://other.test/?email=a@example.com&id=x", nil, 2},
		{"a user", "GET", "http://u:p@provider.test/?email=a@example.com&id=x", nil, 2},
		{"a token", "GET", base, []string{"Authorization", "Bearer b"}, 2},
		{"an unusual credential", "GET", base, []string{"X-Acme-Token", "b"}, 2},
		{"baggage", "GET", base, []string{"Baggage", "user=bob"}, 2},
		{"HEAD", "HEAD", base, nil, 2},
	} {
		for _, layer := range []string{"cache", "dedupe"} {
			synctest.Test(t, func(t *testing.T) {
				tr, script := scripted(t, "{"+layer+": {normalise: [email]}}", after(time.Second, always(200)))
				together(2, func(i int) {
					if i == 0 {
						got := do(t.Context(), tr, http.MethodGet, base, nil)
						want(t, "body", got.body, "body")
						got.header.Set("Changed", "by the first caller")
						return
					}
					time.Sleep(map[string]time.Duration{"cache": 2 * time.Second, "dedupe": 1}[layer])
					want(t, "header", do(t.Context(), tr, c.method, c.url, nil, c.header...).header.Get("Changed"), "")
				})
				want(t, layer+" attempts for "+c.name, len(script.sent()), c.attempts)
			})
		}
	}
}

func TestOnlyReadsAreSharedOrHedged(t *testing.T) {
	for method, attempts := range map[string]int{"GET": 2, "HEAD": 2, "POST": 4, "PUT": 4, "DELETE": 4, "OPTIONS": 4} {
		synctest.Test(t, func(t *testing.T) {
			tr, base := scripted(t, "cache, dedupe, {hedge: 100ms}", after(time.Second, always(200)))
			for range 2 {
				together(2, func(int) { do(t.Context(), tr, method, address, nil) })
			}
			want(t, method+" attempts", len(base.sent()), attempts)
		})
	}
}

func TestSomeAnswersAreNotCached(t *testing.T) {
	for name, answer := range map[string]answerFunc{
		"a failure": always(503), "a cookie": always(200, "Set-Cookie", "a=b"),
		"no-store": always(200, "Cache-Control", "no-store"), "unknown": always(200, "Result", "unknown"),
	} {
		base := &script{answer: answer}
		tr := build(t, "cache", transport.Options{Base: base, Caller: oneCaller, Unknown: func(h http.Header, _ []byte) bool { return h.Get("Result") != "" }})
		get(tr)
		get(tr)
		want(t, "attempts for "+name, len(base.sent()), 2)
	}
}

func TestSharedWorkOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "dedupe", after(time.Second, always(200)))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		go do(ctx, tr, http.MethodGet, address, nil)
		synctest.Wait()
		want(t, "body", get(tr).body, "body")
		want(t, "attempts", len(base.sent()), 1)
	})
}

func TestFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "{fallback: {status: 203, content_type: text/plain, body: maybe, recheck: {after: 1s, attempts: 1}}}", always(503))
		got := get(tr)
		want(t, "body", got.body, "maybe")
		want(t, "status", got.status, 203)
		want(t, "type", got.header.Get("Content-Type"), "text/plain")
		want(t, "mark", got.header.Get(transport.DegradedHeader), "fallback")
		want(t, "status of a failed DELETE", do(t.Context(), tr, http.MethodDelete, address, nil).status, 503)
		time.Sleep(time.Minute)
		want(t, "attempts with the re-check", len(base.sent()), 3)
	})
}

func TestSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "{retry: 3}", always(503))
		go get(tr)
		synctest.Wait()
		want(t, "error", tr.Swap(client.Strategy{Name: "none"}), nil)
		want(t, "a bad strategy is refused", tr.Swap(client.Strategy{Name: "nonsense"}) != nil, true)
		get(tr)
		want(t, "attempts so far", len(base.sent()), 2)
		time.Sleep(time.Minute)
		want(t, "attempts once the older call has ended", len(base.sent()), 4)
	})
}

func TestZeroValuesAreRefused(t *testing.T) {
	var zero transport.Transport
	none := client.Strategy{Name: "none"}
	want(t, "a call names New", strings.Contains(fmt.Sprint(get(&zero).err), "transport.New"), true)
	want(t, "Swap names New", strings.Contains(fmt.Sprint(zero.Swap(none)), "transport.New"), true)
	want(t, "error of Close", zero.Close(), nil)
	_, err := transport.New(none, transport.Options{Base: (*http.Transport)(nil)})
	want(t, "a nil base is named", strings.Contains(fmt.Sprint(err), "Options.Base"), true)
}

func TestCloseEndsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "retry", after(time.Hour, always(200)))
		time.AfterFunc(time.Second, func() { tr.Close() })
		for range 2 {
			want(t, "closed", errors.Is(get(tr).err, transport.ErrClosed), true)
		}
	})
}

func TestHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		story := make(chan string, 10)
		var tr *transport.Transport
		tr = build(t, "{retry: {attempts: 2, jitter: none}}, {timeout: 1s}", transport.Options{
			Base: &script{answer: after(time.Hour, always(200))},
			OnAttempt: func(a transport.Attempt) {
				want(t, "took", a.Took, time.Second)
				story <- a.Reply.String()
			},
			OnEvent: func(client.Event) { want(t, "error", tr.Swap(client.Strategy{Name: "none"}), nil) },
		})
		var failure *transport.Error
		if err := get(tr).err; !errors.As(err, &failure) || !failure.Timeout() || failure.Attempts != 2 {
			t.Errorf("error = %#v, want a timeout after 2 attempts", err)
		}
		want(t, "story", <-story+", "+<-story, "timed out, timed out")
	})
}

// feed is an endless body that counts what is read from it.
type feed struct {
	ctx    context.Context
	pause  time.Duration
	read   atomic.Int64
	closed atomic.Bool
}

func (f *feed) Read(p []byte) (int, error) {
	select {
	case <-time.After(f.pause):
	case <-f.ctx.Done():
		return 0, f.ctx.Err()
	}
	for i := range p {
		p[i] = byte(f.read.Add(1))
	}
	return len(p), nil
}

func (f *feed) Close() error {
	f.closed.Store(true)
	return nil
}

func TestLargeAndSlowBodiesAreStreamed(t *testing.T) {
	for _, c := range []struct {
		length int64
		pause  time.Duration
	}{{1 << 40, 0}, {-1, 0}, {-1, 900 * time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			var feeds []*feed
			tr := build(t, "cache, retry, {timeout: 1s}", transport.Options{MaxBuffer: 10_000, Base: &script{
				answer: func(n int, req *http.Request) (*http.Response, error) {
					feeds = append(feeds, &feed{ctx: req.Context(), pause: c.pause})
					return &http.Response{StatusCode: map[int]int{1: 503, 2: 200}[n], ContentLength: c.length, Body: feeds[n-1]}, nil
				}}})
			ctx, cancel := context.WithCancel(t.Context())
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
			resp, err := tr.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			want(t, "the failed response is closed", feeds[0].closed.Load(), true)
			want(t, "little is buffered", feeds[1].read.Load() < 20_000, true)
			content := make([]byte, 50_000)
			_, err = io.ReadFull(resp.Body, content)
			want(t, "error", err, nil)
			for i, b := range content {
				if b != byte(i+1) {
					t.Fatalf("byte %d is out of order", i)
				}
			}
			cancel()
			synctest.Wait()
			want(t, "the caller's cancel reaches the stream", feeds[1].ctx.Err(), context.Canceled)
			resp.Body.Close()
			want(t, "closed", feeds[1].closed.Load(), true)
		})
	}
}

func TestCutBodyIsRetried(t *testing.T) {
	for _, length := range []int64{-1, 9} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := scripted(t, "retry", func(n int, _ *http.Request) (*http.Response, error) {
				resp := reply(200)
				if n == 1 {
					resp.ContentLength = length
					resp.Body = io.NopCloser(io.MultiReader(strings.NewReader("bo"), iotest.ErrReader(io.ErrUnexpectedEOF)))
				}
				return resp, nil
			})
			want(t, "body", get(tr).body, "body")
		})
	}
}

func TestBodyLongerThanDeclaredIsWhole(t *testing.T) {
	tr, _ := scripted(t, "retry", func(int, *http.Request) (*http.Response, error) {
		resp := reply(200)
		resp.ContentLength = 1
		return resp, nil
	})
	want(t, "body", get(tr).body, "body")
}

func TestClientTimeoutDoesNotReachSharedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "dedupe", func(_ int, req *http.Request) (*http.Response, error) {
			select {
			case <-req.Cancel: //nolint:staticcheck // as http.Transport does
				return nil, errors.New("cancelled")
			case <-time.After(time.Second):
				return reply(200), nil
			}
		})
		go func() {
			_, err := (&http.Client{Transport: tr, Timeout: time.Millisecond}).Get(address)
			want(t, "the first caller timed out", errors.Is(err, context.DeadlineExceeded), true)
		}()
		synctest.Wait()
		want(t, "status", get(tr).status, 200)
	})
}

func TestRequestBodyIsClosedThoughNothingIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "breaker", always(503))
		for range 5 {
			get(tr)
		}
		body := new(feed)
		want(t, "rejected", errors.Is(do(t.Context(), tr, http.MethodPost, address, body).err, transport.ErrRejected), true)
		want(t, "closed", body.closed.Load(), true)
	})
}

func TestFailuresOfARealBase(t *testing.T) {
	failure := func(layers, url string, base *http.Transport, header ...string) client.Failure {
		defer base.CloseIdleConnections() // which ends a dial in progress
		return failureOf(do(t.Context(), build(t, layers, transport.Options{Base: base}), http.MethodPost, url, nil, header...).err)
	}
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	want(t, "an unknown certificate", failure("retry", secure.URL, new(http.Transport)), client.Permanent)
	want(t, "a bad header", failure("retry", secure.URL, new(http.Transport), "A", "\n"), client.Permanent)
	want(t, "a refusal", failure("{retry: 1}", address, &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("refused") },
	}), client.ConnectFailed)
	want(t, "a connect timeout", failure("{timeout: {connect: 1ms}}", address, &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	}), client.ConnectFailed)
}
