package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

// slidingCount counts the events of the last PeakWindow, exactly.
type slidingCount struct {
	times []time.Duration
	first int // the index of the oldest time in the window
}

// add notes an event and returns the count in the window that ends with it.
// Times must not decrease.
func (c *slidingCount) add(now time.Duration) int64 {
	if len(c.times) == cap(c.times) && c.first > len(c.times)/2 {
		kept := copy(c.times, c.times[c.first:])
		c.times = c.times[:kept]
		c.first = 0
	}
	c.times = append(c.times, now)
	for c.times[c.first] <= now-results.PeakWindow {
		c.first++
	}
	return int64(len(c.times) - c.first)
}

// setPeaks is slidingCount for events that were counted by tick. It sets each step's
// peak to the most events in a PeakWindow that ends with an event in that step.
func setPeaks(peaks []int64, step time.Duration, counts []int32, tick time.Duration) {
	clear(peaks)
	width := int(results.PeakWindow / tick)
	var recent int64
	for i, n := range counts {
		recent += int64(n)
		if i >= width {
			recent -= int64(counts[i-width])
		}
		if n > 0 && len(peaks) > 0 {
			at := min(int(time.Duration(i)*tick/step), len(peaks)-1)
			peaks[at] = max(peaks[at], recent)
		}
	}
}
