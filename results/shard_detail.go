package results

import (
	"encoding/binary"
	"errors"
	"time"
)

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
	// Crest is a call among the densest retries, and Closing the first to fail in
	// the closing stretch. BreakerOpen says that a breaker was open at the end.
	Crest       *Trace `json:"crest,omitempty"`
	Closing     *Trace `json:"closing,omitempty"`
	BreakerOpen bool   `json:"breaker_open,omitempty"`
}

// Ticks counts events in each tick of a trial. It holds pairs of varints: the
// distance from the previous tick that had any, and the count.
type Ticks []byte

// tickOf returns the length of a tick: a millisecond, which is finer than
// machines' clocks agree, unless the scenario lasts for hours.
func tickOf(s *Scenario) time.Duration {
	const most = 4_000_000
	tick := time.Millisecond
	for tick < PeakWindow && s.Horizon()/tick > most {
		tick *= 10
	}
	return tick
}

// addTo adds the counts to a list with one entry for each tick, up to the last.
func (t Ticks) addTo(counts *[]int32, last uint64) error {
	for at := uint64(0); len(t) > 0; {
		gap, n := binary.Uvarint(t)
		count, m := binary.Uvarint(t[max(n, 0):])
		if n <= 0 || m <= 0 || gap > last-at {
			return errors.New("its send times are damaged")
		}
		if at, t = at+gap, t[n+m:]; at >= uint64(len(*counts)) {
			*counts = append(*counts, make([]int32, at+1-uint64(len(*counts)))...)
		}
		(*counts)[at] += int32(count)
	}
	return nil
}

// tickWriter makes Ticks. An event out of order counts with the latest.
type tickWriter struct {
	ticks              Ticks
	written, at, count uint64
}

func (w *tickWriter) add(at uint64) {
	if at > w.at {
		w.flush()
		w.at = at
	}
	w.count++
}

func (w *tickWriter) flush() Ticks {
	if w.count > 0 {
		w.ticks = binary.AppendUvarint(binary.AppendUvarint(w.ticks, w.at-w.written), w.count)
		w.written, w.count = w.at, 0
	}
	return w.ticks
}

// detailer gathers a Detail as a Recorder is fed.
type detailer struct {
	tick, horizon                       time.Duration
	attempts, retries, queued, dequeued tickWriter
	answered                            int64
}

func newDetailer(s *Scenario) *detailer { return &detailer{tick: tickOf(s), horizon: s.Horizon()} }

func (d *detailer) index(at time.Duration) uint64 { return uint64(min(max(at, 0), d.horizon) / d.tick) }

func (d *detailer) sent(now time.Duration, retry bool) {
	if d.attempts.add(d.index(now)); retry {
		d.retries.add(d.index(now))
	}
}

func (d *detailer) decided(decision *Decision) {
	switch decision.Kind {
	case RecheckQueued:
		d.queued.add(d.index(decision.At))
	case RecheckDone, RecheckDropped:
		d.dequeued.add(d.index(decision.At))
	}
}

func (r *Recorder) finishDetail() *Detail {
	d := r.detail
	if d == nil {
		return nil
	}
	return &Detail{
		Attempts: d.attempts.flush(), Retries: d.retries.flush(), Queued: d.queued.flush(), Dequeued: d.dequeued.flush(),
		Answered: d.answered, Lag: r.lag, BreakerOpen: len(r.layers.openSince) > 0,
		Crest: r.detectors.crest.example.trace, Closing: r.detectors.closing.example,
	}
}
