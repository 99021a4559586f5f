package fakeprovider

import (
	"slices"
	"time"
)

// algorithms lists every limit algorithm. The first is the default.
var algorithms = []*algorithm{
	&tokenBucket,
	&leakyBucket,
	&fixedWindow,
	&slidingWindow,
	&concurrency,
}

// Algorithm names a way to count attempts against a limit.
type Algorithm string

// Choices returns the name of every algorithm.
func (Algorithm) Choices() []string {
	var names []string
	for _, alg := range algorithms {
		names = append(names, string(alg.name))
	}
	return names
}

// algorithm is all that the provider knows about one Algorithm.
type algorithm struct {
	name Algorithm
	noun string // as in "A token bucket admits…"
	// sizeKeys are the keys of Size that it takes. It needs each of them but burst.
	sizeKeys []string
	// ownKeys are the keys of Limit that it takes and other algorithms do not.
	ownKeys []string
	// check, if set, makes any further checks of a size. Its keys start with path.
	check func(s Size, path string) error
	// describe returns what a size admits, such as "60 attempts in 1m".
	describe func(s Size) string
	// remark, if set, returns a clause to end the limit's description with, or "".
	remark func(l *Limit) string
	// perSecond returns the rate that a size sustains at a mean latency, or +Inf.
	perSecond func(s Size, latency time.Duration) float64
	// allowance works out once what the counters need to know of a size.
	allowance  func(l *Limit, s Size) allowance
	newCounter func() counter
}

func (l *Limit) algorithm() *algorithm {
	i := slices.IndexFunc(algorithms, func(alg *algorithm) bool { return alg.name == l.Algorithm })
	return algorithms[max(i, 0)]
}

// allowance is a Size in the form that counters use.
type allowance struct {
	size   int           // attempts that a new counter admits at one instant
	window time.Duration // over which size is counted or refilled; 0 if time plays no part
	// interval is the time between admissions at the sustained rate, and
	// unheld the backlog that passes without being held. Only buckets set them.
	interval, unheld time.Duration

	headers quotaHeaders
}

// counter is the state of one key of one limit. For each attempt, wait is called first.
type counter interface {
	// wait returns how long it is until an attempt would be admitted: 0 if it
	// is now. The timeline starts at zero.
	wait(al *allowance, now, zero time.Duration) time.Duration
	// take charges an admitted attempt, and returns how long to hold it back.
	take(al *allowance, now time.Duration) time.Duration
	// quota returns what the rate-limit headers should say.
	quota(al *allowance, now time.Duration) (remaining int, reset time.Duration)
	// retire reports whether the counter is as good as new. If so, its key is
	// forgotten, and the counter will be used for another.
	retire(now time.Duration) bool
}

// slotCounter is a counter of attempts in progress.
type slotCounter interface {
	// release is called once for each take, when the attempt's service has ended.
	release()
}
