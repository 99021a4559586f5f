package observer

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

const (
	// socketNoise is how far apart a provider may measure two waits that were alike.
	socketNoise = 5 * time.Millisecond
	// minWaitPairs is how many pairs of waits it takes to say whether they are random.
	minWaitPairs = 5
)

// waits measures whether a client's waits are random. It compares each with the last
// that came at the same point in a call and after the same kind of failure, so jitter
// shows even if later waits reach a cap or overflow to zero.
type waits struct {
	noise  time.Duration
	series map[waitKind]*waitSeries
}

type waitKind struct {
	attempt, status int
	failure         results.Failure
	afterRetryAfter bool
}

type waitSeries struct {
	last           time.Duration
	pairs, unalike int64
}

// note takes the wait that followed a failed attempt, given the attempt's number.
func (w *waits) note(attempt int, answer results.Answer, wait time.Duration) {
	const lastCompared = 8
	if attempt > lastCompared {
		return
	}
	kind := waitKind{attempt: attempt, status: answer.Status, failure: answer.Failure}
	if answer.RetryAfter > 0 && wait >= answer.RetryAfter-w.noise {
		kind.afterRetryAfter = true
		wait -= answer.RetryAfter
	}
	s := w.series[kind]
	if s == nil {
		w.series[kind] = &waitSeries{last: wait}
		return
	}
	s.pairs++
	if (wait - s.last).Abs() > w.noise+wait/100 {
		s.unalike++
	}
	s.last = wait
}

// describe sets what was measured on each piece of evidence.
func (w *waits) describe(evidence []results.Evidence) {
	var jitter bool
	var hinted waitSeries
	for kind, s := range w.series {
		jitter = jitter || s.random()
		if kind.afterRetryAfter {
			hinted.pairs += s.pairs
			hinted.unalike += s.unalike
		}
	}
	for i := range evidence {
		evidence[i].Jitter = jitter
		evidence[i].ExactRetryAfter = hinted.pairs >= minWaitPairs && !hinted.random()
	}
}

func (s *waitSeries) random() bool { return s.pairs >= minWaitPairs && 2*s.unalike > s.pairs }
