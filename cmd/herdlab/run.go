package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

type runFlags struct {
	comparison
	export       exportFlags
	url, targets string
	served       bool
	remote       remoteFlags
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Compare strategies over real HTTP, driven by vegeta",
		Long: `Send a scenario's calls through each strategy over real sockets, to fake providers
that herdlab starts on loopback. SCENARIO is a file or a built-in name,
thundering-herd by default.

With --provider-url the strategies take turns at a real gateway instead. The
flags that follow it below are for that case.`,
		Example: `  herdlab run
  herdlab run flaky --strategy naive --strategy mine.yaml
  herdlab run --outage 5s-9s --latency 50ms --out before
  herdlab run --provider-url 'http://127.0.0.1:8000/v1/check?email={email}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset variable in a script must not turn a real run into a fake one.
			if cmd.Flags().Changed("provider-url") || f.targets != "" || f.shards.kube.wanted(cmd) {
				return f.runRemote(cmd, args)
			}
			return f.runLocal(cmd, args)
		},
	}
	f.add(cmd, 1)
	f.export.add(cmd)
	cmd.Flags().StringVar(&f.url, "provider-url", "", "request this `URL` in place of the scenario's provider")
	cmd.Flags().StringVar(&f.targets, "targets", "", "make the requests in this vegeta target `file` instead")
	f.remote.add(cmd)
	cmd.Flags().BoolVar(&f.served, "served", false, "the provider is 'herdlab serve' with this scenario: tell it each attempt's call")
	f.shards.add(cmd, true)
	return cmd
}

func (f *runFlags) runLocal(cmd *cobra.Command, args []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if f.remote.set.Lookup(flag.Name) != nil || slices.Contains([]string{"served", "shard", "start-at"}, flag.Name) {
			err = fmt.Errorf("--%s needs --provider-url", flag.Name)
		}
	})
	if err == nil {
		err = f.export.open(f.output.force)
	}
	if err != nil {
		return err
	}
	err = f.run(cmd, args, results.Live, func(ctx context.Context, s *scenarios.Scenario, seeds []uint64, progress func(int, int)) (*results.Run, error) {
		return live.Run(ctx, s, live.Options{Seeds: seeds, Progress: progress, Results: f.export.results()})
	})
	return errors.Join(f.export.close(), err)
}

func (f *runFlags) runRemote(cmd *cobra.Command, args []string) error {
	ownProvider := f.shards.kube.wanted(cmd) && firstGiven(cmd, "provider-url", "targets") == ""
	for _, name := range []string{"rate-429", "retry-after", "latency", "outage"} {
		if cmd.Flags().Changed(name) && !f.served && !ownProvider {
			return fmt.Errorf("--%s changes the fake provider, which a real one replaces; to add faults to it, use herdlab serve --upstream", name)
		}
	}
	s, err := f.scenario.load(args)
	if err != nil {
		return err
	}
	whole := *s
	if err := f.strategies.apply(s); err != nil {
		return err
	}
	session := session{cmd: cmd, remote: &f.remote, export: &f.export, gate: &f.gate, output: &f.output, shards: &f.shards}
	options := rehearse.GatewayOptions{Served: f.served}
	if options.Options, err = session.options(&f.seeds); err != nil {
		return err
	}
	if ownProvider {
		return session.printRunManifests(whole, s, options)
	}
	if options.Requests, err = f.remote.requests(f.url, f.targets); err != nil {
		return err
	}
	plan, err := rehearse.Gateway(s, options)
	if err != nil {
		return err
	}
	if f.shards.kube.wanted(cmd) {
		return session.printManifests(plan, whole, s)
	}
	f.url = guard.URL(f.url)
	f.remote.redact(&f.scenario)
	return session.run(plan, commandLine(cmd, args, "export", "shard", "start-at"))
}
