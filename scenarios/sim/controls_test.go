package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/scenariotest"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// lastingLosses lists the seeds in which each strategy collapsed or had a stuck breaker.
func lastingLosses(run *results.Run) (found string) {
	for _, s := range run.Strategies {
		for _, kind := range []results.FindingKind{results.Collapse, results.StuckBreaker} {
			if e := s.Found(kind); e != nil {
				found += fmt.Sprintf("%s: %s in %d;", s.Name, kind, e.Count)
			}
		}
	}
	return found
}

func TestLastingLossesAreThoseThatAControlIsolates(t *testing.T) {
	const (
		workers = "provider: {latency: {dist: exponential, mean: 30ms}, workers: 3%s}\nclient: {attempts: 3, base: 200ms, cap: 2s}\n"
		basic   = "strategies: [none, backoff+jitter, breaker]\n"
		stuck   = "strategies: [none, {name: stuck, layers: [{breaker: {open: 1h}}]}]\n"
		outage  = "faults: [{kind: outage, from: 5s, to: 6s}]"
		quota   = "traffic: [{rate: 50/s}]\nprovider: {limits: [{algorithm: fixed-window, limit: 1500, window: 1h}], " + outage + "}\n"
	)
	for name, test := range map[string]struct {
		scenario, want string
		recovery       string // an expectation, if there is one
	}{
		"a burst at zero": {
			"traffic: [{rate: 65/s}, {burst: 400}]\nstrategies: [none, backoff+jitter]\n" + fmt.Sprintf(workers, ""),
			"backoff+jitter: collapse in 2;", "none: recovery <= 15s",
		},
		"an outage at zero": {
			"traffic: [{rate: 50/s}]\nprovider: {faults: [{kind: outage, to: 5s}]}\n" + stuck,
			"stuck: stuck-breaker in 2;", "none: recovery == 0s",
		},
		"an outage at zero, where a fifth of calls always fail": {
			"traffic: [{rate: 50/s}]\nprovider: {faults: [{kind: outage, to: 5s}, {kind: status, status: 422, share: 20%, per: call}]}\n" + stuck,
			"stuck: stuck-breaker in 2;", "none: recovery == 0s",
		},
		"a quota that runs out":           {quota + basic, "", "recovery <= 3s"},
		"traffic over the limit":          {"traffic: [{rate: 100/s}]\nprovider: {limits: [{rate: 50/s, burst: 500}], " + outage + "}\n" + basic, "", "none: recovery == 0s"},
		"a limit that was reached before": {"traffic: [{rate: 100/s}]\nprovider: {limits: [{rate: 40/s, burst: 200}], " + outage + "}\n" + basic, "", "none: recovery == 0s"},
		"a ramp that outgrows the workers": {
			"traffic: [{rate: 20/s, ramp_to: 200/s}]\n" + basic + fmt.Sprintf(workers, ", "+outage), "", "recovery <= 3s",
		},
		"a backlog that outlasts the run even without retries": {
			"traffic: [{rate: 65/s}, {burst: 4000, at: 5s}]\n" + basic + fmt.Sprintf(workers, ""), "", "",
		},
		"a burst that uses up the quota": {
			"traffic: [{rate: 10/s}, {burst: 1000, at: 5s}]\nprovider: {limits: [{algorithm: fixed-window, limit: 1000, window: 1h}]}\n" + basic, "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := simulate(t, parse(t, "duration: 60s\ndeadline: 5s\n%s", test.scenario), 2)
			if got := lastingLosses(run); got != test.want {
				t.Errorf("found %q, want %q", got, test.want)
			}
			if test.recovery != "" {
				expect(t, run, test.recovery)
			}
		})
	}
}

func TestAFaultInTheFirstStepOfADayIsLikeAnyOther(t *testing.T) {
	run := simulate(t, parse(t, `
duration: 24h
traffic: [{rate: 1/s}]
provider: {faults: [{kind: outage, from: 5s, to: 15s}, {kind: status, status: 422, share: 20%%, per: call}]}
strategies: [none]`), 1)
	expect(t, run, "recovery == 0s")
}

func TestRecoveryIsUnknownWithNoCallAfterTheTrouble(t *testing.T) {
	run := simulate(t, parse(t, `
duration: 10s
traffic: [{rate: 0.2/s, pacing: even}]
provider: {faults: [{kind: outage, from: 4s, to: 9s}]}
strategies: [none]`), 1)
	if trial := run.Strategies[0].Trials[0]; trial.Recovery != nil || !trial.RecoveryUnknown {
		t.Errorf("recovery is %v, unknown %t", trial.Recovery, trial.RecoveryUnknown)
	}
}

func TestWorkInHandIsCounted(t *testing.T) {
	for provider, want := range map[string][]string{
		"latency: 3s":                       {"duplicates == 100", "wasted_work == 100%"},
		"latency: 1h, workers: 1":           {"duplicates == 100", "wasted_work == 100%"},
		"faults: [{kind: stall, to: 48h}]":  {"duplicates == 100", "wasted_work == 100%"},
		"latency: 3s, drop_abandoned: true": {"wasted_work == 100%"},
	} {
		expect(t, simulate(t, lateWrites(t, provider), 1), want...)
	}
}

func TestWorkThatNeverEndsIsGivenUp(t *testing.T) {
	for _, provider := range []string{
		"faults: [{kind: stall}]",
		"faults: [{kind: stall, every: 2s, for: 1500ms}, {kind: stall, from: 1s, every: 2s, for: 1500ms}]",
		"faults: [{kind: outage, mode: unreachable}]",
	} {
		if total := simulate(t, lateWrites(t, provider), 1).Strategies[0].Total(); total.Commits != 0 || total.Attempts != 200 {
			t.Errorf("%s: %d commits of %d attempts", provider, total.Commits, total.Attempts)
		}
	}
	const century = 100 * 365 * 24 * time.Hour
	total := simulate(t, lateWrites(t, "latency: 24h, workers: 1, faults: [{kind: slowdown, factor: 1000}]"), 1).Strategies[0].Total()
	if total.Commits != 36 || total.ServiceSeconds > century.Seconds() {
		t.Errorf("a backlog of 500 years made %d commits in %g s", total.Commits, total.ServiceSeconds)
	}
}

func lateWrites(t *testing.T, provider string) *scenarios.Scenario {
	return parse(t, `
duration: 10s
traffic: [{burst: 100, writes: 100%%}]
provider: {%s}
client: {attempts: 2, timeout: 1s}
strategies: [naive]`, provider)
}

// The extra call is a bystander's, so that it has no count of its own to subtract.
func TestOneMoreCallChangesNoEarlierCount(t *testing.T) {
	const late = 6 * time.Hour
	for seed := range uint64(40) {
		s := scenariotest.Random(seed)
		s.Duration = late + time.Second
		before := simulate(t, s, 1)
		s.Traffic = append(s.Traffic, scenarios.Stream{Name: "late", Burst: new(1), At: late, Pacing: "poisson", Bystander: &client.Strategy{Name: "none"}})
		after := simulate(t, s, 1)
		for i, strategy := range before.Strategies {
			was, is := strategy.Total(), after.Strategies[i].Total()
			was.BreakerOpenSeconds, is.BreakerOpenSeconds = 0, 0 // one that is open at the end stays so for longer
			if was != is {
				t.Errorf("%s, %s:\nwas %+v\n is %+v", s.Name, strategy.Name, was, is)
			}
		}
	}
}

func TestRecoveryIsUnknownWhereNoCallEverSucceeds(t *testing.T) {
	run := simulate(t, parse(t, `
duration: 20s
traffic: [{rate: 20/s}]
provider: {faults: [{kind: status, status: 429}, {kind: stall, from: 4s, to: 6s}]}
strategies: [none]`), 1)
	if trial := run.Strategies[0].Trials[0]; trial.Recovery != nil || !trial.RecoveryUnknown {
		t.Errorf("recovery is %v, unknown %t", trial.Recovery, trial.RecoveryUnknown)
	}
}
