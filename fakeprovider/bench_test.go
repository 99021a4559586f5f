package fakeprovider_test

import (
	"runtime"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
)

type pool []*fp.Attempt

func (p *pool) put(a *fp.Attempt) { *p = append(*p, a) }

func (p *pool) get() *fp.Attempt {
	if len(*p) == 0 {
		return new(fp.Attempt)
	}
	a := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return a
}

// steady returns a function that sends the next attempt of an even stream,
// in which every fourth is a keyed write if writes is set.
func steady(cfg fp.Config, gap time.Duration, keys uint64, writes bool) func() {
	var free pool
	p := fp.New(cfg, 1, fp.Options{Network: fp.SimulatedNetwork, Respond: func(*fp.Attempt) {}, Done: free.put})
	var n uint64
	return func() {
		n++
		now := time.Duration(n) * gap
		p.Advance(now)
		a := free.get()
		a.Request = fp.Request{Luck: n, Call: n, IdempotencyKey: n, Write: writes && n%4 == 0, IP: n % keys}
		p.Arrive(now, a)
	}
}

var workloads = []struct {
	name, yaml string
	writes     bool
}{
	{name: "herd", yaml: "limits: [{rate: 150/s, burst: 30}], faults: [{kind: outage, from: 10s, to: 13s}]"},
	{name: "flaky", yaml: "faults: [{kind: status, status: 503, share: 20%}]"},
	{name: "queue", yaml: "workers: 3, latency: {dist: exponential, mean: 8ms}"},
	{name: "keyed", yaml: "latency: {dist: lognormal, p50: 20ms, p99: 200ms}, network: {dist: normal, mean: 10ms, sd: 2ms}, limits: [{rate: 1/s, per: ip}, {algorithm: concurrency, limit: 50}]"},
	{name: "sliding", yaml: "limits: [{algorithm: sliding-window, limit: 400, window: 1s}, {algorithm: sliding-window, limit: 1, window: 1s, per: ip}]"},
	{name: "writes", yaml: "faults: [{kind: lost-response, share: 10%}]", writes: true},
}

func BenchmarkAttempt(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			next := steady(load(b, w.yaml), 3*ms, 1000, w.writes)
			b.ReportAllocs()
			for b.Loop() {
				next()
			}
		})
	}
}

func TestReadsDoNotAllocate(t *testing.T) {
	for _, w := range workloads {
		if w.writes {
			continue
		}
		next := steady(load(t, w.yaml), 3*ms, 1000, false)
		for range 30_000 { // pools and maps grow to their peak, and later meet a new one only rarely
			next()
		}
		if allocs := testing.AllocsPerRun(1, func() {
			for range 10_000 {
				next()
			}
		}); allocs > 10 {
			t.Errorf("%s: %v allocations in 10,000 attempts", w.name, allocs)
		}
	}
}

// heapAfter returns the megabytes that are live after n calls of next.
func heapAfter(n int, next func()) float64 {
	for range n {
		next()
	}
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	runtime.KeepAlive(next)
	return float64(m.HeapAlloc) / 1e6
}

func TestIdleKeysAreForgotten(t *testing.T) {
	next := steady(load(t, "limits: [{rate: 1/s, per: ip}, {algorithm: concurrency, limit: 1, per: ip}]"), ms, 1e9, false)
	if before, after := heapAfter(10_000, next), heapAfter(100_000, next); after > before+1 {
		t.Errorf("the heap grew from %.1f MB to %.1f MB", before, after)
	}
}

func BenchmarkMillionKeys(b *testing.B) {
	for name, limit := range map[string]string{"token-bucket": "rate: 1/h", "sliding-window": "algorithm: sliding-window, limit: 100, window: 1h"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(heapAfter(1e6, steady(load(b, "limits: [{per: ip, "+limit+"}]"), ms, 1e9, false)), "MB")
			}
		})
	}
}
