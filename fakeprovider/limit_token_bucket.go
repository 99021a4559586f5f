package fakeprovider

import (
	"fmt"
	"math"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// TokenBucket admits Burst attempts at once, and then Rate. It starts full.
const TokenBucket Algorithm = "token-bucket"

var tokenBucket = algorithm{
	name:     TokenBucket,
	noun:     "token bucket",
	sizeKeys: []string{"rate", "burst"},
	check: func(s Size, path string) error {
		if tokenCapacity(s) == 0 {
			return settings.Errorf(path+"burst", "a token bucket with burst: 0 admits nothing; for no burst, write 1")
		}
		return checkFillTime(tokenCapacity(s), s.Rate, path)
	},
	describe:   func(s Size) string { return describeBucket(s.Rate, tokenCapacity(s)) },
	perSecond:  bucketRate,
	allowance:  func(_ *Limit, s Size) allowance { return bucketAllowance(tokenCapacity(s), s.Rate) },
	newCounter: newBucket,
}

func tokenCapacity(s Size) int {
	if s.Burst == nil {
		return int(math.Ceil(s.Rate))
	}
	return *s.Burst
}

func checkFillTime(capacity int, rate float64, path string) error {
	if float64(capacity)/rate > maxDuration.Seconds() {
		return settings.Errorf(path+"rate", "at this rate the bucket would take over 20 years to fill")
	}
	return nil
}

func describeBucket(rate float64, burst int) string {
	return fmt.Sprintf("%s/s with a burst of %d", formatNumber(rate), burst)
}

func bucketRate(s Size, _ time.Duration) float64 { return s.Rate }

// bucketAllowance returns the allowance of a bucket that holds no attempt back.
func bucketAllowance(capacity int, rate float64) allowance {
	interval := max(1, cappedDuration(1e9/rate)) // rounding down admits traffic paced at exactly the rate
	return allowance{size: capacity, window: time.Duration(capacity) * interval, interval: interval, unheld: Never}
}

// bucket is kept as the instant at which it will be full again (the generic
// cell rate algorithm), which needs no refilling and no fractions.
type bucket struct{ fullAt time.Duration }

func newBucket() counter { return new(bucket) }

func (b *bucket) wait(al *allowance, now, _ time.Duration) time.Duration {
	return max(0, b.fullAt-now-(al.window-al.interval))
}

func (b *bucket) take(al *allowance, now time.Duration) time.Duration {
	backlog := max(0, b.fullAt-now)
	b.fullAt = now + backlog + al.interval
	return max(0, backlog-al.unheld)
}

func (b *bucket) quota(al *allowance, now time.Duration) (int, time.Duration) {
	backlog := max(0, b.fullAt-now)
	return int((al.window - backlog) / al.interval), backlog
}

func (b *bucket) retire(now time.Duration) bool { return b.fullAt <= now }
