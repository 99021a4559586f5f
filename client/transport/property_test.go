package transport_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/internal/luck"
)

// counted is a body that keeps a count of those that are open.
type counted struct {
	io.Reader
	open   *atomic.Int64
	closed atomic.Bool
}

func newCounted(text string, open *atomic.Int64) *counted {
	open.Add(1)
	return &counted{Reader: strings.NewReader(text), open: open}
}

func (c *counted) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return nil
}

// Under any stack, with callers that give up and a policy that changes, each caller
// gets the answer to its own question and every body is closed.
func TestRandomStacks(t *testing.T) {
	layers := []string{
		"{retry: {base: 50ms}}", "{timeout: 300ms}", "breaker", "cache", "dedupe", "{hedge: 100ms}",
		"idempotency", "{bulkhead: 3}", "{fallback: {recheck: 1s}}",
	}
	for seed := range uint64(150) {
		dice := luck.Of(seed)
		pick := func() string {
			var picked []string
			for range 1 + dice.IntN(5) {
				picked = append(picked, layers[dice.IntN(len(layers))])
			}
			return strings.Join(picked, ", ")
		}
		first, second := pick(), pick()
		synctest.Test(t, func(t *testing.T) {
			var open atomic.Int64
			tr := build(t, first, transport.Options{MaxBuffer: 100, Caller: oneCaller, Base: &script{answer: func(n int, req *http.Request) (*http.Response, error) {
				dice := luck.Of(seed, uint64(n))
				return after(time.Duration(dice.IntN(5))*100*time.Millisecond, func(int, *http.Request) (*http.Response, error) {
					if dice.IntN(8) == 0 {
						return nil, errors.New("connection reset")
					}
					text := req.URL.RawQuery + strings.Repeat(" ", dice.IntN(2)*200)
					return &http.Response{
						StatusCode: []int{200, 200, 503}[dice.IntN(3)], ContentLength: []int64{-1, int64(len(text))}[dice.IntN(2)],
						Body: newCounted(text, &open),
					}, nil
				})(n, req)
			}}})
			next := stack(t, second)
			time.AfterFunc(time.Second, func() { want(t, "swapping", tr.Swap(next), nil) })
			together(40, func(i int) {
				dice := luck.Of(seed, uint64(i), 1)
				time.Sleep(time.Duration(dice.IntN(20)) * 100 * time.Millisecond)
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(dice.IntN(12))*100*time.Millisecond)
				defer cancel()
				method, query, body := http.MethodGet, strconv.Itoa(dice.IntN(3)), io.Reader(nil)
				if dice.IntN(4) == 0 {
					method, body = http.MethodPost, newCounted("x", &open)
				}
				got := do(ctx, tr, method, "http://provider.test/?"+query, body)
				if got.err == nil && got.header.Get(transport.DegradedHeader) == "" {
					want(t, "answer under "+first+" then "+second, strings.TrimSpace(got.body), query)
				}
			})
			tr.Close()
			synctest.Wait()
			want(t, "bodies left open under "+first+" then "+second, open.Load(), 0)
		})
	}
}
