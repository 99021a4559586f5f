package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/luck"
)

// The round values that the search may use.
var (
	attemptCounts = []int{1, 2, 3, 4, 5, 6, 8, 10}
	jitters       = []string{"full", "equal", "decorrelated"}
	budgetShares  = []int{5, 10, 20, 50}
	budgetBursts  = []int{10, 20, 50, 100, 200, 500, 1000}
	failureCounts = []int{5, 10, 20, 50, 100}
	roundTimes    = milliseconds(10, 20, 50, 100, 200, 300, 500, 1000, 1500, 2000, 3000, 4000, 5000, 8000,
		10_000, 15_000, 20_000, 30_000, 60_000, 120_000, 300_000, 600_000, 1_800_000, 3_600_000)

	usualBudget  = Budget{Percent: 10, Burst: 10}
	usualBreaker = Breaker{Failures: 5, Open: 2 * time.Second, Count429: true}
)

func milliseconds(counts ...time.Duration) []time.Duration {
	for i := range counts {
		counts[i] *= time.Millisecond
	}
	return counts
}

// space holds the times that suit the scenarios.
type space struct {
	bases, caps, timeouts, totals, opens []time.Duration
	// usual is the client block of the first scenario, as a policy.
	usual Policy
}

// A timeout that only just clears the modelled latency would fail on a real
// network, so it keeps this far above the median, and above this floor.
const (
	timeoutMargin = 10
	timeoutFloor  = 200 * time.Millisecond
)

func newSpace(worlds []*world) *space {
	shared := worlds[0].scenario.Client
	sp := &space{}
	floor, timeout := timeoutFloor, time.Duration(0)
	for _, w := range worlds {
		sp.totals = append(sp.totals, w.scenario.Deadline)
		own := cmp.Or(w.scenario.Client.Timeout, w.scenario.Deadline)
		floor, timeout = max(floor, timeoutMargin*w.median), max(timeout, own)
	}
	sp.totals = ladder(sp.totals)
	longest := slices.Max(sp.totals)
	timeout = min(timeout, longest)
	sp.bases = between(0, longest/4)
	sp.caps = between(0, longest)
	sp.opens = between(500*time.Millisecond, min(3*longest, time.Minute))
	// One that is nearly the deadline would look free only because nothing hangs.
	ceiling := max(timeout, sp.totals[0]/2)
	sp.timeouts = slices.DeleteFunc(between(min(floor, timeout), ceiling), func(d time.Duration) bool { return d > ceiling })
	sp.timeouts = ladder(append(sp.timeouts, timeout))
	attempts := shared.Attempts
	if attempts < 1 {
		attempts = slices.Max(attemptCounts)
	}
	sp.usual = Policy{
		Attempts: atLeast(attemptCounts, max(attempts, 2)), Base: atLeast(sp.bases, shared.Base), Cap: atLeast(sp.caps, shared.Cap),
		Jitter: jitters[0], Timeout: timeout, Total: longest,
	}
	return sp
}

func ladder(times []time.Duration) []time.Duration {
	slices.Sort(times)
	return slices.Compact(times)
}

// between returns the round times from low to high, or else the first above low.
func between(low, high time.Duration) []time.Duration {
	times := slices.DeleteFunc(slices.Clone(roundTimes), func(d time.Duration) bool { return d < low || d > high })
	if len(times) == 0 {
		return []time.Duration{atLeast(roundTimes, low)}
	}
	return times
}

// atLeast returns the first rung that is not below value, or else the last.
func atLeast[T cmp.Ordered](rungs []T, value T) T {
	i, _ := slices.BinarySearch(rungs, value)
	return rungs[min(i, len(rungs)-1)]
}

func pick[T any](random *luck.Source, options []T) T { return options[random.IntN(len(options))] }

// nudge moves a value by one rung, or now and then by two.
func nudge[T comparable](random *luck.Source, rungs []T, value T) T {
	i := slices.Index(rungs, value) + pick(random, []int{-2, -1, -1, -1, 1, 1, 1, 2})
	return rungs[min(max(i, 0), len(rungs)-1)]
}

// tidy clears the settings that can have no effect, so that policies that behave
// alike are equal.
func (sp *space) tidy(p Policy) Policy {
	if p.Attempts == 1 {
		p.Breaker.Retried = false
		return Policy{Attempts: 1, Timeout: p.Timeout, Total: sp.usual.Total, Breaker: p.Breaker}
	}
	if p.Base == 0 {
		p.Base, p.Cap, p.Jitter = sp.usual.Base, sp.usual.Cap, sp.usual.Jitter
	}
	// The total timeout must leave room for every attempt, after the shortest waits.
	p.Total = atLeast(sp.totals, max(p.Total, p.Timeout, 2*p.Base))
	shortest := map[string]time.Duration{"equal": p.Base / 2, "decorrelated": p.Base}[p.Jitter]
	for p.Attempts > 2 && time.Duration(p.Attempts-1)*shortest >= p.Total {
		p.Attempts = fewer(p.Attempts)
	}
	p.Cap = min(p.Cap, slices.Max(between(0, p.Total)))
	// Waits must have room to grow, and a cap that they never reach says nothing.
	least, most := p.Base*time.Duration(min(p.Attempts-1, 2)), float64(p.Base)*math.Exp2(float64(p.Attempts-2))
	if p.Jitter == "decorrelated" {
		least, most = 2*p.Base, float64(p.Base)*math.Pow(3, float64(p.Attempts-1))
	}
	p.Cap = atLeast(sp.caps, max(min(p.Cap, time.Duration(min(most, float64(time.Hour)))), least))
	if p.Cap < least {
		p.Cap, p.Jitter = max(p.Cap, p.Base), jitters[0]
	}
	return p
}

func fewer(attempts int) int { return attemptCounts[max(slices.Index(attemptCounts, attempts)-1, 0)] }

// starters returns what an engineer would try first.
func (sp *space) starters() []Policy {
	once, budgeted, broken, patient := sp.usual, sp.usual, sp.usual, sp.usual
	once.Attempts, budgeted.Budget, broken.Breaker = 1, usualBudget, usualBreaker
	patient.Breaker = Breaker{Failures: 10, Open: atLeast(sp.opens, time.Second), Retried: true}
	broken.Breaker.Open = atLeast(sp.opens, broken.Breaker.Open)
	starters := []Policy{sp.usual, once, budgeted, broken, patient}
	// Waiting for a breaker pays only if the waits outlast it, which chance seldom finds.
	broken.Breaker.Retried, broken.Base, broken.Cap = true, atLeast(sp.bases, broken.Breaker.Open), slices.Max(sp.caps)
	for _, broken.Jitter = range jitters {
		starters = append(starters, broken)
	}
	return starters
}

func (sp *space) anyBudget(random *luck.Source) Budget {
	return Budget{pick(random, budgetShares), pick(random, budgetBursts)}
}

func (sp *space) anyBreaker(random *luck.Source) Breaker {
	return Breaker{pick(random, failureCounts), pick(random, sp.opens), random.IntN(3) == 0, random.IntN(2) == 0}
}

// any draws a policy at random.
func (sp *space) any(random *luck.Source) Policy {
	p := sp.usual
	p.Attempts, p.Jitter = pick(random, attemptCounts[1:]), pick(random, jitters)
	p.Base, p.Cap = pick(random, sp.bases), pick(random, sp.caps)
	if random.IntN(3) == 0 {
		p.Timeout = pick(random, sp.timeouts)
	}
	if random.IntN(3) == 0 {
		p.Budget = sp.anyBudget(random)
	}
	if random.IntN(2) == 0 {
		p.Breaker = sp.anyBreaker(random)
	}
	return p
}

// near changes one setting of p, or takes some from other.
func (sp *space) near(random *luck.Source, p, other Policy) Policy {
	budget, breaker := &p.Budget, &p.Breaker
	changes := []func(){
		func() { p.Attempts = nudge(random, attemptCounts, p.Attempts) },
		func() { p.Base = nudge(random, sp.bases, p.Base) },
		func() { p.Cap = nudge(random, sp.caps, p.Cap) },
		func() { p.Base, p.Cap = nudge(random, sp.bases, p.Base), nudge(random, sp.caps, p.Cap) },
		func() { p.Jitter = pick(random, jitters) },
		func() { p.Timeout, p.Total = nudge(random, sp.timeouts, p.Timeout), pick(random, sp.totals) },
		func() { *budget = pick(random, []Budget{{}, other.Budget, sp.anyBudget(random)}) },
		func() { *breaker = pick(random, []Breaker{{}, other.Breaker, sp.anyBreaker(random)}) },
		func() { p.Attempts, p.Base, p.Cap, p.Jitter = other.Attempts, other.Base, other.Cap, other.Jitter },
	}
	if budget.Percent > 0 {
		changes = append(changes,
			func() { budget.Percent = nudge(random, budgetShares, budget.Percent) },
			func() { budget.Burst = nudge(random, budgetBursts, budget.Burst) })
	}
	if breaker.Failures > 0 {
		changes = append(changes,
			func() { breaker.Failures = nudge(random, failureCounts, breaker.Failures) },
			func() { breaker.Open = nudge(random, sp.opens, breaker.Open) },
			func() { breaker.Count429, breaker.Retried = random.IntN(2) == 0, random.IntN(2) == 0 })
	}
	pick(random, changes)()
	p.Jitter = cmp.Or(p.Jitter, jitters[0])
	return sp.tidy(p)
}

// simpler returns p with each of its complications undone in turn.
func (sp *space) simpler(p Policy) []Policy {
	var all []Policy
	for _, undo := range []func(*Policy){
		func(p *Policy) { p.Breaker = Breaker{} },
		func(p *Policy) { p.Budget = Budget{} },
		func(p *Policy) { p.Timeout, p.Total = sp.usual.Timeout, sp.usual.Total },
		func(p *Policy) { p.Jitter = sp.usual.Jitter },
		func(p *Policy) { p.Breaker.Retried = false },
		func(p *Policy) {
			if p.Breaker.Failures > 0 {
				p.Breaker.Failures, p.Breaker.Open = usualBreaker.Failures, atLeast(sp.opens, usualBreaker.Open)
			}
		},
		func(p *Policy) { p.Attempts = fewer(p.Attempts) },
	} {
		q := p
		undo(&q)
		all = append(all, q)
	}
	return all
}

// complication is the share by which a policy must beat the plainest one, to be
// worth what it adds. It keeps out settings that only fit the search's seeds.
func (sp *space) complication(p Policy) float64 {
	charge := 0.001 * float64(p.Attempts)
	for _, extra := range []struct {
		has    bool
		charge float64
	}{
		{p.Breaker.Failures > 0, 0.02},
		{p.Budget.Percent > 0, 0.01},
		{p.Timeout != sp.usual.Timeout, 0.01},
		{p.Total != sp.usual.Total, 0.005},
		{p.Breaker.Retried, 0.005},
		{p.Jitter != sp.usual.Jitter && p.Attempts > 1, 0.003},
	} {
		if extra.has {
			charge += extra.charge
		}
	}
	return charge
}
