package client

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/herdlab/herdlab/internal/luck"
)

var someLayers = []string{
	"retry: {attempts: 3, base: 10ms}", "retry: {attempts: 2, base: 0s, on: [any, rejected]}",
	"retry: {base: 5ms, budget: {rule: concurrent, burst: 2}}", "timeout: 20ms", "timeout: 100ms",
	"breaker: {failures: 2, open: 20ms, probes: 2, probe_timeout: 10ms}", "breaker: {share: 30%, min_calls: 3, open: 10ms}",
	"throttle", "reconnect: {base: 5ms, cap: 20ms}", "rate_limit: {rate: 100/s, max_wait: 50ms}", "rate_limit: {follow: true}",
	"bulkhead: {limit: 2, queue: 3, max_wait: 30ms}", "bulkhead: {limit: 1, queue: unlimited}", "hedge: {after: 5ms, attempts: 3}",
	"cache: {ttl: 10ms, stale: 50ms, entries: 1}", "dedupe", "idempotency", "fallback: {recheck: {after: 10ms, attempts: 2, queue: 3}}",
}

// The rig checks that no call ends twice, and the engine panics if a frame does.
func TestRandomStacksEndEveryCallAndLeakNothing(t *testing.T) {
	replies := []Reply{
		{Status: 200}, {Status: 200, Private: true}, {Status: 200, HasQuota: true, Remaining: 1, Reset: 20 * ms},
		{Status: 503}, {Status: 429, RetryAfter: 15 * ms}, {Status: 404}, {Failure: Broken}, {Failure: ConnectFailed},
	}
	rapid.Check(t, func(t *rapid.T) {
		layers := rapid.SliceOfN(rapid.SampledFrom(someLayers), 1, 7).Draw(t, "layers")
		dice := luck.Of(rapid.Uint64().Draw(t, "seed"))
		millis := func(n int) time.Duration { return time.Duration(dice.IntN(n)) * 5 * ms }
		r := newRig(t, "["+strings.Join(layers, ", ")+"]")
		r.wire = func(*Attempt) answer { return answer{replies[dice.IntN(len(replies))], millis(9) - 5*ms} }
		const calls = 40
		for i := range calls {
			at := millis(30)
			c := r.submit(at, Call{
				Luck: uint64(i), Instance: dice.IntN(2), Share: []string{"", "a", "b"}[dice.IntN(3)],
				Write: dice.IntN(4) == 0, OneShot: dice.IntN(9) == 0,
			})
			if dice.IntN(4) == 0 {
				r.at(at+millis(8), func() { r.e.Abort(r.now, c) })
			}
		}
		if rapid.Bool().Draw(t, "close") {
			r.at(150*ms, func() { r.e.Close(r.now) })
		}
		r.run()
		if len(r.released) != calls || r.e.Calls() != 0 || r.e.top.child != nil || r.e.timers.Len() != 0 {
			t.Fatalf("%d of %d calls were released", len(r.released), calls)
		}
		for _, s := range r.e.instances {
			for i := 0; s != nil && i < len(layers); i++ {
				if holdsAnything(s.layers[i]) {
					t.Fatalf("layer %d leaks: %+v", i, s.layers[i])
				}
			}
		}
	})
}

func holdsAnything(layer Layer) bool {
	switch l := layer.(type) {
	case *retry:
		return l.budget != nil && (l.budget.calls != 0 || l.budget.retries != 0)
	case *breaker:
		return l.probing != 0
	case *bulkhead:
		return l.inside != 0 || l.waiting.len != 0
	case *rateLimit:
		return l.inFlight != 0 || l.waiting.len != 0
	case *dedupe:
		return len(l.flights) != 0
	case *fallback:
		return l.backlog != 0
	case *cache:
		return len(l.byShare) > l.Entries
	}
	return false
}
