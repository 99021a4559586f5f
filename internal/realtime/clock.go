package realtime

import (
	"context"
	"time"
)

// NextStart returns time zero for a trial that is ready now. A provider whose headers
// name times of day must start on a whole second, as it does in a simulation.
func NextStart(onSecond bool) time.Time {
	const lead = 50 * time.Millisecond
	start := time.Now().Add(lead)
	if onSecond {
		return start.Add(time.Second - time.Duration(start.Nanosecond()))
	}
	return start
}

// NotYet returns a time zero that no run reaches, for a provider that must be up
// before its real one is known.
func NotYet() time.Time { return time.Now().AddDate(10, 0, 0) }

// Monotonic returns the same instant on the clock that is never set back.
func Monotonic(t time.Time) time.Time {
	now := time.Now()
	return now.Add(t.Sub(now))
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
