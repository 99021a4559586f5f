package rehearse

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// A shard connects connectAhead before its turn, so that no connection has gone
	// idle, and stops opening more at readyAhead.
	connectAhead = 3 * time.Second
	readyAhead   = 150 * time.Millisecond
)

// sharedMarker returns the marker of the shards that have the given time zero.
func sharedMarker(start time.Time) marker {
	sum := sha256.Sum256(fmt.Append(nil, start.UnixNano()))
	return markerOf([4]byte(sum[:]))
}

// Marks returns a [serve.Shards.Mark] for the shards that have the given time zero.
func Marks(start time.Time) func(*http.Request, []byte) uint64 {
	marks := sharedMarker(start)
	return func(r *http.Request, body []byte) uint64 {
		if m := marks.find(r, body); m.kind() == countedCall {
			return uint64(m)
		}
		return 0
	}
}

// describeShard fills in what merging needs to know of the plan.
func (p *Plan) describeShard() error {
	s := p.options.Shard
	switch {
	case s == nil:
		return nil
	case len(p.options.Seeds) > 1:
		return errors.New("live shards share the calls of one seed; leave --seeds out, and repeat the run with another --seed")
	}
	shared := p.marks.shared
	p.marks = sharedMarker(s.Start)
	p.marks.shared, p.marks.shard, p.marks.shards = shared, s.Index, s.Count
	s.Seeds, s.Target = p.options.Seeds, p.entrants[0].requests.String()
	s.AssumedProvider = slices.Concat(p.scenario.Provider.Describe(), p.run.Notes)
	for _, e := range p.entrants {
		if busy := e.division.Busy(); busy < s.Count {
			p.run.Notes = append(p.run.Notes, fmt.Sprintf("%s has %s, and each stays in one shard, so only %d of the %d shards sent its calls. To use them all, raise client.instances.",
				e.name, render.Plural(busy, "instance"), busy, s.Count))
		}
	}
	return nil
}

// describeShard adds what a shard of a rehearsal cannot do, as it is not the provider.
func (r *rehearsal) describeShard() error {
	switch {
	case r.options.Shard == nil:
		return nil
	case len(r.Apps) > 1:
		return errors.New("shards rehearse one target, since their provider plays its timeline once")
	case len(r.Apps[0].Command) > 0:
		return errors.New("shards share an app that is already running, and cannot start it")
	case slices.ContainsFunc(r.scenario.Traffic, func(t scenarios.Stream) bool { return t.Bystander != nil }):
		return errors.New("a shard reaches only the app, so it cannot send a bystander's calls to the provider")
	}
	r.entrants[0].division = shard.Divide(r.options.Shard.Count)
	r.Plan.play = r.playShard
	err := r.Plan.describeShard()
	r.run.Notes = append(r.run.Notes, "Shards of a rehearsal send no closing traffic, so the last calls met an idler provider.")
	return err
}

// playShard records only the front door. The door reports to a provider, so it
// gets one that nothing can reach.
func (r *rehearsal) playShard(ctx context.Context, t *turn) (err error) {
	t.recording.Sees = results.Observed{Calls: true}
	d := newDoor(r, t)
	if d.provider, err = r.newProvider(d); err != nil {
		return err
	}
	defer d.provider.Close()
	t.record, err = r.drive(ctx, d)
	t.notes = d.explainFailures()
	return err
}

// due returns time zero of a shard's turn. Turns keep to a timetable, since shards
// cannot tell each other when they have finished one.
func (p *Plan) due(t *turn) time.Time {
	length := (p.scenario.Horizon() + p.options.Rest + 2*time.Second).Truncate(time.Second)
	return p.options.Shard.Start.Add(time.Duration(t.serial) * length)
}

// playOnTime is play, for a shard once its turn is near and its host is up.
func (p *Plan) playOnTime(ctx context.Context, t *turn) error {
	if p.options.Shard == nil {
		return p.play(ctx, t)
	}
	t.recording.Shard = true
	if err := p.late(t); err != nil {
		return t.notReady(err, "")
	}
	p.waiting(t, "waiting for "+p.due(t).Format(time.RFC3339))
	if !sleep(ctx, time.Until(p.due(t))-connectAhead) {
		return ctx.Err()
	}
	patience, cancel := p.untilReady(ctx, t)
	defer cancel()
	for knock(patience, t.requests.hosts[0]) != nil && sleep(patience, 100*time.Millisecond) {
		p.waiting(t, "waiting for "+t.requests.hosts[0].Addr())
	}
	return p.play(ctx, t)
}

// untilReady returns a context that ends when a shard must stop preparing.
func (p *Plan) untilReady(ctx context.Context, t *turn) (context.Context, context.CancelFunc) {
	if p.options.Shard == nil {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, p.due(t).Add(-readyAhead))
}

// late returns why a shard must not begin its turn, or nil.
func (p *Plan) late(t *turn) error {
	if p.options.Shard == nil {
		return nil
	}
	if err := shard.Late(p.due(t)); err != nil {
		return fmt.Errorf("%w, so it sent nothing", err)
	}
	return nil
}

// sends reports whether an arrival is this process's to send.
func (p *Plan) sends(e *entrant, a *scenarios.Arrival) bool {
	return p.options.Shard == nil || e.division.Of(a) == p.options.Shard.Index
}

// divideCap gives an entrant its shard's part of the rate cap. Each shard can hold
// only its own retries to a limit, so the cap must cover the sum of their peaks.
func (p *Plan) divideCap(e *entrant, list []Request) (err error) {
	s := p.options.Shard
	if s == nil || e.most <= 1 || !slices.ContainsFunc(e.requests.hosts, func(h *guard.Target) bool { return !h.Loopback }) {
		return nil
	}
	recent, peaks := make([][]time.Duration, s.Count), make([]int, s.Count)
	for arrivals := p.scenario.Arrivals(p.options.Seeds[0]); arrivals.Next() < p.scenario.Horizon(); {
		a := arrivals.Pop()
		arrivals.Done(&a, a.At)
		i := e.division.Of(&a)
		past, _ := slices.BinarySearch(recent[i], a.At-time.Second+1)
		recent[i] = append(recent[i][past:], a.At)
		if len(recent[i]) > peaks[i] {
			peaks[i]++
			e.peak++
		}
	}
	rules := p.options.Rules
	rules.MaxRate = math.Floor(cmp.Or(rules.MaxRate, guard.DefaultMaxRate) * float64(peaks[s.Index]) / max(e.peak, 1))
	e.metered, err = newRequests(list, rules)
	return err
}

// Loopback reports whether any of the plan's requests stay on this machine.
func (p *Plan) Loopback() bool {
	return slices.ContainsFunc(p.entrants, func(e *entrant) bool {
		return slices.ContainsFunc(e.requests.hosts, func(h *guard.Target) bool { return h.Loopback })
	})
}
