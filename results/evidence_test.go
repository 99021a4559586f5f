package results

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func kinds(s *Strategy) (found []FindingKind) {
	for _, e := range s.Evidence {
		found = append(found, e.Kind)
	}
	return found
}

// expect requires exactly the wanted kind of finding, with an example, or none for "".
func expect(t *testing.T, name string, s *Strategy, want FindingKind) {
	t.Helper()
	if got := kinds(s); want == "" && len(got) > 0 || want != "" && (!slices.Equal(got, []FindingKind{want}) || s.Found(want).Example == nil) {
		t.Errorf("%s: found %+v, want %q", name, s.Evidence, want)
	}
}

func TestFindingsInOneCall(t *testing.T) {
	change := func(c Trace, f func(*Trace)) Trace {
		f(&c)
		return c
	}
	hinted := func(c *Trace) { c.Attempts[0].Hinted, c.Attempts[0].RetryAfter = true, sec }
	write := func(first, second uint64, twice bool) Trace {
		return change(call(0, 503, sec), func(c *Trace) {
			c.Write, c.Attempts[0].Key, c.Attempts[1].Key = true, first, second
			c.Attempts[0].Committed, c.Attempts[1].Committed = true, twice
		})
	}
	layered := func(depths ...int) Trace {
		return change(call(0, 503, slices.Repeat([]time.Duration{sec}, len(depths))...), func(c *Trace) {
			for i, depth := range depths {
				c.Decisions = append(c.Decisions, Decision{At: c.Attempts[i].Ended, Kind: Waited, Depth: depth, Wait: sec})
			}
		})
	}
	for name, test := range map[string]struct {
		call Trace
		want FindingKind
	}{
		"early":               {change(call(0, 429, 900*ms), hinted), EarlyRetries},
		"on time":             {change(call(0, 429, sec), hinted), ""},
		"a coarse timer":      {change(call(0, 429, sec-ms), hinted), ""},
		"a hedge":             {change(call(0, 429, 50*ms), func(c *Trace) { hinted(c); c.Decisions = []Decision{{At: 51 * ms, Kind: Hedged}} }), ""},
		"a re-check":          {change(call(0, 404, 50*ms), func(c *Trace) { c.Ended = ms }), ""},
		"a 401":               {call(0, 401, sec), PermanentRetries},
		"an overlapping 401":  {change(call(0, 401, sec), func(c *Trace) { c.Attempts[0].Ended = c.Ended }), ""},
		"a 403 that invites":  {change(call(0, 403, sec), hinted), ""},
		"a 409":               {call(0, 409, sec), ""},
		"two commits":         {write(0, 0, true), DuplicateWrites},
		"one key":             {write(7, 7, false), ""},
		"two keys":            {write(7, 8, false), ChangedKeys},
		"a loop in a loop":    {layered(1, 0, 1), StackedRetries},
		"layers taking turns": {layered(0, 1, 1), ""},
	} {
		expect(t, name, record(troubled(), SeesAll, []Trace{test.call}), test.want)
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
		want  FindingKind
	}{
		"nested":          {fixed(100*ms, 200*ms, sec, 100*ms, 200*ms), StackedRetries},
		"no outer wait":   {fixed(100*ms, 200*ms, 0, 100*ms, 200*ms), StackedRetries},
		"capped":          {fixed(100*ms, 200*ms, 200*ms, 200*ms), ""},
		"full jitter":     {jittered(6, 200*ms, 2*sec), ""},
		"tiny jitter":     {jittered(3, 25*ms, sec), ""},
		"constant jitter": {jittered(3, sec, sec), ""},
	} {
		calls := steady(100, 10*sec, func(at time.Duration) Trace { return call(at, 503, test.waits()...) })
		expect(t, name, record(&Scenario{Duration: 10 * sec, Deadline: 10 * sec}, outside, calls), test.want)
	}
}

func TestWaves(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	burst := func(wait func() time.Duration) []Trace {
		calls := steady(30, 60*sec, func(at time.Duration) Trace { return call(at, 200) })
		for range 400 {
			calls = append(calls, call(sec+uniform(r, 100*ms), 429, wait()))
		}
		return calls
	}
	outage := func(jitter time.Duration) []Trace {
		return steady(50, 60*sec, func(at time.Duration) Trace {
			if at < 10*sec || at >= 30*sec {
				return call(at, 200)
			}
			return call(at, 503, (30*sec-at).Truncate(sec)+sec+uniform(r, jitter))
		})
	}
	for name, test := range map[string]struct {
		calls []Trace
		want  FindingKind
	}{
		"no jitter":           {burst(func() time.Duration { return sec }), Waves},
		"jitter":              {burst(func() time.Duration { return sec + uniform(r, sec) }), ""},
		"a burst's tail":      {burst(func() time.Duration { return uniform(r, 50*ms) }), ""},
		"told one second":     {outage(1), Waves},
		"told, and spreading": {outage(4 * sec), ""},
	} {
		for _, duration := range []time.Duration{60 * sec, 2 * time.Hour} { // in steps of 100 ms and of 5 s
			calls := slices.Clone(test.calls)
			for at := 60 * sec; at < duration; at += 500 * ms {
				calls = append(calls, call(at, 200))
			}
			s := record(&Scenario{Duration: duration, Deadline: 30 * sec}, outside, calls)
			if expect(t, name, s, test.want); s.Samples[0].Number != 1 || s.Samples[kept-1].Number != kept {
				t.Errorf("%s: a call that was asked for was not kept", name)
			}
		}
	}
}

// Waves are counted alike wherever they fall in a run, however long it is.
func TestWavesInALongRun(t *testing.T) {
	var calls []Trace
	const bursts = 100
	for i := range time.Duration(bursts) {
		for n := range time.Duration(50) {
			calls = append(calls, call(i*(10*time.Minute+700*ms)+n*ms, 503, sec, 2*sec))
		}
	}
	s := record(&Scenario{Duration: 24 * time.Hour, Deadline: 30 * sec}, outside, calls)
	if e := s.Found(Waves); e == nil || e.Count != 2*bursts || e.Size != 50 || e.At != sec {
		t.Errorf("found %+v, want %d waves of 50, from 1s", e, 2*bursts)
	}

	// A busy half-minute is not a burst, though the rest of the day is idle.
	calls = steady(300, 30*sec, func(at time.Duration) Trace {
		if at > 20*sec && at < 22*sec {
			return call(at, 503, 23*sec-at)
		}
		return call(at, 200)
	})
	expect(t, "a busy spell", record(&Scenario{Duration: 24 * time.Hour, Deadline: 30 * sec}, outside, calls), Waves)
}

func TestAftermathAndBreakers(t *testing.T) {
	refused := func(at time.Duration) Trace { return Trace{Arrived: at, Ended: at, Outcome: Failed} }
	slow := func(at time.Duration) Trace {
		return Trace{Arrived: at, Ended: at + sec, Attempts: []Attempt{{Sent: at, Ended: at + sec, Answer: Answer{Status: 200}}}}
	}
	// breaker opens at 11 s, and from 16 s lets through the calls due before probesUntil.
	breaker := func(probesUntil time.Duration) func(time.Duration) Trace {
		return func(at time.Duration) Trace {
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
		after func(at time.Duration) Trace
		want  FindingKind
	}{
		"a collapse":      {func(at time.Duration) Trace { return call(at, 503) }, Collapse},
		"a slow recovery": {func(at time.Duration) Trace { return call(at, map[bool]int{true: 503, false: 200}[at < 35*sec]) }, ""},
		"never closes":    {refused, StuckBreaker},
		"admits everyone": {breaker(17 * sec), HalfOpenFlood},
		"one probe":       {breaker(16*sec + ms), ""},
		"ten probes":      {breaker(16*sec + 200*ms), ""},
	} {
		expect(t, name, record(troubled(), outside, steady(50, 60*sec, func(at time.Duration) Trace {
			if at < 10*sec {
				return call(at, 200)
			}
			return test.after(at)
		})), test.want)
	}
	var outgrown []Trace // from 20 s, traffic is five times a limit of 50/s
	for at := time.Duration(0); at < 60*sec; at += 4 * ms {
		if admitted := at%(20*ms) == 0; admitted || at >= 20*sec {
			outgrown = append(outgrown, call(at, map[bool]int{true: 200, false: 429}[admitted]))
		}
	}
	expect(t, "traffic outgrows a limit", record(troubled(), outside, outgrown), "")
	bad := steady(50, 60*sec, func(at time.Duration) Trace { return call(at, 503) })
	expect(t, "bad from the start", record(troubled(), outside, bad), "")
}

func TestEvidenceAddsUpOverTrials(t *testing.T) {
	s := record(troubled(), SeesAll, []Trace{call(0, 200)})
	s.Add(record(troubled(), SeesAll, []Trace{call(0, 401, 0), call(0, 403, 0)}))
	s.Add(record(troubled(), SeesAll, []Trace{call(0, 404, 0)}))
	if e := s.Found(PermanentRetries); e == nil || e.Count != 3 || e.Example.Attempts[0].Status != 401 || e.Attempt != 2 {
		t.Errorf("%+v", e)
	}
}
