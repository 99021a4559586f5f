package recorder

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
)

func kinds(s *results.Strategy) (found []results.FindingKind) {
	for _, e := range s.Evidence {
		found = append(found, e.Kind)
	}
	return found
}

// expect requires exactly the wanted kind of finding, with an example, or none for "".
func expect(t *testing.T, name string, s *results.Strategy, want results.FindingKind) {
	t.Helper()
	if got := kinds(s); want == "" && len(got) > 0 || want != "" && (!slices.Equal(got, []results.FindingKind{want}) || s.Found(want).Example == nil) {
		t.Errorf("%s: found %+v, want %q", name, s.Evidence, want)
	}
}

func TestFindingsInOneCall(t *testing.T) {
	change := func(c results.Trace, f func(*results.Trace)) results.Trace {
		f(&c)
		return c
	}
	hinted := func(c *results.Trace) { c.Attempts[0].Hinted, c.Attempts[0].RetryAfter = true, sec }
	write := func(first, second uint64, twice bool) results.Trace {
		return change(call(0, 503, sec), func(c *results.Trace) {
			c.Write, c.Attempts[0].Key, c.Attempts[1].Key = true, first, second
			c.Attempts[0].Committed, c.Attempts[1].Committed = true, twice
		})
	}
	layered := func(depths ...int) results.Trace {
		return change(call(0, 503, slices.Repeat([]time.Duration{sec}, len(depths))...), func(c *results.Trace) {
			for i, depth := range depths {
				c.Decisions = append(c.Decisions, results.Decision{At: c.Attempts[i].Ended, Kind: results.Waited, Depth: depth, Wait: sec})
			}
		})
	}
	for name, test := range map[string]struct {
		call results.Trace
		want results.FindingKind
	}{
		"early":          {change(call(0, 429, 900*ms), hinted), results.EarlyRetries},
		"on time":        {change(call(0, 429, sec), hinted), ""},
		"a coarse timer": {change(call(0, 429, sec-ms), hinted), ""},
		"a hedge": {change(call(0, 429, 50*ms), func(c *results.Trace) {
			hinted(c)
			c.Decisions = []results.Decision{{At: 51 * ms, Kind: results.Hedged}}
		}), ""},
		"a re-check": {change(call(0, 404, 50*ms), func(c *results.Trace) {
			c.Ended = ms
			c.Decisions = []results.Decision{{At: ms, Kind: results.RecheckQueued}}
		}), ""},
		"after its caller":    {change(call(0, 404, 50*ms), func(c *results.Trace) { c.Ended = ms }), results.PermanentRetries},
		"a 401":               {call(0, 401, sec), results.PermanentRetries},
		"an overlapping 401":  {change(call(0, 401, sec), func(c *results.Trace) { c.Attempts[0].Ended = c.Ended }), ""},
		"a 403 that invites":  {change(call(0, 403, sec), hinted), ""},
		"a 409":               {call(0, 409, sec), ""},
		"two commits":         {write(0, 0, true), results.DuplicateWrites},
		"one key":             {write(7, 7, false), ""},
		"two keys":            {write(7, 8, false), results.ChangedKeys},
		"a loop in a loop":    {layered(1, 0, 1), results.StackedRetries},
		"layers taking turns": {layered(0, 1, 1), ""},
	} {
		expect(t, name, record(troubled(), results.SeesAll, []results.Trace{test.call}), test.want)
	}
}

func TestStackedRetriesFromOutside(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	jittered := func(n int, base, limit time.Duration) func() []time.Duration {
		return func() (waits []time.Duration) {
			for i := range n {
				waits = append(waits, uniform(r, min(base<<i, limit)))
			}
			return waits
		}
	}
	fixed := func(waits ...time.Duration) func() []time.Duration { return func() []time.Duration { return waits } }
	for name, test := range map[string]struct {
		waits func() []time.Duration
		want  results.FindingKind
	}{
		"nested":          {fixed(100*ms, 200*ms, sec, 100*ms, 200*ms), results.StackedRetries},
		"no outer wait":   {fixed(100*ms, 200*ms, 0, 100*ms, 200*ms), results.StackedRetries},
		"capped":          {fixed(100*ms, 200*ms, 200*ms, 200*ms), ""},
		"full jitter":     {jittered(6, 200*ms, 2*sec), ""},
		"tiny jitter":     {jittered(3, 25*ms, sec), ""},
		"constant jitter": {jittered(3, sec, sec), ""},
	} {
		calls := steady(100, 10*sec, func(at time.Duration) results.Trace { return call(at, 503, test.waits()...) })
		expect(t, name, record(&results.Scenario{Duration: 10 * sec, Deadline: 10 * sec}, outside, calls), test.want)
	}
}

func TestFindingsInRealClients(t *testing.T) {
	calls := func(n int, waits ...time.Duration) []results.Trace {
		return steady(1, time.Duration(n)*sec, func(at time.Duration) results.Trace { return call(at, 503, waits...) })
	}
	broken := calls(10, 0)
	for _, c := range broken {
		c.Attempts[0].Answer = results.Answer{Failure: results.Broken}
	}
	app := results.Options{Sees: outside, RealClient: true, ClientDeadline: 2 * sec}
	for name, test := range map[string]struct {
		options results.Options
		calls   []results.Trace
		want    results.FindingKind
	}{
		"no wait":             {app, calls(10, 19*ms), results.InstantRetries},
		"a short wait":        {app, calls(10, 20*ms), ""},
		"too few calls":       {app, calls(9, 0), ""},
		"half of the retries": {app, calls(10, 0, 50*ms), ""},
		"a broken connection": {app, broken, ""},
		"a simulated client":  {results.Options{Sees: outside}, calls(10, 0), ""},
		"past the deadline":   {app, calls(10, 3*sec), results.OverdueRetries},
		"too few past it":     {app, calls(9, 3*sec), ""},
		"an unknown deadline": {results.Options{Sees: outside, RealClient: true}, calls(10, 3*sec), ""},
	} {
		expect(t, name, recordWith(&results.Scenario{Duration: 10 * sec, Deadline: 2 * sec}, test.options, test.calls), test.want)
	}
}

func TestWaves(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	burst := func(wait func() time.Duration) []results.Trace {
		calls := steady(30, 60*sec, func(at time.Duration) results.Trace { return call(at, 200) })
		for range 400 {
			calls = append(calls, call(sec+uniform(r, 100*ms), 429, wait()))
		}
		return calls
	}
	outage := func(jitter time.Duration) []results.Trace {
		return steady(50, 60*sec, func(at time.Duration) results.Trace {
			if at < 10*sec || at >= 30*sec {
				return call(at, 200)
			}
			return call(at, 503, (30*sec-at).Truncate(sec)+sec+uniform(r, jitter))
		})
	}
	for name, test := range map[string]struct {
		calls []results.Trace
		want  results.FindingKind
	}{
		"no jitter":           {burst(func() time.Duration { return sec }), results.Waves},
		"jitter":              {burst(func() time.Duration { return sec + uniform(r, sec) }), ""},
		"a burst's tail":      {burst(func() time.Duration { return uniform(r, 50*ms) }), ""},
		"told one second":     {outage(1), results.Waves},
		"told, and spreading": {outage(4 * sec), ""},
	} {
		for _, duration := range []time.Duration{60 * sec, 2 * time.Hour} { // in steps of 100 ms and of 5 s
			calls := slices.Clone(test.calls)
			for at := 60 * sec; at < duration; at += 500 * ms {
				calls = append(calls, call(at, 200))
			}
			s := record(&results.Scenario{Duration: duration, Deadline: 30 * sec}, outside, calls)
			expect(t, name, s, test.want)
			if s.Samples[0].Number != 1 || s.Samples[kept-1].Number != kept {
				t.Errorf("%s: a call that was asked for was not kept", name)
			}
		}
	}
}

// Waves are counted alike wherever they fall in a run, however long it is.
func TestWavesInALongRun(t *testing.T) {
	var calls []results.Trace
	const bursts = 100
	for i := range time.Duration(bursts) {
		for n := range time.Duration(50) {
			calls = append(calls, call(i*(10*time.Minute+700*ms)+n*ms, 503, sec, 2*sec))
		}
	}
	s := record(&results.Scenario{Duration: 24 * time.Hour, Deadline: 30 * sec}, outside, calls)
	if e := s.Found(results.Waves); e == nil || e.Count != 2*bursts || e.Size != 50 || e.At != sec {
		t.Errorf("found %+v, want %d waves of 50, from 1s", e, 2*bursts)
	}

	// A busy half-minute is not a burst, though the rest of the day is idle.
	calls = steady(300, 30*sec, func(at time.Duration) results.Trace {
		if at > 20*sec && at < 22*sec {
			return call(at, 503, 23*sec-at)
		}
		return call(at, 200)
	})
	expect(t, "a busy spell", record(&results.Scenario{Duration: 24 * time.Hour, Deadline: 30 * sec}, outside, calls), results.Waves)
}

func TestCollapseAndBreakers(t *testing.T) {
	refused := func(at time.Duration) results.Trace {
		return results.Trace{Arrived: at, Ended: at, Outcome: results.Failed}
	}
	slow := func(at time.Duration) results.Trace {
		return results.Trace{Arrived: at, Ended: at + sec, Attempts: []results.Attempt{{Sent: at, Ended: at + sec, Answer: results.Answer{Status: 200}}}}
	}
	// breaker opens at 11 s, and from 16 s lets through the calls due before probesUntil.
	breaker := func(probesUntil time.Duration) func(time.Duration) results.Trace {
		return func(at time.Duration) results.Trace {
			switch {
			case at < 11*sec:
				return call(at, 503)
			case at < 16*sec, at >= probesUntil && at < 17*sec:
				return refused(at)
			}
			return slow(at)
		}
	}
	for name, test := range map[string]struct {
		after func(at time.Duration) results.Trace
		want  results.FindingKind
	}{
		"a collapse":          {func(at time.Duration) results.Trace { return call(at, 503, sec) }, results.Collapse},
		"no retries to blame": {func(at time.Duration) results.Trace { return call(at, 503) }, ""},
		"out of quota":        {func(at time.Duration) results.Trace { return call(at, 429, sec) }, ""},
		"a slow recovery": {func(at time.Duration) results.Trace {
			return call(at, map[bool]int{true: 503, false: 200}[at < 35*sec])
		}, ""},
		"never closes":    {refused, results.StuckBreaker},
		"admits everyone": {breaker(17 * sec), results.HalfOpenFlood},
		"one probe":       {breaker(16*sec + ms), ""},
		"ten probes":      {breaker(16*sec + 200*ms), ""},
	} {
		expect(t, name, record(troubled(), outside, steady(50, 60*sec, func(at time.Duration) results.Trace {
			if at < 10*sec {
				return call(at, 200)
			}
			return test.after(at)
		})), test.want)
	}
	var outgrown []results.Trace // from 20 s, traffic is five times a limit of 50/s
	for at := time.Duration(0); at < 60*sec; at += 4 * ms {
		if admitted := at%(20*ms) == 0; admitted || at >= 20*sec {
			outgrown = append(outgrown, call(at, map[bool]int{true: 200, false: 429}[admitted]))
		}
	}
	expect(t, "traffic outgrows a limit", record(troubled(), outside, outgrown), "")
	bad := steady(50, 60*sec, func(at time.Duration) results.Trace { return call(at, 503) })
	expect(t, "bad from the start", record(troubled(), outside, bad), "")
}

// From 10 s the provider hangs. The pool's 30 places time out together, and are taken again.
func TestAFullPoolIsNoHalfOpenBreaker(t *testing.T) {
	for name, backoff := range map[string]time.Duration{"of connections": 0, "of workers that wait to retry": 2 * sec} {
		const places = 30
		var freeAt time.Duration
		taken := 0
		calls := steady(50, 60*sec, func(at time.Duration) results.Trace {
			if at < 10*sec || at >= 30*sec {
				return call(at, 200)
			}
			if at >= freeAt {
				freeAt, taken = at+2*sec+backoff, 0
			}
			taken++
			if taken > places {
				return results.Trace{Arrived: at, Ended: at, Outcome: results.Failed}
			}
			timeout := results.Attempt{Sent: at, Ended: freeAt - backoff - ms, Answer: results.Answer{Failure: results.TimedOut}}
			if taken == 1 { // it is reset just as the last place is taken
				timeout.Ended, timeout.Failure = at+590*ms, results.Broken
			}
			return results.Trace{Arrived: at, Ended: freeAt - ms, Outcome: results.Failed, Attempts: []results.Attempt{timeout}}
		})
		expect(t, "a pool "+name, record(troubled(), outside, calls), "")
	}
}

func TestEvidenceAddsUpOverTrials(t *testing.T) {
	s := record(troubled(), results.SeesAll, []results.Trace{call(0, 200)})
	s.Add(record(troubled(), results.SeesAll, []results.Trace{call(0, 401, 0), call(0, 403, 0)}))
	s.Add(record(troubled(), results.SeesAll, []results.Trace{call(0, 404, 0)}))
	if e := s.Found(results.PermanentRetries); e == nil || e.Count != 3 || e.Example.Attempts[0].Status != 401 || e.Attempt != 2 {
		t.Errorf("%+v", e)
	}
}
