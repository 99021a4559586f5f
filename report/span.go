package report

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
)

// span is some whole steps of a strategy's timeline.
type span struct {
	*results.Timeline
	from, to int
	trials   float64
	joined   bool
	peaks    []results.TrialPeaks
}

func spanOf(s *results.Strategy, from, to time.Duration) span {
	t := &s.Timeline
	step := max(t.Step, results.PeakWindow)
	first := min(max(int(from/step), 0), t.Len())
	last := min(max(int((to+step-1)/step), first), t.Len())
	return span{t, first, last, float64(max(len(s.Trials), 1)), s.Sees.Joined, s.TrialPeaks()}
}

func (s span) sum(series []int64) (total int64) {
	for _, n := range series[s.from:s.to] {
		total += n
	}
	return total
}

func (s span) calls() (total int64) {
	for _, series := range s.Outcomes {
		total += s.sum(series)
	}
	return total
}

func (s span) attempts() int64 { return s.sum(s.First) + s.sum(s.Retries) }

// peak returns the highest step of a series of peaks, per second and per trial.
func (s span) peak(series []int64) float64 {
	if s.from == s.to {
		return 0
	}
	return perSecond(slices.Max(series[s.from:s.to])) / s.trials
}

// meanPeak returns the mean over trials of each one's own highest step, per second.
func (s span) meanPeak(of func(results.TrialPeaks) []int64) float64 {
	if len(s.peaks) == 0 {
		return s.peak(of(results.TrialPeaks{Attempts: s.Peak, Retries: s.RetryPeak}))
	}
	var total int64
	for _, p := range s.peaks {
		// A trial that ended sooner than another may have finer steps.
		series, finer := of(p), int(s.Step/max(p.Step, results.PeakWindow))
		if from, to := s.from*finer, min(s.to*finer, len(series)); from < to {
			total += slices.Max(series[from:to])
		}
	}
	return perSecond(total) / float64(len(s.peaks))
}

func (s span) latency() (all results.Histogram) {
	for _, h := range s.Latency[s.from/results.LatencySteps : (s.to+results.LatencySteps-1)/results.LatencySteps] {
		all.Add(h)
	}
	return all
}
