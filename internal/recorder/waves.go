package recorder

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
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
	{width: results.PeakWindow, reach: 500 * time.Millisecond, overNormal: 3, afterBurst: 200 * time.Millisecond},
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

// swell is a stretch that has the shape of a wave. Whether it is one depends on the
// usual rate of calls, which is known only at the end.
type swell struct {
	shape *waveShape
	// at and until are its first step and the end of its reach.
	at, until int64
	// size counts its retries, and peak those in its densest PeakWindow. Arrivals is
	// the most first attempts in one step shortly before, and lately their median
	// over the steps behind.
	size, peak, arrivals, lately int64
}

const (
	// No shape looks further than these many steps from the one that it judges.
	stepsBehind, stepsAhead = 100, 62
	heldSteps               = 256
	// maxSwells bounds the memory of a run that goes on for days.
	maxSwells = 1 << 16
)

// swells seeks waves while a trial runs, in steps of PeakWindow, since a long
// trial's Timeline is too coarse. It holds only the latest steps.
type swells struct {
	first, retries, peak [heldSteps]int64
	// base is the step at index 0, and judged the index of the first not yet judged.
	base   int64
	judged int
	found  []swell
}

// sent notes attempts, in time order. Recent is the retries of the last PeakWindow.
func (s *swells) sent(at time.Duration, first, retries, recent int64) {
	const drop = heldSteps - stepsBehind - stepsAhead
	step := int64(at / results.PeakWindow)
	for step-s.base >= heldSteps {
		s.judge(heldSteps - stepsAhead)
		for _, series := range [...]*[heldSteps]int64{&s.first, &s.retries, &s.peak} {
			clear(series[copy(series[:], series[drop:]):])
		}
		s.base, s.judged = s.base+drop, s.judged-drop
	}
	i := step - s.base
	s.first[i] += first
	s.retries[i] += retries
	s.peak[i] = max(s.peak[i], recent)
}

// replay notes the attempts and retries that shards counted in each tick.
func (s *swells) replay(attempts, retries []int32, tick time.Duration) {
	peaks := make([]int64, time.Duration(len(retries))*tick/results.PeakWindow+1)
	slide(peaks, results.PeakWindow, retries, tick)
	*s = swells{}
	for i, n := range attempts {
		if at := time.Duration(i) * tick; i < len(retries) {
			s.sent(at, int64(n-retries[i]), int64(retries[i]), peaks[at/results.PeakWindow])
		} else {
			s.sent(at, int64(n), 0, 0)
		}
	}
}

// judge looks for swells that start before index end.
func (s *swells) judge(end int) {
	for ; s.judged < end; s.judged++ {
		for i := 0; i < len(waveShapes) && s.peak[s.judged] > 0 && len(s.found) < maxSwells; i++ {
			s.match(&waveShapes[i], s.judged)
		}
	}
}

// match notes a swell if one of the given shape starts at index i.
func (s *swells) match(w *waveShape, i int) {
	steps := func(d time.Duration) int { return int(d / results.PeakWindow) }
	size, end := s.peak[i], i+1
	if w.width > results.PeakWindow {
		// It may straddle one more step.
		end = min(i+steps(w.width)+1, heldSteps)
		size = total(s.retries[i:end])
	}
	from, to := max(i-steps(w.reach), 0), min(end+steps(w.reach), heldSteps)
	if size < waveLeast || float64(size) < waveShare*float64(total(s.retries[from:to])) {
		return
	}
	if peak := slices.Max(s.peak[i:end]); peak == slices.Max(s.peak[from:to]) {
		arrivals := slices.Max(s.first[max(i-steps(w.afterBurst), 0):end])
		behind := slices.Clone(s.first[max(i-stepsBehind, 0) : i+1])
		slices.Sort(behind)
		s.found = append(s.found, swell{w, s.base + int64(i), s.base + int64(to), size, peak, arrivals, behind[len(behind)/2]})
	}
}

// usual returns the mean first attempts in a PeakWindow.
func (r *Recorder) usual() float64 {
	return float64(total(r.timeline.First)) / max(r.scenario.Duration, results.PeakWindow).Seconds() * results.PeakWindow.Seconds()
}

// waves counts the trial's synchronised waves of retries.
func (r *Recorder) waves() results.Evidence {
	e, crest, swells := results.Evidence{Kind: results.Waves}, &r.detectors.crest, &r.detectors.swells
	if r.trial.Retries < waveLeast {
		return e
	}
	swells.judge(heldSteps)
	e.Normal = r.usual()
	var next int64
	for _, s := range swells.found {
		// A long run may be idle for most of its time.
		usual := max(e.Normal, float64(s.lately))
		if s.at < next || float64(s.size) < s.shape.overNormal*usual*float64(s.shape.width/results.PeakWindow) || float64(s.arrivals) > 2*usual+waveLeast/2 {
			continue
		}
		if e.Count, next = e.Count+1, s.until; float64(s.peak) > e.Size {
			e.At, e.Size = time.Duration(s.at)*results.PeakWindow, float64(s.peak)
		}
	}
	if int64(e.Size) == crest.retries {
		e.Example, e.Attempt = crest.example.trace, crest.example.attempt
		return e
	}
	// The densest retries were no wave, so look among the samples.
	for _, call := range r.samples.list() {
		for i, a := range call.Attempts {
			if i > 0 && (a.Sent-e.At).Abs() <= results.PeakWindow {
				e.Example, e.Attempt = &call, i+1
			}
		}
	}
	return e
}
