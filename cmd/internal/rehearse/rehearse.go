// Package rehearse puts a scenario's load on something real.
//
// [Apps] plans to drive real apps' front doors while being their provider, and
// [Gateway] to run the strategies against a real provider. Either [Plan] can be
// looked at before it is run, and sends traffic only where its rules allow.
package rehearse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// Rules say which hosts may get traffic, and how much. The zero value allows
// only loopback.
type Rules = guard.Rules

// Options are what every Plan takes. The zero value runs seed 1 against loopback.
type Options struct {
	Seeds []uint64
	Rules Rules
	// TLS is for https URLs.
	TLS *tls.Config
	// Rest is the pause between trials, in which limits refill and queues drain.
	// An app that is started afresh gets none.
	Rest time.Duration
	// AbortIf stops the run, as invalid, at the first breach that lasts.
	AbortIf []*Breach
	// Watch is told four times a second how a trial stands. Calls of it do not overlap.
	Watch func(Status)
	// Results, Only and Start are as in [live.Options].
	Results func(*vegeta.Result)
	Only    func(*scenarios.Arrival) bool
	Start   time.Time
	// Shard, if set, has the plan send only that shard's calls, from its Start. The
	// plan fills in its other fields, for [results.Run.MarkShard].
	Shard *results.Shard
	// Keep picks, by number, calls of the first seed to keep whole as samples.
	Keep func(number int64) bool
}

// Plan is a run that has been checked and has sent nothing yet.
type Plan struct {
	scenario *scenarios.Scenario
	options  Options
	run      *results.Run
	entrants []*entrant
	marks    marker
	// play runs one trial. Its error says that the trial could not begin.
	play func(context.Context, *turn) error
	// peak and calls describe the arrivals of the busiest seed.
	peak  float64
	calls int64
}

// entrant is what a run compares: an app, or a strategy at a gateway.
type entrant struct {
	name     string
	requests *requests
	// most is how many requests one call can become, which may be infinite.
	most float64
	// In a shard: which calls are its own, the sum of all the shards' busiest seconds,
	// and the requests under its part of the cap.
	division shard.Division
	peak     float64
	metered  *requests
}

// turn is one entrant's trial on one seed.
type turn struct {
	*entrant
	index, serial int // among the entrants, and among all turns
	recording     results.Options

	record         *results.Strategy
	notes, invalid []string
	interrupted    bool
}

// ErrNotReady is wrapped by the error for an app or a gateway that could not be
// started or reached, as opposed to a fault in the input.
var ErrNotReady = errors.New("nothing was measured")

func newPlan(s *scenarios.Scenario, engine results.Engine, options Options) (*Plan, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if len(options.Seeds) == 0 {
		options.Seeds = []uint64{1}
	}
	return &Plan{scenario: s, options: options, run: s.NewRun(engine, options.Seeds), marks: newMarker(s)}, nil
}

// Draft returns the run with no figures yet, so that expectations and a
// baseline can be checked against it beforehand.
func (p *Plan) Draft() *results.Run { return p.run }

// Run gives each app or strategy its turn on each seed, and must be called only
// once. A run that was stopped, by ctx or by trouble, holds the seeds that were
// finished or, if there are none, what there is of the first. The run is nil only
// if nothing was measured. An error that comes with a run adds what may not be
// saved, such as the last words of an app that died.
func (p *Plan) Run(ctx context.Context) (*results.Run, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	run := p.run
	var failure error
	for round := 0; round < len(p.options.Seeds) && run.Valid(); round++ {
		var turns []*turn
		turns, failure = p.round(ctx, round)
		if p.options.Shard != nil && len(turns) == 0 {
			failure = nil // the run says why, and merging needs it
		} else if round == 0 && len(turns) == 0 {
			return nil, cmp.Or(failure, fmt.Errorf("interrupted, and %w", ErrNotReady))
		}
		if round > 0 && !run.Valid() {
			break // a seed that only some had would make the comparison unfair
		}
		for _, t := range turns {
			strategy := run.Strategies[t.index]
			strategy.Add(t.record)
			strategy.Sees.Joined = strategy.Sees.Joined && t.record.Sees.Joined
			run.Notes = append(run.Notes, p.labelled(t, t.notes)...)
		}
	}
	run.Seeds = run.Seeds[:len(run.Strategies[0].Trials)]
	run.Strategies = slices.DeleteFunc(run.Strategies, func(s *results.Strategy) bool {
		if p.options.Shard != nil {
			return false // all shards list the same strategies
		}
		if len(s.Trials) == 0 {
			run.Omitted = append(slices.Clip(run.Omitted), s.Name)
		}
		return len(s.Trials) == 0
	})
	return run, failure
}

// round plays one seed until the run is no longer valid, and returns the turns
// that measured something.
func (p *Plan) round(ctx context.Context, round int) (turns []*turn, err error) {
	for i, e := range p.entrants {
		t := &turn{entrant: e, index: i, serial: round*len(p.entrants) + i, recording: results.Options{Seed: p.options.Seeds[round]}}
		if round == 0 {
			t.recording.Keep = p.options.Keep
		}
		err = p.playOnTime(ctx, t)
		if t.record != nil {
			turns = append(turns, t)
		} else if ctx.Err() != nil {
			t.interrupted, t.invalid, err = true, nil, nil
		} else if len(t.invalid) == 0 {
			t.invalid = []string{"its trial could not begin"}
		}
		p.run.Partial = t.interrupted
		if p.run.Invalid = p.labelled(t, t.invalid); !p.run.Valid() {
			break
		}
	}
	return turns, err
}

// label names a turn among the run's others.
func (p *Plan) label(t *turn) string {
	if len(p.options.Seeds) > 1 {
		return fmt.Sprintf("%s on seed %d", t.name, t.recording.Seed)
	}
	return t.name
}

func (p *Plan) labelled(t *turn, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, p.label(t)+": "+line)
	}
	return all
}

// timeZero returns when a trial that is ready is to start. That is on a whole
// second, as in a simulation, since a Retry-After may name a time of day.
func (p *Plan) timeZero(t *turn) time.Time {
	if s := p.options.Shard; s != nil {
		p.run.Started = s.Start
		return time.Now().Add(time.Until(p.due(t))) // on the monotonic clock
	}
	start := time.Now().Add(50 * time.Millisecond)
	start = start.Add(time.Second - time.Duration(start.Nanosecond()))
	if t.serial > 0 {
		return start
	}
	if !p.options.Start.IsZero() {
		start = time.Now().Add(time.Until(p.options.Start)) // on the monotonic clock
	}
	p.run.Started = start.UTC()
	return start
}

// newTrial returns a turn's schedule. Wanted, if set, narrows Options.Only.
func (p *Plan) newTrial(t *turn, start time.Time, wanted func(*scenarios.Arrival) bool) *live.Trial {
	return live.NewTrial(p.scenario, &p.run.Scenario, live.TrialOptions{
		Options: t.recording, Start: start, Grain: realtime.SocketGrain, Linger: p.options.Shard != nil && p.run.Engine == results.Live,
		Only: func(a *scenarios.Arrival) bool {
			return (p.options.Only == nil || p.options.Only(a)) && p.sends(t.entrant, a) && wanted(a)
		},
	})
}

// stopped is why a trial was cut short, other than by the user.
type stopped struct{ error }

// finish ends a trial that ran under ctx, and notes what spoilt it.
func (t *turn) finish(ctx context.Context, trial *live.Trial, pool *live.Pool) *results.Strategy {
	result := trial.Finish()
	if reason, ok := errors.AsType[stopped](context.Cause(ctx)); ok {
		t.invalid = append(t.invalid, reason.Error())
	} else {
		t.interrupted = result.Interrupted
	}
	t.invalid = slices.Concat(t.invalid, pool.Problems(), result.Problems)
	return result.Record
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// moment writes a time on a trial's clock.
func moment(at time.Duration) string {
	return render.Duration(max(at, 0).Round(100 * time.Millisecond))
}
