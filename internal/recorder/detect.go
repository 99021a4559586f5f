package recorder

import (
	"net/http"
	"time"

	"github.com/herdlab/herdlab/results"
)

// isRetry reports whether Attempts[i] was sent because an earlier one failed.
// A hedge is not, nor is background work after the call has ended.
func isRetry(t *results.Trace, i int) bool {
	sent, previous := t.Attempts[i].Sent, &t.Attempts[i-1]
	if sent > t.Ended || previous.Open() || previous.Ended > sent {
		return false
	}
	for j := range t.Decisions {
		// A live driver may note the attempt a moment after the decision.
		if d := &t.Decisions[j]; d.Kind == results.Hedged && d.At >= previous.Sent && d.At <= sent {
			return false
		}
	}
	return true
}

// Earliness returns how long before the time that a Retry-After had asked for
// the attempt with the given number was sent, or 0 if it was not early.
func Earliness(t *results.Trace, attempt int) time.Duration {
	var most time.Duration
	sent := t.Attempts[attempt-1].Sent
	for i := range attempt - 1 {
		if a := &t.Attempts[i]; a.Hinted && !a.OK() && a.Ended <= sent {
			most = max(most, a.RetryAfter-(sent-a.Ended))
		}
	}
	return most
}

// EarlyRetry returns the number of the first retry that came more than slack
// before the time that a Retry-After had asked for, or 0.
func EarlyRetry(t *results.Trace, slack time.Duration) int {
	for i := 1; i < len(t.Attempts); i++ {
		if t.Attempts[i].Early && isRetry(t, i) && Earliness(t, i+1) > slack {
			return i + 1
		}
	}
	return 0
}

// PermanentStatuses returns the statuses that no retry of the same request can mend.
func PermanentStatuses() [5]int {
	return [...]int{
		http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusNotFound, http.StatusUnprocessableEntity,
	}
}

// PermanentRetry returns the number of the first retry after one of the
// PermanentStatuses, or 0. A response with Retry-After has invited the retry.
func PermanentRetry(t *results.Trace) int {
	for i := 1; i < len(t.Attempts); i++ {
		previous := &t.Attempts[i-1]
		if previous.Status > http.StatusUnprocessableEntity || previous.Hinted {
			continue
		}
		for _, status := range PermanentStatuses() {
			if previous.Status == status && isRetry(t, i) {
				return i + 1
			}
		}
	}
	return 0
}

// SecondCommit returns the number of the attempt that made a write take effect
// for the second time, or 0.
func SecondCommit(t *results.Trace) int {
	committed := false
	for i := range t.Attempts {
		if t.Attempts[i].Committed {
			if committed {
				return i + 1
			}
			committed = true
		}
	}
	return 0
}

// ChangedKey returns the number of the first attempt of a write whose
// idempotency key is not that of the first attempt, or 0.
func ChangedKey(t *results.Trace) int {
	for i := 1; t.Write && i < len(t.Attempts); i++ {
		if t.Attempts[i].Key != t.Attempts[0].Key {
			return i + 1
		}
	}
	return 0
}

// restartedLayer returns the number of the attempt with which an outer retry
// layer restarted an inner one that had retried and went on to retry again, or 0.
// Two layers that take turns at different failures do not multiply like that.
func restartedLayer(t *results.Trace) int {
	inner, restarted := -1, time.Duration(-1)
	for i := range t.Decisions {
		switch d := &t.Decisions[i]; {
		case d.Kind != results.Waited || d.At > t.Ended:
		case d.Depth < inner:
			restarted = d.At + d.Wait
		case d.Depth == inner && restarted >= 0:
			for n := range t.Attempts {
				if t.Attempts[n].Sent >= restarted {
					return n + 1
				}
			}
		default:
			inner, restarted = d.Depth, -1
		}
	}
	return 0
}

// Waits appends to waits the time between the end of each attempt and the next.
func Waits(t *results.Trace, waits []time.Duration) []time.Duration {
	for i := 1; i < len(t.Attempts) && isRetry(t, i); i++ {
		waits = append(waits, t.Attempts[i].Sent-t.Attempts[i-1].Ended)
	}
	return waits
}

// Tolerance says how far apart two waits may be and still count as the same.
type Tolerance struct {
	// Share is of the longer wait, and Floor is added to it.
	Share float64
	Floor time.Duration
}

// Same reports whether a and b differ by no more than the tolerance.
func (t Tolerance) Same(a, b time.Duration) bool {
	return (a - b).Abs() <= t.Floor+time.Duration(t.Share*float64(max(a, b)))
}

// InnerLoop looks in a call's waits for one retry loop inside another: a run of
// waits that, after one wait of the outer loop, starts again from its beginning.
// It returns the attempts of the inner loop, or 0. The waits must clearly fall
// somewhere, since a constant wait repeats too.
func InnerLoop(waits []time.Duration, tolerance Tolerance) int {
	fall := 0
	for i := 1; i < len(waits) && fall == 0; i++ {
		if waits[i] < waits[i-1]*4/5 && !tolerance.Same(waits[i], waits[i-1]) {
			fall = i
		}
	}
	// The first fall leads into the outer loop's wait, or out of it.
	for _, period := range [...]int{fall, fall + 1} {
		repeats := period >= 2 && len(waits) >= 2*period-1
		for i := period; repeats && i < len(waits); i++ {
			repeats = (i+1)%period == 0 || tolerance.Same(waits[i], waits[i%period])
		}
		if repeats {
			return period
		}
	}
	return 0
}

// restarts finds stacked retries in a client whose layers cannot be seen. Jitter
// makes one call's waits repeat now and then, so nearly all the calls that went on
// long enough must show the same loop.
type restarts struct {
	waits   []time.Duration
	lengths [maxTraced]int64 // calls, by how many waits they had
	loops   [maxTraced]int64 // calls, by their InnerLoop
	best    int
	example *results.Trace
}

func (r *restarts) offer(t *results.Trace) {
	r.waits = Waits(t, r.waits[:0])
	// A client may rightly wait differently after different failures.
	for i := range r.waits {
		if a := &t.Attempts[i]; a.Hinted || a.Answer != t.Attempts[0].Answer {
			r.waits = r.waits[:i]
			break
		}
	}
	r.lengths[len(r.waits)]++
	if loop := InnerLoop(r.waits, Tolerance{0.25, 15 * time.Millisecond}); loop != 0 {
		if r.loops[loop]++; loop != r.best && r.loops[loop] > r.loops[r.best] {
			r.best = loop
			overwrite(&r.example, t)
		}
	}
}

func (r *restarts) evidence() results.Evidence {
	count := r.loops[r.best]
	if count < 10 || count*5 < total(r.lengths[2*r.best-1:])*4 {
		return results.Evidence{}
	}
	return results.Evidence{Kind: results.StackedRetries, Count: count, Example: r.example, Attempt: r.best + 1}
}
