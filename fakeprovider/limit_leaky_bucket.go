package fakeprovider

import "time"

// LeakyBucket admits Burst + 1 attempts at once but holds them back to Rate, as
// nginx's limit_req does. The first Delay of the burst are not held.
const LeakyBucket Algorithm = "leaky-bucket"

// NoDelay is the Limit.Delay of a leaky bucket that holds nothing back.
const NoDelay = -1

var leakyBucket = algorithm{
	name:     LeakyBucket,
	noun:     "leaky bucket",
	sizeKeys: []string{"rate", "burst"},
	ownKeys:  []string{"delay"},
	check:    func(s Size, path string) error { return checkFillTime(leakyBurst(s)+1, s.Rate, path) },
	describe: func(s Size) string { return describeBucket(s.Rate, leakyBurst(s)) },
	remark: func(l *Limit) string {
		if l.Delay == NoDelay || l.Delay >= leakyBurst(l.Size) {
			return ""
		}
		return ", holding the burst back to that rate"
	},
	perSecond: bucketRate,
	allowance: func(l *Limit, s Size) allowance {
		al := bucketAllowance(leakyBurst(s)+1, s.Rate)
		if l.Delay != NoDelay {
			al.unheld = time.Duration(min(l.Delay, al.size)) * al.interval
		}
		return al
	},
	newCounter: newBucket,
}

func leakyBurst(s Size) int {
	if s.Burst == nil {
		return 0
	}
	return *s.Burst
}
