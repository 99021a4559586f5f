// Package simulator plays one trial in virtual time. Package sim makes runs of such
// trials, and every driver takes its controls from here.
package simulator

import (
	"context"
	"fmt"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// A trial is cut off at any of these limits, past which it would exhaust memory or as
// good as never end.
const (
	maxInProgress = 3_000_000 // calls, or attempts
	// It may make baseAttempts, and attemptsPerCall more for each call.
	baseAttempts    = 20_000_000
	attemptsPerCall = 100
	// Layers can spin without an attempt, as retries around an open breaker do.
	decisionsPerAttempt = 3
	// A slow call keeps the uncounted traffic coming until the deadline. There may be
	// baseClosing such calls, and closingPerCall more for each counted one.
	baseClosing    = 10_000_000
	closingPerCall = 10
)

// Only one trial at a time may have more than largeTrial calls in progress, so that
// memory does not grow with the number of cores. It holds largeSlot.
const largeTrial = 250_000

var largeSlot = make(chan struct{}, 1)

// RunawayError says which limit cut a trial off.
type RunawayError struct{ error }

func runaway(format string, args ...any) error { return RunawayError{fmt.Errorf(format, args...)} }

// trial is one strategy on one seed.
type trial struct {
	scenario *scenarios.Scenario
	arrivals *scenarios.Arrivals
	tally    *tally.Tally
	provider *fakeprovider.Provider
	tenants  []tenant
	watch    func(client.Event) // may be nil
	now      time.Duration

	calls, attempts, decisions int64
	closing                    int64 // calls after the duration
	large                      bool  // it holds largeSlot

	*freeLists
}

type tenant struct {
	tally.Tenant
	engine *client.Engine
}

// Run simulates one strategy on one seed. Watch, if set, is told what its layers decide.
func Run(ctx context.Context, s *scenarios.Scenario, description *results.Scenario, stack client.Strategy,
	recording results.Options, watch func(client.Event),
) (*results.Strategy, error) {
	t := &trial{scenario: s, arrivals: s.Arrivals(recording.Seed), tally: tally.New(s, description, recording), watch: watch}
	t.freeLists = spareLists.Get().(*freeLists)
	t.provider = fakeprovider.New(s.Provider, recording.Seed, fakeprovider.Options{
		Respond: t.respond, Done: t.done, Network: fakeprovider.SimulatedNetwork,
	})
	for _, strategy := range s.Tenants(stack) {
		engine, err := client.NewEngine(strategy, recording.Seed, t)
		if err != nil {
			return nil, err
		}
		t.tenants = append(t.tenants, tenant{tally.NewTenant(strategy), engine})
	}
	if err := t.play(ctx); err != nil {
		return nil, err
	}
	record := t.tally.Finish(t.now)
	t.tally.Recorder.Recycle()
	t.recycle()
	return record, ctx.Err() // which may have cut a control short
}

// play runs until the counted calls have ended, and the provider has done its work on them.
func (t *trial) play(ctx context.Context) error {
	defer func() {
		if t.large {
			<-largeSlot
		}
	}()
	for steps := 1; t.step(); steps++ {
		if steps%1024 == 0 {
			if err := t.checkLimits(ctx); err != nil {
				return err
			}
		}
	}
	t.provider.Drain(t.now)
	return nil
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
	next := t.provider.Next()
	for i := range t.tenants {
		if at := t.tenants[i].engine.Next(); at < next {
			next, engine = at, t.tenants[i].engine
		}
	}
	t.now = min(next, arrival)
	switch {
	case t.now > t.scenario.Horizon():
		t.now = t.scenario.Horizon()
		return false
	case arrival < next:
		if arrival >= t.scenario.Duration {
			t.closing++
		}
		t.submit()
	case engine != nil:
		engine.Advance(t.now)
	default:
		t.provider.Advance(t.now)
	}
	return true
}

func (t *trial) checkLimits(ctx context.Context) error {
	inProgress := t.provider.Pending()
	for _, tenant := range t.tenants {
		inProgress = max(inProgress, tenant.engine.Calls())
	}
	allowed := baseAttempts + attemptsPerCall*t.calls
	switch at := t.now.Round(time.Millisecond); {
	case inProgress > maxInProgress:
		return runaway("at %v more than the limit of 3 million calls or attempts were in progress at once", at)
	case t.attempts > allowed:
		return runaway("by %v it had made %d attempts for %d calls, past the limit of 20 million plus 100 a call; bound its attempts, or make it wait between them",
			at, t.attempts, t.calls)
	case t.decisions > decisionsPerAttempt*allowed:
		return runaway("by %v its layers had made %d decisions for %d calls, past the limit of 60 million plus 300 a call; bound its retries and re-checks",
			at, t.decisions, t.calls)
	case t.closing > baseClosing+closingPerCall*(t.calls-t.closing):
		return runaway("at %v calls were still in progress, and the traffic after the duration had passed the limit of 10 million calls plus 10 for each counted one; shorten the deadline", at)
	case inProgress > largeTrial && !t.large:
		select {
		case largeSlot <- struct{}{}:
			t.large = true
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
