package sim

import (
	"fmt"
	"math"
	"testing"

	"github.com/montanaflynn/stats"

	"github.com/herdlab/herdlab/results"
)

// matches requires a mean over seeds to be within five of its standard errors
// of an exact value, and those errors to be small enough to mean something.
func matches(t *testing.T, what string, s *results.Strategy, figure func(*results.Trial) float64, exact float64) {
	t.Helper()
	values := perTrial(s, figure)
	mean, _ := values.Mean()
	sd, _ := stats.StandardDeviationSample(values)
	if se := sd / math.Sqrt(float64(len(values))); math.Abs(mean-exact) > 5*se+2e-4*exact || se > 0.06*exact {
		t.Errorf("%s: got %.5f with a standard error of %.5f, want %.5f", what, mean, se, exact)
	}
	t.Logf("| %s | %.4f | %.4f |", what, mean, exact)
}

func success(t *results.Trial) float64 { return float64(t.Outcomes[results.OK]) / float64(t.Calls) }
func load(t *results.Trial) float64    { return float64(t.Attempts) / float64(t.Calls) }

func failing(t *testing.T, share float64, calls int, layers string) *results.Strategy {
	return simulate(t, parse(t, `
duration: 10s
traffic: {rate: %d/10s, pacing: even}
provider: {faults: {kind: status, status: 503, share: %v}}
strategies: {name: s, layers: [%s]}`, calls, share, layers), seeds(10, 100)).Strategies[0]
}

func TestFormulaIndependentFailures(t *testing.T) {
	for _, p := range []float64{0.1, 0.2, 0.3, 0.5} {
		s := failing(t, p, 2000, "retry: {attempts: 4, base: 10ms}")
		matches(t, fmt.Sprintf("4 attempts, p = %v: success", p), s, success, 1-math.Pow(p, 4))
		matches(t, fmt.Sprintf("4 attempts, p = %v: attempts", p), s, load, (1-math.Pow(p, 4))/(1-p))
	}
	matches(t, "No limit, p = 0.5: attempts", failing(t, 0.5, 2000, "retry: {attempts: unlimited, base: 0s}"), load, 2)
	const three = "retry: {attempts: 3, base: 1ms}"
	matches(t, "3 layers of 3, p = 1: attempts", failing(t, 1, 50, three+","+three+","+three), load, 27)
}

func TestFormulaRetryBudget(t *testing.T) {
	const calls, burst = 5000, 10
	for _, p := range []float64{0.05, 0.5} {
		s := failing(t, p, calls, "retry: {attempts: unlimited, base: 0s, budget: {ratio: 10%, burst: 10}}")
		// The formula is for the long run, so take off the tokens that a budget
		// that binds starts with, less the one that it must keep.
		starting := map[bool]float64{true: (burst - 1.0) / calls}[p > 1.0/11]
		matches(t, fmt.Sprintf("10%% budget, p = %v: attempts", p), s, func(t *results.Trial) float64 { return load(t) - starting }, min(1/(1-p), 1.1))
		matches(t, fmt.Sprintf("10%% budget, p = %v: successes per attempt", p), s, func(t *results.Trial) float64 { return success(t) / load(t) }, 1-p)
	}
}

func erlangB(slots int, offered float64) float64 {
	b := 1.0
	for j := 1; j <= slots; j++ {
		b = offered * b / (float64(j) + offered*b)
	}
	return b
}

func TestFormulaErlangB(t *testing.T) {
	for _, c := range []struct {
		slots, offered    int
		provider, latency string
	}{
		{2, 1, "queue: 0, workers: %d", "{dist: exponential, mean: 100ms}"},
		{10, 8, "queue: 0, workers: %d", "100ms"},
		{10, 10, "limits: {algorithm: concurrency, limit: %d}", "{dist: uniform, min: 50ms, max: 150ms}"},
		{20, 15, "limits: {algorithm: concurrency, limit: %d}", "{dist: exponential, mean: 100ms}"},
	} {
		s := simulate(t, parse(t, `
duration: %ds
traffic: {rate: %d/s}
provider: {latency: %s, %s}
client: {timeout: none}
strategies: none`, seeds(500, 5000)/c.offered, 10*c.offered, c.latency, fmt.Sprintf(c.provider, c.slots)), seeds(10, 40)).Strategies[0]
		matches(t, fmt.Sprintf("Erlang B, %d slots, load %d: share rejected", c.slots, c.offered), s,
			func(t *results.Trial) float64 { return 1 - success(t) }, erlangB(c.slots, float64(c.offered)))
	}
}

func TestFormulaMMc(t *testing.T) {
	const mu = 10.0
	for _, c := range []struct {
		workers int
		lambda  float64
	}{{1, 8}, {2, 15}, {10, 80}} {
		s := simulate(t, parse(t, `
duration: %.0fs
deadline: 1m
traffic: {rate: %v/s}
provider: {workers: %d, latency: {dist: exponential, mean: 100ms}}
client: {timeout: none}
strategies: none`, float64(seeds(15000, 200000))/c.lambda, c.lambda, c.workers), seeds(10, 40)).Strategies[0]
		b, rho := erlangB(c.workers, c.lambda/mu), c.lambda/mu/float64(c.workers)
		waiting := b / (1 - rho*(1-b))
		matches(t, fmt.Sprintf("M/M/%d at %v/s: mean wait in ms", c.workers, c.lambda), s, func(t *results.Trial) float64 {
			const roundTrip = 1
			return 1000*(t.EndingSeconds[results.OK]-t.ServiceSeconds)/float64(t.Calls) - roundTrip
		}, 1000*waiting/(float64(c.workers)*mu-c.lambda))
	}
}

func TestFormulaTokenBucket(t *testing.T) {
	for _, c := range []struct {
		what, duration, rate string
		burst                int
		admitted             float64
	}{
		{"Bucket of 6 at 10/s, for 5 s: admitted", "5001ms", "1/20ms", 6, 56},
		{"Bucket of 1 at 10/s, 72 calls 70 ms apart: admitted", "5s", "1/70ms", 1, 36},
	} {
		s := simulate(t, parse(t, `{duration: %s, traffic: {rate: %s, pacing: even}, provider: {limits: {rate: 10/s, burst: %d}}, strategies: none}`,
			c.duration, c.rate, c.burst), 2).Strategies[0]
		matches(t, c.what, s, func(t *results.Trial) float64 { return float64(t.Outcomes[results.OK]) }, c.admitted)
	}
}
