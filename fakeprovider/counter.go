package fakeprovider

import "time"

// method is an Algorithm, with the two buckets as one.
type method uint8

const (
	bucket method = iota
	fixedWindow
	slidingWindow
	concurrency
)

// allowance is a Size made ready for use.
type allowance struct {
	method   method
	size     int           // attempts at one instant
	window   time.Duration // for a bucket, the time to refill
	interval time.Duration // between a bucket's tokens
	grace    time.Duration // the backlog that a bucket lets through without holding

	dialect                      Dialect
	sizeText, quotedName, policy string
}

func newAllowance(l *Limit, s Size, name string, dialect Dialect) *allowance {
	al := &allowance{size: l.atOnce(s), window: s.Window}
	switch l.Algorithm {
	case FixedWindow:
		al.method = fixedWindow
	case SlidingWindow:
		al.method = slidingWindow
	case Concurrency:
		al.method = concurrency
	default:
		// Rounding down lets traffic paced at exactly the rate through.
		al.interval = max(1, duration(1e9/s.Rate))
		al.window, al.grace = time.Duration(al.size)*al.interval, Never
		if l.Algorithm == LeakyBucket && l.Delay != NoDelay {
			al.grace = time.Duration(min(l.Delay, al.size)) * al.interval
		}
	}
	al.prepareHeaders(dialect, name)
	return al
}

// counter is the state of one key of one limit. The zero value is fresh.
//
// A bucket is kept as the instant at which it will be full again (the generic
// cell rate algorithm), which needs no refilling and no fractions.
type counter struct {
	until time.Duration   // from then on the counter is as good as fresh, unless slots are held
	used  int             // in the window, or slots held
	log   []time.Duration // admissions, oldest first; the last used are in the sliding window
}

// oldest returns the first admission that is still in the sliding window.
func (c *counter) oldest() time.Duration { return c.log[len(c.log)-c.used] }

// reading is what a counter says about an attempt.
type reading struct {
	remaining int
	reset     time.Duration
}

// wait returns how long it is until the counter admits an attempt: 0 if it
// does now. Fixed windows are aligned to zero.
func (al *allowance) wait(c *counter, now, zero time.Duration) time.Duration {
	switch al.method {
	case bucket:
		return max(0, c.until-now-(al.window-al.interval))
	case fixedWindow:
		if now >= c.until {
			into := ((now-zero)%al.window + al.window) % al.window
			c.until, c.used = now-into+al.window, 0
		}
		if c.used >= al.size {
			return c.until - now
		}
	case slidingWindow:
		for c.used > 0 && c.oldest()+al.window <= now {
			c.used--
		}
		if c.used >= al.size {
			return al.read(c, now).reset
		}
	case concurrency:
		if c.used >= al.size {
			return time.Second // nobody knows when a slot will come free
		}
	}
	return 0
}

// take charges an attempt that wait has just admitted, and returns how long to hold it.
func (al *allowance) take(c *counter, now time.Duration) (hold time.Duration) {
	switch al.method {
	case bucket:
		backlog := max(0, c.until-now)
		c.until = now + backlog + al.interval
		return max(0, backlog-al.grace)
	case slidingWindow:
		if len(c.log) == cap(c.log) && c.used <= len(c.log)/2 {
			c.log = append(c.log[:0], c.log[len(c.log)-c.used:]...)
		}
		c.log, c.until = append(c.log, now), now+al.window
		c.used++
	case fixedWindow, concurrency:
		c.used++
	}
	return 0
}

// read describes a counter that wait has brought up to date.
func (al *allowance) read(c *counter, now time.Duration) reading {
	switch al.method {
	case bucket:
		backlog := max(0, c.until-now)
		return reading{int((al.window - backlog) / al.interval), backlog}
	case fixedWindow:
		return reading{al.size - c.used, c.until - now}
	case slidingWindow:
		if c.used == 0 {
			return reading{al.size, al.window}
		}
		return reading{al.size - c.used, c.oldest() + al.window - now}
	default:
		return reading{al.size - c.used, time.Second}
	}
}
