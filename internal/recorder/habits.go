package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// AtOnce is how soon after its failure a retry comes that has not backed off.
	AtOnce = 20 * time.Millisecond
	// A habit takes at least fewestHabitual calls.
	fewestHabitual = 10
)

// Habits finds a client that has no backoff, or no deadline.
type Habits struct {
	// Deadline is 0 if the client's is not known.
	Deadline time.Duration

	retries, instantRetries int64
	instant, overdue        results.Evidence
}

// See looks at a call that has ended, before it is released.
func (h *Habits) See(c *Call) {
	if c == nil || !c.ended {
		return
	}
	t := &c.trace
	var instant, overdue int
	for i := len(t.Attempts) - 1; i > 0; i-- {
		sent, previous := t.Attempts[i].Sent, &t.Attempts[i-1]
		if !isRetry(t, i) || previous.OK() {
			continue
		}
		// A timeout was itself a wait, and sound clients replace a broken connection at once.
		if previous.Failure == "" {
			if h.retries++; sent-previous.Ended < AtOnce {
				h.instantRetries++
				instant = i + 1
			}
		}
		if h.Deadline > 0 && sent-t.Arrived > h.Deadline {
			overdue = i + 1
		}
	}
	count(&h.instant, results.InstantRetries, t, instant)
	count(&h.overdue, results.OverdueRetries, t, overdue)
}

// count adds a call, if the number of the attempt at fault is not 0.
func count(e *results.Evidence, kind results.FindingKind, t *results.Trace, attempt int) {
	if attempt == 0 {
		return
	}
	if e.Count++; e.Example == nil {
		e.Kind, e.Example, e.Attempt = kind, new(clone(t)), attempt
	}
}

// AddTo gives a finished trial the evidence. Full jitter makes some waits short by
// chance, so most retries must have come at once.
func (h *Habits) AddTo(s *results.Strategy) {
	if h.instant.Count >= fewestHabitual && 2*h.instantRetries > h.retries {
		s.AddEvidence(h.instant)
	}
	if h.overdue.Count >= fewestHabitual {
		s.AddEvidence(h.overdue)
	}
}
