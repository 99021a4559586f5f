package client

import (
	"strings"
	"testing"
	"time"
)

func TestADescriptionStatesEachSetting(t *testing.T) {
	const retry = "up to 4 attempts, "
	const usual = retry + "doubling from 1s up to 4s, full jitter"
	for _, c := range []struct{ layer, want string }{
		{"retry", usual},
		{"retry: 1", "one attempt"},
		{"retry: {attempts: unlimited, base: 0s}", "unlimited attempts, with no wait"},
		{"retry: {attempts: 7, base: 2s, cap: 9s, jitter: none}", "up to 7 attempts, doubling from 2s up to 9s, no jitter"},
		{"retry: {waits: [1s, 5s], jitter: equal}", retry + "waiting 1s then 5s, equal jitter"},
		{"retry: {waits: [5s], throttled_base: 2s}", retry + "waiting 5s, full jitter"},
		{"retry: {backoff: constant, base: 9s, jitter: proportional, spread: 30%}", retry + "waiting 9s, jitter ±30%"},
		{"retry: {backoff: linear, base: 2s, jitter: downward, spread: 30%}", retry + "waiting 2s more each time up to 4s, jitter down by up to 30%"},
		{"retry: {multiplier: 3, base: 2s, cap: none}", retry + "growing ×3 from 2s, full jitter"},
		{"retry: {backoff: constant, base: 0s, jitter: additive, extra: 3s}", retry + "waiting 0s, jitter adding up to 3s"},
		{"retry: {base: 0s, min_wait: 2s}", retry + "doubling from 0s up to 4s, full jitter, at least 2s"},
		{"retry: {base: 0s, throttled_base: 2s}", retry + "doubling from 0s up to 4s, full jitter, from 2s after a 429"},
		{"retry: {retry_after: ignore}", usual + ", ignoring Retry-After"},
		{"retry: {retry_after: replace}", usual + ", or exactly Retry-After"},
		{"retry: {retry_after: at-least}", usual + ", or Retry-After if longer"},
		{"retry: {retry_after: add}", usual + ", plus Retry-After"},
		{"retry: {retry_after: jittered}", usual + ", or Retry-After with that jitter"},
		{"retry: {on: [5xx, 409], except: [501], writes: always}", usual + ", on 5xx/409, not on 501, even for unkeyed writes"},
		{"retry: {on: [transient]}", usual},
		{"retry: {budget: {rule: successes, ratio: 30%}}", usual + ", within a budget of 30% of successes"},
		{"retry: {budget: {rule: aws, burst: 500}}", usual + ", within a quota of 500 tokens"},
		{"retry: {budget: {rule: grpc, burst: 20}}", usual + ", throttled below half of 20 tokens"},
		{"retry: {budget: {rule: concurrent, burst: 3, ratio: 0}}", usual + ", 3 retries at a time"},
		{"retry: {budget: {rule: concurrent, burst: 3, ratio: 20%}}", usual + ", 3 retries at a time, or 20% of calls in progress if more"},
		{"breaker: {failures: 1, open: 7s}", "a breaker that opens for 7s on 1 failure in a row"},
		{"breaker: {share: 30%, min_calls: 8, window: 3s, open: 7s}", "a breaker that opens for 7s when 30% of 8 or more replies in 3s fail"},
		{"breaker: {count_429: false, on: [5xx], except: [500]}", "a breaker that opens for 2s on 5 failures in a row, not counting 429, on 5xx, not on 500"},
		{"bulkhead: {limit: 3, max_wait: 2s}", "at most 3 at once"},
		{"bulkhead: {queue: 5, max_wait: 2s}", "at most 100 at once, with 5 more waiting, for up to 2s"},
		{"bulkhead: {queue: unlimited}", "at most 100 at once, with the rest waiting"},
		{"cache", "cache answers for 1m"},
		{"cache: {ttl: 5s, stale: 9s}", "cache answers for 5s, and 9s more if the provider fails"},
		{"fallback", "fall back to a degraded answer"},
		{"fallback: {recheck: 9s}", "fall back to a degraded answer, and re-check after 9s"},
		{"hedge", "hedge reads after 100ms"},
		{"hedge: {after: 2s, attempts: 3, budget: 5%}", "hedge reads after 2s, up to 3 attempts, for at most 5% of calls"},
		{"rate_limit: 5/s", "at most 5/s"},
		{"rate_limit: {rate: 5/s, burst: 2}", "at most 5/s, in bursts of 2"},
		{"rate_limit: {follow: true, burst: 2}", "following the provider's rate-limit headers"},
		{"reconnect: {base: 2s, multiplier: 3, cap: 9s}", "refuse calls after a failure to connect, for 2s growing ×3 up to 9s"},
		{"throttle: {k: 1.5, window: 9s}", "throttle to 1.5× what the provider accepted in the last 9s"},
		{"timeout: {after: 2s, connect: 1s}", "time out after 2s, connect within 1s"},
		{"timeout: none", "no timeout"},
	} {
		if got := mustParse(t, "["+c.layer+"]").Describe(); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.layer, got, c.want)
		}
	}
}

func TestEventsTellWhatALayerDecided(t *testing.T) {
	const s = time.Second
	down, hang := status(503), slow(time.Hour)
	for _, c := range []struct {
		layers string
		calls  int // a second apart
		script []answer
		want   string
	}{
		{"timeout: 1234567us", 1, []answer{hang}, "timed out after 1.235 s"},
		{"hedge: 2s", 1, []answer{hang}, "hedged: no answer after 2 s"},
		{"breaker: {failures: 1, open: 1s}", 2, []answer{down, status(200)},
			"breaker opened for 1 s: too many failures in a row | breaker half-open: this call is a probe | breaker closed"},
		{"retry: {attempts: 2, base: 0s}", 1, []answer{down}, "retried at once | gave up: no attempts are left"},
		{"retry: {attempts: 2, jitter: none, retry_after: add}", 1, []answer{hinted(503, "3"), status(200)}, "waited 4 s: Retry-After 3 s + backoff 1 s"},
		{"retry: {attempts: 2, jitter: none}", 1, []answer{hinted(503, "1"), status(200)}, "waited 1 s: Retry-After 1 s"},
		{"retry: {attempts: 2, jitter: none, retry_after: at-least}", 1, []answer{hinted(503, "1"), status(200)}, "waited 1 s: Retry-After 1 s"},
		{"retry", 1, []answer{status(400)}, "gave up: this failure is not one to retry"},
		{"retry, bulkhead: 1", 2, []answer{hang}, "rejected by bulkhead: it is full"},
	} {
		r := newRig(t, "["+c.layers+"]", c.script...)
		for i := range c.calls {
			r.submit(time.Duration(i)*s, Call{Share: "a"})
		}
		r.run()
		var got []string
		for _, e := range r.events {
			got = append(got, e.String())
		}
		if got := strings.Join(got, " | "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.layers, got, c.want)
		}
	}
}
