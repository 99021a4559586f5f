// Package sim runs a scenario in virtual time, as a discrete-event simulation
// of the same client engine and provider that live runs use. A version, a
// platform and a seed always give the same result, on any number of cores.
package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// DefaultSeeds is how many seeds a simulation runs unless told otherwise.
const DefaultSeeds = 20

// Options adjust a simulation. The zero value runs seeds 1 to 20 on all cores.
type Options struct {
	Seeds []uint64
	// Workers is how many trials run at once.
	Workers int
	// Keep picks, by number, calls of the first seed to keep whole as samples.
	Keep func(number int64) bool
	// Watch is told what the layers of each strategy, given by its index, decide
	// on the first seed. Calls of it for different strategies may overlap.
	Watch func(strategy int, event client.Event)
	// Progress is told of each trial that ends. Calls of it do not overlap.
	Progress func(done, total int)
}

// Run simulates each of the scenario's strategies on each seed. If ctx is
// cancelled it returns at once with a Partial run, which holds the seeds that
// every strategy had finished.
func Run(ctx context.Context, s *scenarios.Scenario, options Options) (*results.Run, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if len(options.Seeds) == 0 {
		options.Seeds = scenarios.Seeds(1, DefaultSeeds)
	}
	if options.Workers <= 0 {
		options.Workers = runtime.GOMAXPROCS(0)
	}
	run, stacks := s.NewRun(results.Sim, options.Seeds), s.Stacks()
	for _, stack := range stacks {
		run.Strategies = append(run.Strategies, tally.NewStrategy(stack))
	}
	c := collector{run: run, progress: options.Progress, waiting: map[int]*results.Strategy{}}
	group, trials := errgroup.WithContext(ctx)
	group.SetLimit(options.Workers)
	for i := 0; i < len(options.Seeds)*len(stacks) && trials.Err() == nil; i++ {
		recording := results.Options{Seed: options.Seeds[i/len(stacks)], Sees: results.SeesAll}
		var watch func(client.Event)
		if i < len(stacks) {
			if recording.Keep = options.Keep; options.Watch != nil {
				watch = func(event client.Event) { options.Watch(i, event) }
			}
		}
		group.Go(func() error {
			stack := stacks[i%len(stacks)]
			record, err := runTrial(trials, s, &run.Scenario, stack, recording, watch)
			if err != nil {
				return fmt.Errorf("%s was cut off on seed %d: %w", stack.Name, recording.Seed, err)
			}
			c.add(i, record)
			return nil
		})
	}
	err := group.Wait()
	switch _, runaway := errors.AsType[runawayError](err); {
	case c.rounds == len(options.Seeds):
	case runaway:
		run.Invalid = append(run.Invalid, err.Error())
	case ctx.Err() != nil:
		run.Partial = true
	default:
		return nil, err
	}
	run.Seeds = run.Seeds[:c.rounds]
	return run, nil
}

// collector adds trials to a run in order of seed, whatever order they end in,
// and one whole seed at a time, so that the strategies stay paired.
type collector struct {
	mu       sync.Mutex
	run      *results.Run
	progress func(done, total int)
	waiting  map[int]*results.Strategy
	done     int
	rounds   int // seeds added
}

func (c *collector) add(trial int, record *results.Strategy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[trial] = record
	n := len(c.run.Strategies)
	if c.done++; c.progress != nil {
		c.progress(c.done, n*len(c.run.Seeds))
	}
	for ; c.hasRound(); c.rounds++ {
		for i, strategy := range c.run.Strategies {
			strategy.Add(c.waiting[c.rounds*n+i])
			delete(c.waiting, c.rounds*n+i)
		}
	}
}

func (c *collector) hasRound() bool {
	for i := range c.run.Strategies {
		if c.waiting[c.rounds*len(c.run.Strategies)+i] == nil {
			return false
		}
	}
	return true
}
