package results

import (
	"slices"
	"time"
)

// A wave is a PeakWindow with at least waveLeast retries, waveOverNormal times the
// usual first attempts, and waveShare of all the retries within waveReach of it.
// Retries that jitter has spread over a second have a share near a tenth.
const (
	waveLeast      = 20
	waveOverNormal = 3
	waveShare      = 0.6
	waveReach      = 500 * time.Millisecond
)

// crest follows the densest PeakWindow of retries, for an example of a wave.
type crest struct {
	retries int64
	example witness
}

func (c *crest) see(call *Call, retries int64) {
	if retries > c.retries {
		c.retries = retries
		c.example.pick(call)
	}
}

// waves counts the trial's synchronised waves of retries.
func (r *Recorder) waves() Evidence {
	t, e := &r.timeline, Evidence{Kind: Waves}
	if r.detectors.crest.retries < waveLeast {
		return e
	}
	firstPerStep := float64(sum(t.First)) / max(float64(r.scenario.Duration)/float64(t.Step), 1)
	e.Normal = firstPerStep * float64(PeakWindow) / float64(t.Step)
	reach := max(int(waveReach/t.Step), 1)
	for i := 0; i < t.Len(); i++ {
		from, to, peak := max(i-reach, 0), min(i+reach+1, t.Len()), float64(t.RetryPeak[i])
		if peak < max(waveLeast, waveOverNormal*e.Normal) || t.RetryPeak[i] < slices.Max(t.RetryPeak[from:to]) ||
			peak < waveShare*float64(sum(t.Retries[from:to])) {
			continue
		}
		// Retries that come with a burst of calls are that burst's tail.
		if float64(slices.Max(t.First[max(i-2, 0):i+1])) > 2*firstPerStep+waveLeast/2 {
			continue
		}
		if e.Count++; peak > e.Size {
			e.At, e.Size = time.Duration(i)*t.Step, peak
		}
		i += reach
	}
	if w := r.detectors.crest.example; int64(e.Size) == r.detectors.crest.retries {
		e.Example, e.Attempt = w.trace, w.attempt
	}
	return e
}
