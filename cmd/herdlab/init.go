package main

import (
	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/scenarios"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "init [NAME]",
		Short:     "Print a built-in scenario, with comments, to start from",
		Example:   "  herdlab init thundering-herd > mine.yaml\n  herdlab sim mine.yaml",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: scenarios.Builtins(),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := scenarios.Source(scenarioName(args))
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(source)
			return err
		},
	}
}
