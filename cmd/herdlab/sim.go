package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

func simCommand() *cobra.Command {
	var f comparisonFlags
	cmd := &cobra.Command{
		Use:   "sim [SCENARIO]",
		Short: "Compare strategies in virtual time, over many seeds",
		Long: `Simulate a scenario with the same client and provider code that "run" uses.
One seed always gives the same numbers. SCENARIO is a file or a built-in name,
thundering-herd by default.`,
		Example: `  herdlab sim
  herdlab sim metastable --strategy backoff+jitter --strategy budget
  herdlab sim --rate-429 30% --retry-after 2s --set client.attempts=6
  herdlab sim mine.yaml --expect 'success >= 99%' --format junit`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.compare(cmd, args, results.Sim, func(ctx context.Context, s *scenarios.Scenario, seeds []uint64, progress func(int, int)) (*results.Run, error) {
				return sim.Run(ctx, s, sim.Options{Seeds: seeds, Progress: progress})
			})
		},
	}
	f.strategies.add(cmd)
	f.add(cmd, sim.DefaultSeeds)
	f.shards.add(cmd, &f.output, false)
	return cmd
}
