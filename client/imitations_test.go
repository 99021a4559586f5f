package client

import (
	"math"
	"slices"
	"testing"
	"time"
)

// waitsOf returns, for each retry, the sorted waits before it over many lone calls.
func waitsOf(t *testing.T, stack string, reply answer) (waits [][]float64) {
	for luck := range uint64(300) {
		r := newRig(t, stack, reply)
		r.submit(0, Call{Luck: luck})
		r.run()
		for n := range len(r.sent) - 1 {
			if n == len(waits) {
				waits = append(waits, nil)
			}
			waits[n] = append(waits[n], (r.sent[n+1] - r.sent[n]).Seconds())
		}
	}
	for _, w := range waits {
		slices.Sort(w)
	}
	return waits
}

func TestWaitsFillTheirDocumentedRanges(t *testing.T) {
	type ranges [][2]float64
	mode := func(name string) string {
		return "[retry: {attempts: 2, base: 4s, jitter: equal, retry_after: " + name + "}]"
	}
	for _, c := range []struct {
		stack string
		reply answer
		want  ranges
	}{
		{"aws-sdk", status(503), ranges{{0, 0.05}, {0, 0.1}}},
		{"aws-sdk", hinted(429, "9"), ranges{{0, 1}, {0, 2}}},
		{"grpc", status(503), ranges{{0.08, 0.12}, {0.16, 0.24}, {0.32, 0.48}}},
		{"envoy", status(503), ranges{{0, 0.025}}},
		{"envoy", status(429), nil},
		{"dotnet", hinted(429, "3"), ranges{{3, 3}, {3, 3}, {3, 3}}},
		{"openai", status(500), ranges{{0.375, 0.5}, {0.75, 1}}},
		{"openai", hinted(429, "121"), nil},
		{"stripe", status(500), ranges{{0.5, 0.5}, {0.5, 1}}},
		{"stripe", status(429), nil},
		{"urllib3", status(503), nil},
		{"urllib3", hinted(503, "2"), ranges{{2, 2}, {2, 2}, {2, 2}}},
		{mode("respect"), hinted(429, "3"), ranges{{3, 5}}},
		{mode("at-least"), hinted(429, "3"), ranges{{3, 4}}},
		{mode("add"), hinted(429, "3"), ranges{{5, 7}}},
		{mode("jittered"), hinted(429, "3"), ranges{{1.5, 3}}},
	} {
		waits := waitsOf(t, c.stack, c.reply)
		if len(waits) != len(c.want) {
			t.Errorf("%s on %v: %d retries, want %d", c.stack, c.reply.Reply, len(waits), len(c.want))
			continue
		}
		for n, want := range c.want {
			least, most, gap := waits[n][0], slices.Max(waits[n]), 0.05*(want[1]-want[0])
			if least < want[0] || least > want[0]+gap || most > want[1] || most < want[1]-gap {
				t.Errorf("%s on %v: retry %d waits %v to %v, want %v", c.stack, c.reply.Reply, n+1, least, most, want)
			}
		}
	}
}

func TestPollyJitterHasTheMediansOfItsFormula(t *testing.T) {
	waits := waitsOf(t, "dotnet", status(503))
	for n, want := range []float64{1.8, 2.3, 4.0} {
		if got := waits[n][len(waits[n])/2]; math.Abs(got/want-1) > 0.12 {
			t.Errorf("retry %d: median %.2f s, want %v s", n+1, got, want)
		}
	}
}

func TestBudgetsRunOut(t *testing.T) {
	for _, c := range []struct {
		stack string
		reply answer
		extra int // attempts beyond the first, over 200 calls made one after another
	}{
		{"aws-sdk", status(503), 500 / 14},
		{"aws-sdk", status(429), 500 / 5},
		{"grpc", status(503), 3}, // the fifth failure takes the counter to half
		{"[retry: {budget: {rule: successes, burst: 10}}]", status(503), 9},
		{"[hedge: {after: 1ms, budget: 25%}]", slow(time.Second), 10 + 199/4},
	} {
		r := newRig(t, c.stack, c.reply)
		for i := range 200 {
			r.submit(time.Duration(i)*time.Minute, Call{Luck: uint64(i), Share: "key"})
		}
		r.run()
		if extra := len(r.sent) - 200; extra != c.extra {
			t.Errorf("%s on %v: %d further attempts, want %d", c.stack, c.reply.Reply, extra, c.extra)
		}
	}
}

func TestWhichImitationsRetryACutBody(t *testing.T) {
	for _, n := range imitations {
		r := newRig(t, n.name, cutSuccess, status(200))
		r.submit(0, Call{})
		r.run()
		if retried, want := len(r.sent) > 1, n.name == "urllib3" || n.name == "openai"; retried != want {
			t.Errorf("%s: retried is %t", n.name, retried)
		}
	}
}

func TestImitationsLimitTheirConnections(t *testing.T) {
	const calls = 3000
	for _, c := range []struct {
		name         string
		atOnce, ever int
		connect      time.Duration
	}{
		{"aws-sdk", 2048, calls, 30 * time.Second},
		{"grpc", calls, calls, 20 * time.Second},
		{"envoy", 1024, 2048, 5 * time.Second},
		{"dotnet", 1000, 1000, 0},
		{"go-retryablehttp", calls, calls, 30 * time.Second},
		{"openai", 1000, calls, 5 * time.Second},
	} {
		r := newRig(t, c.name, slow(time.Second))
		for range calls {
			r.submit(0, Call{})
		}
		r.run()
		atOnce, _ := slices.BinarySearch(r.sent, 1)
		if atOnce != c.atOnce || len(r.sent) != c.ever || r.attempts[0].Connect != c.connect {
			t.Errorf("%d attempts at once and %d in all, connecting within %v; want %+v", atOnce, len(r.sent), r.attempts[0].Connect, c)
		}
	}
}

func TestDotnetSleepsIntoItsTotalTimeout(t *testing.T) {
	r := newRig(t, "dotnet", hinted(429, "100"))
	r.submit(0, Call{})
	r.run()
	r.expect(t, "0s", "timed out at 30s")
}

func TestDotnetsBreakerDoesNotSeeACutBody(t *testing.T) {
	r := newRig(t, "dotnet", cutSuccess)
	for range 200 {
		r.submit(0, Call{})
	}
	r.submit(time.Second, Call{})
	r.run()
	if len(r.sent) != 201 {
		t.Errorf("%d of 201 calls went", len(r.sent))
	}
}
