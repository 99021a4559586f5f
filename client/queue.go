package client

// queue holds waiting frames in order of arrival. A frame can leave from anywhere
// in it. The zero value is empty.
type queue struct {
	head, tail *queueEntry
	len        int
}

// queueEntry is a frame's position in a queue. It is part of the frame's state, so
// that waiting allocates nothing.
type queueEntry struct {
	frame      *Frame // nil unless the entry is in a queue
	prev, next *queueEntry
}

func (q *queue) push(f *Frame, e *queueEntry) {
	*e = queueEntry{frame: f, prev: q.tail}
	if q.tail != nil {
		q.tail.next = e
	} else {
		q.head = e
	}
	q.tail = e
	q.len++
}

// first returns the frame that has waited longest, or nil.
func (q *queue) first() *Frame {
	if q.head == nil {
		return nil
	}
	return q.head.frame
}

// pop removes and returns the first frame. The queue must not be empty.
func (q *queue) pop() *Frame {
	f := q.head.frame
	q.remove(q.head)
	return f
}

// remove takes e out of the queue, and reports whether it was in it.
func (q *queue) remove(e *queueEntry) bool {
	if e.frame == nil {
		return false
	}
	if e.prev != nil {
		e.prev.next = e.next
	} else {
		q.head = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else {
		q.tail = e.prev
	}
	q.len--
	*e = queueEntry{}
	return true
}
