package fakeprovider_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/settings"
)

// Each rule is tried on both sides of its edge. An empty want means that the block is valid.
func TestEdgesOfValidation(t *testing.T) {
	limits := func(n int) string { return "limits: [" + strings.Repeat("{rate: 1/s},", n) + "]" }
	faults := func(n int) string { return "faults: [" + strings.Repeat("{kind: stall},", n) + "]" }
	literal := func(n int) string { return "retry_after: {literal: " + strings.Repeat("x", n) + "}" }
	for _, c := range []struct{ yaml, want string }{
		{limits(100), ""},
		{limits(101), "there are 101 limits, and the most is 100"},
		{faults(1000), ""},
		{faults(1001), "there are 1001 faults, and the most is 1000"},
		{literal(1000), ""},
		{literal(1001), "at most 1000 bytes"},
		{"retry_after: {literal: ' 1'}", "no space at either end"},
		{"latency: {dist: normal}", "needs mean and sd"},
		{"latency: {dist: normal, mean: 1s}", ""},
		{"latency: {dist: normal, sd: 1s}", ""},
		{"latency: {dist: lognormal, p50: 1s, p99: 1s}", ""},
		{"latency: {dist: lognormal, p50: 2s, p99: 1s}", "p50, which is 2s"},
		{"latency: {dist: uniform, min: 1s, max: 1s}", ""},
		{"limits: [{rate: 5/s, limit: 5}]", "limit does not apply to algorithm: token-bucket"},
		{"limits: [{limit: 5}]", "fixed-window, sliding-window or concurrency;"},
		{"faults: [{kind: outage, from: 2s, to: 2s}]", "from, which is 2s"},
		{"faults: [{kind: outage, every: 1s, for: 1s}]", "shorter than every"},
		{"faults: [{kind: outage, mode: unreachable, first: 1}]", "first does not apply to mode: unreachable"},
		{"faults: [{kind: lost-response, mode: refused}]", "refused is for an outage"},
		{"faults: [{kind: lost-response, status: 399}]", "from 400 to 599"},
		{"faults: [{kind: lost-response, status: 400}]", ""},
	} {
		err := settings.Decode("p.yaml", []byte(c.yaml), new(fp.Config))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.60s: got %v, want %q", c.yaml, err, c.want)
		}
	}
}

func TestAnUncheckedKindIsNamed(t *testing.T) {
	defer func() { equal(t, "named", strings.Contains(fmt.Sprint(recover()), `"meteor"`), true) }()
	fp.New(fp.Config{Faults: []fp.Fault{{Kind: "meteor"}}}, 1, fp.Options{})
}

func TestAFixedDelayIgnoresItsLuck(t *testing.T) {
	for _, d := range []fp.Delay{{Mean: sec}, {Dist: "fixed", Mean: sec}} {
		equal(t, "draw", d.Draw(7), sec)
	}
}

// The mean of |N(μ, 1)| is √(2/π) × exp(−μ²/2) + μ × erf(μ/√2).
func TestTheAverageOfAFoldedNormal(t *testing.T) {
	near(t, "about 0", (&fp.Delay{Dist: "normal", SD: sec}).Average().Seconds(), 0.79788, 1e-5)
	near(t, "about one sd", (&fp.Delay{Dist: "normal", Mean: sec, SD: sec}).Average().Seconds(), 1.16663, 1e-5)
}

func TestWhenAFlappingFaultChanges(t *testing.T) {
	fault := load(t, "faults: [{kind: outage, from: 1s, to: 11s, every: 5s, for: 2s}]").Faults[0]
	for at, want := range map[time.Duration]struct {
		on    bool
		until time.Duration
	}{
		0: {false, sec}, sec: {true, 3 * sec}, 3 * sec: {false, 6 * sec}, 6 * sec: {true, 8 * sec},
		8 * sec: {false, fp.Never}, 11 * sec: {false, fp.Never},
	} {
		if on, until := fault.At(at); on != want.on || until != want.until {
			t.Errorf("at %v: on %v until %v, want %+v", at, on, until, want)
		}
	}
}

func TestALostResponseHasItsStatus(t *testing.T) {
	r := newRig(t, "faults: [{kind: lost-response, status: 502}]")
	r.expect("502@20ms", r.read(0))
}

// A call that has no number is known by its payload, whatever luck its attempts have.
func TestSharePerCallGoesByPayload(t *testing.T) {
	r := newRig(t, "faults: [{kind: outage, share: 30%, per: call}]")
	struck := 0
	for payload := range uint64(1000) {
		trips := r.series(2, 0, 0, fp.Request{Payload: payload + 1})
		equal(t, "the retry's status", trips[1].Response.Status, trips[0].Response.Status)
		if trips[0].Response.Status == 503 {
			struck++
		}
	}
	near(t, "calls struck", float64(struck), 300, 60) // four standard deviations
}

func TestATierTakesWhatItLeavesOutFromItsLimit(t *testing.T) {
	const window = "algorithm: fixed-window, limit: 2, window: 1m"
	for _, c := range []struct{ limit, tier, policy string }{
		{"rate: 1/s, burst: 8", "rate: 2/s", `"api";q=8;w=4`},
		{"rate: 1/s, burst: 8", "burst: 3", `"api";q=3;w=3`},
		{window, "window: 5s", `"api";q=2;w=5`},
		{window, "limit: 9, name: pro", `"pro";q=9;w=60`},
	} {
		r := newRig(t, fmt.Sprintf("headers: ietf-08, limits: [{name: api, per: user, %s, tiers: [{keys: [alice], %s}]}]", c.limit, c.tier))
		headers := map[string]string{}
		r.send(0, fp.Request{User: keyhash.Of("alice")}).Response.Quota.Headers(epoch, func(name, value string) { headers[name] = value })
		equal(t, c.tier, headers["Ratelimit-Policy"], c.policy)
	}
}

// The attempt is abandoned on the network, so it arrives all the same, at 1 s.
func TestDropAbandonedHoldsAtEveryStep(t *testing.T) {
	for _, c := range []struct{ yaml, kept string }{
		{"latency: 2s", "abandoned@3s"},
		{"latency: 2s, faults: [{kind: stall, to: 5s}]", "abandoned@7s"},
		{"rejection_cost: 3s, limits: [{algorithm: concurrency, limit: 0}]", "abandoned@4s"},
	} {
		for drop, want := range map[string]string{"false": c.kept, "true": "abandoned@1s"} {
			r := newRig(t, "network: 1s, drop_abandoned: "+drop+", "+c.yaml)
			trip := r.read(0)
			r.abandon(ms, trip)
			r.expect(want, trip)
		}
	}
}

func TestReconfigureKeepsCountsOnlyWhileTheyMeanTheSame(t *testing.T) {
	const limit = "latency: 0s, limits: [{rate: 1/min}], "
	const spareOne = "latency: 0s, faults: [{kind: outage, after: 1}]"
	for _, c := range []struct{ before, after, want string }{
		{limit + "replicas: 2, headers: none", limit + "replicas: 2, headers: none", "200@0s 429@0s"},
		{limit + "replicas: 2", limit + "replicas: 3", "200@0s 200@0s"},
		{limit + "headers: none", limit + "headers: ietf-08", "200@0s 200@0s"},
		{spareOne, spareOne, "200@0s 503@0s"},
	} {
		r := newRig(t, c.before)
		first := r.read(0)
		r.Advance(0)
		r.Reconfigure(0, load(t, c.after))
		r.expect(c.want, first, r.read(0))
	}
}
