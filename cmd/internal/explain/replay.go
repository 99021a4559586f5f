package explain

import (
	"context"
	"errors"
	"fmt"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// ReplayError says that a trial was simulated again, and did not end as it had before.
type ReplayError struct{ error }

// replay simulates a saved trial again, and returns the calls that it keeps, with the
// chosen one among them.
func replay(ctx context.Context, run *results.Run, strategy string, saved *results.Trial, options Options) ([]results.Trace, error) {
	again, err := simulate(ctx, run.Scenario.Source, strategy, saved.Seed, options.Call)
	if err != nil {
		return nil, fmt.Errorf("cannot replay the run: %w", err)
	}
	if !again.Valid() {
		return nil, ReplayError{errors.New("the replay did not finish")}
	}
	got := &again.Strategies[0].Trials[0]
	if got.Attempts != saved.Attempts || got.Outcomes != saved.Outcomes || got.LastAnswer != saved.LastAnswer {
		return nil, ReplayError{fmt.Errorf("the replay of %q on seed %d does not match the saved run, so it would tell another call's story: "+
			"it has %d attempts and %d ok, the last at %v, against %d and %d at %v. The run was made by herdlab %q, and this is %q; "+
			"the same version, platform and traffic files give the same run",
			strategy, saved.Seed, got.Attempts, got.Outcomes[results.OK], got.LastAnswer,
			saved.Attempts, saved.Outcomes[results.OK], saved.LastAnswer, run.Version, options.Version)}
	}
	return again.Strategies[0].Kept(saved.Seed), nil
}

func simulate(ctx context.Context, source, strategy string, seed uint64, call int64) (*results.Run, error) {
	s, err := scenarios.Parse("the run's scenario", []byte(source))
	if err != nil {
		return nil, err
	}
	if err := s.Choose(strategy); err != nil {
		return nil, err
	}
	return sim.Run(ctx, s, sim.Options{Seeds: []uint64{seed}, Keep: func(n int64) bool { return n == call }})
}
