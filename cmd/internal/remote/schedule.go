package remote

import (
	"context"
	"fmt"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/realtime"
)

// schedule says when a plan's trials take place.
type schedule interface {
	// await returns when a trial may prepare.
	await(context.Context, *Trial) error
	// preparing returns a context that ends when a trial must stop opening connections.
	preparing(context.Context, *Trial) (context.Context, context.CancelFunc)
	// start returns time zero of a trial that is ready, or why it must not begin.
	start(*Trial) (time.Time, error)
}

// inTurn starts each trial when the one before has ended, after a rest.
type inTurn struct {
	first time.Time // zero for as soon as it is ready
	rest  time.Duration
}

func (s inTurn) await(ctx context.Context, t *Trial) error {
	if t.Serial > 0 {
		t.Waiting("resting")
		realtime.Sleep(ctx, s.rest)
	}
	return ctx.Err()
}

func (inTurn) preparing(ctx context.Context, _ *Trial) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

func (s inTurn) start(t *Trial) (time.Time, error) {
	if t.Serial == 0 && !s.first.IsZero() {
		return unlessLate(s.first)
	}
	return realtime.NextStart(true), nil // a Retry-After may name a time of day
}

const (
	// A shard connects connectAhead before its trial, so that no connection has gone
	// idle, and stops opening more at readyAhead.
	connectAhead = 3 * time.Second
	readyAhead   = 150 * time.Millisecond
)

// timetable starts trials at fixed times, since shards cannot tell each other when
// they have finished one.
type timetable struct {
	first time.Time
	every time.Duration
}

func (s timetable) due(t *Trial) time.Time { return s.first.Add(time.Duration(t.Serial) * s.every) }

// await waits until the trial is near, and then for its host to be up.
func (s timetable) await(ctx context.Context, t *Trial) error {
	due, err := s.start(t)
	if err != nil {
		return err
	}
	t.Waiting("waiting for " + due.Format(time.RFC3339))
	if !realtime.Sleep(ctx, time.Until(due)-connectAhead) {
		return ctx.Err()
	}
	preparing, cancel := s.preparing(ctx, t)
	defer cancel()
	for t.Probe(preparing) != nil && realtime.Sleep(preparing, 100*time.Millisecond) {
		t.Waiting("waiting for " + t.Requests.Hosts[0].Addr())
	}
	return nil
}

func (s timetable) preparing(ctx context.Context, t *Trial) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, s.due(t).Add(-readyAhead))
}

func (s timetable) start(t *Trial) (time.Time, error) { return unlessLate(s.due(t)) }

func unlessLate(start time.Time) (time.Time, error) {
	if err := shard.Late(start); err != nil {
		return time.Time{}, fmt.Errorf("%w, so it sent nothing", err)
	}
	return start, nil
}
