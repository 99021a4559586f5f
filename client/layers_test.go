package client

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestStories(t *testing.T) {
	const s = time.Second
	type script = []answer
	type times = []time.Duration
	ok, down, lost, hang := status(200), status(503), answer{Reply: Reply{Failure: Broken}}, slow(time.Hour)
	read, write := Call{Share: "a"}, Call{Write: true}
	put := Call{Write: true, Keyed: true, Idempotent: true}
	inMillis := headed(429, "Retry-After-Ms", "250")
	for _, c := range []struct {
		name, stack   string
		call          Call
		arrivals      times
		script        script
		sent, endings string
	}{
		{"none", "none", read, nil, script{down}, "0s", "503 at 0s"},
		{"naive", "naive", write, nil, script{hinted(404, "5")}, "0s 0s 0s 0s", "404 at 0s"},
		{"last response is seen", "backoff", read, nil, script{status(429)}, "0s 1s 3s 7s", "429 at 7s"},
		{"date", "backoff", read, nil, script{hinted(429, "Sat, 02 Jan 2027 09:05:04 GMT"), ok}, "0s 4s", "200 at 4s"},
		{"cap spares the hint", "backoff", read, nil, script{hinted(429, "10"), ok}, "0s 10s", "200 at 10s"},
		{"hint outlasts the timeout", "[timeout: 2s, retry]", read, nil, script{hinted(503, "30")}, "0s", "503 at 0s"},
		{"hint outlasts the caller", "backoff", Call{Deadline: 2 * s}, nil, script{hinted(503, "30")}, "0s", "503 at 0s"},
		{"odd hints", "backoff", read, nil, script{hinted(429, "0"), hinted(429, "-5"), hinted(429, "soon"), ok}, "0s 1s 3s 7s", "200 at 7s"},
		{"huge hint", "backoff", read, nil, script{hinted(429, "9999999999")}, "0s", "429 at 0s"},
		{"permanent", "backoff", read, nil, script{status(401)}, "0s", "401 at 0s"},
		{"unkeyed write", "backoff", write, nil, script{down, lost}, "0s 1s", "connection broke at 1s"},
		{"keyed write", "[idempotency, retry: {jitter: none}]", write, nil, script{lost, status(409), ok}, "0s 1s 3s", "200 at 3s"},
		{"key inside the retry", "[retry, idempotency]", write, nil, script{lost}, "0s", "connection broke at 0s"},
		{"cut body", "backoff", read, nil, script{cutSuccess, ok}, "0s 1s", "200 at 1s"},
		{"all but a cut body", "[retry: {jitter: none, except: [cut]}]", read, nil, script{lost, cutSuccess}, "0s 1s", "connection broke at 1s"},
		{"only a cut body", "[retry: {jitter: none, on: [cut]}]", read, nil, script{cutSuccess, lost}, "0s 1s", "connection broke at 1s"},
		{"cut error by its status", "backoff", read, nil, script{cut(hinted(429, "5")), cut(status(401))}, "0s 5s", "401 at 5s"},
		{"cut error as broken", "[retry: {jitter: none, cut_errors: broken}]", read, nil, script{cut(hinted(401, "5")), ok}, "0s 1s", "200 at 1s"},
		{"cut error as final", "[retry: {jitter: none, cut_errors: give-up}]", read, nil, script{cutSuccess, cut(down)}, "0s 1s", "503 at 1s"},
		{"PUT is idempotent", "[retry: {jitter: none, writes: idempotent}]", put, nil, script{lost, ok}, "0s 1s", "200 at 1s"},
		{"a keyed POST is not", "[retry: {jitter: none, writes: idempotent}]", Call{Write: true, Keyed: true}, nil, script{refused, lost}, "0s 1s", "connection broke at 1s"},
		{"unsent holds for PUT", "[retry: {jitter: none, writes: unsent}]", put, nil, script{refused, lost}, "0s 1s", "connection broke at 1s"},
		{"overrun", "[timeout: 2s, retry: {overrun: true}]", read, nil, script{hinted(503, "30")}, "0s", "timed out at 2s"},
		{"milliseconds that are read", "[retry: {base: 0s, on: [retry-after]}]", read, nil, script{inMillis, ok}, "0s 250ms", "200 at 250ms"},
		{"milliseconds that are not", "[retry: {on: [retry-after], retry_after: {forms: [seconds]}}]", read, nil, script{inMillis}, "0s", "429 at 0s"},
		{"reserve", "[retry: {base: 0s, budget: {ratio: 0, burst: 2, reserve: 1/s}}]", read, times{0, 0, s}, script{down}, "0s 0s 0s 1s 1s", "503 at 0s, 503 at 0s, 503 at 1s"},
		{"bulkhead's longest wait", "[bulkhead: {limit: 1, queue: 1, max_wait: 1s}]", read, times{0, 0}, script{slow(2 * s)}, "0s", "rejected by bulkhead at 1s, 200 at 2s"},
		{"body used up", "backoff", Call{OneShot: true}, nil, script{down}, "0s", "503 at 0s"},
		{"attempt timeout", "backoff", read, nil, script{hang, ok}, "0s 2s", "200 at 2s"},
		{"linear", "[retry: {backoff: linear, jitter: none}]", read, nil, script{down}, "0s 1s 3s 6s", "503 at 6s"},
		{"listed waits", "[retry: {waits: [0s, 2s], jitter: none, on: [409]}]", read, nil, script{status(409)}, "0s 0s 2s 4s", "409 at 4s"},
		{"nested", "[retry: {attempts: 2, jitter: none}, retry: {attempts: 2, base: 0s}]", read, nil, script{down}, "0s 0s 1s 1s", "503 at 1s"},
		{"budget", "[retry: {base: 0s, budget: {burst: 2}}]", read, times{0, s, 2 * s}, script{down}, "0s 0s 1s 1s 2s", "503 at 0s, 503 at 1s, 503 at 2s"},
		{"refusal ends the call", "[retry: {jitter: none}, breaker: 1]", read, nil, script{down}, "0s", "rejected by breaker at 1s"},
		{"no spinning", "[retry: {attempts: unlimited, base: 0s, on: [5xx, rejected]}, breaker: 1]", read, nil, script{down, ok}, "0s 2s", "200 at 2s"},
		{"one probe", "[breaker: 1]", read, times{0, 3 * s, 3 * s}, script{down, slow(s)}, "0s 3s", "503 at 0s, rejected by breaker at 3s, 200 at 4s"},
		{"hung probe", "[breaker: 1]", read, times{0, 3 * s, 14 * s}, script{down, hang, ok}, "0s 3s 14s", "503 at 0s, 200 at 14s, 200 at 1h0m3s"},
		{"cancelled probe", "[timeout: 1s, breaker: 1]", read, times{0, 3 * s, 5 * s}, script{down, hang, ok}, "0s 3s 5s", "503 at 0s, timed out at 4s, 200 at 5s"},
		{"429 not counted", "[breaker: {failures: 1, count_429: false}]", read, times{0, s}, script{status(429)}, "0s 1s", "429 at 0s, 429 at 1s"},
		{"share", "[breaker: {share: 50%, min_calls: 2}]", read, times{0, s, 2 * s}, script{ok, down}, "0s 1s", "200 at 0s, 503 at 1s, rejected by breaker at 2s"},
		{"bulkhead", "[bulkhead: {limit: 1, queue: 1}]", read, times{0, 0, 0}, script{slow(s)}, "0s 1s", "rejected by bulkhead at 0s, 200 at 1s, 200 at 2s"},
		{"rate limit", "[rate_limit: {rate: 1/s, max_wait: 1s}]", read, times{0, 0, 0}, script{slow(ms)}, "0s 1s", "rejected by rate_limit at 0s, 200 at 1ms, 200 at 1.001s"},
		{"follow", "[rate_limit: {follow: true}]", read, times{0, s}, script{headed(200, "RateLimit", "a;r=0;t=5"), ok}, "0s 5s", "200 at 0s, 200 at 5s"},
		{"hedge", "[hedge: 1s]", read, nil, script{hang, ok}, "0s 1s", "200 at 1s"},
		{"no hedge for writes", "[hedge: 1s]", write, nil, script{slow(2 * s)}, "0s", "200 at 2s"},
		{"cache", "[cache: 2s]", read, times{0, s, 2 * s, 3 * s}, script{down, ok, down}, "0s 1s 3s", "503 at 0s, 200 at 1s, 200 at 2s, 503 at 3s"},
		{"unknown is not cached", "[cache]", read, times{0, s}, script{{Reply: Reply{Status: 200, Unknown: true}}}, "0s 1s", "200 at 0s, 200 at 1s"},
		{"stale", "[cache: {ttl: 1s, stale: 5s}]", read, times{0, 2 * s}, script{ok, down}, "0s 2s", "200 at 0s, degraded answer from cache at 2s"},
		{"shared work outlives its starter", "[timeout: 2s, dedupe]", read, times{0, s}, script{slow(2500 * ms)}, "0s", "timed out at 2s, 200 at 2.5s"},
		{"private is not shared", "[dedupe]", read, times{0, 0}, script{{Reply{Status: 200, Private: true}, s}}, "0s 1s", "200 at 1s, 200 at 2s"},
		{"fallback", "[fallback]", read, nil, script{down}, "0s", "degraded answer from fallback at 0s"},
		{"a waiter's state does not reach the next layer", "[rate_limit: 1/s, fallback]", read, times{0, 0}, script{down}, "0s 1s", "degraded answer from fallback at 0s, degraded answer from fallback at 1s"},
		{"reused state starts at zero", "[retry: {attempts: 2, jitter: none}]", read, times{0, 5 * s}, script{down}, "0s 1s 5s 6s", "503 at 1s, 503 at 6s"},
		{"no fallback for writes", "[fallback]", write, nil, script{down}, "0s", "503 at 0s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.stack, c.script...)
			if c.arrivals == nil {
				c.arrivals = times{0}
			}
			for _, at := range c.arrivals {
				r.submit(at, c.call)
			}
			r.run()
			r.expect(t, c.sent, c.endings)
		})
	}
}

func TestAbortDuringBackoff(t *testing.T) {
	r := newRig(t, "backoff", status(503))
	c := r.submit(0, Call{})
	r.at(5*ms, func() { r.e.Abort(r.now, c) })
	r.run()
	r.expect(t, "0s", "aborted at 5ms")
}

// Over thousands of failures, waits keep their bounds and their spread at the cap.
func TestJitterRanges(t *testing.T) {
	for _, c := range []struct {
		jitter, hint string
		least, most  float64
	}{
		{"full", "", 0, 4}, {"full", "2", 2, 6}, {"equal", "", 2, 4}, {"proportional", "", 3.2, 4.8},
		{"downward", "", 3.2, 4}, {"additive", "", 4, 5}, {"decorrelated", "", 1, 4}, {"none", "", 4, 4},
	} {
		r := newRig(t, "[retry: {attempts: 3000, jitter: "+c.jitter+"}]", hinted(429, c.hint))
		r.submit(0, Call{})
		r.run()
		var waits []float64
		for i := 4; i < len(r.sent); i++ {
			waits = append(waits, (r.sent[i] - r.sent[i-1]).Seconds())
		}
		if lo, hi := slices.Min(waits), slices.Max(waits); lo < c.least || lo > c.least+0.2 || hi > c.most || hi < c.most-0.2 {
			t.Errorf("%+v: waits from %v to %v", c, lo, hi)
		}
	}
}

func TestKeyIsStable(t *testing.T) {
	r := newRig(t, "stripe", status(500))
	r.submit(0, Call{Write: true, Luck: 1})
	r.submit(time.Hour, Call{Write: true, Luck: 2})
	r.run()
	if a := r.attempts; a[0].Key == 0 || a[0].Key != a[2].Key || a[0].Key == a[3].Key {
		t.Errorf("attempts %+v", a)
	}
}

func TestThrottleShedsAnOutage(t *testing.T) {
	for code, want := range map[int][2]int{200: {1000, 1000}, 503: {20, 40}} {
		r := newRig(t, "[throttle]", status(code))
		for i := range 1000 {
			r.submit(time.Duration(i)*ms, Call{Luck: uint64(i)})
		}
		if r.run(); len(r.sent) < want[0] || len(r.sent) > want[1] {
			t.Errorf("status %d: %d attempts, want within %v", code, len(r.sent), want)
		}
	}
}

func TestThrottleSurvivesAnEarlyFailure(t *testing.T) {
	r := newRig(t, "[throttle]", status(503), status(200))
	for i := range 1000 {
		r.submit(time.Duration(i)*ms, Call{Luck: uint64(i)})
	}
	if r.run(); len(r.sent) != 1000 {
		t.Errorf("%d of 1000 calls went", len(r.sent))
	}
}

func TestRecheck(t *testing.T) {
	r := newRig(t, "[fallback: {recheck: 1s}]", hinted(503, "3"), status(503), status(200))
	r.submit(0, Call{})
	r.run()
	if len(r.sent) != 3 || r.sent[1] < 3*time.Second || !r.attempts[2].Background || r.events[len(r.events)-1].Kind != EventRecheckDone {
		t.Errorf("attempts at %v, events %v", r.sent, r.events)
	}
}

// With 10 accepts, nothing is refused until the requests exceed K × 10.
func TestThrottleStartsToRefuseAtK(t *testing.T) {
	for _, k := range []int{2, 3} {
		fewest := math.MaxInt
		for seed := range uint64(200) {
			r := newRig(t, fmt.Sprintf("[throttle: {k: %d, min_calls: 0}]", k), append(slices.Repeat([]answer{status(200)}, 10), status(503))...)
			for i := range uint64(50) {
				r.submit(time.Duration(i)*ms, Call{Luck: seed*50 + i})
			}
			r.run()
			if first := slices.IndexFunc(r.endings, func(e string) bool { return strings.HasPrefix(e, "rejected") }); first >= 0 {
				fewest = min(fewest, first)
			}
		}
		if fewest != 10*k+1 {
			t.Errorf("k of %d: the earliest refusal came after %d requests, want %d", k, fewest, 10*k+1)
		}
	}
}
