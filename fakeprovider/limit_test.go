package fakeprovider_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/keyhash"
)

func limited(t testing.TB, limits string) *rig {
	t.Helper()
	return newRig(t, "latency: 0s, limits: ["+limits+"]")
}

func TestTokenBucketClosedForms(t *testing.T) {
	for _, c := range []struct {
		burst int
		rate  float64
		span  time.Duration
	}{{6, 10, 5 * sec}, {30, 150, 2 * sec}, {2, 0.7, 30 * sec}, {50, 333, 1234 * ms}} {
		r := limited(t, fmt.Sprintf("{rate: %v/s, burst: %d}", c.rate, c.burst))
		got := r.count(200, r.reads(int(c.span/ms)+1, 0, ms))
		equal(t, fmt.Sprint("admitted ", c), got, int(math.Floor(float64(c.burst)+c.rate*c.span.Seconds())))
	}
	for _, gap := range []time.Duration{70 * ms, 30 * ms, 100 * ms, 11 * ms} {
		r := limited(t, "{rate: 10/s, burst: 1}")
		equal(t, fmt.Sprint("admitted with gap ", gap), r.count(200, r.reads(600, 0, gap)), 600/int(math.Ceil(0.1/gap.Seconds())))
	}
}

func TestTokenBucketAdmitsTrafficPacedAtItsRate(t *testing.T) {
	r := limited(t, "{rate: 150/s, burst: 1}")
	var trips []*trip
	for i := range time.Duration(3000) {
		trips = append(trips, r.read(i*sec/150))
	}
	equal(t, "admitted", r.count(200, trips), 3000)
}

func TestTokenBucketAgreesWithXTimeRate(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		// Powers of two keep the other implementation's floating point exact.
		perSecond, burst := 1<<rapid.IntRange(0, 6).Draw(rt, "rate"), rapid.IntRange(1, 10).Draw(rt, "burst")
		r, theirs := limited(t, fmt.Sprintf("{rate: %d/s, burst: %d}", perSecond, burst)), rate.NewLimiter(rate.Limit(perSecond), burst)
		var now time.Duration
		for _, gap := range rapid.SliceOfN(rapid.IntRange(0, 20), 50, 200).Draw(rt, "gaps") {
			now += time.Duration(gap) * sec / 256
			tr := r.read(now)
			r.Advance(now)
			wall := time.Unix(1e9, 0).Add(now)
			if allowed := theirs.AllowN(wall, 1); allowed != (tr.Response.Status == 200) || int(theirs.TokensAt(wall)) != tr.Response.Quota.Remaining {
				rt.Fatalf("%v with %d left; x/time/rate says %v with %v", tr, tr.Response.Quota.Remaining, allowed, theirs.TokensAt(wall))
			}
		}
	})
}

// The figures were measured on nginx 1.22.1 and 1.31.1 with rate=10r/s.
func TestLeakyBucketMatchesNginxTable(t *testing.T) {
	for _, c := range []struct {
		setting string
		n       int
		gap     time.Duration
		passed  int
		holds   []time.Duration
	}{
		{"", 10, 0, 1, []time.Duration{0}},
		{"burst: 5", 10, 0, 6, []time.Duration{0, 100, 200, 300, 400, 500}},
		{"burst: 5, delay: nodelay", 10, 0, 6, []time.Duration{0, 0, 0, 0, 0, 0}},
		{"burst: 5, delay: 2", 10, 0, 6, []time.Duration{0, 0, 0, 100, 200, 300}},
		{"burst: 5, delay: nodelay", 251, 20 * ms, 56, nil},
		{"", 72, 70 * ms, 36, nil},
	} {
		r := limited(t, "{algorithm: leaky-bucket, rate: 10/s, status: 503, "+c.setting+"}")
		trips := r.reads(c.n, 0, c.gap)
		equal(t, c.setting+" passed", r.count(200, trips), c.passed)
		equal(t, c.setting+" rejected", r.count(503, trips), c.n-c.passed)
		for i, hold := range c.holds {
			equal(t, c.setting+" hold", trips[i].Report.Ended, hold*ms)
		}
	}
}

func TestFixedWindowAdmitsDoubleAcrossItsEdge(t *testing.T) {
	r := limited(t, "{algorithm: fixed-window, limit: 2, window: 10s}")
	trips := slices.Concat(r.reads(3, 7500*ms, 0), r.reads(3, 10*sec, 0))
	r.expect("200@7.5s 200@7.5s 429@7.5s 200@10s 200@10s 429@10s", trips...)
	equal(t, "Retry-After", trips[2].Response.RetryAfter.Wait, 3*sec)
	equal(t, "Retry-After", trips[5].Response.RetryAfter.Wait, 10*sec)
}

func TestSlidingWindowAdmitsExactlyWhenThereIsRoom(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		limit := rapid.IntRange(0, 6).Draw(rt, "limit")
		r := limited(t, fmt.Sprintf("{algorithm: sliding-window, limit: %d, window: 1s}", limit))
		var now time.Duration
		var admitted []time.Duration
		for _, gap := range rapid.SliceOfN(rapid.IntRange(0, 8), 50, 100).Draw(rt, "gaps") {
			now += time.Duration(gap) * 50 * ms
			admitted = slices.DeleteFunc(admitted, func(at time.Duration) bool { return now-at >= sec })
			tr := r.read(now)
			r.Advance(now)
			if ok := tr.Response.Status == 200; ok != (len(admitted) < limit) {
				rt.Fatalf("%v after %v", tr, admitted)
			} else if ok {
				admitted = append(admitted, now)
			}
		}
	})
}

func TestConcurrencyLimitHoldsSlotsWhileWorkGoesOn(t *testing.T) {
	r := newRig(t, "latency: 1s, limits: [{algorithm: concurrency, limit: 2}]")
	a, b, c := r.read(0), r.read(0), r.read(0)
	r.abandon(100*ms, a)
	r.expect("abandoned@1s 200@1s 429@0s 429@500ms 200@2s", a, b, c, r.read(500*ms), r.read(sec))
}

func TestLimitsCountEachKeyApart(t *testing.T) {
	for per, other := range map[string]fp.Request{"ip": {IP: 7}, "api-key": {APIKey: 7}, "user": {User: 7}, "endpoint": {Write: true}} {
		r := limited(t, "{rate: 1/s, per: "+per+"}")
		trips := slices.Concat(r.reads(2, 0, 0), r.series(2, 0, 0, other))
		equal(t, per+" rejected", r.count(429, trips), 2)
		r = limited(t, "{rate: 1/s}")
		equal(t, "global rejected", r.count(429, slices.Concat(r.reads(2, 0, 0), r.series(2, 0, 0, other))), 3)
	}
}

func TestTiers(t *testing.T) {
	r := limited(t, "{algorithm: fixed-window, limit: 2, window: 1s, per: api-key, tiers: [{keys: [a, b], limit: 5}]}")
	for key, want := range map[string]int{"a": 5, "b": 5, "c": 2, "": 2} {
		equal(t, "admitted for "+key, r.count(200, r.series(9, 0, 0, fp.Request{APIKey: keyhash.Of(key)})), want)
	}
}

func TestRejectedAttemptIsChargedToNoLimit(t *testing.T) {
	r := limited(t, "{rate: 1/min, burst: 3}, {rate: 1/5s, burst: 1, per: user}")
	greedy := r.series(10, 0, 0, fp.Request{User: 1})
	b, c, d := r.send(0, fp.Request{User: 2}), r.send(0, fp.Request{User: 3}), r.send(0, fp.Request{User: 1})
	equal(t, "greedy user's admitted", r.count(200, greedy), 1)
	r.expect("200@0s 200@0s 429@0s", b, c, d)
	equal(t, "one limit's Retry-After", greedy[9].Response.RetryAfter.Wait, 5*sec)
	equal(t, "the longer Retry-After of two", d.Response.RetryAfter.Wait, time.Minute)
}

func TestLimitOnWritesOnly(t *testing.T) {
	r := limited(t, "{rate: 1/s, only: writes}")
	r.expect("201@0s 429@0s 200@0s 200@0s", append(r.series(2, 0, 0, fp.Request{Write: true}), r.reads(2, 0, 0)...)...)
}

func TestReplicas(t *testing.T) {
	for counter, want := range map[string]int{"shared": 10, "per-replica": 30} {
		r := newRig(t, "replicas: 3, limits: [{rate: 10/s, counter: "+counter+"}]")
		equal(t, counter, r.count(200, r.reads(300, 0, 0)), want)
	}
}

func TestBusyKeySurvivesSweeps(t *testing.T) {
	for _, limit := range []string{"rate: 1/min", "algorithm: fixed-window, limit: 1, window: 1m", "algorithm: sliding-window, limit: 1, window: 1m", "algorithm: concurrency, limit: 1"} {
		r := newRig(t, "latency: 1m, limits: [{per: ip, "+limit+"}]")
		for ip := range uint64(5000) {
			r.send(time.Duration(ip)*ms, fp.Request{IP: ip})
		}
		r.expect("429@10s", r.send(10*sec, fp.Request{IP: 1}))
	}
}
