package live_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/scenarios/live"
)

func fetch(ctx context.Context, pool *countedPool, address string) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	resp, err := pool.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// countedPool is a Pool that counts its dials.
type countedPool struct {
	*live.Pool
	dials atomic.Int64
}

func newPool(t *testing.T, options live.PoolOptions) *countedPool {
	pool, dial := new(countedPool), options.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		pool.dials.Add(1)
		return dial(ctx, network, address)
	}
	pool.Pool = live.NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

func warm(t *testing.T, pool *countedPool, address string, n int) {
	u, _ := url.Parse(address)
	want(t, "warming", pool.Warm(t.Context(), u, n), nil)
}

func TestPoolNeverResends(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	pool := newPool(t, live.PoolOptions{})
	warm(t, pool, server.URL, 20)
	_, err := fetch(t.Context(), pool, server.URL)
	want(t, "error", err, nil)
	_, err = fetch(t.Context(), pool, server.URL+"/drop")
	want(t, "failed", err != nil, true)
	want(t, "requests", requests.Load(), 2)
	want(t, "asked for, written and answered", pool.Counts(), [3]int64{2, 2, 1})
	want(t, "dials", pool.dials.Load(), 20)
}

func TestPoolReusesConnectionsOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, strings.Repeat("x", 10_000))
	}))
	defer server.Close()
	pool := newPool(t, live.PoolOptions{AlwaysProbe: true, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig})
	warm(t, pool, server.URL, 1)
	for range 5 {
		body, err := fetch(t.Context(), pool, server.URL)
		want(t, "error", err, nil)
		want(t, "length", len(body), 10_000)
	}
	want(t, "dials", pool.dials.Load(), 1)
}

func TestPoolWithManyRequestsWaiting(t *testing.T) {
	const n = 300
	var arrived atomic.Int32
	all := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == n {
			close(all)
		}
		<-all
		_, _ = io.WriteString(w, r.URL.RawQuery)
	}))
	defer server.Close()
	pool := newPool(t, live.PoolOptions{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			body, err := fetch(t.Context(), pool, server.URL+"?"+strconv.Itoa(i))
			want(t, "error", err, nil)
			want(t, "body", body, strconv.Itoa(i))
		})
	}
	wg.Wait()
}

// piped returns a dialer whose connections answer each request with the given bytes.
func piped(response string, hangUp bool) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			for reader := bufio.NewReader(far); ; {
				if _, err := http.ReadRequest(reader); err != nil {
					return
				}
				if _, err := io.WriteString(far, response); err != nil || hangUp {
					return
				}
			}
		}()
		return near, nil
	}
}

func TestPoolReadsEveryKindOfResponse(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for name, c := range map[string]struct {
		response string
		hangUp   bool
		body     string // or "error"
		dials    int64  // for two requests
	}{
		"length":            {ok + "Content-Length: 2\r\n\r\nhi", false, "hi", 1},
		"chunked":           {ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", false, "hi", 1},
		"no content":        {"HTTP/1.1 204 No Content\r\n\r\n", false, "", 1},
		"early hints":       {"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "Content-Length: 2\r\n\r\nhi", false, "hi", 1},
		"a long header":     {ok + "A: " + strings.Repeat("a", 9000) + "\r\nContent-Length: 2\r\n\r\nhi", false, "hi", 1},
		"until closed":      {ok + "\r\nhi", true, "hi", 2},
		"connection: close": {ok + "Connection: close\r\nContent-Length: 2\r\n\r\nhi", false, "hi", 2},
		"closed while idle": {ok + "Content-Length: 2\r\n\r\nhi", true, "hi", 2},
		"surplus bytes":     {ok + "Content-Length: 2\r\n\r\nhi there", false, "hi", 2},
		"cut":               {ok + "Content-Length: 9\r\n\r\nhi", true, "error", 2},
		"garbage":           {"hello\r\n\r\n", false, "error", 2},
		"endless headers":   {ok + strings.Repeat("A: "+strings.Repeat("a", 1000)+"\r\n", 1100), false, "error", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool(t, live.PoolOptions{Dial: piped(c.response, c.hangUp)})
			for range 2 {
				body, err := fetch(t.Context(), pool, "http://provider.test")
				if err != nil {
					body = "error"
				}
				want(t, name+": body", body, c.body)
				time.Sleep(time.Second)
			}
			want(t, name+": dials", pool.dials.Load(), c.dials)
		})
	}
}

func TestPoolIsInterruptedByItsContext(t *testing.T) {
	for _, response := range []string{"", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhi"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := fetch(ctx, newPool(t, live.PoolOptions{Dial: piped(response, false)}), "http://provider.test")
			want(t, "error", err, context.DeadlineExceeded)
		})
	}
}

func TestPoolBoundsDialsAndOwnsUpToTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dialling atomic.Int32
		pool := newPool(t, live.PoolOptions{Dial: func(context.Context, string, string) (net.Conn, error) {
			want(t, "at most 4 dials at once", dialling.Add(1) <= 4, true)
			defer dialling.Add(-1)
			time.Sleep(time.Millisecond)
			return nil, errors.New("refused")
		}})
		var wg sync.WaitGroup
		for range 400 {
			wg.Go(func() { _, _ = fetch(t.Context(), pool, "http://provider.test") })
		}
		wg.Wait()
		wantProblem(t, pool.Problems(), "196 of 400 requests waited over 50ms")
	})
}

func TestPoolIgnoresProxySettings(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128")
	_, err := fetch(t.Context(), newPool(t, live.PoolOptions{Dial: func(_ context.Context, _, address string) (net.Conn, error) {
		return nil, errors.New("asked for " + address)
	}}), "http://provider.test")
	want(t, "error", err.Error(), "dial tcp: asked for provider.test:80")
}

// The body is larger than a socket's buffers, so both writes and reads come in parts.
func TestPoolCarriesALargeBodyBothWays(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	sent := strings.Repeat("0123456789abcdefg", 1<<19)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(sent))
	resp, err := newPool(t, live.PoolOptions{}).RoundTrip(req)
	want(t, "error", err, nil)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	want(t, "error", err, nil)
	want(t, "the same body", string(got) == sent, true)
}

func TestPoolReportsAResetAsPackageNetDoes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.(*net.TCPConn).SetLinger(0), conn.Close()
	}))
	defer server.Close()
	_, err := fetch(t.Context(), newPool(t, live.PoolOptions{}), server.URL)
	op, ok := errors.AsType[*net.OpError](err)
	want(t, "a failed read", ok && op.Op == "read" && errors.Is(err, syscall.ECONNRESET), true)
}
