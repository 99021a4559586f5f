package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// A breaker is taken to be open once floodFailures failures in a row are
	// followed by floodRefusals calls that end with no attempt.
	floodFailures = 3
	floodRefusals = 10
	// floodLeast is twice the probes of the most generous common breaker.
	floodLeast = 20
)

// flood finds a breaker that admits everyone when half-open. It needs only what
// can be seen from outside: failures, then a stretch in which calls are refused,
// then many attempts with no refusal among them before the first has an answer.
type flood struct {
	failures int64 // in a row
	refusals int64 // since the last attempt
	since    time.Duration
	admitted int64 // since then, and 0 outside a trial period
	breakers int64 // that were seen to go half-open since the last refusal

	found   results.Evidence
	example witness
}

func (f *flood) refused(arrived time.Duration) {
	switch {
	case f.admitted > 0 && arrived < f.since: // reported late
	case f.admitted > 0:
		f.admitted, f.refusals, f.breakers = 0, 1, 0
	case f.refusals > 0 || f.failures >= floodFailures:
		f.refusals++
	}
}

func (f *flood) sent(now time.Duration) {
	switch {
	case f.admitted > 0:
		f.admitted++
	case f.refusals >= floodRefusals:
		f.since, f.admitted = now, 1
	default:
		f.breakers = 0
	}
	f.refusals = 0
}

func (f *flood) answered(c *Call, sent results.Sent, ok bool, options *results.Options) {
	if f.failures++; ok {
		f.failures = 0
		if f.since > 0 && sent.At >= f.since {
			f.refusals = 0 // a probe has succeeded, so the breaker may close
		}
	}
	if f.admitted == 0 || sent.At < f.since {
		return
	}
	breakers := max(int64(options.Instances), 1)
	if options.Sees.Layers {
		breakers = f.breakers
	}
	if breakers > 0 && f.admitted >= floodLeast*breakers {
		if f.found.Count++; float64(f.admitted) > f.found.Size {
			f.found.At, f.found.Size = f.since, float64(f.admitted)
			f.example.pick(c)
		}
	}
	f.admitted, f.breakers = 0, 0
}

func (f *flood) evidence() results.Evidence {
	e := f.found
	e.Kind, e.Example, e.Attempt = results.HalfOpenFlood, f.example.trace, f.example.attempt
	return e
}
