package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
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
			return c.run(cmd, args, results.Live, func(context.Context, *scenarios.Scenario, []uint64, func(int, int)) (*results.Run, error) {
				return nil, errors.New("the live driver is not connected")
			})
		},
	}
	c.add(cmd, 1)
	return cmd
}
