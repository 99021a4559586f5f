package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client/transport"
)

// paced is a body that gives parts of ten bytes, each after a pause, and heeds no context.
type paced struct {
	pauses []time.Duration
}

func (p *paced) Read(b []byte) (int, error) {
	if len(p.pauses) == 0 {
		return 0, io.EOF
	}
	time.Sleep(p.pauses[0])
	p.pauses = p.pauses[1:]
	return copy(b, "0123456789"), nil
}

func (*paced) Close() error { return nil }

func steady(parts int, pause time.Duration) *paced {
	p := new(paced)
	for range parts {
		p.pauses = append(p.pauses, pause)
	}
	return p
}

func stalling() *paced { return &paced{[]time.Duration{0, time.Minute}} }

func answerWith(status int, length int64, body func() *paced, header ...string) answerFunc {
	return func(int, *http.Request) (*http.Response, error) {
		resp := reply(status, header...)
		resp.ContentLength = length
		resp.Body = body()
		return resp, nil
	}
}

// inBubble runs a test in virtual time, and lets a base that heeds no context finish.
func inBubble(t *testing.T, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(24 * time.Hour)
		test(t)
	})
}

func TestAFeedStreamsWhateverItsType(t *testing.T) {
	for _, media := range []string{"application/json", "application/xml", "text/plain", "application/x-ndjson", ""} {
		inBubble(t, func(t *testing.T) {
			base := &script{answer: answerWith(200, -1, func() *paced { return steady(100, 900*time.Millisecond) }, "Content-Type", media)}
			start := time.Now()
			resp, err := named(t, "resilient", transport.Options{Base: base, Caller: oneCaller}).Client().Get(address)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			_, _ = io.ReadFull(resp.Body, make([]byte, 10))
			want(t, "time of the first event", time.Since(start), 900*time.Millisecond)
			rest, err := io.ReadAll(resp.Body)
			want(t, "error", err, nil)
			want(t, "length of the rest", len(rest), 990)
			want(t, "attempts", len(base.sent()), 1)
		})
	}
}

func TestAFeedWhoseHeadersComeJustInTimeStreams(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		feed := answerWith(200, -1, func() *paced { return steady(10, 100*time.Millisecond) })
		tr, _ := scripted(t, "{timeout: 500ms}, retry", after(490*time.Millisecond, feed))
		want(t, "length", len(get(tr).body), 100)
	})
}

func TestABodyThatStopsComingTimesOut(t *testing.T) {
	for _, layers := range []string{"{timeout: 500ms}", "dedupe, {timeout: 1m}, {retry: 1}, {timeout: 500ms}"} {
		for _, length := range []int64{-1, 20, 1 << 30} {
			inBubble(t, func(t *testing.T) {
				tr, base := scripted(t, layers, answerWith(200, length, stalling, "Content-Type", "text/plain"))
				want(t, fmt.Sprint("timed out with length ", length), errors.Is(get(tr).err, context.DeadlineExceeded), true)
				between(t, "time taken", time.Since(base.start), 500*time.Millisecond, 750*time.Millisecond)
			})
		}
	}
}

func TestASmallBodyThatStallsIsRetried(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		tr, _ := scripted(t, "retry, {timeout: 1s}", func(n int, req *http.Request) (*http.Response, error) {
			if n == 1 {
				return answerWith(200, 20, stalling)(n, req)
			}
			return reply(200), nil
		})
		want(t, "body", get(tr).body, "body")
	})
}

func TestEventStreamsAndMarkedRequestsMayBeSilent(t *testing.T) {
	for media, ctx := range map[string]context.Context{
		"Text/Event-Stream; charset=utf-8": context.Background(), "application/json": transport.AsStream(context.Background()),
	} {
		inBubble(t, func(t *testing.T) {
			tr, base := scripted(t, "cache, {timeout: 1s}", answerWith(200, 20, stalling, "Content-Type", media))
			for range 2 {
				want(t, "length of "+media, len(do(ctx, tr, http.MethodGet, address, nil).body), 20)
			}
			want(t, "attempts", len(base.sent()), 2)
		})
	}
}

func TestASteadyDownloadOutlastsTheAttemptTimeout(t *testing.T) {
	for _, layers := range []string{"{timeout: 1s}", "retry, {timeout: 1s}", "{timeout: 1s}, dedupe", "{timeout: 1s}, breaker"} {
		for _, length := range []int64{-1, 200, 1 << 30} {
			inBubble(t, func(t *testing.T) {
				tr, _ := scripted(t, layers, after(900*time.Millisecond, answerWith(200, length, func() *paced { return steady(20, 900*time.Millisecond) })))
				want(t, fmt.Sprint("bytes under ", layers, " with length ", length), len(get(tr).body), 200)
			})
		}
	}
}

func TestATotalTimeoutLimitsASmallBodyThatDribbles(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		tr, base := scripted(t, "{timeout: 3s}, retry, {timeout: 1s}", answerWith(200, 200, func() *paced { return steady(20, 900*time.Millisecond) }))
		want(t, "timed out", errors.Is(get(tr).err, context.DeadlineExceeded), true)
		want(t, "time taken", time.Since(base.start), 3*time.Second)
	})
}

func TestASlowReaderIsNotTimedOut(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		tr, _ := scripted(t, "{timeout: 1s}", answerWith(200, 1<<30, func() *paced { return steady(5, 0) }))
		resp, err := tr.Client().Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for range 5 {
			time.Sleep(time.Minute)
			_, err = io.ReadFull(resp.Body, make([]byte, 10))
			want(t, "error", err, nil)
		}
	})
}

func TestUploads(t *testing.T) {
	const s = time.Second
	plain := context.Background()
	for name, c := range map[string]struct {
		ctx          context.Context
		body         *paced
		answer, took time.Duration
		status       int
	}{
		"steady":                  {plain, steady(60, s/2), s / 2, 30*s + s/2, 200},
		"steady and not answered": {plain, steady(60, s/2), time.Hour, 31 * s, 0},
		"stalled":                 {plain, stalling(), 0, s, 0},
		"marked":                  {transport.AsStream(plain), stalling(), 0, time.Minute, 200},
		"marked and not answered": {transport.AsStream(plain), stalling(), time.Hour, 61 * s, 0},
	} {
		inBubble(t, func(t *testing.T) {
			tr := named(t, "resilient", transport.Options{Base: &script{answer: after(c.answer, always(200))}})
			start := time.Now()
			want(t, "status of an upload that is "+name, do(c.ctx, tr, http.MethodPut, address, c.body).status, c.status)
			want(t, "time taken by an upload that is "+name, time.Since(start), c.took)
		})
	}
}

func TestAResponseMayWaitForMoreOfItsRequest(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		tr := build(t, "{timeout: 1s}", transport.Options{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			out, in := io.Pipe()
			go func() {
				n, _ := io.Copy(io.Discard, req.Body)
				fmt.Fprint(in, n)
				in.Close()
			}()
			return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: out}, nil
		})})
		want(t, "body", do(t.Context(), tr, http.MethodPost, address, steady(20, 900*time.Millisecond)).body, "200")
	})
}

func cutShort(status int, length int64, header ...string) answerFunc {
	return func(int, *http.Request) (*http.Response, error) {
		resp := reply(status, header...)
		resp.ContentLength = length
		resp.Body = io.NopCloser(io.MultiReader(strings.NewReader("bo"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		return resp, nil
	}
}

func TestACutBodyKeepsItsStatusAndHint(t *testing.T) {
	for _, length := range []int64{-1, 9} {
		inBubble(t, func(t *testing.T) {
			for _, answer := range []answerFunc{cutShort(429, length, "Retry-After", "30"), answerWith(429, length, stalling, "Retry-After", "30")} {
				tr, base := scripted(t, "{retry: 2}, {timeout: 1s}", answer)
				got := get(tr)
				want(t, "status", got.status, 429)
				want(t, "the body fails", got.err != nil, true)
				between(t, "wait", base.sent()[1].at, 30*time.Second, 32*time.Second)
			}
			for method, status := range map[string]int{http.MethodGet: 401, http.MethodPost: 201} {
				tr, base := scripted(t, "fallback, retry", cutShort(status, length))
				got := do(t.Context(), tr, method, address, nil)
				want(t, "status", got.status, status)
				want(t, "what came of the body", got.body, "bo")
				want(t, "error", got.err, io.ErrUnexpectedEOF)
				want(t, "attempts", len(base.sent()), 1)
			}
		})
	}
}

func TestATotalTimeoutCoversRedirects(t *testing.T) {
	for layers, took := range map[string]time.Duration{
		"{timeout: 500ms}": 500 * time.Millisecond, "cache, {timeout: 500ms}, retry, {timeout: 450ms}": 500 * time.Millisecond,
		"retry, {timeout: 500ms}": 1200 * time.Millisecond, "{timeout: 2s}, retry, {timeout: 500ms}": 1200 * time.Millisecond,
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, base := scripted(t, layers, after(200*time.Millisecond, func(n int, _ *http.Request) (*http.Response, error) {
				if n < 6 {
					return reply(302, "Location", fmt.Sprint("/", n)), nil
				}
				return reply(200), nil
			}))
			_, err := tr.Client().Get(address)
			want(t, "timed out under "+layers, errors.Is(err, context.DeadlineExceeded), took < time.Second)
			want(t, "time taken under "+layers, time.Since(base.start), took)
		})
	}
}

// quiet is a body that sends nothing, and notes a Close during a Read.
type quiet struct {
	ctx                    context.Context
	reading, closed, clash atomic.Bool
}

func (q *quiet) Read([]byte) (int, error) {
	q.reading.Store(true)
	defer q.reading.Store(false)
	<-q.ctx.Done()
	time.Sleep(time.Millisecond)
	return 0, q.ctx.Err()
}

func (q *quiet) Close() error {
	q.closed.Store(true)
	q.clash.Store(q.reading.Load())
	return nil
}

func TestABodyIsNotClosedDuringARead(t *testing.T) {
	for name, c := range map[string]struct {
		media  string
		length int64
	}{"an event stream": {"text/event-stream", -1}, "a feed": {"application/json", -1}, "a small body that times out": {"text/plain", 10}} {
		synctest.Test(t, func(t *testing.T) {
			body := new(quiet)
			tr, _ := scripted(t, "{timeout: 1s}", func(_ int, req *http.Request) (*http.Response, error) {
				resp := reply(200, "Content-Type", c.media)
				body.ctx = req.Context()
				resp.ContentLength, resp.Body = c.length, body
				return resp, nil
			})
			if resp, err := tr.Client().Get(address); err == nil {
				synctest.Wait()
				resp.Body.Close()
			}
			time.Sleep(2 * time.Millisecond)
			want(t, name+" is closed", body.closed.Load(), true)
			want(t, name+" was closed during a read", body.clash.Load(), false)
		})
	}
}

func TestAStreamIsClosedThoughAReadIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, writer := io.Pipe()
		tr, _ := scripted(t, "retry", func(int, *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: body}, nil
		})
		resp, err := tr.Client().Get(address)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		time.Sleep(time.Second)
		_, err = writer.Write([]byte("late"))
		want(t, "error of the body's writer", err, io.ErrClosedPipe)
	})
}
