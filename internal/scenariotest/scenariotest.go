// Package scenariotest makes random scenarios for property tests.
package scenariotest

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/herdlab/herdlab/scenarios"
)

// Random returns the scenario of a seed. It has at most a few thousand calls, and two
// to four strategies, of which none is the first. Its streams all stop at its duration.
func Random(seed uint64) *scenarios.Scenario {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	seconds := 10 + g.IntN(31)
	strategies := strings.Fields("naive backoff backoff+jitter breaker budget resilient envoy stripe aws-sdk")
	g.Shuffle(len(strategies), func(i, j int) { strategies[i], strategies[j] = strategies[j], strategies[i] })
	text := fmt.Sprintf(`
duration: %ds
deadline: %s
traffic: [%s]
provider: {%s, faults: [%s]}
client: {attempts: %d, base: %s, timeout: %s}
strategies: [none, %s]
`, seconds, g.pick("2s", "5s", "10s"), g.traffic(seconds), g.provider(), g.faults(seconds),
		2+g.IntN(4), g.pick("50ms", "200ms", "1s"), g.pick("300ms", "1s", "2s"), strings.Join(strategies[:1+g.IntN(3)], ", "))
	s, err := scenarios.Parse(fmt.Sprintf("random-%d.yaml", seed), []byte(text))
	if err != nil {
		panic(fmt.Sprintf("scenariotest: %v, in%s", err, text))
	}
	return s
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// start returns a second in the first half of the run, and often its very first.
func (g generator) start(seconds int) int { return max(g.IntN(seconds/2+3)-3, 0) }

func (g generator) traffic(seconds int) string {
	shape := g.pick("rate: 10/s", "rate: 30/s", "rate: 60/s", "rate: 20/s, ramp_to: 120/s", "rate: 40/s, wave: 8s", "clients: 10, think: 200ms")
	streams := fmt.Sprintf("{%s, to: %ds, writes: %s}", shape, seconds, g.pick("0%", "0%", "30%", "100%"))
	if g.IntN(3) == 0 {
		streams += fmt.Sprintf(", {burst: %d, at: %ds, writes: %s}", 50+g.IntN(400), g.start(seconds), g.pick("0%", "100%"))
	}
	return streams
}

func (g generator) provider() string {
	return g.pick(
		"latency: 20ms", "latency: 1500ms", "latency: {dist: exponential, mean: 400ms}",
		"latency: {dist: exponential, mean: 40ms}, workers: 3", "latency: 50ms, workers: 2, queue: 40", "latency: 200ms, workers: 4",
		"limits: [{rate: 40/s, burst: 100}]", "limits: [{algorithm: fixed-window, limit: 400, window: 1h}]",
	) + ", drop_abandoned: " + g.pick("false", "false", "true")
}

func (g generator) faults(seconds int) string {
	var faults []string
	for range g.IntN(3) {
		kind := g.pick("outage", "outage, mode: silent", "outage, mode: refused", "stall", "slowdown, factor: 20",
			"status, status: 429, share: 50%", "lost-response, share: 30%")
		from := g.start(seconds)
		faults = append(faults, fmt.Sprintf("{kind: %s, from: %ds, to: %ds}", kind, from, from+1+g.IntN(seconds/2)))
	}
	if g.IntN(4) == 0 {
		faults = append(faults, "{kind: status, share: 20%, "+g.pick("status: 503", "status: 422, per: call")+"}")
	}
	return strings.Join(faults, ", ")
}
