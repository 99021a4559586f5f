package recorder

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/herdlab/herdlab/results"
)

// shardDetail is the content of Strategy.Detail: what a live shard keeps for the
// figures that do not add up. Two shards' peaks, say, may or may not coincide.
type shardDetail struct {
	// When attempts and retries were sent, and background re-checks were queued
	// and left the queue.
	Attempts tickCounts `json:"attempts,omitempty"`
	Retries  tickCounts `json:"retries,omitempty"`
	Queued   tickCounts `json:"queued,omitempty"`
	Dequeued tickCounts `json:"dequeued,omitempty"`
	// Answered counts the attempts that got a status, and so surely arrived.
	Answered int64             `json:"answered"`
	Lag      results.Histogram `json:"lag"`
	// WaveExample and CollapseExample are those detectors' examples so far.
	WaveExample     *results.Trace `json:"crest,omitempty"`
	CollapseExample *results.Trace `json:"closing,omitempty"`
	// BreakerOpen says that a breaker was open at the end.
	BreakerOpen bool `json:"breaker_open,omitempty"`
}

// tickCounts counts events in each tick of a trial. It holds pairs of varints: the
// distance from the previous tick that had any, and the count.
type tickCounts []byte

// tickOf returns the length of a tick: a millisecond, which is finer than
// machines' clocks agree, unless the scenario lasts for hours.
func tickOf(s *results.Scenario) time.Duration {
	const maxTicks = 4_000_000
	tick := time.Millisecond
	for tick < results.PeakWindow && s.Horizon()/tick > maxTicks {
		tick *= 10
	}
	return tick
}

// addTo adds the counts to a list with one entry for each tick, up to the last.
func (t tickCounts) addTo(counts *[]int32, last uint64) error {
	for at := uint64(0); len(t) > 0; {
		gap, n := binary.Uvarint(t)
		count, m := binary.Uvarint(t[max(n, 0):])
		if n <= 0 || m <= 0 || gap > last-at {
			return errors.New("its send times are damaged")
		}
		t = t[n+m:]
		at += gap
		if missing := int(at) + 1 - len(*counts); missing > 0 {
			*counts = append(*counts, make([]int32, missing)...)
		}
		(*counts)[at] += int32(count)
	}
	return nil
}

// tickWriter makes tickCounts. An event out of order counts with the latest.
type tickWriter struct {
	counts             tickCounts
	written, at, count uint64
}

func (w *tickWriter) add(at uint64) {
	if at > w.at {
		w.flush()
		w.at = at
	}
	w.count++
}

func (w *tickWriter) flush() tickCounts {
	if w.count > 0 {
		w.counts = binary.AppendUvarint(w.counts, w.at-w.written)
		w.counts = binary.AppendUvarint(w.counts, w.count)
		w.written, w.count = w.at, 0
	}
	return w.counts
}

// detailWriter listens to a Recorder and makes its shardDetail.
type detailWriter struct {
	tick, horizon                       time.Duration
	attempts, retries, queued, dequeued tickWriter
	answers                             int64
}

func (w *detailWriter) index(at time.Duration) uint64 {
	return uint64(min(max(at, 0), w.horizon) / w.tick)
}

func (w *detailWriter) sent(_ *Call, at time.Duration, recentRetries int64) {
	w.attempts.add(w.index(at))
	if recentRetries > 0 {
		w.retries.add(w.index(at))
	}
}

func (w *detailWriter) answered(_ *Call, _ time.Duration, status int, _ bool) {
	if status != 0 {
		w.answers++
	}
}

func (w *detailWriter) decided(c *Call, at time.Duration, kind results.DecisionKind) {
	switch {
	case c == nil:
	case kind == results.RecheckQueued:
		w.queued.add(w.index(at))
	case kind == results.RecheckDone || kind == results.RecheckDropped:
		w.dequeued.add(w.index(at))
	}
}

func (w *detailWriter) finish(r *Recorder) json.RawMessage {
	data, _ := json.Marshal(shardDetail{ // it holds nothing that JSON cannot
		Attempts: w.attempts.flush(), Retries: w.retries.flush(), Queued: w.queued.flush(), Dequeued: w.dequeued.flush(),
		Answered: w.answers, Lag: r.lag, BreakerOpen: len(r.layers.openSince) > 0,
		WaveExample: r.waves.example.trace, CollapseExample: r.closing.example,
	})
	return data
}
