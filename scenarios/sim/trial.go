package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// A trial that passes one of these would exhaust memory, or as good as never end.
const (
	maxInProgress   = 3_000_000 // calls, or attempts
	freeAttempts    = 20_000_000
	attemptsPerCall = 100 // beyond freeAttempts
)

type runawayError string

func (e runawayError) Error() string { return string(e) }

// trial is one strategy on one seed.
type trial struct {
	scenario *scenarios.Scenario
	arrivals *scenarios.Arrivals
	tally    *scenarios.Tally
	provider *fakeprovider.Provider
	tenants  []tenant
	watch    func(client.Event) // may be nil
	now      time.Duration

	calls, attempts int64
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
	recording.Recycle = m.recorder
	t := &trial{scenario: s, arrivals: s.Arrivals(recording.Seed), tally: s.NewTally(description, recording), watch: watch, memory: m}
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
	for steps := 1; t.step(); steps++ {
		if steps%1024 == 0 {
			if err := t.check(ctx); err != nil {
				return nil, err
			}
		}
	}
	record := t.tally.Finish(t.now)
	m.recycle(t.tally.Recorder)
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
	switch at := t.now.Round(time.Millisecond); {
	case inProgress > maxInProgress:
		return runawayError(fmt.Sprintf("at %v more than the limit of 3 million calls or attempts were in progress at once", at))
	case t.attempts > freeAttempts+attemptsPerCall*t.calls:
		return runawayError(fmt.Sprintf("by %v it had made %d attempts for %d calls, past the limit of 20 million plus 100 a call; bound its attempts, or make it wait between them",
			at, t.attempts, t.calls))
	}
	return ctx.Err()
}
