// Package live runs a scenario over real HTTP: vegeta sends its arrivals through
// each strategy's transport to a provider on loopback.
//
// [Run] does all of that. Its parts serve other drivers too: a [Trial] holds the
// schedule and the record, [Trial.Attack] sends the calls, [Clients] apply the
// strategies, and a [Pool] is the wire.
package live

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/sockets"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// Options adjust a run. The zero value runs seed 1 against providers on loopback.
type Options struct {
	Seeds []uint64
	// Progress is told ten times a second how much of the run has been played, in
	// milliseconds of the scenario's duration. Calls of it do not overlap.
	Progress func(done, total int)
	// Keep picks, by number, calls of the first seed to keep whole as samples.
	Keep func(number int64) bool
	// Results is as in [Attack], named by strategy. Calls of it do not overlap.
	Results func(*vegeta.Result)
	// Start, if set, is time zero of the first trial. One in the past shows as lag.
	Start time.Time
	// Pool adjusts each trial's connections.
	Pool PoolOptions
	// InMemory reaches the providers with no socket, as testing/synctest needs.
	InMemory bool
}

// lead is the time from having everything ready to time zero.
const lead = 50 * time.Millisecond

// Run plays each of the scenario's strategies on each seed. A run that the
// harness could not deliver comes back with the reasons in Invalid. If ctx is
// cancelled it promptly returns a Partial run: the seeds that every strategy had
// finished or, if there are none, what there is of the first.
func Run(ctx context.Context, s *scenarios.Scenario, options Options) (*results.Run, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if len(options.Seeds) == 0 {
		options.Seeds = []uint64{1}
	}
	r := &runner{scenario: s, options: options, stacks: s.Stacks(), run: s.NewRun(results.Live, options.Seeds)}
	run := r.run
	run.Started = time.Now().UTC()
	for _, stack := range r.stacks {
		run.Strategies = append(run.Strategies, tally.NewStrategy(stack))
	}
	heats, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	r.total = len(heats) * len(options.Seeds)

	rounds := 0
	for ; rounds < len(options.Seeds) && run.Valid(); rounds++ {
		records := make([]*results.Strategy, len(r.stacks))
		for _, heat := range heats {
			if run.Partial = run.Partial || ctx.Err() != nil; run.Partial {
				break
			}
			if err := r.play(ctx, heat, rounds, records); err != nil {
				return nil, err
			}
		}
		if run.Partial && rounds > 0 {
			break
		}
		for i, record := range records {
			if record != nil {
				run.Strategies[i].Add(record)
			}
		}
	}
	run.Seeds = run.Seeds[:rounds]
	run.Strategies = slices.DeleteFunc(run.Strategies, func(s *results.Strategy) bool {
		if len(s.Trials) == 0 {
			run.Omitted = append(slices.Clip(run.Omitted), s.Name)
		}
		return len(s.Trials) == 0
	})
	return run, nil
}

type runner struct {
	scenario    *scenarios.Scenario
	options     Options
	stacks      []client.Strategy
	run         *results.Run
	connections int // to dial ahead for each trial
	done, total int // heats
	results     sync.Mutex
}

// plan decides which strategies overlap, from a simulation of the first seed.
func (r *runner) plan(ctx context.Context) ([][]slot, error) {
	r.connections = Burst(r.scenario, r.options.Seeds[0])
	if r.options.InMemory {
		heats := make([][]slot, len(r.stacks))
		for i := range heats {
			heats[i] = []slot{{strategy: i}}
		}
		return heats, nil
	}
	forecast, err := sim.Run(ctx, r.scenario, sim.Options{Seeds: r.options.Seeds[:1]})
	if err != nil {
		return nil, err
	}
	if !forecast.Valid() {
		r.run.Partial = forecast.Partial
		for _, reason := range forecast.Invalid {
			r.run.Invalid = append(r.run.Invalid, "nothing was sent, since in a simulation "+reason)
		}
		return nil, nil
	}
	// Each connection takes a descriptor at both ends, and pools grow past their first size.
	room := max(1, min(maxWarm, sockets.Limit()/8)/r.connections)
	return plan(forecast.Strategies, runtime.GOMAXPROCS(0), room), nil
}

// player is one trial of a heat.
type player struct {
	*Trial
	wire    *wire
	clients *Clients
	result  Result
}

// play runs one heat on one seed, and puts each strategy's record in records.
func (r *runner) play(ctx context.Context, heat []slot, round int, records []*results.Strategy) error {
	players, err := r.prepare(ctx, heat, round)
	if err != nil {
		return err
	}
	var playing sync.WaitGroup
	for i, p := range players {
		attack := Attack{Name: r.stacks[heat[i].strategy].Name, Target: p.wire.target, Send: p.clients.Send, Stop: p.clients.Close}
		if r.options.Results != nil {
			attack.Results = func(result *vegeta.Result) {
				r.results.Lock()
				defer r.results.Unlock()
				r.options.Results(result)
			}
		}
		playing.Go(func() {
			p.Attack(ctx, attack)
			p.result = p.Finish()
			p.result.Problems = append(p.wire.close(p.result.Interrupted), p.result.Problems...)
		})
	}
	r.await(ctx, &playing, players)

	for i, p := range players {
		records[heat[i].strategy] = p.result.Record
		r.run.Partial = r.run.Partial || p.result.Interrupted
		name := r.stacks[heat[i].strategy].Name
		if len(r.options.Seeds) > 1 {
			name += fmt.Sprintf(" on seed %d", r.options.Seeds[round])
		}
		for _, problem := range p.result.Problems {
			if problem = name + ": " + problem; !slices.Contains(r.run.Invalid, problem) {
				r.run.Invalid = append(r.run.Invalid, problem)
			}
		}
	}
	return nil
}

// prepare does the slow work of a heat first, and only then fixes its time zero.
func (r *runner) prepare(ctx context.Context, heat []slot, round int) (players []*player, err error) {
	recording := results.Options{Seed: r.options.Seeds[round], Sees: results.SeesAll}
	if round == 0 {
		recording.Keep = r.options.Keep
	}
	defer func() {
		for i := 0; err != nil && i < len(players); i++ {
			players[i].wire.close(true)
		}
	}()
	for range heat {
		p := new(player)
		provider := server.Options{Seed: recording.Seed, MaxPending: 4 * realtime.MaxInProgress, Observe: func(o server.Observation) { p.Observe(o) }}
		if p.wire, err = connect(ctx, r.scenario, &r.options, provider, r.connections); err != nil {
			return players, err
		}
		players = append(players, p)
	}
	start, onSeconds := time.Now().Add(lead), dated(&r.scenario.Provider)
	if onSeconds {
		start = start.Add(time.Second - time.Duration(start.Nanosecond()))
	}
	if r.done == 0 && !r.options.Start.IsZero() {
		start = time.Now().Add(time.Until(r.options.Start)) // on the monotonic clock
	}
	if r.done == 0 {
		r.run.Started = start.UTC()
	}
	for i, p := range players {
		offset := heat[i].offset
		if onSeconds {
			offset = time.Duration(i) * time.Second
		}
		start := start.Add(offset)
		options := TrialOptions{Options: recording, Start: start}
		if p.wire.pool != nil {
			options.Grain = realtime.SocketGrain
		}
		p.Trial = NewTrial(r.scenario, &r.run.Scenario, options)
		p.wire.server.Restart(start)
		if p.clients, err = p.Clients(r.stacks[heat[i].strategy], p.wire.base, true); err != nil {
			return players, err
		}
	}
	return players, nil
}

// await waits for a heat to end, and reports progress meanwhile.
func (r *runner) await(ctx context.Context, playing *sync.WaitGroup, players []*player) {
	defer func() { r.done++ }()
	if r.options.Progress == nil {
		playing.Wait()
		return
	}
	ended := make(chan struct{})
	go func() {
		playing.Wait()
		close(ended)
	}()
	length := max(1, int(r.scenario.Duration.Milliseconds()))
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			played := length - 1 // the last is for the calls that outlast the duration
			for _, p := range players {
				played = min(played, max(0, int(p.Now().Milliseconds())))
			}
			r.options.Progress(r.done*length+played, r.total*length)
		case <-ended:
			if ctx.Err() == nil {
				r.options.Progress((r.done+1)*length, r.total*length)
			}
			return
		}
	}
}
