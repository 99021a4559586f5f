package observer

import (
	"time"

	"github.com/herdlab/herdlab/internal/recent"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

const (
	// retryWindow is how long after a failure, beyond its Retry-After, a retry may come.
	retryWindow = 2 * time.Minute
	// successWindow is how quickly a request must follow its own success to show that it has several senders.
	successWindow = 10 * time.Second
	// longestChain is the most failures in a row that are believed to be of one call.
	longestChain = 30
)

// repeats gathers evidence on whether the same request after a failure is a retry, or
// another user who wants the same thing. Nobody retries a success, so how often
// requests come again after one shows how often that is chance.
type repeats struct {
	histories recent.Map[*requestHistory]
	// Distinct requests that succeeded, and those of them that soon came again.
	successes, afterSuccess int64
	// Failures, the repeats that followed one, and those repeats that would be findings as retries.
	failures, afterFailure, atFault int64
}

// requestHistory is the history of one exact request.
type requestHistory struct {
	shared    bool // several calls are known to make it
	succeeded bool // ever
	keptKey   bool // it has been resent with the same idempotency key or invocation
	arrivals  int
	chain     int // repeats in a row that followed a failure
	// Of the latest arrival. The answer is open until it has ended.
	key, trace, invocation uint64
	answer                 results.Answer
	ended                  time.Duration
	committed              bool
}

func (r *repeats) historyOf(content uint64) *requestHistory {
	h, ok := r.histories.Get(content)
	if !ok {
		h = new(requestHistory)
	}
	r.histories.Put(content, h, generation)
	return h
}

func (r *repeats) arrive(a *Attempt) {
	h := r.historyOf(a.content)
	h.arrivals++
	a.history, a.ordinal = h, h.arrivals
	switch gap := a.Arrived - h.ended; {
	case h.arrivals == 1:
	case a.key != 0 && a.key == h.key, a.invocation != 0 && a.invocation == h.invocation:
		h.keptKey = true
	case h.answer.OK():
		h.chain = 0
		if gap < successWindow && !h.shared {
			h.shared = true
			r.afterSuccess++
		}
	case !h.answer.Open() && gap-retryWindow > h.answer.RetryAfter:
		h.chain = 0
	case a.trace != 0 && a.trace == h.trace:
	default:
		a.afterFailure = !h.answer.Open() || !h.shared
		h.chain++
		h.shared = h.shared || h.chain >= longestChain || h.keptKey
		if !h.shared {
			r.afterFailure++
			if h.committed || h.key != a.key || forbidsRetry(h.answer, gap) {
				r.atFault++
			}
		}
	}
	h.key, h.trace, h.invocation = a.key, a.trace, a.invocation
	h.answer = results.Answer{}
}

func (r *repeats) complete(a *Attempt) {
	h, result := a.history, &a.result
	if result.Answer.OK() && !h.succeeded {
		h.succeeded = true
		r.successes++
	} else if !result.Answer.OK() && !result.Stopped && !h.shared {
		r.failures++
	}
	switch {
	case a.ordinal == h.arrivals:
		h.answer, h.ended, h.committed = result.Answer, result.Ended, result.Work.Committed
	case !result.Abandoned && !result.Stopped:
		h.shared = true // another came while this one's client was still waiting
	}
}

// forbidsRetry reports whether a retry this long after the answer would be a finding.
func forbidsRetry(answer results.Answer, gap time.Duration) bool {
	return gap < answer.RetryAfter || recorder.IsPermanent(answer)
}

// isRetry reports whether a repeat after a failure is a retry. Where users do repeat
// each other, repeats of its kind must be far too many for chance.
func (r *repeats) isRetry(h *requestHistory, wouldBeFinding bool) bool {
	if h.shared || r.afterSuccess == 0 {
		return !h.shared
	}
	seen := r.afterFailure
	if wouldBeFinding {
		seen = r.atFault
	}
	byChance := float64(r.failures) * float64(r.afterSuccess) / float64(r.successes)
	return float64(seen) > 5*byChance+5
}
