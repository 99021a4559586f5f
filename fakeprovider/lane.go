package fakeprovider

import (
	"time"

	"github.com/herdlab/herdlab/internal/timers"
)

// list is a first-in, first-out line, linked through the attempts themselves.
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

// lane holds one kind of pending event in time order, earlier entries first
// on a tie. With a fixed delay events are added in order, so they join a list
// and only those that overtake pay for the heap.
type lane struct {
	due     time.Duration // of the first event, or timers.Never
	ordered list
	rest    timers.Queue[*Attempt]
}

func (l *lane) add(a *Attempt, s stage, at time.Duration) {
	a.stage, a.lane, a.at = s, l, at
	if tail := l.ordered.tail; tail != nil && at >= tail.at || tail == nil && l.rest.Len() == 0 {
		l.ordered.push(a)
	} else {
		l.rest.Set(&a.timer, at, a)
	}
	l.due = min(l.due, at)
}

func (l *lane) empty() bool { return l.ordered.len == 0 && l.rest.Len() == 0 }

func (l *lane) pop() *Attempt {
	a := l.ordered.head
	if a == nil || a.at != l.due {
		a = l.rest.Pop()
	}
	l.remove(a)
	return a
}

func (l *lane) remove(a *Attempt) {
	if a.list != nil {
		l.ordered.remove(a)
	} else {
		l.rest.Stop(&a.timer)
	}
	a.lane = nil
	l.due = l.rest.Next()
	if head := l.ordered.head; head != nil {
		l.due = min(l.due, head.at)
	}
}
