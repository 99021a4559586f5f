package rehearse

import (
	"context"
	"errors"
	"slices"

	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// checkShard refuses what a shard cannot do, as it is not the provider.
func (r *rehearsal) checkShard() error {
	switch {
	case len(r.Apps) > 1:
		return errors.New("shards rehearse one target, since their provider plays its timeline once")
	case len(r.Apps[0].Command) > 0:
		return errors.New("shards share an app that is already running, and cannot start it")
	case slices.ContainsFunc(r.scenario.Traffic, func(t scenarios.Stream) bool { return t.Bystander != nil }):
		return errors.New("a shard reaches only the app, so it cannot send a bystander's calls to the provider")
	}
	return nil
}

// playShard sends counted calls and records them. Their provider is another process.
func (r *rehearsal) playShard(ctx context.Context, t *remote.Trial) error {
	if err := t.Await(ctx); err != nil {
		return t.NotReady(err, "")
	}
	if err := r.begin(ctx, t, func(a *scenarios.Arrival) bool { return a.Counted }); err != nil {
		return t.NotReady(err, "")
	}
	caller := r.newCaller(t)
	t.Attack(ctx, live.Attack{Target: caller.target, Send: caller.send, Stop: caller.hangUp}, t.Live.Counts)
	caller.finish(ctx)
	t.Notes = caller.explainFailures()
	return nil
}
