package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/store"
)

func mergeCommand() *cobra.Command {
	var (
		gate   gateFlags
		output outputFlags
	)
	cmd := &cobra.Command{
		Use:   "merge RUN...",
		Short: "Join the shards of one run or sweep",
		Long: `Join what --shard saved, and the recording of the "herdlab serve" that live shards
called, into one ordinary run. That run is judged by the expectations and the
baseline that the shards were given, and by any given here.

RUN is a shard's folder or run.json, a folder of such folders, or a log that holds
what shards printed with --out -. A RUN of - is such a log on standard input.`,
		Example: `  herdlab merge shards --out merged
  parallel herdlab sim --shard {}/4 --out - ::: 0 1 2 3 | herdlab merge -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.check(cmd, store.Run); err != nil {
				return err
			}
			merged, err := shard.Merge(cmd.Context(), args, cmd.InOrStdin())
			switch {
			case cmd.Context().Err() != nil:
				return exitf(exitInvalid, "interrupted: nothing was merged")
			case err != nil:
				return err
			case merged.Sweep != nil:
				if flag := givenGateFlag(cmd); flag != "" {
					return fmt.Errorf("--%s is for a run, and these are the shards of a sweep", flag)
				}
				return output.deliver(cmd, sweepResult(merged.Sweep))
			}
			if err := gate.check(cmd, merged.Run); err != nil {
				return err
			}
			return output.deliver(cmd, gate.judge(cmd, merged.Run))
		},
	}
	gate.add(cmd)
	output.add(cmd)
	return cmd
}
