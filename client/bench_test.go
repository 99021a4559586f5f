package client

import (
	"runtime"
	"testing"
	"time"
)

const (
	twoLayers   = "[retry, timeout: 1s]"
	sevenLayers = "[fallback, dedupe, timeout: 1m, retry: {budget: 100%}, breaker, bulkhead: 1000000, timeout: 1s]"
)

// quiet is a driver that keeps only the last attempt.
type quiet struct{ last *Attempt }

func (q *quiet) Send(a *Attempt)   { q.last = a }
func (*quiet) Drop(*Attempt, bool) {}
func (*quiet) Finish(*Call, Reply) {}
func (*quiet) Release(*Call)       {}
func (*quiet) Event(Event)         {}

// failThenSucceed returns a function that makes one call of two attempts.
func failThenSucceed(t testing.TB, stack string) func() {
	q := new(quiet)
	e, err := NewEngine(mustParse(t, stack), 1, q)
	if err != nil {
		t.Fatal(err)
	}
	c, now := &Call{Share: "a"}, time.Duration(0)
	return func() {
		c.Luck++
		e.Submit(now, c)
		e.Deliver(now+ms, q.last, Reply{Status: 503})
		now = e.Next()
		e.Advance(now)
		e.Deliver(now, q.last, Reply{Status: 200})
	}
}

func TestAttemptsDoNotAllocate(t *testing.T) {
	for _, stack := range []string{twoLayers, sevenLayers} {
		if n := testing.AllocsPerRun(1000, failThenSucceed(t, stack)); n != 0 {
			t.Errorf("%s: %v allocations a call", stack, n)
		}
	}
}

func TestWaitingInAQueueDoesNotAllocate(t *testing.T) {
	for _, stack := range []string{"[bulkhead: {limit: 1, queue: 1}]", "[rate_limit: 1/s]"} {
		q := new(quiet)
		e, err := NewEngine(mustParse(t, stack), 1, q)
		if err != nil {
			t.Fatal(err)
		}
		var first, second Call
		var now time.Duration
		n := testing.AllocsPerRun(1000, func() {
			now += time.Minute
			e.Submit(now, &first)
			e.Submit(now, &second)
			e.Deliver(now, q.last, Reply{Status: 200})
			e.Advance(e.Next())
			e.Deliver(now, q.last, Reply{Status: 200})
		})
		if n != 0 {
			t.Errorf("%s: %v allocations for two calls", stack, n)
		}
	}
}

func BenchmarkAttempts(b *testing.B) {
	for name, stack := range map[string]string{"two": twoLayers, "seven": sevenLayers} {
		b.Run(name, func(b *testing.B) {
			call := failThenSucceed(b, stack)
			for b.Loop() {
				call()
			}
			b.ReportMetric(2*float64(b.N)/b.Elapsed().Seconds(), "attempts/s")
		})
	}
}

func BenchmarkWaitingCalls(b *testing.B) {
	for b.Loop() {
		q := new(quiet)
		e, _ := NewEngine(mustParse(b, twoLayers), 1, q)
		for i := range 200_000 {
			e.Submit(0, &Call{Luck: uint64(i)})
			e.Deliver(ms, q.last, Reply{Status: 503})
		}
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		b.ReportMetric(float64(m.HeapAlloc)/float64(e.Calls()), "bytes/call")
	}
}
