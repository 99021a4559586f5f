// Package sweep simulates a scenario over a range of one or two settings, and
// finds the tipping point: where a strategy stops recovering, stops meeting its
// expectations, or falls off a cliff.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// DefaultSeeds is how many seeds each point gets unless told otherwise.
const DefaultSeeds = 5

// Options describe a sweep.
type Options struct {
	// Axes holds one or two settings. Tipping points are sought along the first.
	Axes []Axis
	// Seeds are the same at every point: by default 1 to 5.
	Seeds []uint64
	// Metric is what the report draws: success by default.
	Metric *report.Metric
	// Expect is added to the scenario's expectations.
	Expect []string
	// Only, if set, picks the part of the work to do, by the index of the point
	// and of the seed. Record.Add joins the parts.
	Only func(point, seed int) bool
	// Shard, if set, picks such a part too, and marks the record with it.
	Shard *results.Shard
	// Progress is told of each trial that ends. Calls of it do not overlap.
	Progress func(done, total int)
}

// Run simulates each of the scenario's strategies at each point of the grid. It
// finds any fault in the input before it starts. If ctx is cancelled it returns
// at once with a Partial record.
func Run(ctx context.Context, s *scenarios.Scenario, options Options) (*Record, error) {
	r := &Record{Kind: Kind, Format: results.Format, Shard: options.Shard}
	if err := r.fill(s, options); err != nil {
		return nil, err
	}
	bare := *s
	bare.Expect = nil // they may name strategies that were left out
	w := worker{record: r, source: bare.YAML(), options: options}
	r.Points = make([]Point, r.size())
	for i := range r.Points {
		r.Points[i].Cells = make([]Cell, len(r.Strategies))
		if ctx.Err() != nil {
			continue
		}
		varied, err := w.scenario(i)
		if err != nil {
			return nil, err
		}
		terse := varied.Record()
		terse.About, terse.Conditions, terse.Assumptions = "", nil, nil
		r.Points[i].Scenario = terse
		w.total += len(w.seeds(i)) * len(r.Strategies)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(r.Points) && ctx.Err() == nil; i++ {
		group.Go(func() error { return w.run(ctx, i) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return r, nil
}

func (p *Plan) fill(s *scenarios.Scenario, options Options) error {
	if err := s.Check(); err != nil {
		return err
	}
	run := s.NewRun(results.Sim, nil)
	*p = Plan{Scenario: run.Scenario, Axes: options.Axes, Seeds: options.Seeds, Metric: cmp.Or(options.Metric, report.Success).Name, Strategies: s.Names()}
	if len(p.Seeds) == 0 {
		p.Seeds = scenarios.Seeds(1, DefaultSeeds)
	}
	for i, text := range slices.Concat(s.Expect, options.Expect) {
		e, err := report.ParseExpectation(text)
		if err != nil {
			return err
		}
		windowed := e.From != 0 || e.To != 0 || e.Every != 0
		if i < len(s.Expect) && (windowed || slices.Contains(run.Omitted, e.Strategy) || slices.Contains(run.Omitted, e.Other)) {
			p.Skipped = append(p.Skipped, e.Text)
			continue
		}
		if windowed {
			return fmt.Errorf("expectation %q: a sweep keeps no timelines, so it cannot judge a window; try one on recovery, such as \"recovery <= 10s\"", e.Text)
		}
		if err := e.Check(p.Strategies, s.Duration); err != nil {
			return err
		}
		p.Expect = append(p.Expect, e.Text)
	}
	return p.check()
}

func (p *Plan) overrides(point int) []string {
	overrides := p.values(point)
	for i, axis := range p.Axes {
		overrides[i] = axis.Path + "=" + overrides[i]
	}
	return overrides
}

// place names a point in a message.
func (p *Plan) place(point int) string { return strings.Join(p.overrides(point), " and ") }

// worker fills a record's points, which it may do several at a time.
type worker struct {
	record  *Record
	source  []byte
	options Options

	mu          sync.Mutex
	done, total int
}

// scenario makes a point's scenario afresh, since a grid of them that each hold a
// replayed file would not fit in memory.
func (w *worker) scenario(point int) (*scenarios.Scenario, error) {
	s, err := scenarios.Parse("", w.source, w.record.overrides(point)...)
	if fault, ok := errors.AsType[*settings.Error](err); ok {
		fault.Place = "" // a line of the source that the user never saw
	}
	if err == nil && !slices.Equal(s.Names(), w.record.Strategies) {
		err = errors.New("the strategies differ from one point to another; a sweep already runs each of them")
	}
	if err != nil {
		return nil, fmt.Errorf("with %s: %w", w.record.place(point), err)
	}
	return s, nil
}

func (w *worker) seeds(point int) []uint64 {
	var seeds []uint64
	for i, seed := range w.record.Seeds {
		if w.record.holds(point, i) && (w.options.Only == nil || w.options.Only(point, i)) {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

func (w *worker) run(ctx context.Context, index int) error {
	seeds := w.seeds(index)
	if len(seeds) == 0 {
		return nil
	}
	s, err := w.scenario(index)
	if err != nil {
		return err
	}
	// A small grid has fewer points than there are cores to keep busy.
	workers := 1 + (runtime.GOMAXPROCS(0)-1)/len(w.record.Points)
	run, err := sim.Run(ctx, s, sim.Options{Seeds: seeds, Workers: workers, Progress: w.tick})
	if err != nil {
		return err
	}
	point := &w.record.Points[index]
	point.Invalid = run.Invalid
	for i, strategy := range run.Strategies {
		if err := point.Cells[i].add(strategy.Trials, strategy.Latency); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) tick(_, _ int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done++; w.options.Progress != nil {
		w.options.Progress(w.done, w.total)
	}
}
