//go:build bench && linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// benchMerge uses shards of 280 s, which have the longest timeline that a run can have.
func benchMerge(b *bench) {
	busy := busyShard()
	for _, c := range []struct{ work, measured, folder string }{
		{"`merge` of 100 simulated shards", "5 strategies for 280 s", b.shards("sim", 100, b.simulated("duration=280s", "provider.latency={dist: lognormal, p50: 20ms, p99: 500ms}"))},
		{"`merge` of 100 live shards", "280 s at 1,000 calls/s each, made up", b.shards("live", 100, func(int) *results.Run { return busy })},
	} {
		u := b.measure(saving("merge", c.folder)...)
		b.timeAndMemory(5, 300, c.work, u, fmt.Sprintf("%s; %.1f s of CPU", c.measured, u.cpu))
	}
}

// shards saves so many in a new folder, and returns its name.
func (b *bench) shards(name string, count int, shard func(index int) *results.Run) string {
	name = fmt.Sprint(name, count)
	for i := range count {
		run := shard(i)
		run.MarkShard(schema.Shard{Index: i, Count: count})
		data, err := store.Encode(store.Run, run)
		b.must(err)
		folder := filepath.Join(name, strconv.Itoa(i))
		b.must(os.MkdirAll(filepath.Join(b.dir, folder), 0o777))
		b.write(filepath.Join(folder, store.RunFile), string(data))
	}
	return name
}

func (b *bench) simulated(sets ...string) func(index int) *results.Run {
	s, err := scenarios.Builtin("thundering-herd", sets...)
	b.must(err)
	return func(i int) *results.Run {
		run, err := sim.Run(b.Context(), s, sim.Options{Seeds: []uint64{uint64(i + 1)}})
		b.must(err)
		return run
	}
}

// busyShard is a made-up live shard, with a call in every millisecond.
func busyShard() *results.Run {
	run := &results.Run{Format: results.Format, Engine: results.Live, Scenario: results.Scenario{Name: "busy", Duration: 280 * time.Second, Deadline: 10 * time.Second}}
	r, dice := recorder.New(&run.Scenario, results.Options{Sees: results.SeesAll, Shard: true}), rand.New(rand.NewPCG(1, 2))
	for at := time.Duration(0); at < run.Scenario.Duration; at += time.Millisecond {
		c, end := r.Begin(int64(at/time.Millisecond)+1, at, false), at+time.Duration(dice.ExpFloat64()*float64(50*time.Millisecond))
		r.Receive(c, r.Send(c, at, 0), end, results.Answer{Status: 200})
		r.End(c, end, results.OK)
		r.Release(c)
	}
	run.Strategies = []*results.Strategy{r.Finish(run.Scenario.Horizon())}
	return run
}
