package fakeprovider

import (
	"time"

	"github.com/herdlab/herdlab/internal/timers"
)

// list is a first-in, first-out queue, linked through the attempts themselves.
type list struct {
	head, tail *Attempt
	len        int
}

func (l *list) push(a *Attempt) {
	a.list, a.prev = l, l.tail
	if l.tail == nil {
		l.head = a
	} else {
		l.tail.next = a
	}
	l.tail = a
	l.len++
}

func (l *list) remove(a *Attempt) {
	if a.prev == nil {
		l.head = a.next
	} else {
		a.prev.next = a.next
	}
	if a.next == nil {
		l.tail = a.prev
	} else {
		a.next.prev = a.prev
	}
	a.list, a.prev, a.next = nil, nil, nil
	l.len--
}

// eventQueue holds one kind of pending event in time order, earlier entries first
// on a tie. An event that is due after all those in the list joins the list, which
// with a fixed delay is every event. The others go in the heap. The list saves
// a seventh of the provider's CPU time under a token bucket and an outage.
type eventQueue struct {
	due     time.Duration // of the first event, or timers.Never
	ordered list
	heap    timers.Queue[*Attempt]
}

func (q *eventQueue) add(a *Attempt, s stage, at time.Duration) {
	a.stage = s
	a.events = q
	a.at = at
	if tail := q.ordered.tail; tail != nil && at >= tail.at || tail == nil && q.heap.Len() == 0 {
		q.ordered.push(a)
	} else {
		q.heap.Set(&a.timer, at, a)
	}
	q.due = min(q.due, at)
}

func (q *eventQueue) empty() bool { return q.ordered.len == 0 && q.heap.Len() == 0 }

func (q *eventQueue) pop() *Attempt {
	a := q.ordered.head
	if a == nil || a.at != q.due {
		a = q.heap.Pop()
	}
	q.remove(a)
	return a
}

func (q *eventQueue) remove(a *Attempt) {
	if a.list != nil {
		q.ordered.remove(a)
	} else {
		q.heap.Stop(&a.timer)
	}
	a.events = nil
	q.due = q.heap.Next()
	if head := q.ordered.head; head != nil {
		q.due = min(q.due, head.at)
	}
}
