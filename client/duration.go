package client

import (
	"time"

	"github.com/herdlab/herdlab/internal/timers"
)

// Never is the time of something that will not happen.
const Never = timers.Never

// saturatingAdd adds two times that are not negative, and stops at Never.
func saturatingAdd(t, d time.Duration) time.Duration {
	if d > Never-t {
		return Never
	}
	return t + d
}

// scale multiplies d by a factor that is not negative, and stops at Never.
func scale(d time.Duration, factor float64) time.Duration {
	switch x := float64(d) * factor; {
	case d == 0:
		return 0
	case x >= float64(Never):
		return Never
	default:
		return time.Duration(x)
	}
}
