package live

import (
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/sockets"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// lightRate is the attempts a second, for each core, that trials may send
	// between them. It is about a tenth of what a core can send and serve.
	lightRate = 1500
	// maxStagger is the longest that a trial waits for others' bursts to pass.
	maxStagger = 2 * time.Second
	// Connections are dialled ahead for the calls of the busiest burstWindow.
	burstWindow = 100 * time.Millisecond
	maxWarm     = 10_000
)

// slot is a strategy's place in a heat: a set of trials that overlap in time.
type slot struct {
	strategy int
	offset   time.Duration
}

// plan divides strategies into heats, given a simulation of each. Heavy ones get
// a heat to themselves. In a heat, each starts when its load least coincides with
// that of the others. Room is the most trials in one heat.
func plan(forecast []*results.Strategy, cores, room int) [][]slot {
	var (
		heats [][]slot
		load  []float64 // of the last heat, in each step
		rate  float64
	)
	for i, strategy := range forecast {
		own, step := loadOf(&strategy.Timeline), strategy.Timeline.Step
		ownRate := busiestRate(own, step)
		if len(heats) == 0 || rate+ownRate > float64(lightRate*cores) || len(heats[len(heats)-1]) >= room {
			heats, load, rate = append(heats, nil), nil, 0
		}
		heat := &heats[len(heats)-1]
		shift := quietestShift(load, own, int(maxStagger/step))
		load = append(load, make([]float64, max(0, shift+len(own)-len(load)))...)
		for at, attempts := range own {
			load[at+shift] += attempts
		}
		offset := time.Duration(shift) * step
		if step > results.PeakWindow { // the forecast is too coarse to show a burst's place
			offset += time.Duration(len(*heat)) * min(step, time.Second) / time.Duration(len(forecast))
		}
		*heat, rate = append(*heat, slot{i, offset}), rate+ownRate
	}
	return heats
}

// dated reports whether the provider's headers name times of day. Those fall on
// whole seconds, so its timeline must start on one, as a simulation's does.
func dated(c *fakeprovider.Config) bool {
	date := func(r *fakeprovider.RetryAfter) bool {
		return r != nil && r.Form != "" && r.Form != fakeprovider.Seconds
	}
	return c.Headers == fakeprovider.XRateLimitEpoch || date(&c.RetryAfter) ||
		slices.ContainsFunc(c.Faults, func(f fakeprovider.Fault) bool { return date(f.RetryAfter) })
}

func loadOf(t *results.Timeline) []float64 {
	load := make([]float64, t.Len())
	for i := range load {
		load[i] = float64(t.First[i] + t.Retries[i])
	}
	return load
}

// busiestRate returns the highest rate that is kept up for longer than any
// stagger could get round.
func busiestRate(load []float64, step time.Duration) float64 {
	steps := max(1, int(2*maxStagger/step))
	var sum, most float64
	for i, attempts := range load {
		if sum += attempts; i >= steps {
			sum -= load[i-steps]
		}
		most = max(most, sum)
	}
	return most / (time.Duration(min(steps, max(len(load), 1))) * step).Seconds()
}

// quietestShift returns the delay, in steps, at which own overlaps least with
// load. Steps that are only next to each other count half, as timing is not exact.
func quietestShift(load, own []float64, most int) int {
	if len(load) == 0 {
		return 0
	}
	costs := make([]float64, most+1)
	for shift := range costs {
		for i, attempts := range own {
			// Wrapping round keeps a late start from looking better only for ending alone.
			at := func(d int) float64 { return math.Pow(load[(i+shift+d+len(load))%len(load)], 2) }
			costs[shift] += attempts * attempts * (at(0) + (at(-1)+at(1))/2)
		}
	}
	least := slices.Min(costs)
	return slices.IndexFunc(costs, func(cost float64) bool { return cost <= 1.5*least })
}

// Burst returns the most calls that arrive in any 100 ms of a trial, which is how
// many connections to have ready. It is at most 10,000, and leaves
// most file descriptors free.
func Burst(s *scenarios.Scenario, seed uint64) int {
	const sample = 2_000_000 // calls; the pool has grown by itself long before
	var recent []time.Duration
	most, limit := 1, min(maxWarm, sockets.Limit()/4)
	arrivals := s.Arrivals(seed)
	for n := 0; n < sample && most < limit && arrivals.Next() < s.Duration; n++ {
		at := arrivals.Pop().At
		for len(recent) > 0 && recent[0] <= at-burstWindow {
			recent = recent[1:]
		}
		recent = append(recent, at)
		most = max(most, len(recent))
	}
	return most
}
