package fakeprovider_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/montanaflynn/stats"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/luck"
)

func TestQueue(t *testing.T) {
	for queue, want := range map[string]string{
		"unlimited": "200@1s 200@1s 200@2s 200@2s 200@3s",
		"1":         "200@1s 200@1s 200@2s 503@0s 503@0s",
		"0":         "200@1s 200@1s 503@0s 503@0s 503@0s",
	} {
		r := newRig(t, "latency: 1s, workers: 2, queue: "+queue)
		r.expect(want, r.reads(5, 0, 0)...)
	}
}

func TestAbandonedWork(t *testing.T) {
	for drop, want := range map[bool]string{false: "abandoned@1s abandoned@2s 200@3s", true: "abandoned@400ms abandoned@300ms 200@1.4s"} {
		r := newRig(t, fmt.Sprint("latency: 1s, workers: 1, drop_abandoned: ", drop))
		trips := r.reads(3, 0, 0)
		r.abandon(300*ms, trips[1])
		r.abandon(400*ms, trips[0])
		r.expect(want, trips...)
		equal(t, "service", trips[0].Report.Service, trips[0].Report.Ended)
		equal(t, "wasted", [3]bool{trips[0].Report.Wasted, trips[1].Report.Wasted, trips[2].Report.Wasted}, [3]bool{true, !drop, false})
	}
}

func TestAbandonedOnTheNetwork(t *testing.T) {
	r := newRig(t, "latency: 1s, network: 1s")
	going, returning := r.read(0), r.read(0)
	r.abandon(500*ms, going)
	r.abandon(2500*ms, returning)
	r.expect("abandoned@2s abandoned@2.5s", going, returning)
	equal(t, "wasted", going.Report.Wasted && returning.Report.Wasted, true)
}

func TestSimulatedRoundTripIsNeverZero(t *testing.T) {
	for yaml, want := range map[string]string{"latency: 0s": "200@1ms", "latency: 0s, network: 0s": "200@2µs", "network: 5ms": "200@30ms"} {
		r := newRigWith(t, yaml, fp.Options{Network: fp.SimulatedNetwork})
		r.expect(want, r.read(0))
	}
}

func TestRejectionsTakeWorkersFirst(t *testing.T) {
	r := newRig(t, "latency: 1s, workers: 1, rejection_cost: 100ms, limits: [{rate: 2/s}]")
	trips := r.reads(4, 0, 0)
	r.expect("200@1s 200@2.2s 429@1.1s 429@1.2s", trips...)
	equal(t, "wasted", trips[2].Report.Wasted, true)
	equal(t, "service", trips[2].Report.Service, 100*ms)
}

func TestCongestion(t *testing.T) {
	r := newRig(t, "latency: 1s, congestion: {above: 2, growth: 50%, max: 2}")
	r.expect("200@1s 200@1s 200@1.5s 200@2s 200@2s 200@11s", append(r.reads(5, 0, 0), r.read(10*sec))...)
}

func TestMaxPending(t *testing.T) {
	r := newRigWith(t, "latency: 1s, workers: 1", fp.Options{MaxPending: 2})
	r.expect("200@1s 200@2s 503@0s", r.reads(3, 0, 0)...)
}

func TestAnswers(t *testing.T) {
	r := newRig(t, "answers: {invalid: 20%, unknown: 10%}")
	counts := map[string]float64{}
	for address := uint64(1); address <= 10_000; address++ {
		pair := r.series(2, 0, 0, fp.Request{Payload: address})
		r.drain()
		a, b := pair[0].Response.Answer, pair[1].Response.Answer
		if a != b && a != fp.Unknown && b != fp.Unknown {
			t.Fatalf("one address was %v and then %v", a, b)
		}
		counts[a] += 1e-4
	}
	near(t, "unknown", counts[fp.Unknown], 0.1, 0.012)
	near(t, "invalid", counts["invalid"], 0.18, 0.016)
}

func TestDistributions(t *testing.T) {
	for latency, want := range map[string][3]float64{ // mean, p50 and p99 in ms
		"{dist: exponential, mean: 10ms}":          {10, 10 * math.Ln2, 10 * math.Log(100)},
		"{dist: lognormal, p50: 20ms, p99: 200ms}": {32.64, 20, 200},
		"{dist: normal, mean: 10ms, sd: 2ms}":      {10, 10, 14.653},
		"{dist: normal, mean: 0s, sd: 10ms}":       {7.979, 6.745, 25.758},
		"{dist: uniform, min: 10ms, max: 30ms}":    {20, 20, 29.8},
	} {
		var draws []float64
		cfg := load(t, "latency: "+latency)
		poisson(cfg, 1, 1, 40_000, func(a *fp.Attempt) { draws = append(draws, a.Report.Service.Seconds()*1000) })
		slices.Sort(draws)
		mean, _ := stats.Mean(draws)
		near(t, latency+" mean", mean, want[0], 0.03*want[0])
		near(t, latency+" p50", draws[20_000], want[1], 0.03*want[1])
		near(t, latency+" p99", draws[39_600], want[2], 0.07*want[2])
		near(t, latency+" Average", cfg.Latency.Average().Seconds()*1000, want[0], 0.01)
	}
}

// poisson sends n reads at random times.
func poisson(cfg fp.Config, seed uint64, perSecond float64, n int, done func(*fp.Attempt)) {
	var free pool
	p := fp.New(cfg, seed, fp.Options{Done: func(a *fp.Attempt) {
		done(a)
		free.put(a)
	}})
	gaps := luck.Of(seed, 99)
	var now time.Duration
	for i := range n {
		now += time.Duration(gaps.Exp() / perSecond * 1e9)
		p.Advance(now)
		a := free.get()
		a.Luck = uint64(i)
		p.Arrive(now, a)
	}
	p.Advance(fp.Never)
}

// replicated checks the mean of 12 runs against theory, within 4 standard errors.
func replicated(t *testing.T, what string, want float64, run func(seed uint64) float64) {
	t.Helper()
	runs := make([]float64, 12)
	for seed := range runs {
		runs[seed] = run(uint64(seed))
	}
	mean, _ := stats.Mean(runs)
	sd, _ := stats.StandardDeviationSample(runs)
	near(t, what, mean, want, 4*sd/math.Sqrt(12))
	t.Logf("%s: %.4f ± %.4f, theory %.4f", what, mean, sd/math.Sqrt(12), want)
}

func TestErlangB(t *testing.T) {
	for _, c := range []struct {
		yaml       string
		load, want float64
	}{
		{"workers: 2, queue: 0, latency: 1s", 1, 0.2},
		{"workers: 10, queue: 0, latency: {dist: exponential, mean: 1s}", 8, 0.121661},
		{"limits: [{algorithm: concurrency, limit: 10}], latency: {dist: uniform, max: 2s}", 10, 0.214582},
		{"workers: 20, queue: 0, latency: 1s", 15, 0.045593},
	} {
		replicated(t, c.yaml, c.want, func(seed uint64) (share float64) {
			poisson(load(t, c.yaml), seed, c.load, 10_000, func(a *fp.Attempt) {
				if a.Response.Status != 200 {
					share += 1e-4
				}
			})
			return share
		})
	}
}

func TestMMcMeanWait(t *testing.T) {
	for _, c := range []struct {
		workers       int
		rate, waitsMS float64
	}{{1, 8, 400}, {2, 15, 128.571}, {10, 80, 20.459}} {
		cfg := load(t, fmt.Sprintf("workers: %d, latency: {dist: exponential, mean: 100ms}", c.workers))
		replicated(t, fmt.Sprintf("M/M/%d wait in ms", c.workers), c.waitsMS, func(seed uint64) (mean float64) {
			poisson(cfg, seed, c.rate, 25_000, func(a *fp.Attempt) {
				mean += (a.Report.Ended - a.Report.Arrived - a.Report.Service).Seconds() * 1000 / 25_000
			})
			return mean
		})
	}
}
