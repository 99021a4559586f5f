package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// seedFlags choose the luck.
type seedFlags struct {
	first uint64
	count int
}

func (f *seedFlags) add(cmd *cobra.Command, count int) {
	cmd.Flags().Uint64Var(&f.first, "seed", 1, "the first seed")
	cmd.Flags().IntVar(&f.count, "seeds", count, "how many seeds to run")
}

func (f *seedFlags) list() ([]uint64, error) {
	const maxSeeds, maxSeed = 10_000, 1 << 52 // the latter is exact in any JSON reader
	switch {
	case f.count < 1 || f.count > maxSeeds:
		return nil, fmt.Errorf("--seeds must be from 1 to %d, not %d", maxSeeds, f.count)
	case f.first > maxSeed:
		return nil, fmt.Errorf("--seed must be at most %d", maxSeed)
	}
	return scenarios.Seeds(f.first, f.count), nil
}

// strategyFlags choose the strategies.
type strategyFlags struct{ choices []string }

func (f *strategyFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.choices, "strategy", nil, "a strategy's `name`, or a file with one stack, in place of the scenario's list (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("strategy", cobra.FixedCompletions(client.Names(), cobra.ShellCompDirectiveDefault))
}

func (f *strategyFlags) apply(s *scenarios.Scenario) error {
	if len(f.choices) == 0 {
		return nil
	}
	if err := s.Choose(f.choices...); err != nil {
		return fmt.Errorf("--strategy: %w", err)
	}
	return nil
}

// comparison is what run and sim share: their flags, and all but the engine.
type comparison struct {
	scenario   scenarioFlags
	strategies strategyFlags
	seeds      seedFlags
	gate       gateFlags
	output     outputFlags
	shards     shardFlags
}

func (c *comparison) add(cmd *cobra.Command, seeds int) {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().SortFlags = false
	c.strategies.add(cmd)
	c.seeds.add(cmd, seeds)
	c.scenario.add(cmd)
	c.gate.add(cmd)
	c.output.add(cmd)
}

// driver runs a scenario, and tells of its progress.
type driver func(ctx context.Context, s *scenarios.Scenario, seeds []uint64, progress func(done, total int)) (*results.Run, error)

// run finds every fault in the input, and only then runs the scenario.
func (c *comparison) run(cmd *cobra.Command, args []string, engine results.Engine, drive driver) error {
	s, err := c.scenario.load(args)
	if err != nil {
		return err
	}
	whole := *s
	if err := c.strategies.apply(s); err != nil {
		return err
	}
	seeds, err := c.seeds.list()
	if err != nil {
		return err
	}
	if err := results.CheckTrials(len(s.Strategies), len(seeds)); err != nil {
		return err
	}
	if err := c.gate.prepare(s, engine, seeds); err != nil {
		return err
	}
	if err := c.shards.check(cmd, &c.output); err != nil {
		return err
	}
	if c.shards.kube.wanted(cmd) {
		return c.printManifests(cmd, whole, s, seeds)
	}
	own := seeds
	if c.shards.Shard != nil {
		c.shards.Seeds = seeds
		if own, err = shard.Seeds(*c.shards.Shard, seeds); err != nil {
			return err
		}
	}
	bar := newProgress(cmd, s.Name)
	run, err := drive(cmd.Context(), s, own, bar.set)
	bar.finish()
	if err != nil {
		return exitError{exitInvalid, err}
	}
	run.Command = commandLine(cmd, args, "shard")
	return c.shards.deliver(cmd, run, &c.gate, &c.output, c.output.deliver)
}

func (c *comparison) printManifests(cmd *cobra.Command, whole scenarios.Scenario, chosen *scenarios.Scenario, seeds []uint64) error {
	if _, err := shard.Seeds(results.Shard{Count: c.shards.kube.plan.Count}, seeds); err != nil {
		return err
	}
	m, err := c.shards.kube.begin(cmd, whole, chosen, c.gate.baseline)
	if err != nil {
		return err
	}
	return m.print()
}
