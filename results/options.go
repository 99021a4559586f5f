package results

import "time"

// Options describe the trial that is recorded.
type Options struct {
	Seed uint64
	Sees Observed
	// Instances is how many client processes share the calls, if that is known.
	// Each may send its own probes when its breaker is half-open.
	Instances int
	// Keep, if set, picks by number the calls to keep whole as samples. A few
	// telling ones are kept in any case.
	Keep func(number int64) bool
	// Shard also keeps the Detail that merging live shards needs.
	Shard bool
}

// Sent identifies an attempt to Receive and Commit.
type Sent struct {
	// Number counts the call's attempts from 1.
	Number int
	At     time.Duration
}
