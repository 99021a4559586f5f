package client

import "time"

// tally counts replies, and the bad ones among them.
type tally struct{ all, bad int32 }

func (t *tally) add(o tally) { t.all, t.bad = t.all+o.all, t.bad+o.bad }

const windowSlices = 10

// window is a tally of the recent past, which it forgets a tenth at a time.
type window struct {
	slices [windowSlices]tally
	sum    tally
	newest int64 // the number of the current slice since the start
}

// slide forgets what is more than span before now.
func (w *window) slide(now, span time.Duration) {
	current := int64(now / max(span/windowSlices, 1))
	for n := max(w.newest, current-windowSlices) + 1; n <= current; n++ {
		old := &w.slices[n%windowSlices]
		w.sum.add(tally{-old.all, -old.bad})
		*old = tally{}
	}
	w.newest = current
}

func (w *window) add(now, span time.Duration, t tally) {
	w.slide(now, span)
	w.slices[w.newest%windowSlices].add(t)
	w.sum.add(t)
}
