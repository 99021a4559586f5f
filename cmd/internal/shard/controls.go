package shard

import (
	"context"

	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/simulator"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// controlsOf returns the controls for a row of a merged live run. It has none if the
// run's scenario cannot be read here, as when it replays a file on another machine.
func controlsOf(ctx context.Context, run *results.Run, row string) schema.Controls {
	s, err := scenarios.Parse("the run's scenario", []byte(run.Scenario.Source))
	if err != nil {
		return nil
	}
	controls := simulator.NewControls(ctx, s, run.Seeds[0])
	for _, stack := range s.Stacks() {
		if run.Engine == results.Live && stack.Name == row {
			return controls.Of(&stack)
		}
	}
	return controls.Of(nil)
}
