// Package timers orders pending events by time, for state machines that are
// told the time and never read a clock.
package timers

import (
	"math"
	"slices"
	"time"
)

// Never is the time of the next event when there is none.
const Never time.Duration = math.MaxInt64

// Handle lets its owner cancel or move a pending event. Embed one in the
// owner; the zero value is idle. It must not be copied while it is pending.
type Handle struct{ slot int } // index in the heap, plus one

// Pending reports whether the handle's event is still queued.
func (h *Handle) Pending() bool { return h.slot != 0 }

// Queue yields values in time order, and in the order they were set when
// times are equal. The zero value is empty. It is not safe for concurrent use.
type Queue[T any] struct {
	heap []entry[T]
	seq  uint64
}

type entry[T any] struct {
	at     time.Duration
	seq    uint64
	handle *Handle
	value  T
}

func (e *entry[T]) before(o *entry[T]) bool {
	return e.at < o.at || e.at == o.at && e.seq < o.seq
}

// Len returns the number of pending events.
func (q *Queue[T]) Len() int { return len(q.heap) }

// Next returns the time of the earliest event, or Never.
func (q *Queue[T]) Next() time.Duration {
	if len(q.heap) == 0 {
		return Never
	}
	return q.heap[0].at
}

// Set queues value for the given time, replacing the event that h held.
func (q *Queue[T]) Set(h *Handle, at time.Duration, value T) {
	q.Stop(h)
	q.seq++
	if len(q.heap) == cap(q.heap) {
		q.heap = slices.Grow(q.heap, len(q.heap)+8) // append would leave four times the garbage
	}
	q.heap = q.heap[:len(q.heap)+1]
	q.up(len(q.heap)-1, entry[T]{at, q.seq, h, value})
}

// Pop removes and returns the earliest event. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	value := q.heap[0].value
	q.Stop(q.heap[0].handle)
	return value
}

// Stop cancels h's event, if it is pending.
func (q *Queue[T]) Stop(h *Handle) {
	if h.slot == 0 {
		return
	}
	hole, n := h.slot-1, len(q.heap)-1
	h.slot = 0
	last := q.heap[n]
	q.heap[n] = entry[T]{}
	q.heap = q.heap[:n]
	if hole == n {
		return
	}
	// The last entry nearly always belongs near the bottom, so sink the hole
	// all the way and let the entry rise: half the comparisons of a sift down.
	for child := 2*hole + 1; child < n; child = 2*hole + 1 {
		if child+1 < n && q.heap[child+1].before(&q.heap[child]) {
			child++
		}
		q.put(hole, q.heap[child])
		hole = child
	}
	q.up(hole, last)
}

func (q *Queue[T]) up(hole int, e entry[T]) {
	for hole > 0 {
		parent := (hole - 1) / 2
		if !e.before(&q.heap[parent]) {
			break
		}
		q.put(hole, q.heap[parent])
		hole = parent
	}
	q.put(hole, e)
}

func (q *Queue[T]) put(i int, e entry[T]) {
	q.heap[i] = e
	e.handle.slot = i + 1
}
