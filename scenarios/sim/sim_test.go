package sim

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/luck"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

func TestASeedGivesTheSameBytesOnAnyNumberOfWorkers(t *testing.T) {
	s := builtin(t, "thundering-herd", "strategies.+=resilient", "client.instances=3")
	record := func(first uint64, workers int) []byte {
		run, err := Run(t.Context(), s, Options{Seeds: scenarios.Seeds(first, 4), Workers: workers})
		if err != nil {
			t.Fatal(err)
		}
		data, err := store.Encode(store.Run, run)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if !bytes.Equal(record(1, 1), record(1, 7)) {
		t.Error("the number of workers changed the run")
	}
	if a, b := simulate(t, s, 2).Strategies[3].Trials, 0; a[b].Attempts == a[b+1].Attempts {
		t.Error("two seeds gave the same attempts")
	}
}

func TestStrategiesShareTheirLuck(t *testing.T) {
	// The calls that fail with no retry are exactly those that the others retry.
	run := simulate(t, builtin(t, "flaky", "duration=5s"), 3)
	for _, s := range run.Strategies[1:] {
		for i, trial := range s.Trials {
			if none := run.Strategies[0].Trials[i]; trial.Calls != none.Calls || trial.CallsRetried != none.Outcomes[results.Failed] {
				t.Errorf("%s retried %d of %d calls; none failed %d of %d", s.Name, trial.CallsRetried, trial.Calls, none.Outcomes[results.Failed], none.Calls)
			}
		}
	}
}

func TestTheProviderStaysBusyWhileTheLastCallsFinish(t *testing.T) {
	// Every retry comes after arrivals end. At an idle provider all would succeed.
	run := simulate(t, parse(t, `
duration: 1s
traffic: {rate: 200/s}
provider: {limits: {rate: 100/s, burst: 1}, retry_after: none}
strategies: {name: patient, layers: [retry: {attempts: 2, base: 5s, cap: 5s, jitter: equal}]}`), 5)
	expect(t, run, "success <= 65%", "amplification <= 2")
	if calls := run.Strategies[0].Total().Calls; calls < 900 || calls > 1100 {
		t.Errorf("%d calls were counted", calls)
	}
}

func TestCallsStillOpenAtTheHorizonAreUnfinished(t *testing.T) {
	trial := simulate(t, parse(t, `
duration: 1s
deadline: 2s
traffic: [{burst: 5}, {burst: 3, name: other, bystander: {name: b, layers: [timeout: none]}}]
provider: {faults: {kind: outage, mode: silent}}
client: {attempts: unlimited}
strategies: naive`), 1).Strategies[0].Trials[0]
	if trial.Outcomes[results.Unfinished] != 5 || trial.Attempts != 20 || fmt.Sprint(trial.Bystanders) != "[{other 3 0}]" {
		t.Errorf("got %+v", trial)
	}
}

func TestAnInterruptedRunKeepsWholeSeeds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	run, err := Run(ctx, builtin(t, "thundering-herd"), Options{Workers: 1, Progress: func(done, _ int) {
		if done == 12 {
			cancel()
		}
	}})
	if err != nil || !run.Partial || len(run.Seeds) != 2 || len(run.Strategies[0].Trials) != 2 {
		t.Errorf("got %v, partial %v, seeds %v", err, run.Partial, run.Seeds)
	}
}

func TestEveryCallOfARandomScenarioEndsOnce(t *testing.T) {
	streams := []string{
		"{rate: 60/s, writes: 30%}", "{burst: 40, at: 200ms, every: 1s, addresses: 5}", "{clients: 4, think: 10ms}",
		"{rate: 30/s, repeats: 50%, users: 3}", "{rate: 20/s, name: b, bystander: breaker}",
	}
	providers := []string{
		"workers: 2, queue: 3", "drop_abandoned: true, workers: 1", "contention: true", "limits: {algorithm: leaky-bucket, rate: 20/s, burst: 30}",
		"limits: {algorithm: sliding-window, limit: 9, window: 1s, per: user}",
	}
	faults := []string{
		"outage", "outage, mode: refused", "outage, mode: silent", "outage, mode: unreachable", "stall", "truncate", "lost-response",
		"dribble, over: 2s", "status, status: 429, retry_after: {literal: '0.5'}", "slowdown, factor: 40",
	}
	layers := []string{
		"retry: {base: 20ms}", "retry: {attempts: unlimited, base: 5ms, writes: always}", "timeout: 150ms", "timeout: {connect: 30ms}", "breaker", "throttle",
		"rate_limit: 40/s", "bulkhead: {limit: 3, queue: 5}", "hedge: 15ms", "cache: {ttl: 200ms, stale: 1s}", "dedupe", "idempotency", "fallback: {recheck: 100ms}",
	}
	for seed := range uint64(300) {
		dice := luck.Of(seed)
		some := func(from []string, n int) string {
			picked := make([]string, n)
			for i := range picked {
				picked[i] = from[dice.IntN(len(from))]
			}
			return strings.Join(picked, ", ")
		}
		s := parse(t, `{duration: 2s, deadline: 1s, traffic: [%s, %s], provider: {%s, faults: {from: 500ms, to: 1500ms, kind: %s}}, strategies: {name: s, instances: 2, layers: [%s]}}`,
			some(streams[:4], 1), some(streams[:4+seed%2], 1), some(providers, 1), some(faults, 1), some(layers, 1+dice.IntN(5)))
		run := simulate(t, s, 1)
		data, err := store.Encode(store.Run, run)
		if err == nil {
			_, err = store.Unmarshal(data, store.Run, (*results.Run).Validate) // which checks that the outcomes sum to the calls
		}
		record := run.Strategies[0]
		var calls, sent, spent int64
		for i := range record.Timeline.Len() {
			calls, sent, spent = calls+record.Timeline.Calls(i), sent+record.Timeline.First[i]+record.Timeline.Retries[i], spent+record.Timeline.Spent[i]
		}
		if total := record.Total(); err != nil || calls == 0 || calls != total.Calls || sent != total.Attempts || spent != total.Attempts {
			t.Fatalf("%v: the timeline has %d calls and %d or %d attempts, the trial %+v\n%s", err, calls, sent, spent, total, s.YAML())
		}
	}
}

func ExampleRun() {
	s, err := scenarios.Builtin("thundering-herd")
	if err != nil {
		panic(err)
	}
	s.Strategies = []client.Strategy{{Name: "backoff"}, {Name: "backoff+jitter"}}
	run, err := Run(context.Background(), s, Options{Seeds: scenarios.Seeds(1, 5)})
	if err != nil {
		panic(err)
	}
	herd, spread := run.Strategies[0].Trials[0], run.Strategies[1].Trials[0]
	fmt.Println(herd.RetryPeak > 4*spread.RetryPeak)
	// Output: true
}

func TestFurtherAttemptsAllocateAlmostNothing(t *testing.T) {
	measure := func(duration string) (allocations, attempts float64) {
		s, err := scenarios.Load("flaky", "duration="+duration, "strategies=[backoff+jitter]")
		if err != nil {
			t.Fatal(err)
		}
		allocations = testing.AllocsPerRun(1, func() {
			run, err := Run(t.Context(), s, Options{Seeds: []uint64{1}, Workers: 1})
			if err != nil {
				t.Fatal(err)
			}
			attempts = float64(run.Strategies[0].Total().Attempts)
		})
		return allocations, attempts
	}
	shortAllocations, shortAttempts := measure("2m")
	longAllocations, longAttempts := measure("6m")
	if each := (longAllocations - shortAllocations) / (longAttempts - shortAttempts); !(each < 0.02) {
		t.Errorf("each further attempt made %.3f allocations", each)
	}
}
