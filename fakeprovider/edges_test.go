package fakeprovider_test

import (
	"strings"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/keyhash"
)

func headersOf(tr *trip) string {
	var lines []string
	tr.Response.Quota.Headers(epoch, func(name, value string) { lines = append(lines, name+": "+value) })
	return strings.Join(lines, "|")
}

// Two reads are sent 4 s apart, and each takes 10 s.
func TestEachAlgorithmStatesItsQuota(t *testing.T) {
	const window = "algorithm: fixed-window, "
	for limits, want := range map[string]string{
		"{algorithm: concurrency, limit: 5}":                 `Ratelimit: "limit-1";r=3;t=1|Ratelimit-Policy: "limit-1";q=5;qu="concurrent-requests"`,
		"{algorithm: sliding-window, limit: 5, window: 10s}": `Ratelimit: "limit-1";r=3;t=6|Ratelimit-Policy: "limit-1";q=5;w=10`,
		// Of limits with as much remaining, the one that resets later is the tighter.
		"{" + window + "limit: 5, window: 10s}, {" + window + "limit: 5, window: 1m}": `Ratelimit: "limit-2";r=3;t=56|Ratelimit-Policy: "limit-2";q=5;w=60`,
		"{" + window + "limit: 5, window: 1m}, {" + window + "limit: 5, window: 10s}": `Ratelimit: "limit-1";r=3;t=56|Ratelimit-Policy: "limit-1";q=5;w=60`,
	} {
		r := newRig(t, "latency: 10s, headers: ietf-08, limits: ["+limits+"]")
		equal(t, limits, headersOf(r.reads(2, 0, 4*sec)[1]), want)
	}
}

func TestAWaitThatIsNotKnownIsASecond(t *testing.T) {
	for _, yaml := range []string{
		"limits: [{algorithm: concurrency, limit: 0}]", "faults: [{kind: lost-response, status: 429}]",
	} {
		r := newRig(t, yaml)
		trip := r.read(0)
		r.drain()
		equal(t, yaml, trip.Response.RetryAfter.Wait, sec)
	}
}

func TestATierOfAnEndpointAppliesToThatEndpoint(t *testing.T) {
	r := limited(t, "{rate: 1/s, per: endpoint, tiers: [{keys: [/v1/signups], rate: 3/s}]}")
	equal(t, "writes", r.count(201, r.series(5, 0, 0, fp.Request{Write: true})), 3)
	equal(t, "reads", r.count(200, r.reads(5, 0, 0)), 1)
}

func TestTwoReplicasAdmitTwiceTheLimit(t *testing.T) {
	r := newRig(t, "replicas: 2, limits: [{rate: 5/s, counter: per-replica}]")
	equal(t, "admitted", r.count(200, r.reads(100, 0, 0)), 10)
}

// Thousands of other keys come meanwhile, so that idle keys are looked for.
func TestASlidingWindowIsNotForgottenWhileItCounts(t *testing.T) {
	r := limited(t, "{algorithm: sliding-window, limit: 1, window: 1m, per: user}")
	alice := fp.Request{User: keyhash.Of("alice")}
	first := r.send(0, alice)
	var others []*trip
	for user := range uint64(2000) {
		others = append(others, r.send(sec, fp.Request{User: user + 1}))
	}
	r.expect("200@0s 429@2s", first, r.send(2*sec, alice))
	equal(t, "other users admitted", r.count(200, others), 2000)
}

func TestCongestionCountsTheQueue(t *testing.T) {
	// By default each attempt beyond the first adds 1%. The second starts with one behind it.
	r := newRig(t, "latency: 1s, workers: 1, congestion: {}")
	r.expect("200@1s 200@2.01s 200@3.01s", r.reads(3, 0, 0)...)
}

func TestASlowdownWithNoFactorOnlyAddsItsExtra(t *testing.T) {
	r := newRig(t, "latency: 1s, faults: [{kind: slowdown, extra: 2s}]")
	r.expect("200@3s", r.read(0))
}

func TestAKeyLastsADayFromItsCommit(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t, "latency: 0s")
	for _, c := range []struct {
		at       time.Duration
		replayed bool
	}{{day, false}, {2*day - 1, true}, {2 * day, false}} {
		equal(t, c.at.String(), r.send(c.at, fp.Request{Write: true, IdempotencyKey: 1}).Response.Replayed, c.replayed)
	}
}

// TCP's pauses double from 1 s: tries at 63 s and then, with the pause capped, at 123 s.
func TestAHangingConnectTriesAtLeastOnceAMinute(t *testing.T) {
	r := newRig(t, "latency: 0s, faults: [{kind: outage, mode: unreachable, to: 100s}]")
	r.expect("200@2m3s", r.read(0))
}

func TestLoadCountsRejectionsThatWait(t *testing.T) {
	r := newRig(t, "workers: 1, queue: 2, rejection_cost: 1ms")
	r.reads(4, 0, 0)
	serving, queued := r.Load()
	equal(t, "serving and queued", [2]int{serving, queued}, [2]int{1, 3})
}

func TestDatesCountFrom2027ByDefault(t *testing.T) {
	r := newRig(t, "faults: [{kind: outage, retry_after: {literal: 'Fri, 01 Jan 2027 00:00:09 GMT'}}]")
	equal(t, "wait", r.read(0).Response.RetryAfter.Wait, 9*sec)
}

func TestDrainFinishesTheWorkInHand(t *testing.T) {
	r := newRig(t, "latency: 1s, workers: 1")
	trips := r.reads(2, 0, 0)
	r.Drain(ms)
	r.expect("abandoned@1s abandoned@2s", trips...)
}

func TestAttemptsThatAreSentTogetherKeepTheirOrder(t *testing.T) {
	r := newRig(t, "network: 1s, latency: 1s, workers: 1, faults: [{kind: stall, to: 2s}]")
	trips := r.reads(3, 0, 0)
	r.expect("200@4s 200@5s 200@6s", trips...)
}

func TestInGoZeroWorkersAreUnlimited(t *testing.T) {
	cfg := fp.Config{Latency: fp.Delay{Mean: sec}}
	r := newRig(t, "")
	r.Reconfigure(0, cfg)
	r.expect("200@1s 200@1s", r.reads(2, 0, 0)...)
	equal(t, "description", strings.Join(cfg.Describe(), " "), "An answer takes 1s, with no limit on workers.")
	equal(t, "capacities", len(cfg.Capacities()), 0)
}
