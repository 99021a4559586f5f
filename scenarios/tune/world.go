package tune

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// world is one scenario, with what a candidate is judged against in it.
type world struct {
	scenario *scenarios.Scenario
	record   results.Scenario
	expect   []*report.Expectation
	// seeds and others have an entry for each depth. The others are the strategies
	// that expectations compare with.
	seeds  [depths][]uint64
	others [depths][]*results.Strategy
	// recovers is whether a client that never retries does: then so should a candidate.
	recovers bool
	// median is the time to an answer with no retries.
	median time.Duration
}

// depth is how closely a candidate has been looked at.
type depth uint8

const (
	screened depth = iota // on a few of the search's seeds
	examined              // on all of them
	stressed              // on more again, to bring out a failure that is rare
	depths
)

const (
	// screenCalls is about how many calls it takes to tell a promising candidate.
	screenCalls = 4000
	// Each of the search's seeds gives up to stressFactor more for stress, as far as
	// stressCalls allows. They lie stressGap apart, far from the unseen seeds.
	stressFactor, stressCalls, stressGap = 9, 10_000, 1 << 32
)

func newWorld(s *scenarios.Scenario, seeds []uint64) *world {
	own := *s
	own.Expect = nil
	few := int(math.Ceil(min(screenCalls/(s.ExpectedCalls()+1), 6)))
	w := &world{scenario: &own, record: s.Record()}
	w.seeds = [depths][]uint64{seeds[:min(max(few, 2), len(seeds))], seeds, slices.Clone(seeds)}
	for n := range uint64(min(stressCalls/(s.ExpectedCalls()+1), stressFactor, float64(len(seeds)/2))) {
		for _, seed := range seeds {
			w.seeds[stressed] = append(w.seeds[stressed], seed+(n+1)*stressGap)
		}
	}
	return w
}

// simulate returns ctx's error in place of a partial run.
func (w *world) simulate(ctx context.Context, strategies []client.Strategy, options sim.Options) (*results.Run, error) {
	s := *w.scenario
	s.Strategies = strategies
	run, err := sim.Run(ctx, &s, options)
	if err == nil && run.Partial {
		return nil, ctx.Err()
	}
	return run, err
}

// simulateNamed runs strategies that must not be cut off.
func (w *world) simulateNamed(ctx context.Context, names []string, options sim.Options) (*results.Run, error) {
	var strategies []client.Strategy
	stacks := w.scenario.Stacks()
	for _, name := range names {
		strategy := client.Strategy{Name: name}
		if i := slices.IndexFunc(stacks, func(s client.Strategy) bool { return s.Name == name }); i >= 0 {
			strategy = stacks[i]
		}
		strategies = append(strategies, strategy)
	}
	run, err := w.simulate(ctx, strategies, options)
	if err == nil && !run.Valid() {
		return nil, fmt.Errorf("in %s, %s", w.record.Name, run.Invalid[0])
	}
	return run, err
}

// names lists the scenario's strategies, and any others that expectations name.
func (w *world) names() []string { return union(w.scenario.Names(), w.compared()) }

func (w *world) compared() []string {
	var names []string
	for _, e := range w.expect {
		if e.Other != "" {
			names = union(names, []string{e.Other})
		}
	}
	return names
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// yardsticks are the named strategies that the search could itself have found. A
// later one counts as better only if its success is higher by yardstickLead.
var yardsticks = []string{"none", "backoff+jitter", "budget", "breaker"}

const yardstickLead = 0.01

// prepare runs what candidates are compared with. With guard, it adds the
// expectation that success is no lower than that of the best yardstick.
func (w *world) prepare(ctx context.Context, guard bool) error {
	names := yardsticks[:1:1]
	if guard {
		names = slices.Clone(yardsticks)
	}
	run, err := w.simulateNamed(ctx, union(names, w.compared()), sim.Options{Seeds: w.seeds[screened]})
	if err != nil {
		return err
	}
	none := run.Strategies[0]
	w.others[screened] = run.Strategies
	w.recovers = report.Recovery.Of(&w.record, none).Known()
	w.median = none.Latency.Quantile(0.5)
	if guard {
		best := none
		for _, s := range run.Strategies[:len(yardsticks)] {
			if report.Success.Of(&w.record, s).Number > report.Success.Of(&w.record, best).Number+yardstickLead {
				best = s
			}
		}
		e, err := report.ParseExpectation("success >= " + best.Name)
		if err != nil {
			return err
		}
		w.expect = append(w.expect, e)
	}
	for d := examined; d < depths && len(w.compared()) > 0; d++ {
		if run, err = w.simulateNamed(ctx, w.compared(), sim.Options{Seeds: w.seeds[d]}); err != nil {
			return err
		}
		w.others[d] = run.Strategies
	}
	return nil
}
