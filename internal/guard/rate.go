package guard

import (
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// DefaultMaxRate is the most requests a second for a host beyond loopback.
const DefaultMaxRate = 200

// Peak returns the most events in any one second. The times must not decrease.
func Peak(times iter.Seq[time.Duration]) float64 {
	var recent window
	most := 0
	for at := range times {
		recent.dropThrough(at - time.Second)
		recent = append(recent, at)
		most = max(most, len(recent))
	}
	return float64(most)
}

// CheckRate refuses a load that is known beforehand, given as its worst second.
func (t *Target) CheckRate(perSecond float64) error {
	if t.Loopback || perSecond <= t.rules.MaxRate {
		return nil
	}
	peak := settings.FormatRate(math.Ceil(perSecond))
	return fmt.Errorf("the scenario could send %s up to %s, which is over the cap of %s; lower its traffic, or allow it with --max-rate %s",
		t.host, peak, settings.FormatRate(t.rules.MaxRate), peak)
}

// Admit applies the cap to a load that is not known beforehand. A request for
// which it gives an error must not be sent, and the run is then invalid.
func (t *Target) Admit() error {
	if t.Loopback || t.limiter.admit(t.rules.MaxRate) {
		return nil
	}
	return fmt.Errorf("the traffic for %s went over the cap of %s, and the excess was not sent; allow more with --max-rate",
		t.host, settings.FormatRate(t.rules.MaxRate))
}

// limiter is a sliding-window rate limiter.
type limiter struct {
	mu     sync.Mutex
	epoch  time.Time
	recent window
}

func (l *limiter) admit(perSecond float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.epoch.IsZero() {
		l.epoch = time.Now()
	}
	now := time.Since(l.epoch)
	// A fractional rate is rounded up, and its window is longer in proportion.
	most := math.Ceil(perSecond)
	l.recent.dropThrough(now - time.Duration(most/perSecond*float64(time.Second)))
	if float64(len(l.recent)) >= most {
		return false
	}
	l.recent = append(l.recent, now)
	return true
}

// window holds times in order.
type window []time.Duration

// dropThrough removes the times up to and including edge.
func (w *window) dropThrough(edge time.Duration) {
	for len(*w) > 0 && (*w)[0] <= edge {
		*w = (*w)[1:]
	}
}
