//go:build bench && linux

package main

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// BenchmarkMerge100Shards runs the command, saving included, and reports its peak memory.
func BenchmarkMerge100Shards(b *testing.B) {
	simulated := func(name string, sets ...string) func(int) *results.Run {
		s, err := scenarios.Builtin(name, sets...)
		if err != nil {
			b.Fatal(err)
		}
		return func(i int) *results.Run {
			run, err := sim.Run(b.Context(), s, sim.Options{Seeds: []uint64{uint64(i + 1)}})
			if err != nil {
				b.Fatal(err)
			}
			return run
		}
	}
	for _, c := range []struct {
		name  string
		shard func(int) *results.Run
	}{
		{"sim", simulated("thundering-herd")},
		// The longest timeline that a run can have.
		{"sim-280s", simulated("thundering-herd", "duration=280s", "provider.latency={dist: lognormal, p50: 20ms, p99: 500ms}")},
		{"live-280s-1000-per-second-each", busyShard},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			for i := range 100 {
				run := c.shard(i)
				run.MarkShard(results.Shard{Index: i, Count: 100})
				data, _ := run.Encode()
				folder := filepath.Join(dir, strconv.Itoa(i))
				if os.Mkdir(folder, 0o777) != nil || os.WriteFile(filepath.Join(folder, results.FileName), data, 0o666) != nil {
					b.Fatal("cannot save a shard")
				}
			}
			for b.Loop() {
				cmd := exec.Command("herdlab", "merge", dir, "--out", b.TempDir())
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1000, "peak-MB")
				b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
			}
		})
	}
}

// busyShard is a made-up live shard, with a call in every millisecond.
func busyShard(i int) *results.Run {
	run := &results.Run{Format: results.Format, Engine: results.Live, Scenario: results.Scenario{Name: "busy", Duration: 280 * time.Second, Deadline: 10 * time.Second}}
	r, dice := results.NewRecorder(&run.Scenario, results.Options{Sees: results.SeesAll, Shard: true}), rand.New(rand.NewPCG(1, uint64(i)))
	for at := time.Duration(0); at < run.Scenario.Duration; at += time.Millisecond {
		c, end := r.Begin(int64(at/time.Millisecond)+1, at, false), at+time.Duration(dice.ExpFloat64()*float64(50*time.Millisecond))
		r.Receive(c, r.Send(c, at, 0), end, results.Answer{Status: 200})
		r.End(c, end, results.OK)
		r.Release(c)
	}
	run.Strategies = []*results.Strategy{r.Finish(run.Scenario.Horizon())}
	return run
}
