//go:build bench && linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// benchSimPy sets the simulator beside a SimPy model, once it is sure that they do the same work.
func benchSimPy(b *bench) {
	peer := b.measure("/usr/bin/python3", b.testdata("simpy_model.py"))
	var model struct{ Calls, Attempts, OK float64 }
	b.must(json.Unmarshal(peer.stdout, &model))
	ours := b.best(3, saving("sim", b.testdata("queue.yaml"), "--seeds", "10")...)
	total := b.totals()
	calls, attempts := float64(total.Calls), float64(total.Attempts)
	success := float64(total.Outcomes[results.OK]) / calls
	agreement := fmt.Sprintf("success %.1f%% and %.1f%%, amplification %.2f and %.2f",
		100*success, 100*model.OK/model.Calls, attempts/calls, model.Attempts/model.Calls)
	if math.Abs(success-model.OK/model.Calls) > 0.02 || math.Abs(attempts/calls-model.Attempts/model.Calls) > 0.06 {
		b.Fatal("the simulator and the model disagree: " + agreement)
	}
	speed, peerSpeed := attempts/ours.cpu, model.Attempts/peer.cpu
	b.atLeast(50, "`sim` against SimPy, attempts per CPU second", speed/peerSpeed, "×", fmt.Sprintf("%.2f million and %.0f thousand; %s", speed/1e6, peerSpeed/1e3, agreement))
	b.row("`sim` against SimPy, memory", fmt.Sprintf("%.0f MB and %.0f MB", ours.mb, peer.mb), rounded(ours.mb/peer.mb)+"×", "")
}

const (
	sevenLayers = `[fallback, dedupe, timeout: 5s, retry: {attempts: 3, base: 100ms, cap: 1s, budget: 100%}, breaker: {failures: 1000}, bulkhead: 1000, timeout: 50ms]`
	// Every call fails at once, and then waits for longer than the burst lasts.
	millionWaiting = `{duration: 30s, deadline: 30s, traffic: [{burst: 1000000, over: 10s}], provider: {faults: [{kind: outage, to: 15s, retry_after: none}]},
client: {attempts: 2, base: 20s, cap: 20s}, strategies: [backoff]}`
	// A million calls from a billion users repeat very few keys, and none is forgotten within the hour.
	millionKeys = `{duration: 100s, traffic: [{rate: 10010/s, pacing: even, users: 1000000000}], provider: {limits: [{rate: 1/h, per: user}]}, strategies: [none]}`
)

func benchSim(b *bench) {
	queue := b.testdata("queue.yaml")
	b.atMost(0.001, "`sim`, allocations for each further attempt", b.allocations(queue), "", "a trial of 20 minutes less one of 10")

	command := saving("sim", queue, "--seeds", "20")
	one, two := b.best(3, append([]string{"GOMAXPROCS=1"}, command...)...), b.best(3, append([]string{"GOMAXPROCS=2"}, command...)...)
	b.atLeast(1.8, "`sim`, speed on two cores", one.wall/two.wall, "×", fmt.Sprintf("%.2f s on one and %.2f s on two", one.wall, two.wall))

	u := b.best(10, "herdlab", "list")
	b.row("Start-up, as `list`", fmt.Sprintf("%.0f MB", u.mb), rounded(1000*u.wall)+" ms", "")

	u = b.best(5, saving("sim")...)
	b.atMost(0.5, "`sim` with no arguments", u.wall, " s", fmt.Sprintf("5 strategies, 20 seeds; %.2f s of CPU", u.cpu))

	u = b.best(3, saving("sim", queue, "--seeds", "6", "--strategy", b.write("seven.yaml", sevenLayers))...)
	b.atLeast(1, "`sim` with seven layers, attempts per CPU second", float64(b.totals().Attempts)/u.cpu/1e6, " million", "the work of the SimPy model")

	u = b.measure(saving("sim", queue, "--seeds", "1", "--set", "duration=5h")...)
	b.atMost(150, "`sim` of 10 million attempts", u.mb, " MB", b.attempts(10e6, u))

	u = b.measure(saving("sim", b.write("waiting.yaml", millionWaiting), "--seeds", "1")...)
	b.atMost(1000, "`sim` with a million calls waiting at once", u.mb, " MB", b.attempts(2e6, u))

	u = b.measure(saving("sim", b.write("keys.yaml", millionKeys), "--seeds", "1")...)
	if keys := b.totals().Outcomes[results.OK]; keys < 1e6 {
		b.Fatalf("only %d keys", keys)
	}
	b.atMost(300, "`sim` with a million limit keys", u.mb, " MB", b.attempts(1e6, u))
}

// attempts describes the last run, which must have made at least so many.
func (b *bench) attempts(least int64, u usage) string {
	made := b.totals().Attempts
	if made < least {
		b.Fatalf("only %d attempts", made)
	}
	return fmt.Sprintf("%.1f million attempts in %.1f s of CPU", float64(made)/1e6, u.cpu)
}

// allocations leaves out what a trial costs to set up, by doubling its length.
func (b *bench) allocations(file string) float64 {
	var allocations, attempts [2]float64
	for i, duration := range []string{"duration=10m", "duration=20m"} {
		s, err := scenarios.Load(file, duration)
		b.must(err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run, err := sim.Run(b.Context(), s, sim.Options{Seeds: []uint64{1}})
		b.must(err)
		runtime.ReadMemStats(&after)
		allocations[i], attempts[i] = float64(after.Mallocs-before.Mallocs), float64(run.Strategies[0].Total().Attempts)
	}
	return max(0, allocations[1]-allocations[0]) / (attempts[1] - attempts[0])
}
