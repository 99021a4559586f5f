package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// A trial that passes one of these would exhaust memory, or as good as never end.
const (
	maxInProgress   = 3_000_000 // calls, or attempts
	freeAttempts    = 20_000_000
	attemptsPerCall = 100 // beyond freeAttempts
	// Layers can spin without an attempt, as retries around an open breaker do.
	decisionsPerAttempt = 3
	// A call that lingers keeps the uncounted traffic coming until the deadline.
	freeTail    = 10_000_000
	tailPerCall = 10 // beyond freeTail
)

// A trial with more than largeTrial calls in progress must hold largeTurn, so that
// the memory of large trials does not grow with the number of cores.
const largeTrial = 250_000

var largeTurn = make(chan struct{}, 1)

type runawayError string

func (e runawayError) Error() string { return string(e) }

// trial is one strategy on one seed.
type trial struct {
	scenario *scenarios.Scenario
	arrivals *scenarios.Arrivals
	tally    *tally.Tally
	provider *fakeprovider.Provider
	tenants  []tenant
	watch    func(client.Event) // may be nil
	now      time.Duration

	calls, tail, attempts, decisions int64
	hasTurn                          bool
	*memory
}

type tenant struct {
	engine             *client.Engine
	instances          int
	shares, normalised bool
}

func runTrial(ctx context.Context, s *scenarios.Scenario, description *results.Scenario, stack client.Strategy, recording results.Options,
	watch func(client.Event),
) (*results.Strategy, error) {
	m := spareMemory.Get().(*memory)
	t := &trial{scenario: s, arrivals: s.Arrivals(recording.Seed), tally: tally.New(s, description, recording), watch: watch, memory: m}
	t.provider = fakeprovider.New(s.Provider, recording.Seed, fakeprovider.Options{
		Respond: t.respond, Done: t.done, Network: fakeprovider.SimulatedNetwork,
	})
	for _, strategy := range s.Tenants(stack) {
		engine, err := client.NewEngine(strategy, recording.Seed, t)
		if err != nil {
			return nil, err
		}
		t.tenants = append(t.tenants, tenant{engine, strategy.Instances, strategy.Shares(), slices.Contains(strategy.Normalised(), "email")})
	}
	defer func() {
		if t.hasTurn {
			<-largeTurn
		}
	}()
	for steps := 1; t.step(); steps++ {
		if steps%1024 == 0 {
			if err := t.check(ctx); err != nil {
				return nil, err
			}
		}
	}
	record := t.tally.Finish(t.now)
	m.recycle()
	return record, nil
}

// step runs the next event, and reports whether there may be more. At equal
// times the provider goes first, so that an answer beats a timeout; then the
// clients' timers; then new calls.
func (t *trial) step() bool {
	arrival := t.arrivals.Next()
	if arrival >= t.scenario.Duration && t.tally.Settled() {
		return false
	}
	var engine *client.Engine
	response := t.provider.Next()
	next := response
	for i := range t.tenants {
		if at := t.tenants[i].engine.Next(); at < next {
			next, engine = at, t.tenants[i].engine
		}
	}
	switch t.now = min(next, arrival); {
	case t.now > t.scenario.Horizon():
		t.now = t.scenario.Horizon()
		return false
	case arrival < next:
		if arrival >= t.scenario.Duration {
			t.tail++
		}
		t.submit()
	case engine != nil:
		engine.Advance(t.now)
	default:
		t.provider.Advance(t.now)
	}
	return true
}

func (t *trial) check(ctx context.Context) error {
	inProgress := t.provider.Pending()
	for _, tenant := range t.tenants {
		inProgress = max(inProgress, tenant.engine.Calls())
	}
	allowed := freeAttempts + attemptsPerCall*t.calls
	switch at := t.now.Round(time.Millisecond); {
	case inProgress > maxInProgress:
		return runawayError(fmt.Sprintf("at %v more than the limit of 3 million calls or attempts were in progress at once", at))
	case t.attempts > allowed:
		return runawayError(fmt.Sprintf("by %v it had made %d attempts for %d calls, past the limit of 20 million plus 100 a call; bound its attempts, or make it wait between them",
			at, t.attempts, t.calls))
	case t.decisions > decisionsPerAttempt*allowed:
		return runawayError(fmt.Sprintf("by %v its layers had made %d decisions for %d calls, past the limit of 60 million plus 300 a call; bound its retries and re-checks",
			at, t.decisions, t.calls))
	case t.tail > freeTail+tailPerCall*(t.calls-t.tail):
		return runawayError(fmt.Sprintf("at %v calls were still in progress, and the traffic after the duration had passed the limit of 10 million calls plus 10 for each counted one; shorten the deadline", at))
	case inProgress > largeTrial && !t.hasTurn:
		select {
		case largeTurn <- struct{}{}:
			t.hasTurn = true
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
