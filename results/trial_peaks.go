package results

import (
	"slices"

	"github.com/herdlab/herdlab/internal/schema"
)

// maxTrialPeaks is how many trials keep their TrialPeaks.
const maxTrialPeaks = 20

// TrialPeaks returns the peaks over time of the first trials, up to twenty. For a run
// saved without them it returns nothing, unless there is only one trial.
func (s *Strategy) TrialPeaks() []schema.TrialPeaks {
	if t := &s.Timeline; len(s.Trials) == 1 && t.Len() > 0 {
		return []schema.TrialPeaks{{Step: t.Step, Attempts: t.Peak, Retries: t.RetryPeak}}
	}
	return s.Peaks
}

// addPeaks must run before other's trials are added.
func (s *Strategy) addPeaks(other *Strategy) {
	for _, p := range other.TrialPeaks() {
		if len(s.Peaks) < maxTrialPeaks {
			s.Peaks = append(s.Peaks, schema.TrialPeaks{Step: p.Step, Attempts: withoutTail(p.Attempts), Retries: withoutTail(p.Retries)})
		}
	}
}

// withoutTail returns a copy of series without the zeros at its end.
func withoutTail(series []int64) []int64 {
	n := len(series)
	for n > 0 && series[n-1] == 0 {
		n--
	}
	return slices.Clone(series[:n])
}
