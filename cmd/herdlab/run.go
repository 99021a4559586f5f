package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

func runCommand() *cobra.Command {
	var c comparison
	cmd := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Compare strategies over real HTTP, driven by vegeta",
		Long: `Send a scenario's calls through each strategy over real sockets, to fake providers
that herdlab starts on loopback. SCENARIO is a file or a built-in name,
thundering-herd by default.`,
		Example: `  herdlab run
  herdlab run flaky --strategy naive --strategy mine.yaml
  herdlab run --outage 5s-9s --latency 50ms --out before`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd, args, results.Live, func(ctx context.Context, s *scenarios.Scenario, seeds []uint64, progress func(int, int)) (*results.Run, error) {
				return live.Run(ctx, s, live.Options{Seeds: seeds, Progress: progress})
			})
		},
	}
	c.add(cmd, 1)
	return cmd
}
