package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/kube"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/store"
)

// liveFlags are what run and rehearse share.
type liveFlags struct {
	comparisonFlags
	remote remoteFlags
	export exportFlags
	view   *liveView
}

// planOptions returns what any plan takes, with the view and the export attached.
func (f *liveFlags) planOptions(cmd *cobra.Command) (remote.Options, error) {
	seeds, err := f.seeds.list()
	if err := cmp.Or(err, f.shards.check(cmd, &f.output, store.Run)); err != nil {
		return remote.Options{}, err
	}
	f.view = newLiveView(cmd.ErrOrStderr())
	options, err := f.remote.options(seeds)
	options.Watch = f.view.show
	options.Results = f.export.results()
	options.Shard = f.shards.live(cmd)
	options.Start = f.shards.start.Time
	return options, err
}

// runPlan validates the rest of the input, and then runs a plan or describes it.
func (f *liveFlags) runPlan(cmd *cobra.Command, plan *remote.Plan, savedCommand string) error {
	if err := f.gate.check(cmd, plan.Draft()); err != nil {
		return err
	}
	if f.remote.dryRun {
		if f.output.format == render.JUnit {
			return errors.New("a dry run has no checks to write as junit")
		}
		return errors.Join(f.output.print(cmd, plan.DryRun().Write), plan.Check())
	}
	if err := cmp.Or(plan.Check(), f.shards.checkLate()); err != nil {
		return err
	}
	if err := f.export.open(f.output.force); err != nil {
		return err
	}
	run, err := plan.Run(cmd.Context())
	f.view.clear()
	exportErr := f.export.close()
	if run == nil {
		if errors.Is(err, remote.ErrNotReady) {
			return exitError{exitInvalid, err}
		}
		return err
	}
	run.Version, run.Command = version(), savedCommand
	result := f.shards.result(cmd, run, &f.gate, &f.output)
	result.unrepeatable = true
	return errors.Join(exportErr, f.output.deliver(cmd, result), err)
}

// printManifests checks a plan as the whole run, and prints the manifests for its shards.
func (f *liveFlags) printManifests(cmd *cobra.Command, plan *remote.Plan, command *kube.Command, makePlan func() (*kube.Plan, error)) error {
	command.Start = cmp.Or(f.shards.start.Time, kube.DefaultStart())
	switch {
	case plan.Loopback():
		return errors.New("a pod has a loopback of its own; give the URL by which the cluster reaches the target, with --allow-host")
	case time.Until(command.Start) <= 0:
		return errors.New("--start-at has passed, so no pod would send anything")
	}
	if err := cmp.Or(f.gate.check(cmd, plan.Draft()), plan.Check()); err != nil {
		return err
	}
	command.Baseline, command.Seed = f.gate.baseline, f.seeds.first
	return f.shards.kube.print(cmd, makePlan)
}
