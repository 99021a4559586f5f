package fakeprovider

import (
	"math"
	"time"
)

// Concurrency allows Limit attempts between admission and the end of their service.
const Concurrency Algorithm = "concurrency"

var concurrency = algorithm{
	name:     Concurrency,
	noun:     "concurrency limit",
	sizeKeys: []string{"limit"},
	describe: func(s Size) string { return plural(*s.Limit, "attempt") + " at once" },
	perSecond: func(s Size, latency time.Duration) float64 {
		if latency == 0 {
			return math.Inf(1)
		}
		return float64(*s.Limit) / latency.Seconds()
	},
	allowance:  func(_ *Limit, s Size) allowance { return allowance{size: *s.Limit} },
	newCounter: func() counter { return new(slots) },
}

// slots counts the attempts in progress.
type slots struct{ used int }

func (s *slots) wait(al *allowance, _, _ time.Duration) time.Duration {
	if s.used < al.size {
		return 0
	}
	return unknownWait
}

func (s *slots) take(*allowance, time.Duration) time.Duration {
	s.used++
	return 0
}

func (s *slots) release() { s.used-- }

func (s *slots) quota(al *allowance, _ time.Duration) (int, time.Duration) {
	return al.size - s.used, unknownWait
}

func (s *slots) retire(time.Duration) bool { return s.used == 0 }
