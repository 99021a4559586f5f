package live

import (
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// lightRate is the attempts a second, for each core, that trials may send
	// between them. It is about a tenth of what a core can send and serve.
	lightRate = 1500
	// maxStagger is the longest that a trial waits for others' bursts to pass.
	maxStagger = 2 * time.Second
)

// plan says which strategies play at the same time.
type plan struct {
	groups  [][]int         // as in trials.Loop
	offsets []time.Duration // of each strategy's time zero from its group's
}

func inTurn(strategies int) plan {
	p := plan{offsets: make([]time.Duration, strategies)}
	for i := range strategies {
		p.groups = append(p.groups, []int{i})
	}
	return p
}

// overlap divides strategies into groups no larger than largest, given a simulation
// of each. A heavy one gets a group to itself. In a group, each starts when its load
// least coincides with that of the others.
func overlap(forecast []*results.Strategy, cores, largest int) plan {
	var (
		p plan
		// Of the last group:
		size int
		load []float64 // attempts in each step
		rate float64
	)
	for i, strategy := range forecast {
		step := strategy.Timeline.Step
		own := loadOf(&strategy.Timeline)
		ownRate := busiestRate(own, step)
		if i == 0 || rate+ownRate > float64(lightRate*cores) || size >= largest {
			p.groups = append(p.groups, nil)
			size, load, rate = 0, nil, 0
		}
		shift := quietestShift(load, own, int(maxStagger/step))
		load = append(load, make([]float64, max(0, shift+len(own)-len(load)))...)
		for at, attempts := range own {
			load[at+shift] += attempts
		}
		offset := time.Duration(shift) * step
		if step > results.PeakWindow { // the forecast is too coarse to show a burst's place
			offset += time.Duration(size) * min(step, time.Second) / time.Duration(len(forecast))
		}
		last := len(p.groups) - 1
		p.groups[last] = append(p.groups[last], i)
		p.offsets = append(p.offsets, offset)
		size++
		rate += ownRate
	}
	return p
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
		sum += attempts
		if i >= steps {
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
