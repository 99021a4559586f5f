package fakeprovider

import (
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// FixedWindow admits Limit attempts in each Window. Windows start at time zero.
const FixedWindow Algorithm = "fixed-window"

var fixedWindow = algorithm{
	name:       FixedWindow,
	noun:       "fixed window",
	sizeKeys:   []string{"limit", "window"},
	describe:   describeWindow,
	perSecond:  windowRate,
	allowance:  windowAllowance,
	newCounter: func() counter { return new(windowCount) },
}

func describeWindow(s Size) string {
	return plural(*s.Limit, "attempt") + " in " + settings.FormatDuration(s.Window)
}

func windowRate(s Size, _ time.Duration) float64 { return float64(*s.Limit) / s.Window.Seconds() }

func windowAllowance(_ *Limit, s Size) allowance { return allowance{size: *s.Limit, window: s.Window} }

// windowCount is the attempts admitted in the window that lasts until end.
type windowCount struct {
	end  time.Duration
	used int
}

func (w *windowCount) wait(al *allowance, now, zero time.Duration) time.Duration {
	if now >= w.end {
		elapsed := ((now-zero)%al.window + al.window) % al.window // now may be before zero
		*w = windowCount{end: now - elapsed + al.window}
	}
	if w.used < al.size {
		return 0
	}
	return w.end - now
}

func (w *windowCount) take(*allowance, time.Duration) time.Duration {
	w.used++
	return 0
}

func (w *windowCount) quota(al *allowance, now time.Duration) (int, time.Duration) {
	return al.size - w.used, w.end - now
}

func (w *windowCount) retire(now time.Duration) bool { return w.end <= now }
