package recorder

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var outside = results.Observed{Calls: true, Attempts: true, Joined: true, Provider: true}

// kept is how many of its first calls record keeps whole.
const kept = 41

// record feeds whole calls to a Recorder, event by event in time order.
func record(s *results.Scenario, sees results.Observed, calls []results.Trace) *results.Strategy {
	return recordWith(s, results.Options{Seed: 1, Sees: sees, Keep: func(n int64) bool { return n <= kept }}, calls)
}

func recordWith(s *results.Scenario, options results.Options, calls []results.Trace) *results.Strategy {
	type event struct {
		at time.Duration
		do func()
	}
	r := New(s, options)
	var events []event
	for n, t := range calls {
		var c *Call
		last := t.Ended
		events = append(events, event{t.Arrived, func() { c = r.Begin(int64(n+1), t.Arrived, t.Write) }})
		for _, d := range t.Decisions {
			events = append(events, event{d.At, func() { r.Decide(c, 0, &d) }})
		}
		for _, a := range t.Attempts {
			var sent results.Sent
			last = max(last, a.Ended)
			events = append(events, event{a.Sent, func() { sent = r.Send(c, a.Sent, a.Key) }}, event{a.Ended, func() {
				r.Receive(c, sent, a.Ended, a.Answer)
				if a.Committed {
					r.Commit(c, sent.Number)
				}
			}})
		}
		events = append(events, event{t.Ended, func() { r.End(c, t.Ended, t.Outcome) }}, event{last, func() { r.Release(c) }})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	for _, e := range events {
		e.do()
	}
	return r.Finish(events[len(events)-1].at)
}

// call makes attempts that each take 1 ms and get the status, with the waits between.
func call(at time.Duration, status int, waits ...time.Duration) results.Trace {
	t := results.Trace{Arrived: at, Ended: at, Outcome: results.Failed}
	for _, wait := range slices.Concat([]time.Duration{0}, waits) {
		t.Attempts = append(t.Attempts, results.Attempt{Sent: t.Ended + wait, Ended: t.Ended + wait + ms, Answer: results.Answer{Status: status}})
		t.Ended += wait + ms
	}
	if status == 200 {
		t.Outcome = results.OK
	}
	return t
}

// steady makes calls evenly, at the given rate per second.
func steady(rate int, until time.Duration, each func(at time.Duration) results.Trace) (calls []results.Trace) {
	for at := time.Duration(0); at < until; at += sec / time.Duration(rate) {
		calls = append(calls, each(at))
	}
	return calls
}

func uniform(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }

func TestPeaksMatchBruteForce(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		var calls []results.Trace
		var all, retries []time.Duration
		for range 200 {
			// Whole milliseconds, so that some fall on a window's very edge.
			c := call(uniform(r, sec).Truncate(ms), 503, uniform(r, 300*ms).Truncate(ms))
			calls, all, retries = append(calls, c), append(all, c.Attempts[0].Sent, c.Attempts[1].Sent), append(retries, c.Attempts[1].Sent)
		}
		most := func(times []time.Duration) (most int64) {
			for _, from := range times {
				var n int64
				for _, at := range times {
					if at >= from && at < from+results.PeakWindow {
						n++
					}
				}
				most = max(most, n)
			}
			return most
		}
		got := record(&results.Scenario{Duration: sec, Deadline: sec}, results.SeesAll, calls).Trials[0]
		if got.Peak != most(all) || got.RetryPeak != most(retries) {
			t.Errorf("seed %d: peaks %d and %d, want %d and %d", seed, got.Peak, got.RetryPeak, most(all), most(retries))
		}
	}
}

func TestEveryCallHasOneOutcome(t *testing.T) {
	r := New(&results.Scenario{Duration: sec, Deadline: sec}, results.Options{Sees: results.SeesAll, Keep: func(n int64) bool { return n == 2 }})
	for n, took := range []time.Duration{sec, sec / 2, sec + 1} {
		c := r.Begin(int64(n+1), 0, false)
		r.End(c, took, results.OK)
		r.Release(c)
	}
	r.Begin(4, 0, false)
	s := r.Finish(2 * sec)
	if got, want := s.Total().Outcomes, (results.PerOutcome[int64]{results.OK: 2, results.Late: 1, results.Unfinished: 1}); got != want || s.Latency.Count() != 3 {
		t.Errorf("outcomes %v and %d latencies, want %v and 3", got, s.Latency.Count(), want)
	}
	if kept := s.Kept(0); len(kept) != 4 || kept[1].Number != 2 {
		t.Errorf("kept %+v", kept)
	}
}

func TestALongRunCoarsensAndLosesNothing(t *testing.T) {
	short := &results.Scenario{Duration: 10 * sec, Deadline: sec}
	calls := steady(1, 2*time.Hour, func(at time.Duration) results.Trace { return call(at, 200, 0) })
	for range 50 {
		calls = append(calls, call(5*sec+500*ms, 200))
	}
	s := record(short, results.SeesAll, calls)
	if s.Timeline.Len() > 3000 || s.Trials[0].Peak != 50 {
		t.Errorf("%d steps and a peak of %d", s.Timeline.Len(), s.Trials[0].Peak)
	}
	fine := record(short, results.SeesAll, calls[:10])
	fine.Add(s)
	line, want := &fine.Timeline, int64(len(calls)+10)
	var latencies int64
	for _, h := range line.Latency {
		latencies += h.Count()
	}
	if total(line.First) != want || total(line.Outcomes[results.OK]) != want || latencies != want || total(line.Spent) != fine.Total().Attempts {
		t.Errorf("%d first attempts, %d ok and %d latencies, want %d", total(line.First), total(line.Outcomes[results.OK]), latencies, want)
	}
}

// troubled has a fault from 10 s to 15 s.
func troubled() *results.Scenario {
	return &results.Scenario{Name: "test", Duration: 60 * sec, Deadline: 20 * sec, Windows: []results.Window{{Kind: "outage", From: 10 * sec, To: 15 * sec}}}
}

func TestRecovery(t *testing.T) {
	const never = -1
	for name, test := range map[string]struct {
		normal   float64
		bad      [][2]time.Duration
		from, to time.Duration
	}{
		"at once":             {1, [][2]time.Duration{{10 * sec, 15 * sec}}, 0, 0},
		"after a while":       {1, [][2]time.Duration{{10 * sec, 27 * sec}}, 12 * sec, 12 * sec},
		"never":               {1, [][2]time.Duration{{10 * sec, 60 * sec}}, never, never},
		"a relapse":           {1, [][2]time.Duration{{10 * sec, 15 * sec}, {40 * sec, 42 * sec}}, 27 * sec, 27 * sec},
		"a closing relapse":   {1, [][2]time.Duration{{10 * sec, 15 * sec}, {58 * sec, 60 * sec}}, never, never},
		"one unlucky call":    {1, [][2]time.Duration{{10 * sec, 15 * sec}, {59*sec + 970*ms, 60 * sec}}, 0, 0},
		"noisy, at once":      {0.8, [][2]time.Duration{{10 * sec, 15 * sec}}, 0, 0},
		"noisy after a while": {0.8, [][2]time.Duration{{10 * sec, 27 * sec}}, 12 * sec, 15 * sec},
	} {
		for seed := range uint64(map[bool]int{true: 1, false: 15}[test.normal == 1]) {
			r := rand.New(rand.NewPCG(seed, 0))
			got := record(troubled(), results.SeesAll, steady(50, 60*sec, func(at time.Duration) results.Trace {
				if r.Float64() >= test.normal || slices.ContainsFunc(test.bad, func(b [2]time.Duration) bool { return at >= b[0] && at < b[1] }) {
					return call(at, 503)
				}
				return call(at, 200)
			})).Trials[0].Recovery
			if recovery := *cmp.Or(got, new(time.Duration(never))); recovery < test.from || recovery > test.to {
				t.Errorf("%s, seed %d: %v, want %v to %v", name, seed, recovery, test.from, test.to)
			}
		}
	}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	for _, sees := range []results.Observed{results.SeesAll, outside} {
		r := New(troubled(), results.Options{Sees: sees})
		var now time.Duration
		one := func() {
			c := r.Begin(1, now, true)
			for range 4 {
				now += ms
				r.Receive(c, r.Send(c, now, uint64(now)), now, results.Answer{Status: 401})
				r.Decide(c, 0, &results.Decision{At: now, Kind: results.Waited})
			}
			r.End(c, now, results.Failed)
			r.Release(c)
		}
		for range 200 {
			one()
		}
		if n := testing.AllocsPerRun(1000, one); n != 0 {
			t.Errorf("%v allocations for a call", n)
		}
	}
}
