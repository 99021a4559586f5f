package live_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/live"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// underBoth checks the record of a scenario's one strategy, simulated and then live in virtual time.
func underBoth(t *testing.T, yaml string, check func(*testing.T, *results.Strategy)) {
	s := parse(t, yaml)
	t.Run("sim", func(t *testing.T) {
		simulated, err := sim.Run(t.Context(), s, sim.Options{Seeds: []uint64{1}})
		if err != nil {
			t.Fatal(err)
		}
		check(t, simulated.Strategies[0])
	})
	t.Run("live", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { check(t, run(t.Context(), t, s, live.Options{InMemory: true}).Strategies[0]) })
	})
}

func TestWritesThatCommitAfterTheLastCallAreCounted(t *testing.T) {
	underBoth(t, `
duration: 10s
traffic: [{burst: 100, writes: 100%}]
provider: {latency: 1h, workers: 2}
client: {attempts: 2}
strategies: [naive]`, func(t *testing.T, s *results.Strategy) {
		want(t, "duplicates", s.Total().Duplicates, 100)
		want(t, "wasted seconds", s.Total().WastedSeconds, 200*3600)
	})
}

func TestAnOutageAtTimeZeroShowsAStuckBreaker(t *testing.T) {
	underBoth(t, `
duration: 30s
traffic: [{rate: 20/s}]
provider: {faults: [{kind: outage, to: 5s}]}
strategies: [{name: stuck, layers: [{breaker: {open: 1h}}]}]`, func(t *testing.T, s *results.Strategy) {
		want(t, "found", s.Found(results.StuckBreaker) != nil, true)
	})
}

func TestALimitThrottlesWhateverItsStatus(t *testing.T) {
	underBoth(t, `
duration: 1s
traffic: [{burst: 10}]
provider: {limits: [{algorithm: fixed-window, limit: 4, window: 1h, status: 403}], retry_after: none}
client: {attempts: 2}
strategies: [naive]`, func(t *testing.T, s *results.Strategy) {
		want(t, "throttled", s.Total().Throttled, 12)
		want(t, "permanent retries", s.Found(results.PermanentRetries), nil)
	})
}

func TestKeysTravelInTheScenariosHeader(t *testing.T) {
	underBoth(t, `
duration: 1s
traffic: [{burst: 10, api_key: a}, {burst: 10, api_key: b}]
provider: {limits: [{algorithm: fixed-window, limit: 4, window: 1h, per: api-key}]}
api: {key_header: x-tenant}
strategies: [none]`, func(t *testing.T, s *results.Strategy) {
		want(t, "ok", s.Total().Outcomes[results.OK], 8)
	})
}

func TestAnInterruptedTrialHasNotFailedToRecover(t *testing.T) {
	s := parse(t, `
duration: 60s
traffic: [{rate: 20/s}]
provider: {faults: [{kind: outage, from: 10s, to: 20s}]}
strategies: [{name: slow, layers: [{breaker: {open: 30s}}]}]`)
	for _, after := range []time.Duration{5 * time.Second, 15 * time.Second, 25 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			defer cancel()
			trial := run(ctx, t, s, live.Options{InMemory: true}).Strategies[0].Trials[0]
			want(t, "unknown after "+after.String(), trial.RecoveryUnknown, true)
		})
	}
}
