package serve

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

// The same request after a failure may be a retry, or another user who wants
// the same thing. Nobody retries a success, so how often requests come again
// after one shows how often that is chance. repeats gathers that evidence.

const (
	// patience is how long after a failure, beyond its Retry-After, a retry may come.
	patience = 2 * time.Minute
	// soon is how quickly a request must follow its own success to show that it has several senders.
	soon = 10 * time.Second
	// longestChain is the most failures in a row that are believed to be of one call.
	longestChain = 30
	// generation is how many of the latest distinct requests are sure to be remembered.
	generation = 50_000
)

// sighting is the history of one exact request.
type sighting struct {
	// common marks a request that several calls are known to make.
	common    bool
	succeeded bool // ever
	keptKey   bool // it has been resent with the same idempotency key
	arrivals  int
	chain     int
	// Of the latest arrival. The answer is open until it has ended.
	key, trace uint64
	answer     results.Answer
	ended      time.Duration
	committed  bool
}

type repeats struct {
	newer, older map[uint64]*sighting
	// Distinct requests that succeeded, and those of them that soon came again.
	successes, again int64
	// Failures, the repeats that followed one, and the repeats that would be at fault as retries.
	failures, repeated, accused int64
}

func (r *repeats) sight(request uint64) *sighting {
	s := r.newer[request]
	if s != nil {
		return s
	}
	if s = r.older[request]; s == nil {
		s = new(sighting)
	}
	if len(r.newer) >= generation {
		r.newer, r.older = r.older, r.newer
		clear(r.newer)
	}
	if r.newer == nil {
		r.newer = map[uint64]*sighting{}
	}
	r.newer[request] = s
	return s
}

func (r *repeats) arrive(a *attempt) {
	s := r.sight(a.request)
	known := s.arrivals > 0
	s.arrivals++
	a.sighting, a.ordinal = s, s.arrivals
	switch gap := a.arrived - s.ended; {
	case !known:
	case a.key != 0 && a.key == s.key:
		s.keptKey = true
	case s.answer.OK():
		if s.chain = 0; gap < soon && !s.common {
			s.common = true
			r.again++
		}
	case !s.answer.Open() && gap-patience > s.answer.RetryAfter:
		s.chain = 0
	case a.trace != 0 && a.trace == s.trace:
	default:
		a.follows = !s.answer.Open() || !s.common
		s.chain++
		if s.common = s.common || s.chain >= longestChain || s.keptKey; !s.common {
			r.repeated++
			if accuses(s.answer, gap, s.committed, s.key != a.key) {
				r.accused++
			}
		}
	}
	s.key, s.trace, s.answer = a.key, a.trace, results.Answer{}
}

func (r *repeats) finish(a *attempt) {
	s := a.sighting
	if a.answer.OK() && !s.succeeded {
		s.succeeded = true
		r.successes++
	} else if !a.answer.OK() && !a.stopped && !s.common {
		r.failures++
	}
	switch {
	case a.ordinal == s.arrivals:
		s.answer, s.ended, s.committed = a.answer, a.ended, a.work.Committed
	case !a.abandoned && !a.stopped:
		s.common = true // another came while this one's client was still waiting
	}
}

// accuses reports whether a retry would be a finding, given what came before it.
func accuses(before results.Answer, gap time.Duration, committed, otherKey bool) bool {
	permanent := recorder.PermanentStatuses()
	return committed || otherKey || gap < before.RetryAfter || slices.Contains(permanent[:], before.Status)
}

// believes reports whether a repeat is a retry. Where users do repeat each
// other, repeats of its kind must be far too many for chance.
func (r *repeats) believes(s *sighting, accusing bool) bool {
	if s.common || r.again == 0 {
		return !s.common
	}
	seen := r.repeated
	if accusing {
		seen = r.accused
	}
	byChance := float64(r.failures) * float64(r.again) / float64(r.successes)
	return float64(seen) > 5*byChance+5
}
