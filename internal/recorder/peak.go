package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

// slidingCount counts the events of the last PeakWindow, exactly.
type slidingCount struct {
	times []time.Duration
	first int
}

// add notes an event and returns the count in the window that ends with it.
// Times must not decrease.
func (c *slidingCount) add(now time.Duration) int64 {
	if len(c.times) == cap(c.times) && c.first > len(c.times)/2 {
		c.times, c.first = c.times[:copy(c.times, c.times[c.first:])], 0
	}
	c.times = append(c.times, now)
	for c.times[c.first] <= now-results.PeakWindow {
		c.first++
	}
	return int64(len(c.times) - c.first)
}
