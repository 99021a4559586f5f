package recorder

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/herdlab/herdlab/results"
)

// tickOf returns the length of a tick: a millisecond, which is finer than
// machines' clocks agree, unless the scenario lasts for hours.
func tickOf(s *results.Scenario) time.Duration {
	const most = 4_000_000
	tick := time.Millisecond
	for tick < results.PeakWindow && s.Horizon()/tick > most {
		tick *= 10
	}
	return tick
}

// addTo adds the counts to a list with one entry for each tick, up to the last.
func addTo(t results.Ticks, counts *[]int32, last uint64) error {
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
	ticks              results.Ticks
	written, at, count uint64
}

func (w *tickWriter) add(at uint64) {
	if at > w.at {
		w.flush()
		w.at = at
	}
	w.count++
}

func (w *tickWriter) flush() results.Ticks {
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

func newDetailer(s *results.Scenario) *detailer {
	return &detailer{tick: tickOf(s), horizon: s.Horizon()}
}

func (d *detailer) index(at time.Duration) uint64 { return uint64(min(max(at, 0), d.horizon) / d.tick) }

func (d *detailer) sent(now time.Duration, retry bool) {
	if d.attempts.add(d.index(now)); retry {
		d.retries.add(d.index(now))
	}
}

func (d *detailer) decided(decision *results.Decision) {
	switch decision.Kind {
	case results.RecheckQueued:
		d.queued.add(d.index(decision.At))
	case results.RecheckDone, results.RecheckDropped:
		d.dequeued.add(d.index(decision.At))
	}
}

func (r *Recorder) finishDetail() *results.Detail {
	d := r.detail
	if d == nil {
		return nil
	}
	return &results.Detail{
		Attempts: d.attempts.flush(), Retries: d.retries.flush(), Queued: d.queued.flush(), Dequeued: d.dequeued.flush(),
		Answered: d.answered, Lag: r.lag, BreakerOpen: len(r.layers.openSince) > 0,
		DensestRetry: r.detectors.crest.example.trace, Closing: r.detectors.closing.example,
	}
}
