package results

// Detail is what a live shard keeps of its trial besides the usual record, for
// the figures that do not add up: two shards' peaks may or may not coincide.
type Detail struct {
	// When attempts and retries were sent, and background re-checks were queued
	// and left the queue.
	Attempts Ticks `json:"attempts,omitempty"`
	Retries  Ticks `json:"retries,omitempty"`
	Queued   Ticks `json:"queued,omitempty"`
	Dequeued Ticks `json:"dequeued,omitempty"`
	// Answered counts the attempts that got a status, and so surely arrived.
	Answered int64     `json:"answered"`
	Lag      Histogram `json:"lag"`
	// DensestRetry is a call among the densest retries, and Closing the first to fail in
	// the closing stretch. BreakerOpen says that a breaker was open at the end.
	DensestRetry *Trace `json:"crest,omitempty"`
	Closing      *Trace `json:"closing,omitempty"`
	BreakerOpen  bool   `json:"breaker_open,omitempty"`
}

// Ticks counts events in each tick of a trial. It holds pairs of varints: the
// distance from the previous tick that had any, and the count.
type Ticks []byte
