package client

// line is frames waiting their turn, first come first served. A frame can leave
// from anywhere in it. The zero value is empty.
type line struct {
	head, tail *place
	len        int
}

// place is a frame's position in a line, and is kept in the frame's State.
type place struct {
	frame      *Frame
	line       *line
	prev, next *place
	flight     *flight // for a frame that waits in dedupe
}

func (l *line) join(f *Frame) *place {
	p := f.call.engine.places.get()
	p.frame, p.line, p.prev = f, l, l.tail
	if l.tail != nil {
		l.tail.next = p
	} else {
		l.head = p
	}
	l.tail, f.State = p, p
	l.len++
	return p
}

// first returns the frame that has waited longest, or nil.
func (l *line) first() *Frame {
	if l.head == nil {
		return nil
	}
	return l.head.frame
}

// leaveLine takes f out of the line that it is in, and reports whether it was in one.
func (f *Frame) leaveLine() bool {
	p, ok := f.State.(*place)
	if !ok {
		return false
	}
	l := p.line
	if p.prev != nil {
		p.prev.next = p.next
	} else {
		l.head = p.next
	}
	if p.next != nil {
		p.next.prev = p.prev
	} else {
		l.tail = p.prev
	}
	l.len--
	f.State = nil
	f.call.engine.places.put(p)
	return true
}
