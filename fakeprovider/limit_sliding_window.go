package fakeprovider

import (
	"slices"
	"time"
)

// SlidingWindow admits Limit attempts in any span of Window, counted exactly.
const SlidingWindow Algorithm = "sliding-window"

var slidingWindow = algorithm{
	name:       SlidingWindow,
	noun:       "sliding window",
	sizeKeys:   []string{"limit", "window"},
	describe:   describeWindow,
	perSecond:  windowRate,
	allowance:  windowAllowance,
	newCounter: func() counter { return new(windowLog) },
}

// windowLog holds the instant at which each admitted attempt leaves the window, oldest first.
type windowLog struct {
	expiries []time.Duration
	expired  int // how many at the front have left already
}

func (w *windowLog) used() int { return len(w.expiries) - w.expired }

func (w *windowLog) wait(al *allowance, now, _ time.Duration) time.Duration {
	for w.used() > 0 && w.expiries[w.expired] <= now {
		w.expired++
	}
	if remaining, reset := w.quota(al, now); remaining <= 0 {
		return reset
	}
	return 0
}

func (w *windowLog) take(al *allowance, now time.Duration) time.Duration {
	if n := len(w.expiries); n == cap(w.expiries) && w.used() <= n/2 {
		*w = windowLog{expiries: slices.Delete(w.expiries, 0, w.expired)}
	}
	w.expiries = append(w.expiries, now+al.window)
	return 0
}

func (w *windowLog) quota(al *allowance, now time.Duration) (int, time.Duration) {
	if w.used() == 0 {
		return al.size, al.window
	}
	return al.size - w.used(), w.expiries[w.expired] - now
}

func (w *windowLog) retire(now time.Duration) bool {
	if w.used() > 0 && w.expiries[len(w.expiries)-1] > now {
		return false
	}
	if cap(w.expiries) > 16 { // or in time every counter would be as large as the busiest key's
		*w = windowLog{}
	}
	return true
}
