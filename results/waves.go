package results

import (
	"slices"
	"time"
)

// waveShape is a stretch of time that counts as a wave if its retries are at least
// waveLeast, overNormal times the usual first attempts, and waveShare of all the
// retries within reach of it.
type waveShape struct {
	width, reach time.Duration
	overNormal   float64
	// afterBurst is how long after a burst of calls retries are just its tail.
	afterBurst time.Duration
}

const (
	waveLeast = 20
	waveShare = 0.6
)

var waveShapes = [...]waveShape{
	// Calls that failed together retry together. Spread over a second by jitter,
	// their share would be near a tenth.
	{width: PeakWindow, reach: 500 * time.Millisecond, overNormal: 3, afterBurst: 200 * time.Millisecond},
	// Calls that failed at different times are told one time, to the second.
	{width: time.Second, reach: 5 * time.Second, overNormal: 6, afterBurst: 10 * time.Second},
}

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
	t, e, crest := &r.timeline, Evidence{Kind: Waves}, &r.detectors.crest
	if r.trial.Retries < waveLeast {
		return e
	}
	usual := float64(sum(t.First)) / max(r.scenario.Duration, t.Step).Seconds()
	e.Normal = usual * PeakWindow.Seconds()
	for i := 0; i < t.Len(); i++ {
		for _, shape := range waveShapes {
			if steps := shape.at(t, i, usual); steps > 0 {
				wave := t.RetryPeak[i:min(i+steps, t.Len())]
				if e.Count++; float64(slices.Max(wave)) > e.Size {
					e.At, e.Size = time.Duration(i)*t.Step, float64(slices.Max(wave))
				}
				i += steps
				break
			}
		}
	}
	if int64(e.Size) == crest.retries {
		e.Example, e.Attempt = crest.example.trace, crest.example.attempt
		return e
	}
	// The densest retries were no wave, so look among the samples.
	for _, call := range r.samples.list() {
		for i, a := range call.Attempts {
			if i > 0 && (a.Sent-e.At).Abs() <= t.Step {
				e.Example, e.Attempt = &call, i+1
			}
		}
	}
	return e
}

// at returns how many steps to skip if a wave of this shape is at step i, or 0.
// Usual is the mean first attempts per second.
func (w waveShape) at(t *Timeline, i int, usual float64) int {
	steps := func(d time.Duration) int { return max(int(d/t.Step), 1) }
	if t.RetryPeak[i] == 0 {
		return 0
	}
	size, end := t.RetryPeak[i], i+1
	if w.width > PeakWindow {
		// It may straddle one more step.
		end = min(i+steps(w.width)+1, t.Len())
		size = sum(t.Retries[i:end])
	}
	if float64(size) < max(waveLeast, w.overNormal*usual*max(w.width, time.Duration(end-i-1)*t.Step).Seconds()) {
		return 0
	}
	from, to := max(i-steps(w.reach), 0), min(end+steps(w.reach), t.Len())
	arrivals := slices.Max(t.First[max(i-steps(w.afterBurst), 0):end])
	if slices.Max(t.RetryPeak[i:end]) < slices.Max(t.RetryPeak[from:to]) || float64(size) < waveShare*float64(sum(t.Retries[from:to])) ||
		float64(arrivals) > 2*usual*t.Step.Seconds()+waveLeast/2 {
		return 0
	}
	return to - i - 1
}
