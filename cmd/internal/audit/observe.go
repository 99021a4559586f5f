package audit

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/herdlab/herdlab/fakeprovider/server"
)

// subject is the client under audit.
type subject struct {
	name   string
	writes bool // it can be told to POST
	// call makes one call to the provider, and gives up at once when ctx ends.
	// An error is the harness's own.
	call func(ctx context.Context, provider *server.Server, write bool) (exit, error)
}

// observations are all that an audit saw.
type observations struct {
	all []*observation
	// lateness is how late this machine woke a sleeper while the probes ran.
	lateness time.Duration
}

func (s *observations) of(groups ...group) []*observation {
	return where(s.all, func(o *observation) bool { return slices.Contains(groups, o.group) })
}

func where(list []*observation, keep func(*observation) bool) []*observation {
	return slices.DeleteFunc(slices.Clone(list), func(o *observation) bool { return !keep(o) })
}

// startUpTurn is the longest that one client's start-up holds back the next.
const startUpTurn = 2 * time.Second

// observer runs probes side by side. Start-up is what takes CPU, and would blur
// the waits of the others, so only as many clients start at once as there are cores.
type observer struct {
	subject
	*Options
	running  *errgroup.Group
	starting chan struct{}

	mu          sync.Mutex
	done, total int
}

func observe(ctx context.Context, s subject, options *Options) (*observations, error) {
	plan := newPlanner(options, s.writes)
	first := plan.first()
	ob := &observer{subject: s, Options: options, starting: make(chan struct{}, runtime.NumCPU())}
	ob.total = 1 + len(first) + len(plan.second(&observations{})) + options.Samples

	check := &observation{probe: probe{group: healthyProbe, label: "healthy", attempts: 50, watch: options.Patience}}
	if err := ob.watch(ctx, check, func() {}); err != nil {
		return nil, err
	}
	if err := healthy(check); err != nil {
		return nil, err
	}

	seen := &observations{all: []*observation{check}}
	lateness := measureLateness()
	ob.running, ctx = errgroup.WithContext(ctx)
	ob.running.SetLimit(options.Parallel)
	ob.launch(ctx, seen, first)
	await(seen.of(transientProbes))
	ob.launch(ctx, seen, plan.second(seen))
	ob.running.Go(func() error { return ob.remeasure(ctx, seen) })
	err := ob.running.Wait()
	seen.lateness = lateness()
	if err != nil {
		return nil, fmt.Errorf("%w: %w; try a lower --parallel", ErrHarness, err)
	}
	return seen, nil
}

// launch starts probes in order.
func (ob *observer) launch(ctx context.Context, seen *observations, probes []probe) {
	for _, p := range probes {
		o := &observation{probe: p, done: make(chan struct{})}
		seen.all = append(seen.all, o)
		ob.starting <- struct{}{}
		started := sync.OnceFunc(func() { <-ob.starting })
		ob.running.Go(func() error {
			defer close(o.done)
			defer started()
			defer time.AfterFunc(startUpTurn, started).Stop()
			return ob.watch(ctx, o, started)
		})
	}
}

func await(list []*observation) {
	for _, o := range list {
		<-o.done
	}
}

// remeasure runs the lasting probes again, one at a time, if their waits were so
// short that the other probes may have made them. It has the machine to itself
// once only the long sleepers are left.
func (ob *observer) remeasure(ctx context.Context, seen *observations) error {
	const budget = 15 * time.Second
	lasting := seen.of(lastingProbes)
	await(lasting)
	defer ob.finished(len(lasting))
	// A runtime that is slow to end is as slow to make its first retry.
	short := 400*time.Millisecond + lingering(seen.of(transientProbes)).median()
	// If each attempt is a new process, they have all been competing to start.
	crowded := min(startUps(lasting).quantile(0)*time.Duration(len(lasting)), time.Second)
	if slices.ContainsFunc(lasting, func(o *observation) bool { return len(o.waits) == 0 || slices.Max(o.waits) > max(short, crowded) }) {
		return nil
	}
	await(seen.of(secondsProbes, dateProbes, writeProbes))
	again, began := make([]observation, len(lasting)), time.Now()
	for i := range again {
		again[i].probe = lasting[i].probe
		if err := again[i].record(ctx, ob.subject, ob.Options, func() {}); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if time.Since(began) > budget*time.Duration(i+2)/time.Duration(len(again)) {
			return nil // too slow, so the first measurements stand
		}
	}
	for i, o := range lasting {
		*o = again[i]
	}
	return nil
}

func (ob *observer) watch(ctx context.Context, o *observation, started func()) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := o.record(ctx, ob.subject, ob.Options, started); err != nil {
		return err
	}
	ob.finished(1)
	return context.Cause(ctx)
}

func (ob *observer) finished(probes int) {
	ob.mu.Lock()
	defer ob.mu.Unlock()
	if ob.done += probes; ob.Progress != nil {
		ob.Progress(ob.done, ob.total)
	}
}

// measureLateness naps until the function that it returns is called. That gives
// the time by which all but the worst 2% of the naps overran.
func measureLateness() func() time.Duration {
	const nap = 20 * time.Millisecond
	stop, result := make(chan struct{}), make(chan time.Duration)
	go func() {
		overruns := sample{0}
		for {
			began := time.Now()
			select {
			case <-time.After(nap):
				overruns = append(overruns, time.Since(began)-nap)
			case <-stop:
				slices.Sort(overruns)
				result <- overruns.quantile(0.98)
				return
			}
		}
	}()
	return func() time.Duration {
		close(stop)
		return <-result
	}
}
