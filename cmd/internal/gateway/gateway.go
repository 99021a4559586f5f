// Package gateway is the live driver against a provider that is not its own, for
// run --provider-url. It plays a strategy through the same parts as [live.Run].
package gateway

import (
	"context"
	"slices"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/simulator"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// Options describe a real provider.
type Options struct {
	remote.Options
	// Requests are taken in turn, and sent as they are given.
	Requests []requests.Request
	// Served says that it is herdlab's own, serving the same scenario. Each attempt
	// then carries its identity, and the run describes the scenario's provider.
	Served bool
}

// NewPlan plans to run the scenario's strategies, one after another, against a
// real provider in place of the scenario's own.
func NewPlan(s *scenarios.Scenario, options Options) (*remote.Plan, error) {
	set, err := requests.NewSet(options.Requests, options.Placeholders, options.Rules)
	if err != nil {
		return nil, err
	}
	if !options.Served {
		s = new(*s)
		s.Provider, s.About = fakeprovider.DefaultConfig(), ""
	}
	run, err := options.NewRun(s, results.Live)
	if err != nil {
		return nil, err
	}
	described := &run.Scenario
	if !options.Served {
		fake := s.Provider.Describe()
		described.Assumptions = slices.DeleteFunc(described.Assumptions, func(line string) bool { return slices.Contains(fake, line) })
		described.Conditions["provider"] = "real"
		run.Notes = append(run.Notes, "The provider was real ("+set.String()+"), so the scenario's own limits and faults were not used.")
	}
	described.Assumptions = append(described.Assumptions, "Strategies take turns to send "+set.String()+".")

	stacks := s.Stacks()
	var rows []remote.Row
	for _, stack := range stacks {
		rows = append(rows, remote.Row{Record: tally.NewStrategy(stack), Requests: set, Tenants: s.Tenants(stack)})
	}
	identify := options.Served || options.Shard != nil // merging matches the shards' attempts to a provider's record
	return remote.NewPlan(s, run, rows, options.Options, func(ctx context.Context, t *remote.Trial) error {
		if options.Served && options.Shard == nil { // merging makes the controls of shards
			t.Controls = simulator.NewControls(ctx, s, t.Seed).Of(&stacks[t.Row])
		}
		return play(ctx, t, stacks[t.Row], identify)
	})
}

func play(ctx context.Context, t *remote.Trial, stack client.Strategy, identify bool) error {
	if err := t.Await(ctx); err != nil {
		return t.NotReady(err, "")
	}
	sees := results.Observed{Calls: true, Attempts: true, Joined: true, Layers: true}
	classify := func(a *scenarios.Arrival) bool {
		a.Write = t.Request(a).Write // the request's method decides what is recorded
		return true
	}
	if err := t.Begin(ctx, sees, classify); err != nil {
		return t.NotReady(err, "")
	}
	clients, err := t.Live.Clients(stack, t, identify)
	if err != nil {
		return err
	}
	target := func(c *live.Call, target *requests.Request) {
		c.Label(target.Header)
		t.Fill(c, target)
	}
	t.Attack(ctx, live.Attack{Target: target, Send: clients.Send, Stop: clients.Close}, t.Live.Counts)
	t.Finish(ctx)
	return nil
}
