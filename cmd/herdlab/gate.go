package main

import (
	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// gateFlags say what a run must achieve.
type gateFlags struct{}

func (f *gateFlags) add(*cobra.Command) {}

// prepare checks the expectations and the baseline against what is about to run.
func (f *gateFlags) prepare(*scenarios.Scenario, results.Engine, []uint64) error { return nil }

// attach adds to a run what it is judged by, before it is saved.
func (f *gateFlags) attach(*results.Run) {}

// exitFor returns the error that gives a run its exit status, or nil.
func exitFor(run *results.Run) error {
	switch {
	case run.Partial:
		return exitf(exitInvalid, "interrupted: the run is partial")
	case !run.Valid():
		return exitf(exitInvalid, "the run is invalid: %s", run.Invalid[0])
	}
	return nil
}
